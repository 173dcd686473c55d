//! The client for Azure, and its credential.

mod body;
mod client;
mod collector;
mod connect;
mod credential;
mod entra;
mod http1;
mod incoming;
mod piece;
mod pool;
mod secret;
mod store;
mod stream;
mod trust;

use std::sync::Arc;

use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri};

use self::body::with_causes;
pub use self::body::{Body, BoxError, full};
pub use self::client::{HttpClient, SendError};
pub use self::collector::Collector;
pub use self::credential::{API_KEY, SUBSCRIPTION_KEY};
use self::credential::{Held, held_headers};
pub use self::incoming::Incoming;
pub use self::piece::write_piece;
pub use self::secret::CredentialError;
pub use self::store::open_store;
pub use self::trust::{TrustError, certificates, crypto_provider};
use crate::config::{Endpoint, UpstreamConfig, UrlError};

/// One Azure resource. Clones share connections and tokens.
#[derive(Clone)]
pub struct Upstream(Arc<Resource>);

struct Resource {
    config: UpstreamConfig,
    endpoint: Endpoint,
    client: HttpClient,
    held: Option<Held>,
    /// Those of `headers_env`.
    headers: HeaderMap,
}

/// A request that can't be addressed to the upstream.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(
        "the gateway's credential for Azure is only for a project that its upstream's url names"
    )]
    OtherProject,
    #[error(transparent)]
    Malformed(#[from] http::Error),
}

/// An upstream that can't be set up as configured.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum UpstreamError {
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error(transparent)]
    Trust(#[from] TrustError),
    #[error(transparent)]
    Credential(#[from] CredentialError),
}

impl Upstream {
    /// Reads the credential's variables and files. Nothing is sent until the first request.
    pub fn new(config: &UpstreamConfig) -> Result<Self, UpstreamError> {
        let endpoint = config.endpoint()?;
        let client = HttpClient::new(config)?;
        let (held, headers) = (Held::new(config, &endpoint, &client)?, held_headers(config)?);
        Ok(Self(Arc::new(Resource { config: config.clone(), endpoint, client, held, headers })))
    }

    pub fn config(&self) -> &UpstreamConfig {
        &self.0.config
    }

    pub fn holds_credential(&self) -> bool {
        self.0.held.is_some()
    }

    /// What `headers_env` adds.
    pub fn held_headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// `project`, unless it is the one that the url names.
    pub fn other_project<'a>(&self, project: Option<&'a str>) -> Option<&'a str> {
        project.filter(|name| {
            self.0.endpoint.project().is_none_or(|own| !own.eq_ignore_ascii_case(name))
        })
    }

    pub fn authority(&self) -> &Authority {
        &self.0.endpoint.authority
    }

    pub fn client(&self) -> &HttpClient {
        &self.0.client
    }

    /// The address of a path that starts with `/openai/`, in a Foundry project if the caller named one.
    /// No path can change the host.
    pub fn uri(&self, project: Option<&str>, path_and_query: &str) -> Result<Uri, AddressError> {
        let (endpoint, other_project) = (&self.0.endpoint, self.other_project(project));
        // API Management may sign in to Azure for whoever has a subscription key.
        if other_project.is_some()
            && (self.holds_credential() || self.0.headers.contains_key(SUBSCRIPTION_KEY))
        {
            return Err(AddressError::OtherProject);
        }
        let uri =
            Uri::builder().scheme(endpoint.scheme.clone()).authority(endpoint.authority.clone());
        Ok(uri.path_and_query(endpoint.path(other_project, path_and_query)).build()?)
    }

    /// The header to send to Azure: the held credential, or else the caller's.
    pub async fn credential(
        &self,
        callers: &(HeaderName, HeaderValue),
    ) -> Result<(HeaderName, HeaderValue), CredentialError> {
        match &self.0.held {
            Some(held) => held.header().await,
            None => Ok(callers.clone()),
        }
    }

    /// Gives a request its [`credential`](Self::credential) and the held headers, in place of any that it has.
    pub fn sign(&self, headers: &mut HeaderMap, (name, credential): (HeaderName, HeaderValue)) {
        if self.holds_credential() {
            headers.remove(SUBSCRIPTION_KEY);
        }
        headers.insert(name, credential);
        for (name, value) in &self.0.headers {
            headers.insert(name, value.clone());
        }
    }

    /// Sends a request over HTTP/1.1, for `hyper::upgrade::on`.
    pub async fn upgrade(&self, request: Request<Body>) -> Result<Response<Incoming>, SendError> {
        self.0.client.upgrade(request).await
    }
}
