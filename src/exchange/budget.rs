//! The bound on bytes held in memory, for each caller and for everyone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::config::Limits;
use crate::heavy;
use crate::telemetry::metrics::METRICS;
use crate::wire::{ApiError, Code};

/// No more than a connection's own buffers take, so small exchanges go on while large ones have used the budget up.
pub const UNCOUNTED: usize = 16 * 1024;

#[derive(Default)]
pub struct Budget(Mutex<Held>);

#[derive(Default)]
struct Held {
    total: u64,
    by_account: HashMap<Arc<str>, u64>,
}

/// A share of the budget, given back when dropped.
pub struct Hold {
    budget: Arc<Budget>,
    account: Arc<str>,
    per_account: u64,
    total: u64,
    size: usize,
}

impl Hold {
    pub fn new(budget: &Arc<Budget>, account: &Arc<str>, limits: &Limits) -> Self {
        Self {
            budget: budget.clone(),
            account: account.clone(),
            per_account: limits.held_per_caller.as_u64(),
            total: limits.held_total.as_u64(),
            size: 0,
        }
    }

    pub fn account(&self) -> &Arc<str> {
        &self.account
    }

    /// Shrinking always succeeds.
    pub fn resize(&mut self, size: usize) -> Result<(), ApiError> {
        self.change(size, Self::check_totals)
    }

    /// For memory that has been taken already, and so counts even past a limit. The account's next request pays for it.
    pub fn with_size(mut self, size: usize) -> Self {
        let _ = self.change(size, |_, _, _| Ok(()));
        self
    }

    /// Fails if the account, or everyone, is past a limit.
    pub fn check(&self) -> Result<(), ApiError> {
        let held = self.budget.0.lock();
        self.check_totals(*held.by_account.get(&self.account).unwrap_or(&0), held.total)
    }

    fn change(
        &mut self,
        size: usize,
        check: impl FnOnce(&Self, u64, u64) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let [before, wanted] = [self.size, size].map(|it| it.saturating_sub(UNCOUNTED) as u64);
        if wanted != before {
            let mut held = self.budget.0.lock();
            let total = held.total - before + wanted;
            let own = held.by_account.get(&self.account).unwrap_or(&0) - before + wanted;
            if wanted > before {
                check(self, own, total)?;
            }
            match own {
                0 => held.by_account.remove(&self.account),
                _ => held.by_account.insert(self.account.clone(), own),
            };
            held.total = total;
            METRICS.held_bytes.set(total as i64);
        }
        self.size = size;
        Ok(())
    }

    fn check_totals(&self, own: u64, total: u64) -> Result<(), ApiError> {
        let limit = match (own > self.per_account, total > self.total) {
            (true, _) => "held_per_caller",
            (_, true) => "held_total",
            _ => return Ok(()),
        };
        let message = format!("too many bytes are held in memory (limits.{limit})");
        Err(ApiError::new(Code::Overloaded, message).retry_after(Duration::from_secs(1)))
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn grow(&mut self, bytes: usize) -> Result<(), ApiError> {
        self.resize(self.size + bytes)
    }

    /// Moves the share into a hold of its own.
    pub fn take(&mut self) -> Self {
        let mut taken = self.empty();
        taken.size = std::mem::take(&mut self.size);
        taken
    }

    /// Moves a part of it.
    pub fn split_off(&mut self, bytes: usize) -> Self {
        let _ = self.resize(self.size.saturating_sub(bytes));
        self.empty().with_size(bytes)
    }

    fn empty(&self) -> Self {
        Self { budget: self.budget.clone(), account: self.account.clone(), size: 0, ..*self }
    }

    /// Ties the share to `bytes`, so that it is given back once they have been sent.
    pub fn until_sent(mut self, bytes: Bytes) -> Bytes {
        let _ = self.resize(self.size.min(bytes.len()));
        if self.size <= UNCOUNTED {
            bytes
        } else {
            Bytes::from_owner(Counted { bytes, _hold: self })
        }
    }
}

/// For bytes that are about to wait. A slice keeps its whole read buffer alive, and only its own length is counted.
pub fn detached(bytes: Bytes) -> Bytes {
    if bytes.len() > heavy::QUICK_BYTES { bytes } else { Bytes::copy_from_slice(&bytes) }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}

struct Counted {
    bytes: Bytes,
    _hold: Hold,
}

/// Giving pages back to the kernel takes about a millisecond for this many bytes.
const QUICKLY_FREED: usize = 4 << 20;

impl Drop for Counted {
    fn drop(&mut self) {
        if self.bytes.len() > QUICKLY_FREED {
            heavy::in_place(heavy::ALWAYS, || self.bytes = Bytes::new());
        }
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use bytesize::ByteSize;

    use super::*;

    #[test]
    fn one_caller_cannot_take_everything_and_sent_bytes_come_back() {
        let limits = Limits {
            held_per_caller: ByteSize(100),
            held_total: ByteSize(150),
            ..Limits::default()
        };
        let budget = Arc::default();
        let hold = |account: &str| Hold::new(&budget, &account.into(), &limits);
        let (mut first, mut second, mut other) = (hold("a"), hold("a"), hold("b"));
        first.resize(UNCOUNTED + 100).unwrap();
        assert!(second.resize(UNCOUNTED + 1).unwrap_err().message.contains("held_per_caller"));
        assert!(other.resize(UNCOUNTED + 51).unwrap_err().message.contains("held_total"));
        let sending = first.until_sent(vec![0; UNCOUNTED + 100].into());
        assert!(second.resize(UNCOUNTED + 1).is_err());
        drop(sending);
        second.resize(UNCOUNTED + 100).unwrap();

        let debt = hold("a").with_size(UNCOUNTED + 1);
        assert!(second.check().is_err() && other.check().is_ok());
        drop(debt);
        second.check().unwrap();
    }
}
