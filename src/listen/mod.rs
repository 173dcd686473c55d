//! Accepting connections, for every front.

mod activity;
mod admission;
mod connection;
mod h2_stall;
mod refusal;
mod self_signed;
mod service;
mod socket;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Incoming;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::admission::Admission;
use self::connection::Server;
#[cfg(feature = "internals")]
pub use self::self_signed::self_signed_certificate;
use self::service::Handler;
use self::tls::Tls;
pub use self::tls::{TlsError, check_tls};
use crate::boxed::boxed;
use crate::config::{Limits, TlsConfig};
use crate::upstream::Body;

/// The kernel lowers this to its own maximum.
const BACKLOG: u32 = 65_535;
/// An accept that failed for want of descriptors would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A bound port that serves HTTP/1.1, with upgrades, and h2.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<Tls>>,
    limits: Limits,
    is_shared: bool,
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum BindError {
    #[error("can't listen on {address}: {cause}")]
    Address { address: SocketAddr, cause: io::Error },
    #[error(transparent)]
    Tls(#[from] TlsError),
}

impl Listener {
    pub async fn bind(
        address: SocketAddr,
        tls: Option<&TlsConfig>,
        limits: &Limits,
        data_dir: &Path,
    ) -> Result<Self, BindError> {
        raise_descriptor_limit();
        let tls = tls.map(|tls| Tls::load(tls, data_dir)).transpose()?.map(Arc::new);
        let (socket, address) =
            open(address).map_err(|cause| BindError::Address { address, cause })?;
        Ok(Self { socket, address, tls, limits: limits.clone(), is_shared: false })
    }

    /// For a proxy that carries many callers on one h2 connection. h2's guard against floods of resets would let
    /// one of them, by leaving again and again, close that connection for all.
    pub fn shared_by_callers(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// The address, with the port that the system chose in place of 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown`, then closes the port and returns once open requests have finished.
    ///
    /// Connections run in `tasks`. The handler's future and its body are dropped when the client leaves.
    pub async fn serve<H, F>(self, handler: H, shutdown: CancellationToken, tasks: TaskTracker)
    where
        H: Fn(Request<Incoming>, SocketAddr) -> F + Send + Sync + 'static,
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let handler = move |request, peer| boxed(|| handler(request, peer)) as BoxFuture<_>;
        self.accept(Arc::new(handler), shutdown, tasks).await;
    }

    async fn accept(self, handler: Handler, shutdown: CancellationToken, tasks: TaskTracker) {
        let Self { socket, tls, limits, is_shared, .. } = self;
        let admission = Admission::new(&limits);
        let mut server = Server::new(handler, tls.clone(), &limits, tasks.clone());
        if is_shared {
            server.tolerate_resets();
        }
        let server = Arc::new(server);
        let connections = TaskTracker::new();
        let start = |stream: TcpStream, peer: SocketAddr| match admission.admit(peer.ip()) {
            Some(slot) => {
                let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                let serving = Arc::clone(&server).serve(stream, peer, slot);
                tasks.spawn(connections.track_future(serving));
            }
            None => admission.refuse(stream, tls.is_none()),
        };

        let accepting = async {
            loop {
                match socket.accept().await {
                    Ok((stream, peer)) => start(stream, peer),
                    Err(error) => recover(error).await,
                }
            }
        };
        tokio::select! {
            () = shutdown.cancelled() => {}
            () = accepting => {}
            () = tls::follow(tls.clone()) => {}
        }

        // Closing the port would reset the connections that the kernel has already accepted.
        for _ in 0..BACKLOG {
            let waiting = tokio::task::unconstrained(socket.accept()).now_or_never();
            let Some(Ok((stream, peer))) = waiting else { break };
            start(stream, peer);
        }
        drop(socket);
        server.drain();
        connections.close();
        connections.wait().await;
    }
}

fn open(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

async fn recover(error: io::Error) {
    use io::ErrorKind::{ConnectionAborted, ConnectionReset};
    if !matches!(error.kind(), ConnectionAborted | ConnectionReset) {
        tracing::warn!(%error, "can't accept a connection");
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

/// A stream takes two descriptors, and the usual soft limit is 1,024.
fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS calls the hard limit infinite, and refuses a soft one above this.
    let wanted = maximum.unwrap_or(10_240);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "can't raise the limit on open files");
    }
}
