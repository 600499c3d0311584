//! `nests serve`. It keeps no state of its own: Nests, tokens and links are files on a backend, so
//! replicas on one bucket act as one server. `spec/http.md` has the routes.

mod admin;
mod api;
mod downloads;
mod files;
mod listener;
mod message;
mod records;
mod throttle;
mod transport;
mod views;

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use message::{Refusal, Reply, Request};
use nests_engine::store::{Backend, Directory};
use nests_engine::{AtPath as _, ErrorKind, Result};
pub(crate) use records::hashed;
use transport::Handler;
pub use views::LocalViewer;

use crate::backend::{Patience, S3Backend};
use crate::{Location, Role};

/// The protocol for agents, served to anyone.
const AGENT_GUIDE: &str = include_str!("nests.md");

pub struct Server {
    backend: Arc<dyn Backend>,
    /// Without a trailing slash.
    public_url: Option<String>,
    admin_token_hash: Option<String>,
    throttle: throttle::Throttle,
    /// Held while a slug is claimed, so that two claims on one replica have a winner.
    claiming: Mutex<()>,
}

impl Server {
    pub fn new(
        store: &Location,
        public_url: Option<&str>,
        admin_token: Option<&str>,
    ) -> Result<Self> {
        let is_plain = |url: url::Url| {
            matches!(url.scheme(), "http" | "https")
                && url.query().or(url.fragment()).is_none()
                && url.username().is_empty()
        };
        if public_url.is_some_and(|url| !url::Url::parse(url).is_ok_and(is_plain)) {
            return Err(ErrorKind::Usage
                .error("the public URL is not an http or https address with at most a path")
                .with_hint("For example: --public-url https://nests.example.com"));
        }
        let backend: Arc<dyn Backend> = match store {
            Location::Directory(folder) => std::fs::create_dir_all(folder)
                .at(folder)
                .map(|()| Arc::new(Directory::new(folder)))?,
            Location::S3 { bucket, prefix } => {
                Arc::new(S3Backend::new(bucket, prefix, Patience::default())?)
            }
            _ => {
                return Err(ErrorKind::Usage
                    .error("a server's store is a folder or s3://BUCKET/PREFIX")
                    .with_hint("See: nests serve --help"));
            }
        };
        backend
            .list("server/tokens/")
            .map_err(|error| error.about(store))?;
        let public_url = public_url.map(|url| url.trim_end_matches('/').to_owned());
        Ok(Self {
            backend,
            public_url,
            admin_token_hash: admin_token.map(|token| hashed(token.trim())),
            throttle: Default::default(),
            claiming: Mutex::default(),
        })
    }

    /// Makes an admin token if there is none. It is never shown again.
    pub fn first_admin_token(&self) -> Result<Option<String>> {
        if self.admin_token_hash.is_some()
            || self
                .tokens()?
                .iter()
                .any(|(_, token)| token.role == Role::Admin && token.nest.is_none())
        {
            return Ok(None);
        }
        self.create_token(Role::Admin, None)
            .map(|new| Some(new.token))
    }

    /// Serves until it is interrupted or terminated, then finishes the requests under way.
    pub fn run(self, listener: TcpListener, log: fn(&str)) -> Result<()> {
        let server = Arc::new(self);
        let sweeper = server.clone();
        std::thread::spawn(move || {
            loop {
                if let Err(error) = sweeper.sweep() {
                    log(&format!("could not empty the trash: {error}"));
                }
                std::thread::sleep(Duration::from_secs(3600));
            }
        });
        transport::serve(listener, server, log)
    }
}

impl Handler for Server {
    fn admit(&self, request: &Request) -> Result<u64, Refusal> {
        match (request.method.as_str(), request.path().as_slice()) {
            ("PUT", ["v1", "files", name @ ..]) => self
                .authorise_write(request, name)
                .map(|_| nests_engine::store::MAX_FILE),
            _ => Ok(16 << 10),
        }
    }

    fn handle(&self, request: Request) -> Result<Reply, Refusal> {
        match (request.method.as_str(), request.path().as_slice()) {
            ("GET", ["healthz"]) => Ok(Reply::text("ok\n")),
            ("GET", ["agents", "nests.md"]) => Ok(Reply::markdown(AGENT_GUIDE.into())),
            ("GET", []) => Ok(Reply::redirect(&format!("{}/admin", self.base_path()))),
            ("GET", ["a", secret, rest @ ..]) => self.agent_view(&request, secret, rest),
            ("GET", ["h", secret, rest @ ..]) => self.human_view(&request, secret, rest),
            (_, ["v1", rest @ ..]) => self.api(&request, rest),
            (_, ["admin", rest @ ..]) => self.admin(&request, rest),
            _ => Err(Refusal::not_found()),
        }
    }
}

impl Server {
    /// Where its links point.
    fn base_url(&self, request: &Request) -> Result<String, Refusal> {
        let is_host = |host: &&str| {
            host.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-:[]".contains(&byte))
        };
        let from_request = || {
            request
                .header("host")
                .filter(is_host)
                .map(|host| format!("http://{host}"))
        };
        self.public_url
            .clone()
            .or_else(from_request)
            .ok_or_else(|| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    "the Host header is not a host",
                    "Send one.",
                )
            })
    }

    /// The path that a proxy serves it under, if any.
    fn base_path(&self) -> String {
        self.public_url
            .as_ref()
            .and_then(|url| url::Url::parse(url).ok())
            .map(|url| url.path().trim_end_matches('/').to_owned())
            .unwrap_or_default()
    }
}
