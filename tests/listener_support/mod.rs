//! Loopback servers, certificates and bodies for the tests of the listener, the upstream client and identity.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use shellgate::internals::config::{Limits, TlsConfig};
use shellgate::internals::listen::Listener;
use shellgate::internals::upstream::{Body, full};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use crate::common::PATIENCE;

pub struct Server {
    pub address: SocketAddr,
    pub shutdown: CancellationToken,
    pub serving: JoinHandle<()>,
    pub data_dir: TempDir,
}

pub async fn serve<H, F>(tls: Option<&TlsConfig>, limits: Limits, handler: H) -> Server
where
    H: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let data_dir = TempDir::new().unwrap();
    let any_port = "127.0.0.1:0".parse().unwrap();
    let listener = Listener::bind(any_port, tls, &limits, data_dir.path()).await.unwrap();
    let (address, shutdown) = (listener.address(), CancellationToken::new());
    let serving =
        listener.serve(move |request, _| handler(request), shutdown.clone(), TaskTracker::new());
    Server { address, shutdown, serving: tokio::spawn(serving), data_dir }
}

/// Reads the request, and answers with its HTTP version and its body's length.
pub async fn describe(request: Request<Incoming>) -> Response<Body> {
    let version = request.version();
    let length = request.into_body().collect().await.map_or(0, |body| body.to_bytes().len());
    Response::new(full(format!("{version:?} {length}")))
}

/// A body that the test writes as it goes. The sender's `closed` tells when the body is dropped.
pub fn piped() -> (mpsc::Sender<Bytes>, Body) {
    let (sender, mut receiver) = mpsc::channel(1);
    let frames = stream::poll_fn(move |cx| {
        receiver.poll_recv(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
    });
    (sender, StreamBody::new(frames).boxed_unsync())
}

/// A server that hands the test the sender of each reply's body.
///
/// `/silent` never gets a head, and `/quick` is answered by [`describe`].
pub async fn serve_pipes(
    tls: Option<&TlsConfig>,
    limits: Limits,
) -> (Server, mpsc::UnboundedReceiver<mpsc::Sender<Bytes>>) {
    let (announce, pipes) = mpsc::unbounded_channel();
    let handler = move |request: Request<Incoming>| {
        let announce = announce.clone();
        async move {
            if request.uri().path() == "/quick" {
                return describe(request).await;
            }
            let (sender, body) = piped();
            announce.send(sender).unwrap();
            if request.uri().path() == "/silent" {
                std::future::pending::<()>().await;
            }
            Response::new(body)
        }
    };
    (serve(tls, limits, handler).await, pipes)
}

/// Writes until the body is dropped.
pub async fn flood(pipe: mpsc::Sender<Bytes>) {
    while pipe.send(Bytes::from_static(&[b'x'; 32 * 1024])).await.is_ok() {}
}

pub fn get(url: impl AsRef<str>) -> Request<Body> {
    Request::get(url.as_ref()).body(full("")).unwrap()
}

pub async fn text(response: Response<impl http_body::Body<Error = hyper::Error>>) -> String {
    let body = soon(response.into_body().collect()).await.unwrap();
    String::from_utf8(body.to_bytes().into()).unwrap()
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    crate::common::within("something to happen", future).await
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    crate::common::eventually("a condition", async || holds().await.then_some(())).await;
}

/// A certificate authority whose files are in a folder of its own.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    pub fn named(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, folder: TempDir::new().unwrap() };
        std::fs::write(authority.file(), authority.issuer.pem()).unwrap();
        authority
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn issue(&self, host: &str) -> TlsConfig {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.to_owned()]).unwrap();
        let write = |suffix, pem| {
            let path = self.folder.path().join(format!("{host}.{suffix}"));
            std::fs::write(&path, pem).unwrap();
            Some(path)
        };
        TlsConfig {
            cert_file: write("crt", params.signed_by(&key, &self.issuer).unwrap().pem()),
            key_file: write("key", key.serialize_pem()),
            ..TlsConfig::default()
        }
    }
}

/// Set in a process that [`run_with_variables`] started.
pub fn is_child() -> bool {
    std::env::var_os("TEST_CHILD").is_some()
}

/// Runs the calling test again in a process with only these variables, which a test can't safely set in its own.
pub async fn run_with_variables(variables: &[(&str, &str)]) {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", &test])
        .env_clear()
        .env("TEST_CHILD", "1")
        .envs(variables.iter().copied());
    let output = tokio::process::Command::from(command).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
}

/// Replaces a file in one step, as a rotation does.
pub fn rotate(path: &Path, contents: impl AsRef<[u8]>) {
    let draft = path.with_extension("draft");
    std::fs::write(&draft, contents).unwrap();
    std::fs::rename(draft, path).unwrap();
}
