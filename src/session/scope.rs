//! Whose memory it is. Every name in the store, and the key that seals its text, is made from that.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use data_encoding::HEXLOWER;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{Context, Digest, SHA256};

/// One caller's session, or one caller's container.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    caller: String,
    kind: &'static str,
    id: String,
    /// Whose turns the work on it takes, if not the caller's own.
    account: Option<Arc<str>>,
}

impl Scope {
    pub fn session(caller: &str, session: &str) -> Scope {
        Scope { caller: caller.into(), kind: "session", id: session.into(), account: None }
    }

    pub fn container(caller: &str, container: &str) -> Scope {
        Scope { caller: caller.into(), kind: "container", id: container.into(), account: None }
    }

    pub fn of(self, account: &Arc<str>) -> Scope {
        Scope { account: Some(account.clone()), ..self }
    }

    pub(super) fn account(&self) -> &str {
        self.account.as_deref().unwrap_or(&self.caller)
    }

    /// The table of all the caller's memories. It is a stored format: the `1` is its version.
    pub(super) fn table(&self) -> String {
        ["memory:1:", &short_digest(&[&self.caller])].concat()
    }

    pub(super) fn name(&self) -> String {
        short_digest(&["name", &self.caller, self.kind, &self.id])
    }

    /// Redaction misses a secret of no known shape, so the text is kept from whoever doesn't know these ids too.
    pub(super) fn seal(&self, mut text: Vec<u8>) -> Option<String> {
        let nonce: [u8; NONCE_LEN] =
            ring::rand::generate(&ring::rand::SystemRandom::new()).ok()?.expose();
        self.key()
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
            .ok()?;
        text.extend(nonce);
        Some(BASE64.encode(text))
    }

    pub(super) fn open(&self, sealed: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64.decode(sealed).ok()?;
        let (text, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.key().open_in_place(nonce, Aad::empty(), text).ok()?.to_vec())
    }

    fn key(&self) -> LessSafeKey {
        let secret = digest(&["key", &self.caller, self.kind, &self.id]);
        let key = UnboundKey::new(&CHACHA20_POLY1305, secret.as_ref());
        LessSafeKey::new(key.expect("a SHA-256 digest is as long as the key"))
    }
}

pub(super) fn short_digest(parts: &[&str]) -> String {
    HEXLOWER.encode(&digest(parts).as_ref()[..16])
}

/// Each part comes with its length, so no choice of ids can pose as another caller's.
fn digest(parts: &[&str]) -> Digest {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part.as_bytes());
    }
    context.finish()
}
