//! What an entry or a row holds.

use std::borrow::Cow;

use data_encoding::HEXLOWER;
use serde::de::DeserializeOwned;

use super::{StoreError, Time};

/// The content of an entry or a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub value: String,
    pub expires: Time,
}

impl Stored {
    pub fn json(value: &impl serde::Serialize, expires: Time) -> Self {
        Self { value: serde_json::to_string(value).expect("stored types are plain data"), expires }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        serde_json::from_str(&self.value).map_err(|_| StoreError::Damaged.counted())
    }
}

/// An id as part of a key. Callers choose ids, so one longer than any real id is kept as a digest.
pub fn storable(id: &str) -> Cow<'_, str> {
    const LONGEST: usize = 256;
    if id.len() <= LONGEST {
        return id.into();
    }
    let digest = ring::digest::digest(&ring::digest::SHA256, id.as_bytes());
    format!("sha256:{}", HEXLOWER.encode(digest.as_ref())).into()
}
