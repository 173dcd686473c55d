//! The denied commands of one exchange that Azure has run, or may turn out to have run.

use std::collections::HashMap;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::audit::CallRecord;
use crate::policy::{Judgement, Place};
use crate::wire::ApiError;

#[derive(Clone)]
pub struct Violation {
    pub record: CallRecord,
    pub rule: String,
    pub reason: String,
    pub containers: Vec<String>,
    /// False for a copy of a call that was contained before, whose container may since have been released.
    pub is_news: bool,
}

impl Violation {
    pub fn new(record: CallRecord, judgement: &Judgement) -> Self {
        let finding = judgement.findings.first();
        Self {
            rule: finding.map(|finding| finding.rule.clone()).unwrap_or_default(),
            reason: finding.map(|finding| finding.reason.clone()).unwrap_or_default(),
            containers: record.container_id.iter().cloned().collect(),
            record,
            is_news: true,
        }
    }
}

#[derive(Default)]
pub struct Violations {
    /// By decision id: what each refusal amounts to if its call turns out to have been hosted.
    suspected: Mutex<HashMap<String, Violation>>,
    /// By call id. A call can be found out twice: by one of its commands, and as a whole.
    contained: Mutex<HashMap<Option<String>, Containment>>,
}

struct Containment {
    error: ApiError,
    /// Gives whether all of it was stored.
    done: Shared<BoxFuture<'static, bool>>,
}

impl Violations {
    pub fn suspect(&self, violation: Violation) {
        self.suspected.lock().insert(violation.record.decision.clone(), violation);
    }

    /// For a call that was refused as local, and ran in one of `containers` all the same.
    pub fn hosted_after_all(&self, decision: &str, containers: Vec<String>) -> Option<Violation> {
        let refused = self.suspected.lock().get(decision)?.clone();
        let note = "correction: refused as local, but output from Azure shows that it ran there";
        let record = CallRecord {
            place: Place::HostedOrLocal,
            container_id: containers.first().filter(|_| containers.len() == 1).cloned(),
            note: Some(note.into()),
            ..refused.record
        };
        Some(Violation { record, containers, ..refused })
    }

    /// Calls `start` unless this call is being contained already. Gives the error for the client.
    pub fn contain_once(
        &self,
        call_id: Option<String>,
        start: impl FnOnce() -> (ApiError, JoinHandle<bool>),
    ) -> ApiError {
        let start = || {
            let (error, task) = start();
            Containment { error, done: task.map(Result::unwrap_or_default).boxed().shared() }
        };
        self.contained.lock().entry(call_id).or_insert_with(start).error.clone()
    }

    pub fn is_any_contained(&self) -> bool {
        !self.contained.lock().is_empty()
    }

    /// Ends when the containments begun so far are stored and on record. False if that failed for any.
    pub async fn until_contained(&self) -> bool {
        let all = join_all(self.contained.lock().values().map(|one| one.done.clone()));
        !all.await.contains(&false)
    }
}
