//! The server. It keeps no state of its own: Nests, tokens and links are files on a backend, so
//! replicas on one bucket act as one server. `spec/http.md` describes the routes.

mod admin;
mod agent;
mod downloads;
mod endpoint;
mod files;
mod links;
mod listener;
mod local;
mod message;
mod nests;
mod records;
mod routes;
mod sessions;
mod throttle;
mod tokens;
mod transport;
mod trash;
mod uses;
mod views;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use local::LocalViewer;
use message::{Refusal, Request};
use nests_engine::store::{Backend, Directory};
use nests_engine::{ErrorKind, Result};
use throttle::Throttle;
use url::Url;

use crate::Location;
use crate::backend::{Patience, S3Backend};
use crate::private::keep_for_owner;
use crate::protocol::hash_of_secret;

const SWEEP_EVERY: Duration = Duration::from_secs(3600);

/// A team's server: a remote with tokens, links that expire, and pages.
pub struct Server {
    backend: Arc<dyn Backend>,
    /// Without a trailing slash.
    public_url: Option<String>,
    admin_token_hash: Option<String>,
    throttle: Throttle,
    uses: uses::Written,
    /// A folder of the store that always exists, if the store is a folder.
    landmark: Option<PathBuf>,
    /// Held around a check and the write that rests on it, so that two on one replica have a winner.
    claiming: Mutex<()>,
}

impl Server {
    /// A server on `store`, which is a folder or a bucket.
    ///
    /// Links begin with `public_url`, or else with the host that the request named. `admin_token`
    /// is accepted beside the tokens in the store.
    pub fn new(
        store: &Location,
        public_url: Option<&str>,
        admin_token: Option<&str>,
    ) -> Result<Self> {
        if public_url.is_some_and(|url| !is_base_url(url)) {
            return Err(ErrorKind::Usage
                .error("the public URL is not an http or https address with at most a path")
                .with_hint("For example: --public-url https://nests.example.com"));
        }
        let backend = open_store(store)?;
        // A store that cannot be read should stop the start, not each request.
        backend
            .list(tokens::FOLDER)
            .map_err(|error| error.about(store))?;
        Ok(Self {
            backend,
            public_url: public_url.map(|url| url.trim_end_matches('/').to_owned()),
            admin_token_hash: admin_token.map(|token| hash_of_secret(token.trim())),
            throttle: Throttle::default(),
            uses: uses::Written::default(),
            landmark: match store {
                Location::Directory(folder) => Some(folder.join("server")),
                _ => None,
            },
            claiming: Mutex::default(),
        })
    }

    /// Serves until the process is interrupted or terminated, then finishes the requests under way.
    /// `log` is given one line for each request.
    pub fn run(self, listener: TcpListener, log: fn(&str)) -> Result<()> {
        self.run_until(listener, log, transport::told_to_stop())
    }

    pub(crate) fn run_until(
        self,
        listener: TcpListener,
        log: fn(&str),
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        let server = Arc::new(self);
        let sweeper = server.clone();
        std::thread::spawn(move || {
            loop {
                if let Err(error) = sweeper.sweep() {
                    log(&format!("could not empty the trash: {error}"));
                }
                std::thread::sleep(SWEEP_EVERY);
            }
        });
        transport::serve(listener, routes::all(), server, log, stop)
    }

    fn sweep(&self) -> Result<()> {
        let mut expired = self.expired_links()?;
        expired.extend(self.expired_trash()?);
        expired.extend(self.expired_sessions()?);
        let everyone = tokens::environment_token();
        let mut live = vec![everyone.id.clone()];
        live.extend(self.tokens()?.into_iter().map(|token| token.record.id));
        live.extend(
            self.links_of(&everyone)?
                .into_iter()
                .map(|link| link.record.id),
        );
        expired.extend(self.spent_uses(&live)?);
        self.backend.delete(expired)
    }

    /// A disk that is no longer mounted looks empty, and must not pass for one that lacks a token or a link.
    fn require_store(&self) -> Result<()> {
        match &self.landmark {
            Some(folder) if !folder.is_dir() => {
                Err(ErrorKind::Unknown.error(format!("{} is gone", folder.display())))
            }
            _ => Ok(()),
        }
    }

    /// Where its links point.
    fn base_url(&self, request: &Request) -> Result<String, Refusal> {
        if let Some(url) = &self.public_url {
            return Ok(url.clone());
        }
        let is_in_host = |byte: u8| byte.is_ascii_alphanumeric() || b".-:[]".contains(&byte);
        match request.header("host") {
            Some(host) if host.bytes().all(is_in_host) => Ok(format!("http://{host}")),
            _ => Err(Refusal::bad_request(
                "the Host header is not a host",
                "Send one.",
            )),
        }
    }

    /// The path that a proxy serves it under, if any.
    fn base_path(&self) -> String {
        match self.public_url.as_deref().map(Url::parse) {
            Some(Ok(url)) => url.path().trim_end_matches('/').to_owned(),
            _ => String::new(),
        }
    }

    fn admin_path(&self) -> String {
        format!("{}/admin", self.base_path())
    }
}

fn is_base_url(text: &str) -> bool {
    let Ok(url) = Url::parse(text) else {
        return false;
    };
    matches!(url.scheme(), "http" | "https")
        && url.query().is_none()
        && url.fragment().is_none()
        && url.username().is_empty()
}

fn open_store(store: &Location) -> Result<Arc<dyn Backend>> {
    match store {
        Location::Directory(folder) => {
            // Whoever could read these would need no token. The folder above them may have other uses.
            for name in ["fingerprints", "nests", "server", "slugs"] {
                keep_for_owner(&folder.join(name))?;
            }
            Ok(Arc::new(Directory::new(folder)))
        }
        Location::S3 { bucket, prefix } => Ok(Arc::new(S3Backend::new(
            bucket,
            prefix,
            Patience::default(),
        )?)),
        _ => Err(ErrorKind::Usage
            .error("a server's store is a folder or s3://BUCKET/PREFIX")
            .with_hint("See: nests serve --help")),
    }
}
