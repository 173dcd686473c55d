//! What is done once Azure has run a command that the policy denies. It can't be undone, only contained.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::Method;

use super::notes::{Mark, RETENTION, key};
use super::request::Exchange;
use super::violations::Violation;
use super::watch;
use crate::audit::{Action, CallRecord, Event, Receipt, Watch};
use crate::filter::{Origin, Past};
use crate::objects::Quarantined;
use crate::telemetry::metrics::METRICS;
use crate::wire::{ApiError, Code};

/// How long the client's error waits for Azure to confirm a cancel or a delete.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(2);
const CANCEL_ATTEMPTS: u32 = 4;

/// Starts the containment, which goes on even if the client leaves. `count` runs unless it has started already.
pub fn start(
    exchange: &Arc<Exchange>,
    mut violation: Violation,
    origin: Origin,
    count: impl FnOnce(),
) -> ApiError {
    violation.record.action = Action::Contained;
    exchange.violations.contain_once(violation.record.call_id.clone(), || {
        let Violation { rule, reason, record: CallRecord { decision, .. }, .. } = &violation;
        let message = format!(
            "a hosted command is denied by rule {rule}. {reason} Azure had already started it, so the run was cut \
             and its output withheld. Ref {decision}"
        );
        let error = ApiError::new(Code::HostedCommandDenied, &message).without_retry();
        exchange.trail.count(&error);
        if !violation.is_news {
            // Whoever contained it first may have crashed before Azure had the cancel.
            let response_id = exchange.trail.context.lock().response_id.clone();
            let again = exchange.spawn(|exchange| async move {
                if let Some(id) = response_id.filter(|_| origin == Origin::Followed) {
                    cancel(exchange, id).await;
                }
                true
            });
            return (error, again);
        }
        count();
        // At once, so that the call's record stands before that of the output which is withheld for it.
        let receipt = exchange.trail.record(Event::Call(violation.record.clone()));
        (error, exchange.spawn(|exchange| carry_out(exchange, violation, origin, message, receipt)))
    })
}

/// Stops a background run. Closing the connection, which stops any other, doesn't reach it.
pub async fn cancel(exchange: Arc<Exchange>, response_id: Arc<str>) {
    if !try_cancel(&exchange, &response_id).await {
        watch::report(&exchange.trail, Watch::Unwatched, "it could not be cancelled").await;
    }
}

/// Whether Azure gave an answer that another try wouldn't change.
pub async fn try_cancel(exchange: &Exchange, response_id: &str) -> bool {
    let target = exchange.target_of("responses", response_id, "/cancel");
    for attempt in 1..=CANCEL_ATTEMPTS {
        let status = exchange.ask_azure(Method::POST, &target).await.map(|reply| reply.status());
        if status.as_ref().is_ok_and(|status| !status.is_server_error() && status.as_u16() != 429) {
            return true;
        }
        tracing::warn!(?status, %response_id, attempt, "a background run could not be cancelled");
        tokio::time::sleep(Duration::from_millis(250) * attempt).await;
    }
    false
}

/// Gives whether all of it is in the store and on record.
async fn carry_out(
    exchange: Arc<Exchange>,
    violation: Violation,
    origin: Origin,
    message: String,
    receipt: Receipt,
) -> bool {
    METRICS.hosted_violations.inc();
    let (services, record) = (exchange.services(), &violation.record);
    let response_id = exchange.trail.context.lock().response_id.clone();
    tracing::warn!(decision = record.decision, rule = violation.rule, "a hosted run was contained");

    // Before any deletion, so that it finds the entry to mark as gone.
    let quarantines = join_all(violation.containers.iter().map(|id| {
        services.quarantine.add(Quarantined {
            container_id: id.clone(),
            account: exchange.account.name.to_string(),
            decision: record.decision.clone(),
            rule: violation.rule.clone(),
            since: jiff::Timestamp::now(),
        })
    }));
    let mut requests = Vec::new();
    if let Some(id) = response_id.clone().filter(|_| exchange.may_have_copies(origin)) {
        requests.push(services.tasks.spawn(cancel(exchange.clone(), id)));
    }
    if exchange.config().hosted.delete_on_violation {
        let deletions = violation.containers.iter().map(|id| delete(exchange.clone(), id.clone()));
        requests.extend(deletions.map(|deletion| services.tasks.spawn(deletion)));
    }

    // A conversation keeps the run's output for the model, as a stored response does.
    let conversation = match &exchange.plan.past {
        Past::Conversation(id) => Some(id.as_str()),
        _ => None,
    };
    let holders = response_id.as_deref().into_iter().chain(conversation);
    let mut contained = Vec::new();
    for id in holders {
        services.notes.mark(Mark::contained(id), 1);
        contained.push((key::contained(id), message.clone()));
    }
    let withheld = record
        .call_id
        .as_ref()
        .map(|id| (key::withheld(&exchange.account.name, id), String::new()));
    let notes =
        services.notes.store.put(contained.into_iter().chain(withheld).collect(), RETENTION);
    let (recorded, quarantines, noted, _) = tokio::join!(
        receipt,
        quarantines,
        notes,
        tokio::time::timeout(CONFIRMATION_WAIT, join_all(requests)),
    );
    let is_kept = recorded.is_ok() && noted.is_ok() && quarantines.iter().all(Result::is_ok);
    if let Err(error) = recorded {
        tracing::error!(%error, decision = record.decision, "a containment could not be recorded");
    }
    for error in quarantines.into_iter().chain([noted]).filter_map(Result::err) {
        tracing::error!(%error, decision = record.decision, "a containment could not be stored");
    }
    is_kept
}

async fn delete(exchange: Arc<Exchange>, container_id: String) {
    let target = exchange.target_of("containers", &container_id, "");
    match exchange.ask_azure(Method::DELETE, &target).await.map(|reply| reply.status()) {
        Ok(status) if status.is_success() || status.as_u16() == 404 => {
            exchange.free_slots(vec![container_id]).await;
        }
        status => {
            tracing::warn!(?status, container_id, "a quarantined container could not be deleted")
        }
    }
}
