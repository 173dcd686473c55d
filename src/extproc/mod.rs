//! The Envoy filter front: the ext_proc protocol in `FULL_DUPLEX_STREAMED` mode, and gRPC health.
//!
//! Envoy does the forwarding, so this can't see where a request really goes, what later filters do to it, or whether
//! `failure_mode_allow` is set.

mod conversation;
mod headers;
mod health;
mod inbound;
mod local_reply;
mod messages;
mod mode;
mod outbound;
mod pieces;

use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::sync::Arc;

use http::{HeaderValue, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;
use tonic::server::{Grpc, StreamingService};
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;
use tower_service::Service;

use self::health::Health;
use self::messages::{ProcessingRequest, ProcessingResponse, SERVICE};
use self::outbound::Replies;
use crate::gateway::Gateway;
use crate::listen::Listener;

/// Makes an Envoy that checks our health stop sending at once, without waiting for its next check.
const HEALTH_CHECK_FAIL: &str = "x-envoy-immediate-health-check-fail";

/// What a message holds besides a piece of a body.
const MESSAGE_OVERHEAD: u64 = 1 << 20;

/// Serves until the gateway stops and its open exchanges have ended. Health fails from `draining` on.
pub async fn serve(listener: Listener, gateway: Arc<Gateway>, draining: CancellationToken) {
    let (health, health_service) = Health::new().await;
    let limits = gateway.settings().config.limits.clone();
    // A buffering filter ahead of ours hands over a whole body as one message.
    let largest = limits.request_body.max(limits.event).as_u64().saturating_add(MESSAGE_OVERHEAD);
    let largest = usize::try_from(largest).unwrap_or(usize::MAX);
    let processor = Processor { gateway: gateway.clone(), health: health.clone() };

    let is_draining = draining.clone();
    let handler = move |mut request: Request<Incoming>, envoy: SocketAddr| {
        request.extensions_mut().insert(envoy);
        let (processor, mut health_service) = (processor.clone(), health_service.clone());
        let is_draining = is_draining.is_cancelled();
        async move {
            let method = request.uri().path().strip_prefix('/').and_then(|it| it.split_once('/'));
            let mut response = if method == Some((SERVICE, "Process")) {
                let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(largest);
                grpc.streaming(processor, request).await
            } else {
                // It answers UNIMPLEMENTED to whatever isn't its own.
                let Ok(response) = health_service.call(request).await;
                response
            };
            if is_draining {
                response.headers_mut().insert(HEALTH_CHECK_FAIL, HeaderValue::from_static("true"));
            }
            response.map(|body| body.map_err(Into::into).boxed_unsync())
        }
    };
    let closing = CancellationToken::new();
    let serving = listener.shared_by_callers().serve(
        handler,
        closing.clone(),
        gateway.services.tasks.clone(),
    );
    tokio::join!(serving, async {
        health.report(&gateway, &draining).await;
        closing.cancel();
    });
}

#[derive(Clone)]
struct Processor {
    gateway: Arc<Gateway>,
    health: Health,
}

impl StreamingService<ProcessingRequest> for Processor {
    type Response = ProcessingResponse;
    type ResponseStream = Replies;
    type Future = Ready<Result<tonic::Response<Replies>, Status>>;

    fn call(&mut self, request: tonic::Request<Streaming<ProcessingRequest>>) -> Self::Future {
        let envoy = request.extensions().get::<SocketAddr>().map(SocketAddr::ip);
        let (gateway, open) = (self.gateway.clone(), self.health.open_exchange());
        ready(Ok(tonic::Response::new(Replies::of(|out| async move {
            let _open = open;
            conversation::hold(gateway, request.into_inner(), out, envoy).await
        }))))
    }
}
