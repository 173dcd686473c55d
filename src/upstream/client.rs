//! The pooled HTTP client behind every request that shellgate makes.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Uri, Version, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::RwLock;

use super::connect::{ConnectError, Connector};
use super::incoming::Incoming;
use super::pool::{Connection, Pool};
use super::trust::{self, TrustError};
use super::{Body, with_causes};
use crate::config::UpstreamConfig;

/// Clones share their connections. A request is tried again only if none of it was written.
#[derive(Clone)]
pub struct HttpClient {
    general: Arc<Servers>,
    http1: Arc<Servers>,
}

/// The few servers that the config names, each with its pool.
struct Servers {
    connector: Arc<Connector>,
    pools: RwLock<Vec<Arc<Pool>>>,
}

/// A request that got no reply, or no whole one.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    cause: String,
    nothing_was_sent: bool,
    is_timeout: bool,
}

impl HttpClient {
    pub fn new(config: &UpstreamConfig) -> Result<Self, TrustError> {
        let tls = trust::client_config(config.ca_file.as_deref())?;
        let servers = |offers_h2| {
            let connector = Connector::new(tls.clone(), offers_h2, config.connect_timeout);
            Arc::new(Servers { connector: connector.into(), pools: RwLock::default() })
        };
        let http1 = servers(false);
        Ok(Self { general: if config.http2 { servers(true) } else { http1.clone() }, http1 })
    }

    /// Sends a request and waits, with no deadline, for the reply's head.
    /// Dropping the future or the reply's body closes or resets the request. After an early reply, the rest of the
    /// request is sent only while that is being read.
    pub fn send(
        &self,
        request: Request<Body>,
    ) -> impl Future<Output = Result<Response<Incoming>, SendError>> + Send + use<> {
        self.general.clone().send(request)
    }

    /// Sends a request and reads a reply of at most `limit` bytes, all within `timeout`.
    pub async fn fetch(
        &self,
        request: Request<Body>,
        limit: usize,
        timeout: Duration,
    ) -> Result<Response<Bytes>, SendError> {
        let exchange = async {
            let (head, body) = self.send(request).await?.into_parts();
            match Limited::new(body, limit).collect().await {
                Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => {
                    Err(SendError::after_sending(format!("the reply is over {limit} bytes")))
                }
                Err(error) => Err(SendError::after_sending(with_causes(&*error))),
            }
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            let cause = format!("timed out after {}", humantime::format_duration(timeout));
            Err(SendError { is_timeout: true, ..SendError::after_sending(cause) })
        })
    }

    pub(super) async fn upgrade(
        &self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, SendError> {
        self.http1.clone().send(request).await
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}

impl SendError {
    /// True only when it is certain that the server saw none of the request.
    pub fn nothing_was_sent(&self) -> bool {
        self.nothing_was_sent
    }

    pub fn is_timeout(&self) -> bool {
        self.is_timeout
    }

    fn after_sending(cause: String) -> Self {
        Self { cause, nothing_was_sent: false, is_timeout: false }
    }

    fn before_sending(cause: String) -> Self {
        Self { cause, nothing_was_sent: true, is_timeout: false }
    }
}

impl From<ConnectError> for SendError {
    fn from(error: ConnectError) -> Self {
        Self { is_timeout: error.timed_out, ..Self::before_sending(error.to_string()) }
    }
}

impl Servers {
    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, SendError> {
        // The connection decides the version, whichever one the caller spoke to us.
        *request.version_mut() = Version::HTTP_11;
        let address = std::mem::take(request.uri_mut());
        let nameless = || SendError::before_sending("its address names no server".to_owned());
        let pool = self.pool_for(&address).ok_or_else(nameless)?;
        loop {
            let (connection, is_new) = match pool.take() {
                Some(connection) => (connection, false),
                None => Box::pin(pool.wait(&self.connector, &address)).await?,
            };
            let (reply, connection) = match connection {
                Connection::Http1(mut connection) => {
                    *request.uri_mut() =
                        address.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
                    request.headers_mut().entry(header::HOST).or_insert_with(|| pool.host.clone());
                    let mut reply = pin!(connection.sender.try_send_request(request));
                    let reply = poll_fn(|cx| connection.poll_for(cx, |cx| reply.as_mut().poll(cx)));
                    (reply.await, Some(connection))
                }
                Connection::Http2(mut sender) => {
                    *request.uri_mut() = address.clone();
                    (Box::pin(sender.try_send_request(request)).await, None)
                }
            };
            let mut failure = match reply {
                Ok(reply) => {
                    return Ok(
                        reply.map(|body| Incoming::new(body, connection.map(|it| (it, pool))))
                    );
                }
                Err(failure) => failure,
            };
            // hyper gives the request back if the server had closed the connection before any of it was written.
            request = match (failure.take_message(), with_causes(failure.error())) {
                (Some(request), _) if !is_new => request,
                (Some(_), cause) => return Err(SendError::before_sending(cause)),
                (None, cause) => return Err(SendError::after_sending(cause)),
            };
        }
    }

    fn pool_for(&self, address: &Uri) -> Option<Arc<Pool>> {
        let find = |pools: &[Arc<Pool>]| pools.iter().find(|pool| pool.is_for(address)).cloned();
        let known = find(&self.pools.read());
        known.or_else(|| {
            let mut pools = self.pools.write();
            find(&pools).or_else(|| Pool::new(address).inspect(|new| pools.push(new.clone())))
        })
    }
}
