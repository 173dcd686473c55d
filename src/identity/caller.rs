//! A caller, and why a request may have none.

use std::sync::Arc;
use std::time::Duration;

use data_encoding::HEXLOWER;
use http::{HeaderName, HeaderValue};

use crate::config::{KeyDigest, is_guid};

/// Hex digits of a credential's digest that make a caller's id. Too many to find another credential for.
const ID_DIGITS: usize = 32;
/// Hex digits that tell a tenant's keys apart for a person.
const KEY_DIGITS: usize = 12;
pub(super) const ENTRA_PREFIX: &str = "entra:";

#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    /// The start of the credential's SHA-256, or `entra:` and the object id of a verified token.
    pub id: Arc<str>,
    pub tenant: Option<Arc<str>>,
    /// The start of the key's SHA-256.
    pub key: Option<Arc<str>>,
    /// A name from the token's claims. Without tenants nothing has verified it.
    pub label: Option<Arc<str>>,
    /// The one header that identified the caller.
    pub credential: (HeaderName, HeaderValue),
}

/// Text that can be no caller's id. A freeze on it would stop nothing.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error(
    "expected the `caller` of an audit record, a key's whole `key_sha256`, or an Entra ID object id"
)]
pub struct NotACaller;

impl Caller {
    /// The id of the caller that an operator means.
    pub fn id_from(text: &str) -> Result<String, NotACaller> {
        let text = text.trim();
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && (text.len() == ID_DIGITS || text.parse::<KeyDigest>().is_ok()) {
            return Ok(text[..ID_DIGITS].to_ascii_lowercase());
        }
        match text.strip_prefix(ENTRA_PREFIX) {
            holder if is_guid(holder.unwrap_or(text)) => {
                Ok(format!("{ENTRA_PREFIX}{}", holder.unwrap_or(text).to_ascii_lowercase()))
            }
            Some(holder) if !holder.is_empty() => Ok(text.to_owned()),
            _ => Err(NotACaller),
        }
    }
}

/// Why a request has no caller. The messages are for the client.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AuthError {
    #[error("no credential: send an `api-key` header or `Authorization: Bearer`")]
    Missing,
    #[error("the credential belongs to no tenant of this gateway")]
    Unknown,
    #[error("the credential is invalid: {0}")]
    Invalid(String),
    #[error("the token has expired")]
    Expired,
    #[error("too many failed sign-ins from this address")]
    TooManyFailures { retry_after: Duration },
    #[error("the token can't be verified while Entra ID's signing keys are unavailable: {0}")]
    KeysUnavailable(String),
}

/// A caller, less the header that it came in.
#[derive(Debug, Clone)]
pub(super) struct Identity {
    pub id: Arc<str>,
    pub tenant: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    pub label: Option<Arc<str>>,
}

impl Identity {
    pub(super) fn of_key(digest: &KeyDigest) -> Self {
        let mut digits = [0; ID_DIGITS];
        let id = HEXLOWER.encode_mut_str(&digest.as_bytes()[..ID_DIGITS / 2], &mut digits);
        Self { id: id.into(), tenant: None, key: Some(id[..KEY_DIGITS].into()), label: None }
    }
}
