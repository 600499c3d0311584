//! Runs a blocking handler for axum's router, within bounds on the size of a body and on memory.

use std::collections::HashMap;
use std::io::{Read as _, Seek as _, Write as _};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts as _, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse as _, Response};
use bytes::Bytes;
use futures_util::StreamExt as _;
use futures_util::future::BoxFuture;
use nests_engine::{AtPath as _, ErrorKind};
use tokio::sync::Semaphore;

use super::downloads::Downloads;
use super::listener::Peer;
use super::message::{Answer, Content, Refusal, Reply, Request, counted};

/// The most that a form or a JSON body may hold.
const SMALL_BODY: u64 = 16 << 10;
/// A larger upload goes to a temporary file as it arrives.
const IN_MEMORY: usize = 256 << 10;
/// The MiB that large uploads may hold in memory, and large answers too. Each has a budget of its
/// own, since an answer holds its share for as long as its reader likes.
const MEMORY_MIB: usize = 128;

/// The routes of an application whose state is `S`.
pub(super) type Routes<S> = axum::Router<Arc<Shared<S>>>;

/// What all requests share: the application and the budgets.
pub(super) struct Shared<S> {
    app: Arc<S>,
    uploads: Arc<Semaphore>,
    answers: Arc<Semaphore>,
    downloads: Downloads,
}

impl<S> Shared<S> {
    pub(super) fn new(app: Arc<S>, downloads: Downloads) -> Self {
        Self {
            app,
            uploads: Arc::new(Semaphore::new(MEMORY_MIB)),
            answers: Arc::new(Semaphore::new(MEMORY_MIB)),
            downloads,
        }
    }

    async fn read_body(&self, body: Body, limit: u64) -> Result<Bytes, Refusal> {
        let folder = std::env::temp_dir();
        let mut pieces = body.into_data_stream();
        let mut received = tempfile::spooled_tempfile(IN_MEMORY);
        let mut size = 0;
        while let Some(piece) = pieces.next().await {
            let piece = piece
                .map_err(|_| Refusal::bad_request("the upload was cut short", "Send it again."))?;
            size += piece.len();
            if size as u64 > limit {
                return Err(too_large());
            }
            received.write_all(&piece).at(&folder)?;
        }
        let room = self.uploads.clone().acquire_many_owned((size >> 20) as u32);
        let room = room.await.ok();
        let mut bytes = Vec::with_capacity(size);
        received.rewind().at(&folder)?;
        received.read_to_end(&mut bytes).at(&folder)?;
        Ok(counted(bytes.into(), room))
    }

    async fn response(&self, reply: Reply) -> Response {
        let body = match reply.body {
            Content::Whole(bytes) => Body::from(bytes),
            Content::Streamed(produce) => self.downloads.in_turn(produce).await,
            Content::Spooled(produce) => self.downloads.at_once(produce),
        };
        let mut response = (reply.status, body).into_response();
        for (name, value) in reply.headers {
            if let Ok(value) = HeaderValue::try_from(value) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}

/// Why a request failed, attached to its response for the log.
#[derive(Clone)]
pub(super) struct Cause(pub String);

type Handle<S> = dyn Fn(&S, &Request) -> Answer + Send + Sync;
type Admit<S> = fn(&S, &Request) -> Result<u64, Refusal>;

/// One method of one route.
pub(super) struct Endpoint<S> {
    admit: Option<Admit<S>>,
    handle: Arc<Handle<S>>,
}

impl<S> Clone for Endpoint<S> {
    fn clone(&self) -> Self {
        Self {
            admit: self.admit,
            handle: self.handle.clone(),
        }
    }
}

impl<S: Send + Sync + 'static> Endpoint<S> {
    pub(super) fn new(handle: impl Fn(&S, &Request) -> Answer + Send + Sync + 'static) -> Self {
        Self {
            admit: None,
            handle: Arc::new(handle),
        }
    }

    /// Has `admit` say how large the body may be, before any of it is read.
    pub(super) fn with_large_body(self, admit: Admit<S>) -> Self {
        Self {
            admit: Some(admit),
            ..self
        }
    }

    async fn answer(self, shared: &Shared<S>, request: Request, body: Body) -> Answer {
        let app = shared.app.clone();
        let (limit, mut request) = match self.admit {
            Some(admit) => blocking(move || Ok((admit(&app, &request)?, request))).await?,
            None => (SMALL_BODY, request),
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let announced = request.header("content-length").map(str::parse::<u64>);
            if matches!(announced, Some(Ok(length)) if length > limit) {
                return Err(too_large());
            }
            request.body = shared.read_body(body, limit).await?;
        }
        let app = shared.app.clone();
        let memory = shared.answers.clone();
        blocking(move || Ok((self.handle)(&app, &request)?.within(memory)?)).await
    }

    async fn respond(self, shared: Arc<Shared<S>>, request: axum::extract::Request) -> Response {
        let (parts, body) = request.into_parts();
        let Some(request) = read_head(parts).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        let wants_page = request.accepts("text/html");
        match self.answer(&shared, request, body).await {
            Ok(reply) => shared.response(reply).await,
            Err(refusal) => {
                let mut response = shared.response(refusal.reply(wants_page)).await;
                if let Some(cause) = refusal.cause {
                    response.extensions_mut().insert(Cause(cause.to_string()));
                }
                response
            }
        }
    }
}

impl<S: Send + Sync + 'static> axum::handler::Handler<Request, Arc<Shared<S>>> for Endpoint<S> {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: axum::extract::Request, shared: Arc<Shared<S>>) -> Self::Future {
        Box::pin(self.respond(shared, request))
    }
}

/// `None` if the request did not come through our listener.
async fn read_head(mut parts: Parts) -> Option<Request> {
    let mut captures = HashMap::new();
    // Captures that are not UTF-8 name nothing, and neither do the empty ones that stand in.
    if let Ok(matched) = RawPathParams::from_request_parts(&mut parts, &()).await {
        for (name, value) in &matched {
            captures.insert(name.to_owned(), value.to_owned());
        }
    }
    Some(Request {
        peer: parts.extensions.get::<ConnectInfo<Peer>>()?.address,
        query: parts.uri.query().unwrap_or_default().into(),
        method: parts.method,
        headers: parts.headers,
        captures,
        body: Bytes::new(),
    })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(panic) => Err(ErrorKind::Io
            .error(panic.to_string())
            .caused_by(panic)
            .into()),
    }
}

fn too_large() -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "the body is too large",
        "A file of a store is at most 32 MiB.",
    )
}

/// Answers every path and method that `routes` lacks with `absent`.
pub(super) fn or_else<S: Send + Sync + 'static>(
    routes: Routes<S>,
    absent: Endpoint<S>,
) -> Routes<S> {
    routes
        .method_not_allowed_fallback(absent.clone())
        .fallback(absent)
}
