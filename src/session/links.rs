//! Which session each call or response belongs to, for clients that name none.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::scope::short_digest;
use crate::store::{BATCH, Store};

/// The links in each of the two generations that a replica holds itself.
const GENERATION: usize = 25_000;

pub struct Links {
    store: Arc<dyn Store>,
    /// Its key is secret, so nobody can choose an id that is taken for another's.
    hasher: RandomState,
    /// The young one, and the old.
    generations: Mutex<[Generation; 2]>,
}

/// Every call leaves a link. As allocations of their own, they would scatter the short-lived ones over the heap.
#[derive(Default)]
struct Generation {
    sessions: String,
    /// By the hash of owner and id: where its session stands in the text.
    places: HashMap<u64, Range<usize>>,
    count: usize,
}

impl Links {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, hasher: RandomState::new(), generations: Mutex::default() }
    }

    /// For this replica alone, which writes nothing.
    pub fn note(&self, owner: &str, id: &str, session: &str) {
        let key = self.hasher.hash_one((owner, id));
        let [young, old] = &mut *self.generations.lock();
        if young.count == GENERATION {
            *old = std::mem::take(young);
        }
        let start = young.sessions.len();
        young.sessions.push_str(session);
        young.places.insert(key, start..young.sessions.len());
        young.count += 1;
    }

    /// What was noted on this replica.
    pub fn at_hand(&self, owner: &str, id: &str) -> Option<Arc<str>> {
        let key = self.hasher.hash_one((owner, id));
        let session = |it: &Generation| Some(it.sessions[it.places.get(&key)?.clone()].into());
        self.generations.lock().iter().find_map(session)
    }

    /// What to put in the store so that every replica finds it.
    pub fn entry(caller: &str, call_id: &str, session: &str) -> (String, String) {
        (key(caller, call_id), session.to_owned())
    }

    /// The session of the latest of these calls that has one. The last is the newest.
    pub async fn find(&self, caller: &str, call_ids: &[&str]) -> Option<Arc<str>> {
        let latest = || call_ids.iter().rev().take(BATCH - 1).chain(call_ids.first());
        let session = match latest().find_map(|id| self.at_hand(caller, id)) {
            Some(session) => session,
            None => {
                let keys: Vec<_> = latest().map(|id| key(caller, id)).collect();
                self.store.get(&keys).await.ok()?.into_iter().flatten().next()?.into()
            }
        };
        self.note(caller, call_ids.last()?, &session);
        Some(session)
    }
}

fn key(caller: &str, call_id: &str) -> String {
    ["note:1:call:", &short_digest(&[caller, call_id])].concat()
}
