//! The open connections to one server.

use std::sync::{Arc, Weak};
use std::time::Duration;

use http::uri::{Authority, Scheme};
use http::{HeaderValue, Uri};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::connect::{ConnectError, Connector};
use super::{Body, http1};

/// What a stream whose reader has stalled can leave in memory.
const H2_STREAM_WINDOW: u32 = 256 * 1024;
/// So large that stalled streams can't use it up and starve the rest.
const H2_CONNECTION_WINDOW: u32 = i32::MAX as u32;
/// How often idle connections are looked at.
const SWEEP: Duration = Duration::from_secs(2);
/// These take just under the minute after which many servers close an idle connection.
const IDLE_SWEEPS: u32 = 25;

pub struct Pool {
    scheme: Scheme,
    authority: Authority,
    /// The `Host` header for HTTP/1.1.
    pub host: HeaderValue,
    /// Each with the sweeps that it has seen since it was last used. The last is taken first.
    idle: Mutex<Vec<(Connection, u32)>>,
    refilled: Notify,
}

pub enum Connection {
    /// It serves one request at a time, and so leaves the pool meanwhile.
    Http1(Box<http1::Connection>),
    Http2(http2::SendRequest<Body>),
}

impl Pool {
    /// For the server in this address, if it names one.
    pub fn new(address: &Uri) -> Option<Arc<Self>> {
        let (scheme, authority) = (address.scheme()?.clone(), address.authority()?.clone());
        let usual_port = if scheme == Scheme::HTTPS { 443 } else { 80 };
        let host = match authority.port_u16().filter(|port| *port != usual_port) {
            Some(port) => format!("{}:{port}", authority.host()),
            None => authority.host().to_owned(),
        };
        let host = host.try_into().ok()?;
        let (idle, refilled) = Default::default();
        let pool = Arc::new(Self { scheme, authority, host, idle, refilled });
        tokio::spawn(sweep(Arc::downgrade(&pool)));
        Some(pool)
    }

    pub fn is_for(&self, address: &Uri) -> bool {
        address.authority().map(Authority::as_str) == Some(self.authority.as_str())
            && address.scheme() == Some(&self.scheme)
    }

    /// A connection that was open when it was last looked at.
    pub fn take(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        loop {
            match idle.pop()?.0 {
                Connection::Http2(sender) if sender.is_closed() => {}
                Connection::Http2(sender) => {
                    idle.push((Connection::Http2(sender.clone()), 0));
                    return Some(Connection::Http2(sender));
                }
                http1 => return Some(http1),
            }
        }
    }

    pub fn give_back(&self, connection: Box<http1::Connection>) {
        self.idle.lock().push((Connection::Http1(connection), 0));
        self.refilled.notify_one();
    }

    /// Opens a connection, unless another comes free first. Also says whether it is the new one.
    pub async fn wait(
        self: &Arc<Self>,
        connector: &Arc<Connector>,
        to: &Uri,
    ) -> Result<(Connection, bool), ConnectError> {
        let mut opening = Box::pin(self.clone().open(connector.clone(), to.clone()));
        let freed = loop {
            let refilled = self.refilled.notified();
            if let Some(connection) = self.take() {
                break connection;
            }
            tokio::select! {
                biased;
                () = refilled => {}
                opened = &mut opening => return Ok((opened?, true)),
            }
        };
        // The pool was too small, so the next request will need the new one.
        if matches!(freed, Connection::Http1(_)) {
            let pool = self.clone();
            tokio::spawn(async move {
                if let Ok(Connection::Http1(connection)) = opening.await {
                    pool.give_back(connection);
                }
            });
        }
        Ok((freed, false))
    }

    async fn open(
        self: Arc<Self>,
        connector: Arc<Connector>,
        to: Uri,
    ) -> Result<Connection, ConnectError> {
        let stream = connector.connect(&to).await?;
        let failed = |error| ConnectError::new(&to, &error);
        if !stream.is_h2 {
            let connection = http1::Connection::open(stream).await.map_err(failed)?;
            return Ok(Connection::Http1(Box::new(connection)));
        }
        let (sender, driver) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_stream_window_size(H2_STREAM_WINDOW)
            .initial_connection_window_size(H2_CONNECTION_WINDOW)
            .handshake(stream)
            .await
            .map_err(failed)?;
        tokio::spawn(driver);
        self.idle.lock().push((Connection::Http2(sender.clone()), 0));
        self.refilled.notify_waiters();
        Ok(Connection::Http2(sender))
    }
}

/// Drops the connections that have been idle for long, or that the server has closed.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP).await;
        let Some(pool) = pool.upgrade() else { return };
        let is_useless = |(connection, sweeps): &mut (Connection, u32)| {
            *sweeps += 1;
            *sweeps > IDLE_SWEEPS
                || match connection {
                    Connection::Http1(connection) => {
                        connection.drive();
                        !connection.is_idle()
                    }
                    Connection::Http2(sender) => sender.is_closed(),
                }
        };
        let useless: Vec<_> = pool.idle.lock().extract_if(.., is_useless).collect();
        // Closing thousands takes long enough for streams to notice.
        for connection in useless {
            drop(connection);
            tokio::task::coop::consume_budget().await;
        }
    }
}
