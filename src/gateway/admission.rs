//! The steps of admission, in their order.

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, Uri, header};
use http_body::Body as _;

use super::session;
use super::settings::Settings;
use super::shell;
use super::survey::{Format, Survey};
use super::visit::{Transport, Visit};
use super::{budget, checks, history, models, sandboxed, upload};
use crate::config::RunIn;
use crate::exchange::body::{self, ReadError};
use crate::exchange::{Exchange, Hold, Job, Relay, Trail};
use crate::filter::Plan;
use crate::heavy;
use crate::identity::{Caller, presented_key};
use crate::quota::{Account, Lease, Permit};
use crate::upstream::{Body, Upstream, full};
use crate::wire::{ApiError, Code, Collection, Endpoint, Route, headers, label};

/// How long the rest of a refused request is read, so that its sender sees the refusal and not a reset.
const LINGER: Duration = Duration::from_secs(5);

/// An exchange may keep this much of its request for nothing, which is enough for the usual list of tools.
const UNCHARGED: usize = 64 << 10;

/// A request that may go to Azure.
pub struct Admitted {
    /// Addressed to the caller's upstream, and carrying the credential for it.
    pub request: Request<Body>,
    pub relay: Relay,
}

/// What admission comes to.
struct Passed {
    caller: Caller,
    account: Account,
    route: Route,
    permit: Option<Permit>,
    decided: Decided,
    reading_time: Duration,
}

struct Decided {
    plan: Plan,
    lease: Option<Lease>,
    job: Option<Job>,
    kept: Option<Hold>,
    /// The body to send, if it was read.
    body: Option<Bytes>,
}

pub async fn admit(
    settings: &Settings,
    mut trail: Trail,
    request: Request<Body>,
    transport: Transport,
) -> Result<Admitted, Response<Bytes>> {
    let started = Instant::now();
    let (mut head, mut body) = request.into_parts();

    trail.begin_spans(&head);
    let query = head.uri.query().and_then(without_credentials);
    let passing = pass(settings, &mut trail, &mut head, query.as_deref(), &mut body, transport);
    let passed = match passing.await {
        Ok(passed) => passed,
        Err(error) => {
            if !body.is_end_stream() && !head.headers.contains_key(header::EXPECT) {
                tokio::spawn(tokio::time::timeout(LINGER, discard(body)));
            }
            return Err(trail.refuse(error).await);
        }
    };
    trail.forward(&mut head);
    let Passed { caller, account, route, permit, decided, .. } = passed;
    let mut exchange =
        Exchange::new(trail, caller, account, route, query, decided.plan, decided.lease);
    (exchange.job, exchange._kept) = (decided.job, decided.kept);
    exchange.addressed(&head.headers);
    let exchange = Arc::new(exchange);
    *exchange.added_latency.lock() = started.elapsed().saturating_sub(passed.reading_time);
    let (body, upload) = match decided.body {
        Some(bytes) => {
            head.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
            (full(bytes), None)
        }
        None => upload::stream(&exchange, &mut head.headers, body),
    };
    Ok(Admitted {
        request: Request::from_parts(head, body),
        relay: Relay::new(exchange, permit, upload),
    })
}

async fn pass(
    settings: &Settings,
    trail: &mut Trail,
    head: &mut Parts,
    query: Option<&str>,
    body: &mut Body,
    transport: Transport,
) -> Result<Passed, ApiError> {
    let route = Route::find(&head.method, head.uri.path(), &trail.config.routes.allow);
    if let Some(route) = &route {
        trail.set_route(route.name);
    }
    let source = trail.context.get_mut().source;
    let caller = settings.directory.identify(&head.headers, source).await;
    let caller =
        caller.inspect_err(|_| trail.context.get_mut().key = presented_key(&head.headers))?;
    trail.set_caller(&caller, settings.profile(caller.tenant.as_deref()));
    let route = check_transport(route, head, transport)?;
    let target = target_of(&route, query, &trail.profile.upstream)?;
    let context = trail.context.get_mut();
    context.session = session::named(&head.headers);
    context.response_id = route.id_in(Collection::Responses).map(label);

    let account = settings.account(&caller);
    // A socket's messages are its requests.
    let permit = (transport != Transport::Upgrade)
        .then(|| trail.services.quotas.admit(&account))
        .transpose()?;
    let visit = Visit { trail, caller: &caller, account: &account, route: &route, transport };
    let (mut survey, mut bytes, mut hold, mut reading_time) =
        (Survey::default(), None, trail.hold(&account.name), Duration::ZERO);
    let is_bare = matches!(
        route.endpoint,
        Endpoint::Create(Collection::Conversations | Collection::VectorStores)
    ) && body.is_end_stream();
    let may_name_a_model = trail.profile.models.is_some() && !body.is_end_stream();
    let format = Format::of(&route, &head.headers, &account, transport)
        .or_else(|| may_name_a_model.then(|| Format::naming_a_model(&route, &head.headers))?);
    if let Some(format) = format.filter(|_| !is_bare) {
        let started = Instant::now();
        let read = read_body(&visit, &mut head.headers, body, &mut hold).await?;
        reading_time = started.elapsed();
        let work = || {
            let taken = survey.take_in(format, &read, &visit, &mut hold);
            taken.inspect_err(|_| survey = Survey::default())
        };
        heavy::work(&account.name, read.len(), work).await?;
        trail.context.lock().model = survey.model.take();
        bytes = Some(read);
    }

    let size = hold.size();
    let decided = {
        let deciding = pin!(decide(&visit, head, query, &mut survey, bytes, hold));
        heavy::task(&account.name, size, deciding).await
    };
    // That of a long history is a great many small pieces.
    heavy::in_place(size, || drop(survey));
    let decided = decided?;
    (head.uri, head.version) = (target, http::Version::HTTP_11);
    Ok(Passed { caller, account, route, permit, decided, reading_time })
}

/// The steps after the body has been read. Puts the headers for Azure in `head`.
async fn decide(
    visit: &Visit<'_>,
    head: &mut Parts,
    query: Option<&str>,
    survey: &mut Survey,
    bytes: Option<Bytes>,
    mut hold: Hold,
) -> Result<Decided, ApiError> {
    let (profile, message_type) = (&visit.trail.profile, survey.message_type.as_deref());
    if let Some(allowed) = &profile.models {
        if survey.has_unseen_tools {
            return Err(models::unseen("those of a stored prompt or agent can't be seen"));
        }
        take(&mut survey.models).check(visit.route, allowed, &head.headers, query, message_type)?;
    }
    let outlook = take(&mut survey.outlook);
    let budget = budget::admit(visit, query, message_type, outlook, &mut survey.edits).await?;
    let shell = shell::hints(visit, &head.headers, survey)?;
    let mut plan = Plan {
        shell,
        budget,
        ..checks::check(visit, survey, query, session::traced(&head.headers)).await?
    };
    let (sent_back, document) = (&mut survey.history, bytes.as_deref().unwrap_or_default());
    session::confirm(visit, &sent_back.replayed, document).await;
    let outputs = history::review(visit, sent_back, document, &mut survey.edits, &mut hold).await?;
    let job = match profile.run_in {
        RunIn::Azure => None,
        RunIn::Sandbox => {
            let method = &head.method;
            Box::pin(sandboxed::admit(visit, method, survey, &mut plan, document, &mut hold))
                .await?
        }
    };
    let credential = profile.upstream.credential(&visit.caller.credential).await?;
    let reserved = checks::reserve(visit, survey, &plan).await?;
    outputs.record(visit).await?;

    headers::strip_for_upstream(&mut head.headers);
    profile.upstream.sign(&mut head.headers, credential);
    head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let size = hold.size();
    let kept = plan.declarations.footprint() + job.as_ref().map_or(0, Job::footprint);
    let kept = (kept > UNCHARGED).then(|| hold.split_off(kept));
    let body =
        bytes.map(|bytes| hold.until_sent(heavy::in_place(size, || survey.edited(bytes, &plan))));
    Ok(Decided { plan, lease: reserved.into_lease(), job, kept, body })
}

fn target_of(route: &Route, query: Option<&str>, upstream: &Upstream) -> Result<Uri, ApiError> {
    let project = route.project.as_deref();
    let target = match query {
        Some(query) => upstream.uri(project, &[&route.upstream_path, "?", query].concat()),
        None => upstream.uri(project, &route.upstream_path),
    };
    target.map_err(|error| ApiError::new(Code::RouteNotAllowed, error))
}

async fn read_body(
    visit: &Visit<'_>,
    headers: &mut HeaderMap,
    body: &mut Body,
    hold: &mut Hold,
) -> Result<Bytes, ApiError> {
    let limits = &visit.trail.config.limits;
    let limit = limits.request_body.as_u64();
    let too_large = || {
        ApiError::new(
            Code::TooLarge,
            format!(
                "the request body is larger than {} (limits.request_body)",
                limits.request_body
            ),
        )
    };
    let invalid = |cause: &dyn std::fmt::Display| {
        ApiError::new(Code::InvalidBody, format!("the request body can't be read: {cause}"))
    };
    if headers::content_length(headers).is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    // A refused body is read to its end, so the decoder only borrows it.
    let reading = async {
        if !body::is_encoded(headers) {
            return body::read(Bytes::new(), body, limit, hold).await;
        }
        let decoded =
            body::decoded(headers, body).map_err(|error| ReadError::Broken(error.into()))?;
        let mut decoded = body::in_turns(decoded, &visit.account.name);
        Box::pin(body::read(Bytes::new(), &mut decoded, limit, hold)).await
    };
    match pingora_timeout::timeout(limits.body_timeout, reading).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(ReadError::TooLarge)) => Err(too_large()),
        Ok(Err(ReadError::OverBudget(error))) => Err(error),
        Ok(Err(ReadError::Broken(error))) => Err(invalid(&error)),
        Err(_) => {
            Err(ApiError::new(Code::RequestTimeout, "the request body took too long to arrive"))
        }
    }
}

fn check_transport(
    route: Option<Route>,
    head: &Parts,
    transport: Transport,
) -> Result<Route, ApiError> {
    let is_socket_route =
        route.as_ref().is_some_and(|route| route.endpoint == Endpoint::ResponseSocket);
    let asks_for_socket = headers::asks_for_websocket(&head.headers);
    if asks_for_socket && !(is_socket_route && transport == Transport::Upgrade) {
        return Err(ApiError::new(
            Code::UpgradeRefused,
            "a WebSocket can't be inspected here; use HTTP",
        ));
    }
    route.filter(|_| asks_for_socket == is_socket_route).ok_or_else(|| {
        let (method, path) = (label(head.method.as_str()), label(head.uri.path()));
        ApiError::new(
            Code::RouteNotAllowed,
            format!("`{method} {path}` is not a route that shellgate inspects or allows"),
        )
    })
}

/// Azure also takes a key from the query, and only the credential that identified the caller may reach it.
fn without_credentials(query: &str) -> Option<String> {
    let is_credential = |pair: &&str| {
        form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| {
            ["api-key", "subscription-key"].iter().any(|key| name.eq_ignore_ascii_case(key))
        })
    };
    let kept: Vec<_> = query.split('&').filter(|pair| !is_credential(pair)).collect();
    (!kept.is_empty()).then(|| kept.join("&"))
}

async fn discard(mut body: Body) {
    while let Ok(Some(_)) = body::chunk(&mut body).await {
        tokio::task::coop::consume_budget().await;
    }
}
