//! Opening a connection: TCP, the proxy's tunnel if there is one, then TLS.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::stream::Stream;
use super::{BoxError, with_causes};

/// Azure's load balancers forget a connection that has been silent for four minutes.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

pub struct Connector {
    tcp: HttpConnector,
    tls: TlsConnector,
    /// Never offers h2, which a proxy's tunnel doesn't speak.
    proxy_tls: TlsConnector,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("can't connect to {host}: {cause}")]
pub struct ConnectError {
    host: String,
    cause: String,
    pub timed_out: bool,
}

impl ConnectError {
    pub fn new(to: &Uri, cause: &(dyn std::error::Error + 'static)) -> Self {
        let host = to.host().unwrap_or_default().to_owned();
        Self { host, cause: with_causes(cause), timed_out: false }
    }
}

impl Connector {
    pub fn new(mut tls: ClientConfig, offer_h2: bool, timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        // Shared out among a name's addresses, so that one dead address doesn't use it all.
        tcp.set_connect_timeout(Some(timeout.saturating_add(Duration::from_secs(1))));
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        let proxy_tls = Arc::new(tls.clone()).into();
        if offer_h2 {
            tls.alpn_protocols.insert(0, b"h2".to_vec());
        }
        Self { tcp, tls: Arc::new(tls).into(), proxy_tls, timeout }
    }

    pub async fn connect(&self, to: &Uri) -> Result<Stream, ConnectError> {
        let Ok(opened) = tokio::time::timeout(self.timeout, self.open(to)).await else {
            let cause = format!("timed out after {}", humantime::format_duration(self.timeout));
            let late = ConnectError::new(to, &*BoxError::from(cause));
            return Err(ConnectError { timed_out: true, ..late });
        };
        opened.map_err(|error| ConnectError::new(to, &*error))
    }

    async fn open(&self, to: &Uri) -> Result<Stream, BoxError> {
        let stream = match proxy_for(to)? {
            None => self.dial(to).await?,
            Some(proxy) => self
                .tunnel(&proxy, to)
                .await
                .map_err(|error| format!("HTTPS_PROXY: {}", with_causes(&*error)))?,
        };
        secure(stream, to, &self.tls).await
    }

    async fn dial(&self, to: &Uri) -> Result<Stream, BoxError> {
        if !matches!(to.scheme_str(), Some("http" | "https")) {
            return Err("only http:// and https:// are supported".into());
        }
        Ok(Stream::new(self.tcp.clone().call(to.clone()).await?, false))
    }

    async fn tunnel(&self, proxy: &Intercept, to: &Uri) -> Result<Stream, BoxError> {
        let stream = secure(self.dial(proxy.uri()).await?, proxy.uri(), &self.proxy_tls).await?;
        let mut tunnel = Tunnel::new(proxy.uri().clone(), Opened(Some(stream)));
        if let Some(credential) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credential.clone());
        }
        Ok(tunnel.call(to.clone()).await?)
    }
}

/// Adds TLS if the address asks for it.
async fn secure(stream: Stream, to: &Uri, tls: &TlsConnector) -> Result<Stream, BoxError> {
    if to.scheme() != Some(&Scheme::HTTPS) {
        return Ok(stream);
    }
    let host = to.host().unwrap_or_default().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned())?;
    let stream = tls.connect(name, TokioIo::new(stream)).await.map_err(|error| {
        let unknown_issuer = rustls::Error::from(rustls::CertificateError::UnknownIssuer);
        if error.get_ref().and_then(|inner| inner.downcast_ref()) == Some(&unknown_issuer) {
            format!("TLS: {error} (a private authority goes in upstream.ca_file)")
        } else {
            format!("TLS: {error}")
        }
    })?;
    let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    Ok(Stream::new(TokioIo::new(stream), is_h2))
}

/// Cleartext never goes through the proxy: it is for loopback and for a managed identity's local endpoint.
fn proxy_for(to: &Uri) -> Result<Option<Intercept>, BoxError> {
    static PROXY: LazyLock<Option<(Matcher, Matcher)>> = LazyLock::new(|| {
        let either = |names: [&str; 2]| names.into_iter().find_map(super::secret::variable);
        let proxy = either(["HTTPS_PROXY", "https_proxy"])?;
        let exempt = either(["NO_PROXY", "no_proxy"]).unwrap_or_default();
        // The matcher takes an address that it can't parse for no proxy, so a second one tells the two apart.
        let covers = Matcher::builder().https("proxy.invalid").no(exempt).build();
        Some((covers, Matcher::builder().https(proxy).build()))
    });
    match &*PROXY {
        Some((covers, proxy)) if covers.intercept(to).is_some() => {
            Ok(Some(proxy.intercept(to).ok_or("HTTPS_PROXY isn't a valid URL")?))
        }
        _ => Ok(None),
    }
}

/// Hands a connection that is already open to the tunnel.
struct Opened(Option<Stream>);

impl Service<Uri> for Opened {
    type Response = Stream;
    type Error = &'static str;
    type Future = std::future::Ready<Result<Stream, &'static str>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        std::future::ready(self.0.take().ok_or("the connection to the proxy is already in use"))
    }
}
