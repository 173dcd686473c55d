//! Watching a background run to its end. Azure goes on running commands whether or not its caller ever polls.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};

use super::handover::Handover;
use super::leg::Leg;
use super::request::Exchange;
use super::roster::{Post, RUNS_PER_ACCOUNT, Run, Standing};
use super::services::Services;
use super::{contain, spending, watch};
use crate::audit::Watch;
use crate::filter::{Origin, Stage};
use crate::wire::{Code, Event, frozen};

/// Failed polls in a row after which a run is given up, say because the caller's token has expired.
const MAX_FAILURES: u32 = 300;
/// Well within a shift, so that one slow answer of the store doesn't end it.
const RENEWAL: Duration = Duration::from_secs(1);
/// An account may have any number of runs that don't fit in the store, and each would keep it busy.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(60);

/// Where a run was followed before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Before {
    Nowhere,
    Elsewhere,
}

enum Ending {
    Over,
    /// The run may still be going, and mustn't.
    MustCancel,
    /// The same, and it is on record that nobody watches it.
    Lost,
    /// This gateway is stopping.
    Stopping,
    TakenOver,
}

pub fn start(exchange: &Arc<Exchange>, response_id: Arc<str>) {
    let (caller, tenant) = (exchange.caller.id.clone(), exchange.caller.tenant.clone());
    let post = exchange.services().roster.post(Run { caller, tenant, response_id });
    exchange.spawn(|exchange| follow(exchange, post, Before::Nowhere));
}

pub async fn follow(exchange: Arc<Exchange>, post: Post, before: Before) {
    let (handover, id) = (Handover::of(&exchange).await, &post.run.response_id);
    if before == Before::Nowhere {
        save(&exchange, &post, &handover).await;
    }
    let ending = tokio::select! {
        ending = poll_to_end(&exchange, id, before) => ending,
        () = exchange.until_frozen() => {
            exchange.fail(frozen()).await;
            Ending::MustCancel
        }
        () = renew(&exchange, &post, &handover) => Ending::TakenOver,
    };
    match ending {
        Ending::Over => _ = exchange.violations.until_contained().await,
        Ending::MustCancel => contain::cancel(exchange.clone(), id.clone()).await,
        Ending::Lost => _ = contain::try_cancel(&exchange, id).await,
        Ending::Stopping => return hand_over(&exchange, &post).await,
        Ending::TakenOver => {
            tracing::warn!(response_id = &**id, "another gateway has taken over a background run");
            return drop(spending::forget(&exchange, id));
        }
    }
    let services = exchange.trail.services.clone();
    drop(exchange);
    close(&services, post).await;
}

/// Tries until it works, since a post that is left open would be taken for a run that nobody follows.
pub async fn close(services: &Services, post: Post) {
    while post.close().await.is_err()
        && services.stopping.run_until_cancelled(tokio::time::sleep(RENEWAL)).await.is_some()
    {}
}

/// If this fails, each renewal tries again.
async fn save(exchange: &Exchange, post: &Post, handover: &Handover) {
    let cause = match post.hold(handover).await {
        Ok(Standing::Ours | Standing::Theirs) => return,
        Ok(Standing::NoRoom) => {
            format!("the store has {RUNS_PER_ACCOUNT} other runs of its account")
        }
        Err(error) => error.to_string(),
    };
    watch::report(&exchange.trail, Watch::Unsaved, cause).await;
}

/// Ends when another gateway follows the run. While the store can't say, the run is followed here.
async fn renew(exchange: &Exchange, post: &Post, handover: &Handover) {
    let mut pause = RENEWAL;
    loop {
        tokio::time::sleep(pause).await;
        pause = match post.hold(handover).await {
            Ok(Standing::Theirs) if exchange.can_be_taken_over() => return,
            Ok(Standing::NoRoom) => WAIT_FOR_ROOM,
            _ => RENEWAL,
        };
    }
}

async fn hand_over(exchange: &Exchange, post: &Post) {
    let response_id = &*post.run.response_id;
    match post.vacate().await {
        Ok(true) if exchange.can_be_taken_over() => {
            tracing::info!(
                response_id,
                "stopping, so a background run is left to the next gateway"
            );
        }
        // The next gateway records and counts it, where a scrape can still find the count.
        Ok(true) => {
            tracing::warn!(response_id, "stopping, so a background run is no longer followed")
        }
        Ok(false) | Err(_) => {
            let detail = "its gateway stopped, and couldn't leave it in the store for another";
            watch::report(&exchange.trail, Watch::Unwatched, detail).await;
        }
    }
}

async fn poll_to_end(exchange: &Arc<Exchange>, response_id: &str, before: Before) -> Ending {
    let target = exchange.target_of("responses", response_id, "");
    let mut polls = Leg::new(exchange, Origin::Followed, start);
    let interval = exchange.config().hosted.poll_interval;
    let mut pause = if before == Before::Elsewhere { Duration::ZERO } else { interval };
    // Azure's 404 means that the client has deleted the run, unless we may be asking another resource.
    let (mut is_right_resource, mut is_deleted) = (before == Before::Nowhere, false);
    let mut failures = 0;
    while failures < MAX_FAILURES {
        let poll = async {
            tokio::time::sleep(std::mem::replace(&mut pause, interval)).await;
            if exchange.violations.is_any_contained() {
                return None;
            }
            Some(exchange.ask_azure(Method::GET, &target).await)
        };
        // A reply that has come is judged to its end, so that the next gateway doesn't record it too.
        let reply = match exchange.services().stopping.run_until_cancelled(poll).await {
            Some(Some(reply)) => reply,
            _ if exchange.violations.is_any_contained() => return Ending::Over,
            _ => return Ending::Stopping,
        };
        let is_missing = reply.as_ref().is_ok_and(|it| it.status() == StatusCode::NOT_FOUND);
        is_deleted = is_missing && is_right_resource;
        let Some(reply) = reply.ok().filter(|reply| reply.status().is_success()) else {
            failures += if is_missing { MAX_FAILURES / 10 } else { 1 };
            continue;
        };
        (failures, is_right_resource) = (0, true);
        match polls.pass(Event::bare(reply.into_body())).await {
            Ok(_) if polls.stage() == Stage::Finished => return Ending::Over,
            Ok(_) => {}
            Err(error) if error.code == Code::HostedCommandDenied => return Ending::Over,
            Err(_) => return Ending::MustCancel,
        }
    }
    if is_deleted {
        return Ending::MustCancel;
    }
    let detail = "it could not be polled, so its cancel may fail too";
    watch::report(&exchange.trail, Watch::Unwatched, detail).await;
    Ending::Lost
}
