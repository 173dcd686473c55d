//! How a record is tied to the one before it, and how a checkpoint is signed.
//!
//! A line ends `,"prev":"…","hash":"…"}`, with `,"signature":"…"` before `hash` in a checkpoint.
//! Each of the last two covers the line's bytes up to the comma before its own name.

use std::fmt::{self, Write};
use std::str::FromStr;

use data_encoding::HEXLOWER;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::ed25519::SigningKey;

/// The schema's version, `v` in every record.
pub(super) const VERSION: u32 = 1;
/// No more records than this stand between two checkpoints, so a longer run has lost one.
pub(super) const MAX_UNSIGNED: u64 = 1000;
/// No record is longer, so no reader needs more memory.
pub(super) const MAX_LINE_BYTES: usize = 256 << 20;

/// Keeps a checkpoint's signature from meaning anything where else the key may be used.
const SIGNATURE_PREFIX: &[u8] = b"shellgate audit checkpoint\n";

/// A record's number and hash, which pin the whole log up to it. Written `SEQ:HASH`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
}

impl Head {
    /// What the first record follows.
    pub(super) fn origin() -> Head {
        Head { seq: 0, hash: "0".repeat(64) }
    }

    /// Rules out numbers that would overflow and text that isn't a hash.
    pub(super) fn is_plausible(&self) -> bool {
        self.seq < 1 << 53
            && self.hash.len() == 64
            && self.hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Head, Self::Err> {
        let head = text.trim().split_once(':').and_then(|(seq, hash)| {
            Some(Head { seq: seq.parse().ok()?, hash: hash.to_ascii_lowercase() })
        });
        head.filter(|head| head.seq > 0 && head.is_plausible())
            .ok_or("expected SEQ:HASH, a record's number and its 64 hex digits")
    }
}

/// The writing end of the chain.
#[derive(Debug, Clone)]
pub(super) struct Chain {
    pub head: Head,
    /// Records since the last checkpoint.
    pub unsigned: u64,
}

impl Chain {
    /// Adds the next record's line to `lines`. With a key, it is a checkpoint.
    pub(super) fn extend(
        &mut self,
        lines: &mut String,
        stamp: &Stamp,
        fields: &str,
        key: Option<&SigningKey>,
    ) {
        let start = lines.len();
        self.head.seq += 1;
        self.unsigned = if key.is_some() { 0 } else { self.unsigned + 1 };
        let Head { seq, hash: prev } = &self.head;
        let _ = write!(lines, r#"{{"v":{VERSION},"seq":{seq}{}{fields},"prev":"{prev}""#, stamp.0);
        if let Some(key) = key {
            let signature = key.sign(&signed_message(&lines.as_bytes()[start..]));
            let _ = write!(lines, r#","signature":"{}""#, HEXLOWER.encode(signature.as_ref()));
        }
        self.head.hash = sha256(&lines.as_bytes()[start..]);
        let _ = writeln!(lines, r#","hash":"{}"}}"#, self.head.hash);
    }
}

/// The fields that all records of a batch share.
pub(super) struct Stamp(String);

impl Stamp {
    pub(super) fn now(replica: &str) -> Stamp {
        let replica = serde_json::Value::from(replica);
        Stamp(format!(r#","time":"{:.6}","replica":{replica}"#, Timestamp::now()))
    }
}

/// What the chain needs from a record that is read back.
#[derive(Debug, Deserialize)]
pub(super) struct Link {
    pub v: u32,
    pub seq: u64,
    pub time: Timestamp,
    pub event: String,
    pub prev: String,
    pub hash: String,
    pub reason: Option<String>,
    pub signer: Option<String>,
    pub signature: Option<String>,
    pub retained_from: Option<u64>,
    #[serde(default)]
    pub lost: u64,
    #[serde(default)]
    pub adopted: u64,
}

impl Link {
    pub(super) fn parse(line: &[u8]) -> Option<Link> {
        serde_json::from_slice(line).ok().filter(|link: &Link| link.head().is_plausible())
    }

    pub(super) fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash.clone() }
    }

    /// The bytes of `line` that the hash covers, if they still have that hash.
    pub(super) fn hashed<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let hashed = line.strip_suffix(format!(r#","hash":"{}"}}"#, self.hash).as_bytes())?;
        (sha256(hashed) == self.hash).then_some(hashed)
    }

    /// What the signature covers, given what the hash covers.
    pub(super) fn signed(&self, hashed: &[u8]) -> Option<Vec<u8>> {
        let suffix = format!(r#","signature":"{}""#, self.signature.as_ref()?);
        hashed.strip_suffix(suffix.as_bytes()).map(signed_message)
    }
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

fn signed_message(line: &[u8]) -> Vec<u8> {
    [SIGNATURE_PREFIX, line].concat()
}
