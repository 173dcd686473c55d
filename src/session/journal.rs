//! Sessions as numbered entries in the store, which each replica applies to a copy of its own.
//!
//! A call reads one small row, the head, and only the entries that its replica hasn't seen. So its cost doesn't grow with
//! the session. An entry and the head change in one commit, which puts the writes of all replicas in one order.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::credit::Credit;
use super::recent::{Generation, Recent};
use super::scope::Scope;
use super::service::{Kept, Sessions};
use crate::config::Rate;
use crate::heavy;
use crate::policy::{Entry, MEMORY_RETENTION, Memory};
use crate::store::{Attempts, Commit, Meter, Store, StoreError, Stored, Time};

/// What an entry is taken to cost besides its text.
const OVERHEAD_BYTES: usize = 256;
/// One write mustn't hold up the store.
const MAX_ENTRY_BYTES: usize = 4 << 20;
/// The stored size of all the sessions of which a replica keeps a copy.
const COPIED_BYTES: usize = 128 << 20;
const ENTRIES_PER_READ: u64 = 100;
/// The part of a caller's daily share that is charged ahead.
const ADVANCE: f64 = 1.0 / 32_768.0;
/// A copy is made anew once it holds an entry that expired this long ago.
const GRACE: Duration = Duration::from_secs(3600);

/// How many bytes may be added in a day, which is as long as they are kept.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub session_bytes: u32,
    pub caller_bytes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { session_bytes: 64 << 20, caller_bytes: 1 << 30 }
    }
}

pub struct Journal {
    store: Arc<dyn Store>,
    limits: Limits,
    credit: Credit,
    copies: Mutex<Recent<Arc<tokio::sync::Mutex<Copy>>>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Head {
    /// Tells this run of numbers from that of an earlier one, which has expired.
    epoch: u64,
    last: u64,
    /// How much of its share the session has used.
    used: Meter,
}

#[derive(Default)]
struct Copy {
    head: Head,
    /// The head's row as this replica last saw it, which saves reading it again before a write.
    seen: Option<Stored>,
    memory: Arc<Memory>,
    bytes: usize,
    first_expiry: Option<Time>,
}

/// A scope, and where its rows are.
struct Rows<'a> {
    scope: &'a Scope,
    table: String,
    head: String,
}

impl<'a> Rows<'a> {
    fn of(scope: &'a Scope) -> Self {
        Self { scope, table: scope.table(), head: scope.name() }
    }

    fn entry(&self, number: u64) -> String {
        [&self.head, ":", &number.to_string()].concat()
    }
}

impl Copy {
    fn apply(&mut self, entry: &Entry, row: &Stored) {
        Arc::make_mut(&mut self.memory).apply(entry);
        self.bytes += row.value.len() + OVERHEAD_BYTES;
        self.first_expiry.get_or_insert(row.expires);
    }

    /// What changing it takes. While a call is being judged with it, it has to be copied.
    fn bytes_to_copy(&self) -> usize {
        if Arc::strong_count(&self.memory) > 1 { self.memory.bytes_to_copy() } else { 0 }
    }

    fn with_rows(mut self, scope: &Scope, rows: &[Stored]) -> Result<Self, StoreError> {
        for row in rows {
            let entry = scope.open(&row.value).and_then(|json| serde_json::from_slice(&json).ok());
            self.apply(&entry.ok_or(StoreError::Damaged)?, row);
        }
        Ok(self)
    }
}

impl Journal {
    pub fn new(store: Arc<dyn Store>, limits: Limits) -> Self {
        let copies = Mutex::new(Recent::new(COPIED_BYTES));
        Self { store, limits, credit: Credit::default(), copies }
    }

    /// Waits until nothing else on this replica works on the session.
    async fn copy(&self, rows: &Rows<'_>) -> tokio::sync::OwnedMutexGuard<Copy> {
        let mut evicted = Default::default();
        let copy = {
            let mut copies = self.copies.lock();
            copies.get(&rows.head).unwrap_or_else(|| {
                let copy = Arc::<tokio::sync::Mutex<Copy>>::default();
                evicted = copies.put(rows.head.clone(), copy.clone(), OVERHEAD_BYTES);
                copy
            })
        };
        free(evicted);
        copy.lock_owned().await
    }

    fn put_back(&self, rows: &Rows, copy: &tokio::sync::OwnedMutexGuard<Copy>) {
        let shared = tokio::sync::OwnedMutexGuard::mutex(copy).clone();
        // A small session takes several times its stored size, in two worlds with an index each.
        let weight = copy.bytes + copy.memory.bytes_to_copy() + 16 * OVERHEAD_BYTES;
        // Or each call of one huge session would push out the copies of all others.
        let weight = weight.min(COPIED_BYTES / 8);
        let evicted = self.copies.lock().put(rows.head.clone(), shared, weight);
        free(evicted);
    }

    async fn catch_up(
        &self,
        rows: &Rows<'_>,
        copy: &mut Copy,
        head: Head,
    ) -> Result<(), StoreError> {
        let is_overdue = copy.first_expiry.is_some_and(|at| at + GRACE < self.store.clock().now());
        if copy.head.epoch != head.epoch || is_overdue {
            let blank = Copy { head: Head { last: 0, ..head }, ..Copy::default() };
            heavy::in_place(copy.bytes, || *copy = blank);
        }
        // The oldest entries may have expired, so the reading goes backwards until one is missing.
        let (mut unseen, mut last) = (Vec::new(), head.last);
        while last > copy.head.last && unseen.len() as u64 == head.last - last {
            let before = last.saturating_sub(ENTRIES_PER_READ).max(copy.head.last);
            let names: Vec<_> = (before + 1..=last).rev().map(|it| rows.entry(it)).collect();
            unseen.extend(self.store.rows(&rows.table, &names).await?.into_iter().flatten());
            last = before;
        }
        if unseen.is_empty() {
            return Ok(());
        }
        unseen.reverse();
        let bytes = unseen.iter().map(|row| row.value.len()).sum::<usize>() + copy.bytes_to_copy();
        let apply = move || {
            *copy = Copy { head, ..std::mem::take(copy) }.with_rows(rows.scope, &unseen)?;
            Ok(())
        };
        heavy::work(rows.scope.account(), bytes, apply).await
    }
}

/// A generation of copies is a great many small pieces.
fn free<T>(evicted: Generation<T>) {
    if !evicted.is_empty() {
        heavy::in_place(heavy::ALWAYS, || drop(evicted));
    }
}

#[async_trait]
impl Sessions for Journal {
    async fn recall(&self, scope: &Scope) -> Result<Arc<Memory>, StoreError> {
        let rows = Rows::of(scope);
        let Some(head) = self.store.row(&rows.table, &rows.head).await? else {
            return Ok(Arc::default());
        };
        let mut copy = self.copy(&rows).await;
        self.catch_up(&rows, &mut copy, head.parse()?).await?;
        copy.seen = Some(head);
        self.put_back(&rows, &copy);
        Ok(copy.memory.clone())
    }

    async fn keep(&self, scope: &Scope, entry: &Entry) -> Result<Kept, StoreError> {
        let mut json = Vec::with_capacity(1024);
        serde_json::to_writer(&mut json, entry).expect("an entry is plain data");
        if json.len() > MAX_ENTRY_BYTES {
            return Ok(Kept::NoRoom);
        }
        let value =
            scope.seal(json).ok_or_else(|| StoreError::Failed("no random numbers".into()))?;
        let row = Stored { value, expires: self.store.clock().now() + MEMORY_RETENTION };
        let (rows, cost) = (Rows::of(scope), (row.value.len() + OVERHEAD_BYTES) as f64);

        let (mut copy, mut attempts) = (self.copy(&rows).await, Attempts::default());
        let (rate, now) = (Rate::per_day(self.limits.session_bytes), self.store.clock().now());
        let advance = (!self.credit.take(&rows.table, cost))
            .then(|| f64::from(self.limits.caller_bytes) * ADVANCE);
        let mut read = copy.seen.take().filter(|head| head.expires > now);
        loop {
            let new = Head { epoch: fastrand::u64(1..), ..Head::default() };
            let head = read.as_ref().map_or(Ok(new), Stored::parse)?;
            self.catch_up(&rows, &mut copy, head).await?;
            let used = head.used.at(now, rate);
            if !used.admits(cost, rate) {
                return Ok(Kept::NoRoom);
            }
            let head = Head { last: head.last + 1, used: used.plus(cost), ..head };
            let written = Stored::json(&head, row.expires);
            let mut commit = Commit::default();
            commit
                .expect(&rows.table, &rows.head, read.as_ref())
                .set(&rows.table, &rows.entry(head.last), row.clone())
                .set(&rows.table, &rows.head, written.clone())
                .without_sync();
            if let Some(advance) = advance {
                let rate = Rate::per_day(self.limits.caller_bytes);
                commit.spend(&rows.table, "used", rate, cost + advance);
            }
            if self.store.commit(commit).await? {
                if let Some(advance) = advance {
                    self.credit.add(&rows.table, advance);
                }
                // Many sessions have no later call. One that has gets its copy then.
                if read.is_none() {
                    self.copies.lock().remove(&rows.head);
                    return Ok(Kept::Yes);
                }
                (copy.head, copy.seen) = (head, Some(written));
                // The entry is in the store, so nothing is awaited before the copy has it too.
                heavy::in_place(row.value.len() + copy.bytes_to_copy(), || copy.apply(entry, &row));
                self.put_back(&rows, &copy);
                return Ok(Kept::Yes);
            }
            let again = self.store.row(&rows.table, &rows.head).await?;
            if again == read {
                return Ok(Kept::NoRoom);
            }
            read = again;
            attempts.again().await?;
        }
    }
}
