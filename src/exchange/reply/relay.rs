//! An upstream's HTTP reply, made into the client's.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::response::Parts;
use http::{Response, StatusCode};

use super::sniff::{self, Format};
use super::turn::Turn;
use super::{objects, stream};
use crate::audit::Direction;
use crate::boxed::boxed;
use crate::exchange::body::{self, OnEnd, ReadError, TimedOut, Watched, with_body};
use crate::exchange::errors::{Failure, broken};
use crate::exchange::follow;
use crate::exchange::leg::Leg;
use crate::exchange::request::Exchange;
use crate::exchange::transfer::{self, Upload};
use crate::filter::{Delivery, Origin};
use crate::quota::{Outcome, Permit};
use crate::telemetry::metrics::METRICS;
use crate::upstream::{Body, BoxError, Upstream, full};
use crate::wire::{ApiError, Collection, Endpoint, Event, Json, frozen, headers, uninspectable};

/// An admitted request's claim on its reply.
pub struct Relay {
    exchange: Arc<Exchange>,
    /// Counts the request as concurrent for as long as its reply is being sent.
    permit: Option<Permit>,
    upload: Option<Arc<Upload>>,
}

impl Relay {
    pub fn new(
        exchange: Arc<Exchange>,
        permit: Option<Permit>,
        upload: Option<Arc<Upload>>,
    ) -> Self {
        Self { exchange, permit, upload }
    }

    pub fn exchange(&self) -> &Arc<Exchange> {
        &self.exchange
    }

    /// For a reply that is made without [`run`](Self::run).
    pub fn take_permit(&mut self) -> Option<Permit> {
        self.permit.take()
    }

    pub fn upstream(&self) -> &Arc<Upstream> {
        &self.exchange.trail.profile.upstream
    }

    /// True for a hosted run that goes on without its client. It can only be followed once the reply has named it, so
    /// a front should let [`run`](Self::run) finish.
    pub fn outlives_client(&self) -> bool {
        self.exchange.plan.is_followed()
    }

    /// For an admitted WebSocket message that has been sent.
    pub fn into_turn(self) -> Turn {
        self.exchange.trail.answer(Response::new(()));
        Turn::new(&self.exchange, self.permit)
    }

    /// For an upgrade that the upstream has accepted. The turn is over from the start.
    pub fn upgraded<B>(self, response: Response<B>) -> (Response<B>, Turn) {
        self.exchange.trail.note_upstream_id(response.headers());
        (self.exchange.trail.answer(response), Turn::new(&self.exchange, self.permit))
    }

    /// Waits for the upstream's reply and filters it. Dropping the future or the body drops `send` or its body.
    pub async fn run<B>(
        self,
        send: impl Future<Output = Result<Response<B>, Failure>>,
    ) -> Response<Body>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Unpin + Send + 'static,
    {
        let exchange = self.exchange.clone();
        let response = self.reply(send).await.unwrap_or_else(|error| error.response().map(full));
        exchange.trail.answer(response)
    }

    /// Its errors, like those of the functions below, have been counted and recorded.
    async fn reply<B>(
        self,
        send: impl Future<Output = Result<Response<B>, Failure>>,
    ) -> Result<Response<Body>, ApiError>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Unpin + Send + 'static,
    {
        let Self { exchange, permit, upload } = self;
        let (patience, started) =
            (exchange.trail.profile.upstream.config().timeout, Instant::now());
        let timed = async {
            let late =
                || Failure { error: broken(TimedOut(patience).into()), nothing_was_sent: false };
            pingora_timeout::timeout(patience, send).await.map_err(|_| late()).flatten()
        };
        let sent = unless_frozen(&exchange, timed).await?;
        if let Some(upload) = &upload {
            upload.answered(sent.as_ref().map_or(StatusCode::BAD_GATEWAY, Response::status));
        }
        let (mut head, body) = match sent {
            Ok(response) => response.into_parts(),
            Err(failure) => {
                if failure.nothing_was_sent {
                    exchange.settle(Outcome::NotSent).await;
                    exchange.trail.report(&failure.error).await;
                    return Err(failure.error);
                }
                return Err(exchange
                    .fail(exchange.upload_refusal.get().cloned().unwrap_or(failure.error))
                    .await);
            }
        };
        METRICS.upstream_latency.observe(started.elapsed().as_secs_f64());
        exchange.trail.note_upstream_id(&head.headers);
        exchange.azure.learn(&head.headers);
        headers::strip_hop_by_hop(&mut head.headers);
        head.version = http::Version::default();
        head.extensions.clear();
        if head.status.is_client_error() {
            exchange.settle(Outcome::Rejected).await;
        }

        let (origin, status) = (origin_of(exchange.route.endpoint), head.status);
        if exchange.route.is_deletion && status.is_success() {
            objects::forget(&exchange);
        }
        if origin.is_none() && !objects::is_tracked(&exchange, status) {
            let exchange = exchange.clone();
            let on_end: OnEnd = Box::new(move |bytes, is_complete| {
                if exchange.route.endpoint == Endpoint::Download {
                    transfer::record(
                        &exchange,
                        Direction::ToClient,
                        status.as_u16(),
                        bytes,
                        is_complete,
                    );
                }
                drop(permit);
            });
            return Ok(Response::from_parts(head, Watched::boxed(body, patience, Some(on_end))));
        }
        let body = Watched::boxed(body, patience, None);
        boxed(|| inspect(&exchange, head, body, origin, permit)).await
    }
}

async fn inspect(
    exchange: &Arc<Exchange>,
    mut head: Parts,
    mut body: Body,
    origin: Option<Origin>,
    permit: Option<Permit>,
) -> Result<Response<Body>, ApiError> {
    let opened = async {
        // A client that followed it would get its calls from somewhere else.
        if head.status.is_redirection() || head.status.is_informational() {
            return Err(uninspectable(format_args!("its status is {}", head.status)));
        }
        body::decode(&mut head.headers, &mut body).map_err(uninspectable)?;
        // An error page can carry the label of the stream that it stands for.
        let is_labelled_stream =
            head.status.is_success() && headers::is_event_stream(&head.headers);
        sniff::sniff(&mut body, is_labelled_stream).await.map_err(broken)
    };
    let (format, start) = checked(exchange, opened).await?;
    if let (Format::Events, Some(origin)) = (format, origin) {
        let events = stream::Events::new(Leg::new(exchange, origin, follow::start), start, body);
        if exchange.plan.delivery == Delivery::ForcedStream && head.status.is_success() {
            return Box::pin(events.into_document(head)).await;
        }
        return Ok(events.into_stream(head, permit));
    }

    let mut hold = exchange.hold();
    let limit = exchange.config().limits.event;
    let read = async {
        body::read(start, &mut body, limit.as_u64(), &mut hold).await.map_err(|error| match error {
            ReadError::TooLarge => uninspectable(format_args!("it is larger than {limit}")),
            ReadError::OverBudget(error) => error,
            ReadError::Broken(error) => broken(error),
        })
    };
    let mut bytes = checked(exchange, read).await?;
    drop(body);
    if !head.status.is_success() {
        Box::pin(objects::learn_from_error(exchange, head.status, &bytes)).await;
    }
    let is_error = !head.status.is_success();
    match origin {
        None if is_error => {}
        None => bytes = checked(exchange, Box::pin(objects::track(exchange, bytes))).await?,
        Some(_) if bytes.is_empty() || (is_error && is_error_page(format, &bytes)) => {}
        Some(origin) if format == Format::Json => {
            let mut leg = Leg::new(exchange, origin, follow::start);
            bytes = leg.pass(Event::bare(bytes)).await?.data().clone();
        }
        Some(_) => {
            return Err(exchange
                .fail(uninspectable("it is neither JSON nor an event stream"))
                .await);
        }
    }
    Ok(with_body(head, hold.until_sent(bytes)))
}

/// No JSON document, and no lenient parser would find a call in it either.
fn is_error_page(format: Format, body: &[u8]) -> bool {
    let holds = |sign: &str| memchr::memmem::find(body, sign.as_bytes()).is_some();
    let may_hold_a_call = holds("{") && (holds("_call\"") || holds("_calls\""));
    !may_hold_a_call && (format != Format::Json || Json::parse(body).is_err())
}

fn origin_of(endpoint: Endpoint) -> Option<Origin> {
    use Endpoint::*;
    match endpoint {
        CreateResponse | ResponseSocket | Chat => Some(Origin::Fresh),
        GetResponse | CancelResponse => Some(Origin::Stored),
        Compact | GetItems | AddItems | Create(Collection::Conversations) => Some(Origin::History),
        CountTokens | Create(_) | List(_) | GetContainer | DeleteContainer | AddContainerFile
        | Download | Batch | FillStore | CompleteUpload | Plain => None,
    }
}

/// Runs a step that can fail.
async fn checked<T>(
    exchange: &Exchange,
    step: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    match unless_frozen(exchange, step).await? {
        Ok(value) => Ok(value),
        Err(error) => Err(exchange.fail(error).await),
    }
}

/// A freeze cuts a hosted run at whatever stage it is.
async fn unless_frozen<T>(
    exchange: &Exchange,
    step: impl Future<Output = T>,
) -> Result<T, ApiError> {
    let is_run =
        exchange.plan.uses_containers() && exchange.route.endpoint == Endpoint::CreateResponse;
    // A background run can only be cancelled once its id is known.
    let freeze = async {
        if is_run && !exchange.plan.is_background() {
            exchange.until_frozen().await
        } else {
            std::future::pending().await
        }
    };
    tokio::select! {
        biased;
        value = step => return Ok(value),
        () = freeze => {}
    }
    Err(exchange.fail(frozen()).await)
}
