//! One HTTP request: admitted, sent through our own pool, and relayed.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::TryFutureExt;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::upgrade;
use crate::boxed::boxed;
use crate::exchange::{Failure, serve_in_sandbox};
use crate::gateway::{Admitted, Gateway, Transport};
use crate::upstream::{Body, full};
use crate::wire::{ApiError, Code, headers};

/// Answers one request.
pub async fn handle(
    gateway: Arc<Gateway>,
    request: Request<Incoming>,
    peer: SocketAddr,
) -> Response<Body> {
    let request = request.map(|body| body.map_err(Into::into).boxed_unsync());
    if headers::asks_for_websocket(request.headers()) {
        return Box::pin(upgrade::upgrade(gateway, request, peer.ip())).await;
    }
    match gateway.admit(request, Some(peer.ip()), Transport::Http).await {
        Ok(Admitted { request, relay }) if relay.exchange().job.is_some() => {
            Box::pin(serve_in_sandbox(relay, request)).await
        }
        Ok(Admitted { request, relay }) => {
            // Boxed, since each step of the relay would otherwise copy it.
            let send = boxed(|| relay.upstream().client().send(request)).map_err(Failure::from);
            if !relay.outlives_client() {
                return relay.run(send).await;
            }
            gateway.services.tasks.spawn(relay.run(send)).await.unwrap_or_else(|error| {
                ApiError::new(Code::Internal, error).without_retry().response().map(full)
            })
        }
        Err(refusal) => refusal.map(full),
    }
}
