//! HTTP itself: turning axum's requests into calls of a blocking handler, within bounds.

use std::io::{Read as _, Seek as _, Write};
use std::net::{IpAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse as _, Response};
use bytes::Bytes;
use futures_util::{StreamExt as _, stream};
use nests_engine::store::MAX_FILE;
use nests_engine::{AtPath as _, Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::listener::{Bounded, Peer};
use crate::pages;
use crate::protocol::{Failure, FailureDetail};

/// A larger upload goes to a temporary file as it arrives.
const IN_MEMORY: usize = 256 << 10;
/// The MiB that large uploads and downloads may hold in memory together.
const MEMORY_MIB: usize = 256;
const THREADS: usize = 32;

pub(super) trait Handler: Send + Sync + 'static {
    /// Called before the body is read. Returns how large it may be.
    fn admit(&self, request: &Request) -> Result<u64, Refusal>;

    fn handle(&self, request: Request) -> Result<Reply, Refusal>;
}

#[derive(Clone)]
pub(super) struct Request {
    pub method: Method,
    segments: Vec<String>,
    query: String,
    headers: HeaderMap,
    pub peer: IpAddr,
    pub body: Bytes,
}

impl Request {
    pub(super) fn path(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        field(self.query.as_bytes(), name)
    }

    pub(super) fn form(&self, name: &str) -> Option<String> {
        field(&self.body, name).filter(|value| !value.is_empty())
    }

    pub(super) fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T, Refusal> {
        serde_json::from_slice(&self.body).map_err(|cause| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                &cause.to_string(),
                "Send the JSON that spec/http.md describes.",
            )
        })
    }

    /// For the log. Whatever follows the route could be a link's secret or a token.
    fn route(&self) -> String {
        let known = ["a", "h", "v1", "admin", "healthz", "agents"]
            .contains(&self.segments.first().map_or("", String::as_str));
        let shown = match self.path()[..] {
            ["v1", "files", ..] => 6,
            ["v1" | "admin" | "agents", ..] => 2,
            _ => usize::from(known),
        };
        let path: String = self
            .segments
            .iter()
            .take(shown)
            .map(|segment| format!("/{}", nests_engine::text::one_line(segment, 16)))
            .collect();
        match self.segments.len() {
            0 => "/".into(),
            all if all > shown => path + "/…",
            _ => path,
        }
    }
}

fn field(encoded: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

type Producer = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + Send>;

pub(super) struct Reply {
    status: StatusCode,
    headers: Vec<(header::HeaderName, String)>,
    body: Content,
}

enum Content {
    Whole(Bytes),
    /// Written piece by piece, by something that needs this many bytes of memory to do it.
    Streamed(Producer, usize),
}

impl Reply {
    pub(super) fn bytes(kind: &str, body: Bytes) -> Self {
        Self {
            status: StatusCode::OK,
            headers: vec![(header::CONTENT_TYPE, kind.into())],
            body: Content::Whole(body),
        }
    }

    pub(super) fn text(text: &str) -> Self {
        Self::bytes("text/plain; charset=utf-8", text.to_owned().into())
    }

    pub(super) fn markdown(text: String) -> Self {
        Self::bytes("text/markdown; charset=utf-8", text.into())
    }

    pub(super) fn html(page: String) -> Self {
        Self::bytes("text/html; charset=utf-8", page.into()).with(
            header::CONTENT_SECURITY_POLICY,
            format!("{}; frame-ancestors 'none'", pages::content_policy()),
        )
    }

    pub(super) fn json(value: &impl serde::Serialize) -> Self {
        Self::bytes("application/json", serde_json::to_vec(value).unwrap_or_default().into())
    }

    pub(super) fn redirect(path: &str) -> Self {
        Self::text("").with(header::LOCATION, path.into()).with_status(StatusCode::SEE_OTHER)
    }

    /// A file to save, never to show: whatever it holds, it cannot run on this origin.
    pub(super) fn download(
        name: &str,
        produce: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static,
    ) -> Self {
        let name = percent_encoding::utf8_percent_encode(
            name.rsplit('/').next().unwrap_or(name),
            percent_encoding::NON_ALPHANUMERIC,
        );
        let reply = Self {
            body: Content::Streamed(Box::new(produce), MAX_FILE as usize),
            ..Self::bytes("application/octet-stream", Bytes::new())
        };
        reply.with(header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}"))
    }

    pub(super) fn with(mut self, name: header::HeaderName, value: String) -> Self {
        self.headers.push((name, value));
        self
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Counts the body against `memory`. With no room there, it waits for its reader on disk.
    fn within(self, memory: Arc<Semaphore>) -> Result<Self> {
        let Content::Whole(bytes) = &self.body else { return Ok(self) };
        let body = match memory.try_acquire_many_owned((bytes.len() >> 20) as u32) {
            Ok(room) => Content::Whole(Bytes::from_owner(Counted(bytes.clone(), Some(room)))),
            Err(_) => {
                let mut file = tempfile::tempfile().at(std::env::temp_dir())?;
                file.write_all(bytes).and_then(|()| file.rewind()).at(std::env::temp_dir())?;
                let mut file = std::io::BufReader::with_capacity(64 << 10, file);
                let send =
                    move |out: &mut dyn Write| std::io::copy(&mut file, out).map(drop).at("the connection");
                Content::Streamed(Box::new(send), 0)
            }
        };
        Ok(Self { body, ..self })
    }
}

pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
    hint: String,
    /// For the log alone: it may name the server's own paths.
    cause: Option<Error>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: &str, hint: &str) -> Self {
        Self { status, message: message.into(), hint: hint.into(), cause: None }
    }

    /// The same for what does not exist and for what may not be seen.
    pub(super) fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "There is nothing here.",
            "If this was a link, it has expired or was revoked. Ask its sender for a new one.",
        )
    }

    fn reply(&self, wants_page: bool) -> Reply {
        let code = self.status.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        let failure =
            Failure { error: FailureDetail { code, message: self.message.clone(), hint: self.hint.clone() } };
        let reply = if wants_page {
            Reply::html(pages::message_page(&self.message, &self.hint))
        } else {
            Reply::json(&failure)
        };
        match self.status {
            StatusCode::UNAUTHORIZED => reply.with(header::WWW_AUTHENTICATE, "Bearer".into()),
            StatusCode::TOO_MANY_REQUESTS => reply.with(header::RETRY_AFTER, "60".into()),
            _ => reply,
        }
        .with_status(self.status)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::not_found(),
            ErrorKind::Invalid | ErrorKind::Ambiguous | ErrorKind::TooLarge => {
                Self::new(StatusCode::BAD_REQUEST, &error.to_string(), error.hint())
            }
            _ => Self {
                cause: Some(error),
                ..Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the server cannot read or write its store",
                    "Try again, or ask its admin to read the log.",
                )
            },
        }
    }
}

struct Shared {
    handler: Arc<dyn Handler>,
    memory: Arc<Semaphore>,
    log: fn(&str),
}

/// Bytes that count against the memory budget until they are dropped.
struct Counted(Bytes, #[allow(dead_code)] Option<OwnedSemaphorePermit>);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Shared {
    async fn room_for(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.memory.clone().acquire_many_owned((bytes >> 20).min(MEMORY_MIB) as u32).await.ok()
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Handler) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let handler = self.handler.clone();
        tokio::task::spawn_blocking(move || work(&*handler))
            .await
            .unwrap_or_else(|panic| Err(ErrorKind::Io.error(panic.to_string()).into()))
    }

    async fn read_body(&self, body: Body, limit: u64) -> Result<Bytes, Refusal> {
        let io = |cause: std::io::Error| Refusal::from(ErrorKind::Io.error(cause.to_string()));
        let (mut pieces, mut held, mut size) =
            (body.into_data_stream(), tempfile::spooled_tempfile(IN_MEMORY), 0);
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|_| {
                Refusal::new(StatusCode::BAD_REQUEST, "the upload was cut short", "Send it again.")
            })?;
            size += piece.len();
            if size as u64 > limit {
                return Err(too_large());
            }
            held.write_all(&piece).map_err(io)?;
        }
        let room = self.room_for(size).await;
        let mut bytes = Vec::with_capacity(size);
        held.rewind().and_then(|()| held.read_to_end(&mut bytes)).map_err(io)?;
        Ok(Bytes::from_owner(Counted(bytes.into(), room)))
    }

    async fn answer(&self, mut request: Request, body: Body) -> Result<Reply, Refusal> {
        if request.method != Method::GET {
            let head = request.clone();
            let limit = self.blocking(move |handler| handler.admit(&head)).await?;
            if request
                .header("content-length")
                .and_then(|length| length.parse::<u64>().ok())
                .is_some_and(|length| length > limit)
            {
                return Err(too_large());
            }
            request.body = self.read_body(body, limit).await?;
        }
        let memory = self.memory.clone();
        self.blocking(move |handler| Ok(handler.handle(request)?.within(memory)?)).await
    }
}

fn too_large() -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "the body is too large",
        "A file of a store is at most 32 MiB.",
    )
}

struct Channel(tokio::sync::mpsc::Sender<std::io::Result<Bytes>>);

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0
            .blocking_send(Ok(Bytes::copy_from_slice(bytes)))
            .map(|()| bytes.len())
            .map_err(|_| std::io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

async fn respond(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(Peer(peer)): ConnectInfo<Peer>,
    request: axum::extract::Request,
) -> Response {
    let (started, (parts, body)) = (Instant::now(), request.into_parts());
    let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let request = Request {
        method: if parts.method == Method::HEAD { Method::GET } else { parts.method.clone() },
        segments: parts.uri.path().split('/').filter(|segment| !segment.is_empty()).map(decode).collect(),
        query: parts.uri.query().unwrap_or_default().into(),
        headers: parts.headers,
        peer,
        body: Bytes::new(),
    };
    let (route, wants_page) =
        (request.route(), request.header("accept").is_some_and(|accept| accept.contains("text/html")));
    let mut cause = String::new();
    let reply = shared.answer(request, body).await.unwrap_or_else(|refusal| {
        cause.extend(refusal.cause.as_ref().map(|error| format!(" ({error})")));
        refusal.reply(wants_page)
    });
    (shared.log)(&format!(
        "{peer} {} {route} {} {}ms{cause}",
        parts.method,
        reply.status.as_u16(),
        started.elapsed().as_millis()
    ));

    let body = match reply.body {
        Content::Whole(bytes) => Body::from(bytes),
        Content::Streamed(produce, needed) => {
            let ((sender, mut pieces), room) = (tokio::sync::mpsc::channel(2), shared.room_for(needed).await);
            std::thread::spawn(move || {
                // An error breaks the connection, so that half a file is not taken for the whole.
                if let Err(error) = produce(&mut Channel(sender.clone())) {
                    let _ = sender.blocking_send(Err(std::io::Error::other(error)));
                }
                drop(room);
            });
            Body::from_stream(stream::poll_fn(move |context| pieces.poll_recv(context)))
        }
    };
    let mut response = (reply.status, body).into_response();
    let always = [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in always.map(|(name, value)| (name, value.to_owned())).into_iter().chain(reply.headers)
    {
        // A reply's own policy replaces the default: a browser would enforce both.
        if let Ok(value) = HeaderValue::try_from(value) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

async fn told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        futures_util::future::select(Box::pin(terminate.recv()), Box::pin(tokio::signal::ctrl_c())).await;
        return;
    }
    let _ = tokio::signal::ctrl_c().await;
}

pub(super) fn serve(listener: TcpListener, handler: Arc<dyn Handler>, log: fn(&str)) -> Result<()> {
    const TO_FINISH: Duration = Duration::from_secs(20);
    let shared = Arc::new(Shared { handler, memory: Arc::new(Semaphore::new(MEMORY_MIB)), log });
    let run = || {
        tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(THREADS)
            .enable_all()
            .build()?
            .block_on(async {
                let routes = axum::Router::new()
                    .fallback(respond)
                    .with_state(shared)
                    .into_make_service_with_connect_info::<Peer>();
                let serving = axum::serve(Bounded::new(listener)?, routes)
                    .with_graceful_shutdown(told_to_stop())
                    .into_future();
                let out_of_time = async {
                    told_to_stop().await;
                    tokio::time::sleep(TO_FINISH).await;
                    Ok(())
                };
                futures_util::future::select(Box::pin(serving), Box::pin(out_of_time)).await.factor_first().0
            })
    };
    run().map_err(|cause: std::io::Error| ErrorKind::Io.error(format!("cannot serve: {cause}")))
}
