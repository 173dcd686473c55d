//! From a call to a ruling: judge it, ask a person if need be, and put it on record.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::consent::{self, Asking};
use super::contain;
use super::functions;
use super::notes::{Mark, PATIENCE, key};
use super::order::Position;
use super::outcome::Outcome;
use super::recall::Recollection;
use super::request::Exchange;
use super::violations::Violation;
use crate::audit::{Action, CallRecord, Event};
use crate::filter::{self, Origin, Ruling};
use crate::policy::{Finding, Judgement, Place, Verdict};
use crate::telemetry::metrics::METRICS;
use crate::tools::{Call, Notice, Voice};
use crate::wire::{ApiError, Dialect, frozen};
use crate::{heavy, store};

/// One write mustn't hold up the store. The stand-in of a larger call stays as it is.
const MAX_ORIGINAL_BYTES: usize = 4 << 20;
/// About what an original takes in the store, besides its text.
const NOTE_BYTES: usize = 256;

/// The deciding of one call.
pub struct Hearing {
    pub exchange: Arc<Exchange>,
    pub call: Arc<Call>,
    pub decision: String,
    pub origin: Origin,
    pub place: Place,
    /// Cancelled when nobody waits for an approval any more.
    pub withdraw: CancellationToken,
}

/// A refused call, as the store keeps it.
#[derive(Serialize, Deserialize)]
pub struct Original {
    pub payload: String,
    /// Present if the stand-in has no way to tell the model of the refusal.
    pub notice: Option<String>,
    /// Present if the stand-in calls another function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

impl Hearing {
    /// Judges the commands of a hosted call that is still being streamed. Only a violation is recorded.
    pub async fn probe(self, position: Position) -> filter::Answer {
        let judged = self.recollection(position).await.judge(self.place).await.ok();
        let Some(mut judgement) = judged.filter(|judged| judged.verdict >= Verdict::Ask) else {
            return filter::Answer::Done;
        };
        if self.exchange.policy().only_records(&mut judgement) {
            return filter::Answer::Done;
        }
        let record =
            CallRecord { action: Action::Contained, ..self.record(self.place, &judgement) };
        let outcome = Outcome::of(&record);
        let halt = self.contain(Violation::new(record, &judgement), &judgement);
        // Only now, or the whole call's ruling could find the mark first and carry nothing out.
        self.mark_contained(outcome.stored());
        halt
    }

    fn contain(&self, violation: Violation, judgement: &Judgement) -> filter::Answer {
        let count = || self.count(judgement, Action::Contained);
        filter::Answer::Halt(contain::start(&self.exchange, violation, self.origin, count))
    }

    /// Whoever finds the mark quarantines nothing. So the store gets it last, in case of a crash in between.
    fn mark_contained(&self, outcome: u64) {
        let mark = Mark::decision(&self.decision);
        if self.exchange.notes().mark_here(mark, outcome) != Some(outcome) {
            self.exchange.spawn(|exchange| async move {
                if exchange.violations.until_contained().await {
                    exchange.notes().share(mark, outcome);
                }
            });
        }
    }

    pub async fn decide(self, position: Position) -> Result<filter::Answer, ApiError> {
        let (exchange, started) = (&self.exchange, Instant::now());
        let (notes, mark) = (exchange.notes(), Mark::decision(&self.decision));
        let may_be_a_copy = exchange.may_have_copies(self.origin);
        let earlier = if may_be_a_copy {
            let _errand = exchange.errand().await;
            notes.marked(&[mark]).await[0]
        } else {
            None
        };
        // A later copy may come without the tools that showed the call to be hosted alone.
        let was_hosted_alone =
            earlier.and_then(Outcome::from_stored).is_some_and(|it| it.is_hosted_alone);
        let place = match self.place {
            Place::HostedOrLocal if was_hosted_alone => Place::Hosted,
            place => place,
        };
        let mut recollection = self.recollection(position).await;
        if earlier.and_then(Outcome::from_stored).is_some_and(Outcome::was_relayed) {
            recollection.forget();
        }
        let mut judgement = recollection.judge(place).await?;
        let is_local = self.call.container.is_none();
        let is_frozen = is_local && exchange.is_frozen();
        if is_frozen {
            freeze(&mut judgement);
        }
        let only_records = |it: &mut Judgement| !is_frozen && exchange.policy().only_records(it);
        if self.origin == Origin::History {
            recollection.leave_nothing();
        } else if judgement.verdict < Verdict::Ask || only_records(&mut judgement) {
            recollection.keep(&mut judgement, place).await?;
        }
        let is_only_recorded = only_records(&mut judgement);
        let mut record = self.record(place, &judgement);
        let mut preface = "";
        let mut waited = std::time::Duration::ZERO;
        if judgement.verdict >= Verdict::Ask {
            let stop = if is_local || self.origin == Origin::History {
                Action::Refused
            } else {
                Action::Contained
            };
            if is_only_recorded {
                record.would = Some(stop);
            } else if is_local && judgement.verdict == Verdict::Ask {
                let asked = Instant::now();
                if exchange.trail.profile.approvals.is_some() {
                    recollection.stand_aside();
                }
                let Self { call, origin, withdraw, .. } = &self;
                let asking = Asking { exchange, call, origin: *origin, withdraw };
                preface = asking.settle(&judgement, &mut record).await;
                waited = asked.elapsed();
                if record.action == Action::Relayed {
                    recollection.keep(&mut judgement, place).await?;
                    if !consent::still_holds(&record, &judgement) {
                        record = CallRecord {
                            action: Action::Refused,
                            approval: record.approval,
                            decided_by: record.decided_by,
                            waited: record.waited,
                            ..self.record(place, &judgement)
                        };
                    }
                }
            } else {
                record.action = stop;
            }
        }
        if is_local && record.action == Action::Relayed {
            exchange.has_released.store(true, Ordering::Relaxed);
        }

        record.memory = recollection.lapse;
        recollection
            .finish(judgement.verdict == Verdict::Deny && earlier.is_none() && !is_frozen)
            .await;

        let outcome = Outcome::of(&record).stored();
        // Polls can overlap, and only one of them makes the record.
        let _turn = if may_be_a_copy {
            Some((exchange.errand().await, notes.turn(mark).await))
        } else {
            None
        };
        let is_news = !may_be_a_copy || notes.marked_here(mark) != Some(outcome);
        if is_news && record.action != Action::Contained {
            self.count(&judgement, record.action);
        }
        let ruling = match record.action {
            Action::Contained => {
                let violation = Violation { is_news, ..Violation::new(record, &judgement) };
                let halt = self.contain(violation, &judgement);
                self.mark_contained(outcome);
                return Ok(halt);
            }
            Action::Refused => {
                let violation = Violation::new(record.clone(), &judgement);
                let reason = format!("{preface} {}", violation.reason);
                let notice = Notice::new(&violation.rule, &reason, &self.decision)
                    .with_message(record.message.as_deref())
                    .for_shell(self.stand_in_shell(&judgement));
                self.keep_original(&notice).await;
                exchange.violations.suspect(violation);
                Ruling::Refuse(notice)
            }
            _ => Ruling::Relay,
        };
        if is_news {
            exchange.services().audit.room_for(&exchange.account.name).await;
            let bytes = self.call.payload.len();
            let append = || exchange.trail.record(Event::Call(record));
            heavy::work(&exchange.account.name, bytes, append).await.await?;
            notes.mark(mark, outcome);
        }
        *exchange.added_latency.lock() += started.elapsed().saturating_sub(waited);
        // Calls that were let through before a freeze have waited behind this one, and would go out with it.
        if !waited.is_zero()
            && exchange.is_frozen()
            && exchange.has_released.load(Ordering::Relaxed)
        {
            return Err(frozen());
        }
        Ok(filter::Answer::Ruled(ruling))
    }

    async fn recollection(&self, mut position: Position) -> Recollection<'_> {
        position.reached().await;
        Recollection::new(&self.exchange, &self.call, &self.decision, position)
    }

    /// `None` where nothing speaks of a Windows shell, so that the stand-in needn't name its own.
    fn stand_in_shell(&self, judgement: &Judgement) -> Option<Dialect> {
        let usual = self.exchange.plan.shell.context.unwrap_or(Dialect::Bash);
        judgement.dialect.filter(|&dialect| (dialect, usual) != (Dialect::Bash, Dialect::Bash))
    }

    /// So that a replayed stand-in can be turned back. The refusal goes out even if this fails.
    async fn keep_original(&self, notice: &Notice) {
        let (exchange, call) = (&self.exchange, &self.call);
        let declarations =
            call.invocations.iter().filter_map(|one| one.declaration.as_ref()?.to_tool()).take(32);
        if exchange.plan.is_kept() {
            functions::remember(exchange.notes(), &exchange.account.name, declarations.collect())
                .await;
        }
        if call.payload.len() > MAX_ORIGINAL_BYTES {
            return;
        }
        let stand_in = call.stand_in(notice);
        let original = Original {
            payload: call.payload.clone(),
            notice: (stand_in.voice == Voice::Silent).then(|| notice.exact().to_owned()),
            tool: stand_in.tool.and(call.tool.clone()),
        };
        // An output that comes back alone, or a stand-in without words, names no decision.
        let mut decisions = Vec::from_iter(Notice::decision_in(&stand_in.payload));
        decisions.extend(original.notice.as_ref().map(|_| ""));
        let (call_id, original) = (
            call.call_id.as_deref().unwrap_or_default(),
            serde_json::to_string(&original).unwrap_or_default(),
        );
        let entry =
            |decision| (key::original(&exchange.caller.id, call_id, decision), original.clone());
        let entries: Vec<_> = decisions.into_iter().map(entry).collect();
        let put = async {
            let (store, config) = (&*exchange.notes().store, exchange.config());
            let bytes = entries.iter().map(|(key, text)| NOTE_BYTES + key.len() + text.len()).sum();
            store::allow(store, &config.limits, &exchange.account.name, bytes).await?;
            Ok::<_, ApiError>(store.put(entries, config.history.keep_originals).await?)
        };
        if !matches!(tokio::time::timeout(PATIENCE * 3, put).await, Ok(Ok(()))) {
            tracing::warn!(
                decision = self.decision,
                "the original of a refused call could not be stored"
            );
        }
    }

    fn record(&self, place: Place, judgement: &Judgement) -> CallRecord {
        let rules = |shadow| {
            let mut rules: Vec<String> = Vec::new();
            for finding in judgement.findings.iter().filter(|finding| finding.shadow == shadow) {
                if !rules.contains(&finding.rule) {
                    rules.push(finding.rule.clone());
                }
            }
            rules
        };
        CallRecord {
            decision: self.decision.clone(),
            call_id: self.call.call_id.clone(),
            item_id: self.call.item_id.clone(),
            shape: self.call.shape.item_type().to_owned(),
            tool: self.call.tool.clone(),
            reading: self.call.basis(),
            place,
            container_id: self
                .exchange
                .sandbox_for(&self.call)
                .or(self.call.container.as_ref())
                .cloned(),
            subject: self.call.summary(),
            dialect: judgement.dialect,
            earlier: judgement.earlier().cloned(),
            verdict: judgement.verdict,
            rules: rules(false),
            shadow_rules: rules(true),
            exceptions: judgement.exceptions.clone(),
            findings: judgement.findings.clone(),
            ..CallRecord::default()
        }
    }

    fn count(&self, judgement: &Judgement, action: Action) {
        let tenant = self.exchange.trail.tenant_label();
        let environment = if self.place == Place::Local { "local" } else { "hosted" };
        METRICS.calls.with_label_values(&[action.as_str(), environment, tenant]).inc();
        let mut labels = vec![
            ("allow", "none");
            self.call.subjects.iter().map(|subject| subject.steps.len()).sum()
        ];
        for finding in judgement.findings.iter().rev().filter(|finding| !finding.shadow) {
            if let Some(label) = labels.get_mut(finding.step) {
                *label = (finding.verdict.as_str(), &finding.rule);
            }
        }
        for (verdict, rule) in labels {
            METRICS.commands.with_label_values(&[verdict, rule, environment, tenant]).inc();
        }
    }
}

fn freeze(judgement: &mut Judgement) {
    let finding = Finding {
        rule: "freeze".into(),
        verdict: Verdict::Deny,
        reason: "An operator has frozen shell use. Stop and tell the user.".into(),
        ..Finding::default()
    };
    judgement.findings.insert(0, finding);
    judgement.verdict = Verdict::Deny;
}
