//! What one exchange leaves for later ones, on any replica.
//!
//! A *note* is written to the store before it matters. A *mark* only saves repeating a record, so it is kept in
//! memory and copied to the store in the background.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use data_encoding::HEXLOWER;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;
use xxhash_rust::xxh3::xxh3_128;

use crate::store::{BATCH, Store};

/// As long as Azure keeps a response.
pub const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

/// Marks in each of the two generations kept in memory.
const GENERATION: usize = 50_000;

/// Marks that can be worked on at once.
const TURNS: usize = 1024;

/// The pause after a write, in which a busy gateway's marks gather to share the next.
const GATHERING: Duration = Duration::from_millis(20);

/// Where no other replica waits for them, each mark of a write lengthens the pause by this, up to the longest.
const GATHERING_PER_MARK: Duration = Duration::from_millis(1);
const LONGEST_GATHERING: Duration = Duration::from_millis(500);

/// How long a request waits for something that it can do without.
pub const PATIENCE: Duration = Duration::from_millis(500);

/// The keys of notes. They are a stored format: the `1` is its version.
pub mod key {
    pub fn contained(response_id: &str) -> String {
        format!("note:1:contained:{response_id}")
    }

    pub fn withheld(account: &str, call_id: &str) -> String {
        format!("note:1:withheld:{account}:{call_id}")
    }

    pub fn original(caller: &str, call_id: &str, decision: &str) -> String {
        format!("note:1:original:{caller}:{call_id}:{decision}")
    }

    pub fn functions(account: &str) -> String {
        format!("note:1:functions:{account}")
    }

    pub fn usage(response_id: &str) -> String {
        format!("note:1:usage:{response_id}")
    }

    pub fn project(container_id: &str) -> String {
        format!("note:1:project:{container_id}")
    }

    pub fn session(account: &str, response_id: &str) -> String {
        format!("note:1:session:{account}:{response_id}")
    }
}

/// What a mark is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark(u128);

impl Mark {
    /// A call that is on record.
    pub fn decision(decision: &str) -> Self {
        Self::of(["decision", decision, ""])
    }

    /// A response that was contained.
    pub fn contained(response_id: &str) -> Self {
        Self::of(["contained", response_id, ""])
    }

    /// A call's output that is on record.
    pub fn output(caller: &str, call_id: &str) -> Self {
        Self::of(["output", caller, call_id])
    }

    /// A call of an unknown type that is on record.
    pub fn unknown_call(caller: &str, call_id: &str) -> Self {
        Self::of(["unknown", caller, call_id])
    }

    /// A hosted call that has been relayed.
    pub fn relayed(account: &str, call_id: &str) -> Self {
        Self::of(["relayed", account, call_id])
    }

    /// A session, with the shell of its environment context.
    pub fn shell(caller: &str, session: &str) -> Self {
        Self::of(["shell", caller, session])
    }

    /// A function call, with its `FunctionUse`.
    pub fn function(account: &str, call_id: &str) -> Self {
        Self::of(["function", account, call_id])
    }

    /// An unjudged function, with the hour in which it was last recorded.
    pub fn unjudged(caller: &str, tool: &str) -> Self {
        Self::of(["unjudged", caller, tool])
    }

    /// How many unjudged functions were recorded in this hour.
    pub fn unjudged_in(account: &str, hour: u64) -> Self {
        Self::of(["unjudged in", account, &hour.to_string()])
    }

    fn of(parts: [&str; 3]) -> Self {
        Self(xxh3_128(parts.join("\0").as_bytes()))
    }

    fn key(self) -> String {
        ["note:1:mark:", &HEXLOWER.encode(&self.0.to_be_bytes())].concat()
    }
}

#[derive(Clone)]
pub struct Notes {
    pub store: Arc<dyn Store>,
    tasks: TaskTracker,
    memory: Arc<Mutex<Memory>>,
    turns: Arc<[tokio::sync::Mutex<()>]>,
    hurry: Arc<Notify>,
}

#[derive(Default)]
struct Memory {
    young: HashMap<Mark, u64>,
    old: HashMap<Mark, u64>,
    unwritten: Vec<Unwritten>,
    is_writing: bool,
}

enum Unwritten {
    Mark(Mark, u64),
    Note { key: String, value: String },
}

impl Notes {
    pub fn new(store: Arc<dyn Store>, tasks: TaskTracker) -> Self {
        let turns = (0..TURNS).map(|_| Default::default()).collect();
        Self { store, tasks, memory: Arc::default(), turns, hurry: Arc::default() }
    }

    /// Reads notes that a request can do without. Once the store is slow or down, the rest read as absent.
    pub async fn get_if_possible(&self, keys: &[String], wait: Duration) -> Vec<Option<String>> {
        let mut values = Vec::with_capacity(keys.len());
        for keys in keys.chunks(BATCH) {
            let Ok(Ok(found)) = tokio::time::timeout(wait, self.store.get(keys)).await else {
                break;
            };
            values.extend(found);
        }
        values.resize(keys.len(), None);
        values
    }

    /// For whoever makes marks in bulk: writes those that wait if they are many, so that none is dropped for want of room.
    pub async fn catch_up(&self) {
        let entries = {
            let mut memory = self.memory.lock();
            if memory.unwritten.len() < BATCH {
                return;
            }
            std::mem::take(&mut memory.unwritten)
        };
        // As a task, it goes on if the client leaves.
        let _ = self.tasks.spawn(self.clone().write(entries)).await;
    }

    /// Writes in the background, as soon as it can.
    pub fn put_later(&self, key: String, value: String) {
        self.enqueue(Unwritten::Note { key, value });
        self.hurry.notify_one();
    }

    fn enqueue(&self, entry: Unwritten) {
        let mut memory = self.memory.lock();
        if memory.unwritten.len() < GENERATION {
            memory.unwritten.push(entry);
        }
        if !std::mem::replace(&mut memory.is_writing, true) {
            self.tasks.spawn(self.clone().write_waiting());
        }
    }

    pub fn mark(&self, mark: Mark, value: u64) {
        self.claim(mark, value);
    }

    /// Marks, and says whether this was the first to do so with this value.
    pub fn claim(&self, mark: Mark, value: u64) -> bool {
        let is_first = self.memory.lock().insert(mark, value) != Some(value);
        if is_first {
            self.share(mark, value);
        }
        is_first
    }

    /// Copies a mark to the store in the background.
    pub fn share(&self, mark: Mark, value: u64) {
        self.enqueue(Unwritten::Mark(mark, value));
    }

    /// Marks in this replica's memory only, and gives the value that was there.
    pub fn mark_here(&self, mark: Mark, value: u64) -> Option<u64> {
        let mut memory = self.memory.lock();
        memory.insert(mark, value).or_else(|| memory.old.get(&mark).copied())
    }

    /// Keeps others on this replica from making the same record at the same time.
    pub async fn turn(&self, mark: Mark) -> tokio::sync::MutexGuard<'_, ()> {
        self.turns[mark.0 as usize % TURNS].lock().await
    }

    /// Looks only in this replica's memory.
    pub fn marked_here(&self, mark: Mark) -> Option<u64> {
        let memory = self.memory.lock();
        memory.young.get(&mark).or_else(|| memory.old.get(&mark)).copied()
    }

    pub async fn marked(&self, marks: &[Mark]) -> Vec<Option<u64>> {
        let mut values: Vec<_> = marks.iter().map(|mark| self.marked_here(*mark)).collect();
        if !values.contains(&None) {
            return values;
        }
        let missing: Vec<_> = (0..marks.len()).filter(|index| values[*index].is_none()).collect();
        let keys: Vec<_> = missing.iter().map(|index| marks[*index].key()).collect();
        for (index, stored) in missing.into_iter().zip(self.get_if_possible(&keys, PATIENCE).await)
        {
            values[index] = stored.and_then(|value| value.parse().ok());
            if let Some(value) = values[index] {
                self.memory.lock().insert(marks[index], value);
            }
        }
        values
    }

    async fn write(self, entries: Vec<Unwritten>) {
        let entries = entries.into_iter().map(|entry| match entry {
            Unwritten::Mark(mark, value) => (mark.key(), value.to_string()),
            Unwritten::Note { key, value } => (key, value),
        });
        if let Err(error) = self.store.put(entries.collect(), RETENTION).await {
            tracing::debug!(%error, "marks were not stored, so a record may be repeated");
        }
    }

    async fn write_waiting(self) {
        loop {
            let entries = {
                let mut memory = self.memory.lock();
                memory.is_writing = !memory.unwritten.is_empty();
                std::mem::take(&mut memory.unwritten)
            };
            if entries.is_empty() {
                return;
            }
            let longest = if self.store.is_shared() { GATHERING } else { LONGEST_GATHERING };
            let pause = (GATHERING_PER_MARK * entries.len() as u32).clamp(GATHERING, longest);
            self.clone().write(entries).await;
            let _ = tokio::time::timeout(pause, self.hurry.notified()).await;
        }
    }
}

impl Memory {
    fn insert(&mut self, mark: Mark, value: u64) -> Option<u64> {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(mark, value)
    }
}
