//! Serving a router: what is done for every request, and stopping in good order.

use std::net::TcpListener;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::ServiceExt as _;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderName, HeaderValue, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use futures_util::FutureExt as _;
use futures_util::future::select;
use nests_engine::text::one_line;
use nests_engine::{ErrorKind, Result};
use tower_layer::Layer as _;

use super::downloads::Downloads;
use super::endpoint::{Cause, Endpoint, Routes, Shared, or_else};
use super::listener::{Bounded, Peer};
use super::message::Refusal;
use crate::backend::Patience;

const THREADS: usize = 32;
/// How long the requests under way may take once the server is told to stop.
const TO_FINISH: Duration = Duration::from_secs(20);

const DEFAULT_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; sandbox",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Serves until `stop` is ready.
pub(super) fn serve<S: Send + Sync + 'static>(
    listener: TcpListener,
    routes: Routes<S>,
    app: Arc<S>,
    log: fn(&str),
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    let cannot_serve = |cause: std::io::Error| {
        ErrorKind::Io
            .error(format!("cannot serve: {cause}"))
            .caused_by(cause)
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(THREADS)
        .enable_all()
        .build()
        .map_err(cannot_serve)?;
    runtime
        .block_on(run(listener, routes, app, log, stop))
        .map_err(cannot_serve)
}

async fn run<S: Send + Sync + 'static>(
    listener: TcpListener,
    routes: Routes<S>,
    app: Arc<S>,
    log: fn(&str),
    stop: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let client_patience = Patience::default().silence;
    // A stalled download must make way before a client that waits for its turn gives up.
    let shared = Shared::new(app, Downloads::new(client_patience / 3));
    let absent = Endpoint::new(|_, _| Err(Refusal::not_found()));
    let router = or_else(routes, absent).with_state(Arc::new(shared));
    // Around the router and not in it, since it changes the path that is routed.
    let service = from_fn_with_state(log, every_request).layer(router);
    let serving = axum::serve(
        Bounded::new(listener, client_patience * 4)?,
        service.into_make_service_with_connect_info::<Peer>(),
    );
    let stop = stop.shared();
    let serving = serving.with_graceful_shutdown(stop.clone()).into_future();
    let out_of_time = async {
        stop.await;
        tokio::time::sleep(TO_FINISH).await;
        Ok(())
    };
    select(pin!(serving), pin!(out_of_time))
        .await
        .factor_first()
        .0
}

/// Tidies the path, adds the headers that every answer has, and writes the log.
async fn every_request(
    State(log): State<fn(&str)>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let path = path_for_log(request.uri());
    if let Some(tidy) = without_empty_segments(request.uri()) {
        *request.uri_mut() = tidy;
    }
    let mut response = next.run(request).await;

    let headers = response.headers_mut();
    for (name, value) in DEFAULT_HEADERS {
        // A page's own policy must stand alone: a browser that is given two enforces both.
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    if !peer.may_stay_connected() {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let cause = match response.extensions().get() {
        Some(Cause(cause)) => format!(" ({cause})"),
        None => String::new(),
    };
    log(&format!(
        "{} {method} {path} {} {}ms{cause}",
        peer.address,
        response.status().as_u16(),
        started.elapsed().as_millis()
    ));
    response
}

fn segments(uri: &Uri) -> Vec<&str> {
    let all = uri.path().split('/');
    all.filter(|segment| !segment.is_empty()).collect()
}

/// People add a slash to the end of a link, and proxies double one.
fn without_empty_segments(uri: &Uri) -> Option<Uri> {
    let mut tidy = format!("/{}", segments(uri).join("/"));
    if let Some(query) = uri.query() {
        tidy = format!("{tidy}?{query}");
    }
    tidy.parse().ok()
}

/// The start of the path. Whatever follows it could be a link's secret or a token.
fn path_for_log(uri: &Uri) -> String {
    let segments = segments(uri);
    let kept = match segments[..] {
        [] => return "/".into(),
        ["v1", "files", ..] => 6,
        ["v1" | "admin" | "agents", ..] => 2,
        ["a" | "h" | "healthz", ..] => 1,
        _ => 0,
    };
    let mut path = String::new();
    for segment in segments.iter().take(kept) {
        path += &format!("/{}", one_line(segment, 16));
    }
    if segments.len() > kept {
        path += "/…";
    }
    path
}

/// Ready once the process is interrupted or terminated.
pub(super) async fn told_to_stop() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            select(pin!(terminate.recv()), pin!(tokio::signal::ctrl_c())).await;
            return;
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}
