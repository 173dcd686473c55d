//! Answering the filter's questions. Each is a task that runs to its end even if the client leaves.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::budget::UNCOUNTED;
use super::decide::Hearing;
use super::job::Memo;
use super::notes::{Mark, key};
use super::projects;
use super::request::Exchange;
use super::{contain, spending};
use crate::audit::{Action, Event};
use crate::boxed::boxed;
use crate::config::RunIn;
use crate::filter::{Answer, Case, Origin, Past, Question, Revealed, UnknownCall};
use crate::heavy;
use crate::policy::Place;
use crate::quota::{Demand, Outcome};
use crate::telemetry::metrics::METRICS;
use crate::wire::{ApiError, Code, Kind, Object};

/// What a reply's first few questions take is no more than its connection's buffers, unless they are large.
const FEW: usize = 8;
/// How often a call's text is in memory while it is decided on.
const COPIES: usize = 5;

type Work = BoxFuture<'static, Result<Answer, ApiError>>;

pub fn seek(
    exchange: &Arc<Exchange>,
    origin: Origin,
    withdraw: &CancellationToken,
    question: Question,
    unanswered: usize,
) -> impl Future<Output = Answer> + use<> {
    let hearing = |Case { call, decision, place }| Hearing {
        exchange: exchange.clone(),
        place: if exchange.sandbox_for(&call).is_some() { Place::Sandbox } else { place },
        call,
        decision,
        origin,
        withdraw: withdraw.clone(),
    };
    let bytes = match &question {
        Question::Judge(case) | Question::Probe(case) => case.call.payload.len(),
        _ => 0,
    };
    let work: Work = match question {
        Question::Judge(case) => boxed(|| hearing(case).decide(exchange.order.join())),
        Question::Probe(case) => hearing(case).probe(exchange.order.join()).map(Ok).boxed(),
        Question::Contain { decision, containers } => {
            std::future::ready(correct(exchange, origin, &decision, containers)).boxed()
        }
        Question::Store(revealed) => store(exchange.clone(), revealed).boxed(),
        Question::Charge(spent) => {
            spending::charge(exchange, spent).map(|()| Ok(Answer::Done)).boxed()
        }
        Question::Record(call) => record(exchange.clone(), origin, call),
        Question::WereWithheld(call_ids) => were_withheld(exchange.clone(), call_ids).boxed(),
        Question::WasRelayed(call_id) => was_relayed(exchange.clone(), call_id).map(Ok).boxed(),
    };
    let is_charged = unanswered >= FEW || bytes > UNCOUNTED;
    let hold = is_charged.then(|| exchange.hold_for_task(COPIES * bytes));
    let work = heavy::aside(bytes, work).inspect(|_| drop(hold));
    let task = exchange.services().tasks.spawn(or_halt(exchange.clone(), work));
    or_halt(
        exchange.clone(),
        task.map(|done| done.map_err(|died| ApiError::new(Code::Internal, died))),
    )
}

async fn or_halt(
    exchange: Arc<Exchange>,
    work: impl Future<Output = Result<Answer, ApiError>>,
) -> Answer {
    match work.await {
        Ok(answer) => answer,
        Err(error) => Answer::Halt(exchange.fail(error).await),
    }
}

fn correct(
    exchange: &Arc<Exchange>,
    origin: Origin,
    decision: &str,
    containers: Vec<String>,
) -> Result<Answer, ApiError> {
    let violation = exchange.violations.hosted_after_all(decision, containers);
    let violation =
        violation.ok_or_else(|| ApiError::new(Code::Internal, "a refusal is not known"))?;
    Ok(Answer::Halt(contain::start(exchange, violation, origin, || ())))
}

async fn store(exchange: Arc<Exchange>, revealed: Revealed) -> Result<Answer, ApiError> {
    exchange.own(&revealed.objects).await?;
    if !revealed.containers.is_empty() {
        // A tool that we couldn't see may have made a container all the same.
        let lease = match exchange.lease.clone() {
            Some(lease) => lease,
            None => {
                exchange.services().quotas.reserve(&exchange.account, Demand::default()).await?
            }
        };
        for id in &revealed.containers {
            lease.bind(id).await?;
            if !exchange.plan.references.contains(id) {
                projects::note(&exchange, id).await?;
            }
            if exchange.trail.profile.run_in == RunIn::Sandbox && exchange.job.is_none() {
                Memo::AtAzure
                    .write(exchange.notes(), &exchange.account.name, id, String::new())
                    .await?;
            }
        }
    }
    // Azure has no say about the sandbox's containers.
    if exchange.job.is_none() {
        projects::free_lost(&exchange, revealed.lost).await;
    }
    check_inherited(&exchange, &revealed.objects).await?;
    if revealed.is_all {
        exchange.settle(Outcome::Complete).await;
    }
    Ok(Answer::Done)
}

/// Ends a run in which Azure has taken up a quarantined container that the request didn't name.
async fn check_inherited(exchange: &Exchange, revealed: &[Object]) -> Result<(), ApiError> {
    let is_inherited =
        |new: &&Object| exchange.plan.past != Past::Request && new.kind == Kind::Container;
    let ids: Vec<_> = revealed.iter().filter(is_inherited).map(|new| new.id.clone()).collect();
    let found = exchange.services().quarantine.first_of(&ids).await?;
    found.map_or(Ok(()), |found| Err(ApiError::from(found).without_retry()))
}

/// The record of a refusal is made at once, so that it stands before that of the error which follows.
fn record(exchange: Arc<Exchange>, origin: Origin, call: UnknownCall) -> Work {
    let UnknownCall { item_type, call_id, is_refused } = call;
    let action = if is_refused { Action::Refused } else { Action::Relayed };
    let mark = call_id.as_ref().map(|id| Mark::unknown_call(&exchange.caller.id, id));
    let earlier = mark.and_then(|mark| exchange.notes().marked_here(mark));
    if origin != Origin::Fresh && earlier == Some(action as u64) {
        return Box::pin(async { Ok(Answer::Done) });
    }
    METRICS.unknown_calls.inc();
    let event = Event::UnknownCall { item_type, call_id, action };
    let at_once =
        (is_refused || !exchange.crowds_the_log()).then(|| exchange.trail.record(event.clone()));
    Box::pin(async move {
        let receipt = match at_once {
            Some(receipt) => receipt,
            None => exchange.errand().map(|_errand| exchange.trail.record(event)).await,
        };
        receipt.await?;
        if let Some(mark) = mark {
            exchange.notes().mark(mark, action as u64);
        }
        Ok(Answer::Done)
    })
}

async fn were_withheld(exchange: Arc<Exchange>, call_ids: Vec<String>) -> Result<Answer, ApiError> {
    let keys: Vec<_> =
        call_ids.iter().map(|id| key::withheld(&exchange.account.name, id)).collect();
    let notes = exchange.notes().store.get(&keys).await?;
    Ok(Answer::Found(
        call_ids.into_iter().zip(notes).filter_map(|(id, note)| note.map(|_| id)).collect(),
    ))
}

async fn was_relayed(exchange: Arc<Exchange>, call_id: String) -> Answer {
    let _errand = exchange.errand().await;
    let marks = exchange.notes().marked(&[Mark::relayed(&exchange.account.name, &call_id)]).await;
    Answer::Found(Vec::from_iter(marks[0].map(|_| call_id)))
}
