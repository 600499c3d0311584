//! HTTP itself: turning axum's requests into calls of a blocking handler, within bounds.

use std::io::{Read as _, Seek as _, Write as _};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse as _, Response};
use bytes::Bytes;
use futures_util::StreamExt as _;
use nests_engine::{ErrorKind, Result};
use tokio::sync::Semaphore;

use super::downloads::Downloads;
use super::listener::{Bounded, Peer};
use super::message::{Content, Counted, Refusal, Reply, Request};
use crate::backend::Patience;

/// A larger upload goes to a temporary file as it arrives.
const IN_MEMORY: usize = 256 << 10;
/// The MiB that large uploads may hold in memory, and large answers too. The two are kept apart, since
/// an answer holds its share for as long as its reader likes.
const MEMORY_MIB: usize = 128;
const THREADS: usize = 32;

pub(super) trait Handler: Send + Sync + 'static {
    /// Called before the body is read. Returns how large it may be.
    fn admit(&self, request: &Request) -> Result<u64, Refusal>;

    fn handle(&self, request: Request) -> Result<Reply, Refusal>;
}

struct Shared {
    handler: Arc<dyn Handler>,
    uploads: Arc<Semaphore>,
    answers: Arc<Semaphore>,
    downloads: Downloads,
    log: fn(&str),
}

impl Shared {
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
        let (mut pieces, mut held, mut size) = (
            body.into_data_stream(),
            tempfile::spooled_tempfile(IN_MEMORY),
            0,
        );
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|_| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    "the upload was cut short",
                    "Send it again.",
                )
            })?;
            size += piece.len();
            if size as u64 > limit {
                return Err(too_large());
            }
            held.write_all(&piece).map_err(io)?;
        }
        let room = self
            .uploads
            .clone()
            .acquire_many_owned((size >> 20) as u32)
            .await
            .ok();
        let mut bytes = Vec::with_capacity(size);
        held.rewind()
            .and_then(|()| held.read_to_end(&mut bytes))
            .map_err(io)?;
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
        let memory = self.answers.clone();
        self.blocking(move |handler| Ok(handler.handle(request)?.within(memory)?))
            .await
    }
}

fn too_large() -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "the body is too large",
        "A file of a store is at most 32 MiB.",
    )
}

async fn respond(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: axum::extract::Request,
) -> Response {
    let (started, (parts, body)) = (Instant::now(), request.into_parts());
    let decode = |segment| {
        percent_encoding::percent_decode_str(segment)
            .decode_utf8_lossy()
            .into_owned()
    };
    let request = Request {
        method: if parts.method == Method::HEAD {
            Method::GET
        } else {
            parts.method.clone()
        },
        segments: parts
            .uri
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty())
            .map(decode)
            .collect(),
        query: parts.uri.query().unwrap_or_default().into(),
        headers: parts.headers,
        peer: peer.address,
        body: Bytes::new(),
    };
    let (route, wants_page) = (
        request.route(),
        request
            .header("accept")
            .is_some_and(|accept| accept.contains("text/html")),
    );
    let mut cause = String::new();
    let reply = shared
        .answer(request, body)
        .await
        .unwrap_or_else(|refusal| {
            cause.extend(refusal.cause.as_ref().map(|error| format!(" ({error})")));
            refusal.reply(wants_page)
        });
    (shared.log)(&format!(
        "{} {} {route} {} {}ms{cause}",
        peer.address,
        parts.method,
        reply.status.as_u16(),
        started.elapsed().as_millis()
    ));

    let body = match reply.body {
        Content::Whole(bytes) => Body::from(bytes),
        Content::Made(produce) => shared.downloads.in_turn(produce).await,
        Content::Spooled(produce) => shared.downloads.at_once(produce),
    };
    let mut response = (reply.status, body).into_response();
    let always = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox",
        ),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in always
        .map(|(name, value)| (name, value.to_owned()))
        .into_iter()
        .chain(reply.headers)
    {
        // A reply's own policy replaces the default: a browser would enforce both.
        if let Ok(value) = HeaderValue::try_from(value) {
            response.headers_mut().insert(name, value);
        }
    }
    if !peer.may_stay_connected() {
        response
            .headers_mut()
            .insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn told_to_stop() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        futures_util::future::select(
            Box::pin(terminate.recv()),
            Box::pin(tokio::signal::ctrl_c()),
        )
        .await;
        return;
    }
    let _ = tokio::signal::ctrl_c().await;
}

pub(super) fn serve(listener: TcpListener, handler: Arc<dyn Handler>, log: fn(&str)) -> Result<()> {
    const TO_FINISH: Duration = Duration::from_secs(20);
    // A stalled download makes way before a client that waits for its turn gives up.
    let patience = Patience::default().silence;
    let (downloads, silence) = (Downloads::new(patience / 3), patience * 4);
    let [uploads, answers] = [MEMORY_MIB; 2].map(Semaphore::new).map(Arc::new);
    let shared = Arc::new(Shared {
        handler,
        uploads,
        answers,
        downloads,
        log,
    });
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
                let serving = axum::serve(Bounded::new(listener, silence)?, routes)
                    .with_graceful_shutdown(told_to_stop())
                    .into_future();
                let out_of_time = async {
                    told_to_stop().await;
                    tokio::time::sleep(TO_FINISH).await;
                    Ok(())
                };
                futures_util::future::select(Box::pin(serving), Box::pin(out_of_time))
                    .await
                    .factor_first()
                    .0
            })
    };
    run().map_err(|cause: std::io::Error| ErrorKind::Io.error(format!("cannot serve: {cause}")))
}
