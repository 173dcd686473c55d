//! What an exchange leaves behind: audit records, metrics and spans that say whose it was.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use data_encoding::HEXLOWER;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use parking_lot::Mutex;

use super::budget::Hold;
use super::profile::Profile;
use super::services::Services;
use super::spans::Spans;
use crate::audit::{Action, Context, Direction, Event, OutputRecord, Receipt};
use crate::config::Config;
use crate::filter::{Printed, Treatment};
use crate::identity::Caller;
use crate::telemetry::metrics::{METRICS, NO_TENANT};
use crate::wire::{ApiError, Code, Tokens, Usage, headers, label};

/// The `status` label of a request whose client left before it had a reply, as nginx has it.
const CLIENT_LEFT: &str = "499";

pub struct Trail {
    pub services: Arc<Services>,
    pub config: Arc<Config>,
    pub profile: Arc<Profile>,
    pub context: Mutex<Context>,

    request_id: Arc<str>,
    tenant: Option<Arc<str>>,
    route: &'static str,
    is_answered: AtomicBool,
    is_joined: AtomicBool,
    has_calls_without_tokens: AtomicBool,
    spans: Mutex<Option<Box<Spans>>>,
}

impl Trail {
    pub fn begin(
        services: &Arc<Services>,
        config: &Arc<Config>,
        profile: &Arc<Profile>,
        source: Option<IpAddr>,
    ) -> Self {
        let request_id: Arc<str> = new_request_id();
        let context =
            Context { request_id: Some(request_id.clone()), source, ..Context::default() };
        Self {
            services: services.clone(),
            config: config.clone(),
            profile: profile.clone(),
            context: Mutex::new(context),
            request_id,
            tenant: None,
            route: "unknown",

            is_answered: AtomicBool::new(false),
            is_joined: AtomicBool::new(false),
            has_calls_without_tokens: AtomicBool::new(false),
            spans: Mutex::new(None),
        }
    }

    pub fn begin_spans(&mut self, head: &Parts) {
        let traces = self.services.traces.as_ref();
        *self.spans.get_mut() = traces.map(|traces| Box::new(Spans::begin(traces, head)));
    }

    /// The request is about to go to Azure with this head.
    pub fn forward(&self, head: &mut Parts) {
        if let Some(traces) = &self.services.traces {
            self.trace(|spans| spans.forward(traces, head));
        }
    }

    /// Does nothing unless traces are on.
    fn trace(&self, note: impl FnOnce(&mut Spans)) {
        if let Some(spans) = &mut *self.spans.lock() {
            note(spans);
        }
    }

    /// Dropping the trail does this too, but on a WebSocket it outlives its response.
    pub fn end_spans(&self) {
        let spans = self.spans.lock().take();
        if let Some(spans) = spans {
            spans.end(self.route, &self.context.lock());
        }
    }

    pub fn set_route(&mut self, name: &'static str) {
        self.route = name;
        self.context.get_mut().route = Some(name.into());
    }

    pub fn set_caller(&mut self, caller: &Caller, profile: &Arc<Profile>) {
        self.profile = profile.clone();
        self.tenant = caller.tenant.clone();
        let context = self.context.get_mut();
        context.caller = Some(caller.id.clone());
        context.tenant = caller.tenant.clone();
        context.key = caller.key.clone();
        context.label = caller.label.clone();
        context.policy = Some(self.profile.policy_name.clone());
        context.policy_digest = Some(self.profile.policy_digest.clone());
    }

    /// Goes on with a request that another gateway has answered, and whose calls it may have recorded.
    pub fn resume(&mut self, earlier: Context) {
        let context = self.context.get_mut();
        let (policy, policy_digest) = (context.policy.take(), context.policy_digest.take());
        *context = Context { policy, policy_digest, ..earlier };
        self.request_id = context.request_id.get_or_insert(self.request_id.clone()).clone();
        *self.is_answered.get_mut() = true;
        *self.has_calls_without_tokens.get_mut() = true;
    }

    pub fn note_upstream_id(&self, reply: &HeaderMap) {
        let id = reply.get(headers::AZURE_REQUEST_ID).or_else(|| reply.get(headers::REQUEST_ID));
        self.context.lock().upstream_request_id = id.and_then(|id| id.to_str().ok()).map(label);
    }

    /// Gives the session, which begins with this response unless the request had one.
    pub fn name_response(&self, id: &Arc<str>, model: Option<Arc<str>>) -> Arc<str> {
        let mut context = self.context.lock();
        if !self.is_joined.load(Ordering::Relaxed) {
            context.response_id = Some(id.clone());
        }
        (context.model, context.tokens) = (context.model.take().or(model), None);
        context.session.get_or_insert_with(|| id.clone()).clone()
    }

    /// Later responses are turns of this one, whose id is the only one that the client knows.
    pub fn join_later_responses(&self) {
        self.is_joined.store(true, Ordering::Relaxed);
    }

    /// An empty share of the account's memory.
    pub fn hold(&self, account: &Arc<str>) -> Hold {
        Hold::new(&self.services.budget, account, &self.config.limits)
    }

    /// The `tenant` label of metrics.
    pub fn tenant_label(&self) -> &str {
        self.tenant.as_deref().unwrap_or(NO_TENANT)
    }

    pub fn record(&self, event: Event) -> Receipt {
        if let Event::Call(call) = &event {
            self.trace(|spans| spans.call(call));
        }
        let context = {
            let context = self.context.lock();
            if matches!(event, Event::Call(_)) && context.tokens.is_none() {
                self.has_calls_without_tokens.store(true, Ordering::Relaxed);
            }
            context.clone()
        };
        self.services.audit.append(&context, event, &self.profile.redactor)
    }

    /// The record of an output, with what the policy has done to it.
    pub fn describe_output(&self, printed: Printed, direction: Direction) -> OutputRecord {
        let Printed { call_id, outcomes, bytes, sha256, secrets, .. } = printed;
        let policy = &self.profile.policy;
        let mut asked = match Treatment::asked(policy, &secrets) {
            Treatment::Relay => None,
            Treatment::Redact => Some(Action::Redacted),
            Treatment::Refuse => Some(Action::Refused),
        };
        let would = asked.take_if(|_| policy.is_shadow());
        let action = asked.unwrap_or(Action::Relayed);
        OutputRecord {
            direction,
            call_id,
            container_id: None,
            outcomes,
            bytes,
            sha256,
            secrets,
            action,
            would,
        }
    }

    pub fn record_output(&self, record: OutputRecord) {
        if !record.secrets.is_empty() {
            METRICS.secrets.with_label_values(&[record.direction.as_str()]).inc();
        }
        drop(self.record(Event::Output(record)));
    }

    /// The response's calls are recorded with these from now on. Those already on record get them in a record that follows.
    pub fn note_tokens(&self, tokens: Tokens) {
        self.context.lock().tokens = Some(tokens);
        if self.has_calls_without_tokens.swap(false, Ordering::Relaxed) {
            drop(self.record(Event::Usage));
        }
    }

    pub fn trace_usage(&self, usage: Usage) {
        self.trace(|spans| spans.usage(usage));
    }

    /// Refuses, or in shadow mode only records that the policy would have.
    pub fn enforce(&self, error: ApiError) -> Result<(), ApiError> {
        if !self.profile.policy.is_shadow() {
            return Err(error);
        }
        self.would_refuse(&error);
        Ok(())
    }

    pub fn would_refuse(&self, error: &ApiError) {
        drop(self.record(refusal(error, true)));
    }

    /// Counts and records an error of ours at once. The future ends when the record is on disk, or can't be.
    pub fn report(&self, error: &ApiError) -> impl Future<Output = ()> + use<> {
        self.count(error);
        let is_recorded = self.services.recorded_refusals.check_key(&self.tenant).is_ok();
        let receipt = is_recorded.then(|| self.record(refusal(error, false)));
        async {
            if let Some(receipt) = receipt {
                // The client is being refused either way.
                let _ = receipt.await;
            }
        }
    }

    pub fn count(&self, error: &ApiError) {
        METRICS.refusals.with_label_values(&[error.code.as_str(), self.tenant_label()]).inc();
        self.trace(|spans| spans.fail(error.code));
        if matches!(error.code, Code::Uninspectable | Code::InvalidBody | Code::AmbiguousBody) {
            METRICS.uninspectable.inc();
        }
        let (request_id, code) = (&*self.request_id, error.code.as_str());
        if error.code.status().is_server_error() {
            tracing::warn!(request_id, code, cause = error.message, "request failed");
        } else {
            tracing::debug!(request_id, code, cause = error.message, "request refused");
        }
    }

    pub async fn refuse(&self, error: ApiError) -> Response<Bytes> {
        self.report(&error).await;
        self.answer(error.response())
    }

    /// The last step of every reply.
    pub fn answer<B>(&self, mut response: Response<B>) -> Response<B> {
        let status = response.status();
        self.is_answered.store(true, Ordering::Relaxed);
        self.count_request(status.as_str());
        self.trace(|spans| spans.answer(status));
        if status == StatusCode::SWITCHING_PROTOCOLS {
            self.end_spans();
        }
        if let Ok(id) = HeaderValue::from_str(&self.request_id) {
            response.headers_mut().entry(headers::REQUEST_ID).or_insert(id);
        }
        response
    }

    fn count_request(&self, status: &str) {
        let (request_id, route, tenant) = (&*self.request_id, self.route, self.tenant_label());
        METRICS.requests.with_label_values(&[route, status, tenant]).inc();
        tracing::debug!(request_id, route, status, tenant, "request");
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        if !*self.is_answered.get_mut() {
            self.count_request(CLIENT_LEFT);
        }
        self.end_spans();
    }
}

fn new_request_id() -> Arc<str> {
    let mut id = *b"req_00000000000000000000000000000000";
    HEXLOWER.encode_mut(&fastrand::u128(..).to_be_bytes(), &mut id[4..]);
    str::from_utf8(&id).unwrap_or_default().into()
}

fn refusal(error: &ApiError, shadow: bool) -> Event {
    Event::Refusal {
        status: error.code.status().as_u16(),
        code: error.code.as_str().to_owned(),
        message: error.message.clone(),
        shadow,
    }
}
