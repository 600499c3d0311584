//! A Nests server as a backend, and the client of its other routes.

use std::io::{Read as _, Write};
use std::time::Duration;

use bytes::Bytes;
use nests_engine::store::{Backend, MAX_FILE, Publish};
use nests_engine::text::one_line;
use nests_engine::{Error, ErrorKind, Result};
use percent_encoding::utf8_percent_encode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::{PARALLEL, Patience, failed, http_client, unknown};
use crate::link::IN_QUERY;
use crate::protocol::{Failure, Items};

pub(crate) struct HttpBackend {
    client: Client,
    pub url: String,
    token: Option<String>,
    patience: Patience,
}

fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if let [only] = items {
        return Ok(vec![work(only)?]);
    }
    let mut results = Vec::new();
    for group in items.chunks(PARALLEL) {
        std::thread::scope(|scope| {
            let running: Vec<_> = group
                .iter()
                .map(|item| scope.spawn(|| work(item)))
                .collect();
            results.extend(running.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
        });
        if results.iter().any(Result::is_err) {
            break;
        }
    }
    results.into_iter().collect()
}

fn not_answered(cause: reqwest::Error) -> Error {
    // The URL may hold a link's secret.
    let cause = cause.without_url();
    if cause.is_timeout() {
        return unknown("it did not answer in time").caused_by(cause);
    }
    failed(cause)
}

impl HttpBackend {
    pub(crate) fn new(url: &str, token: Option<String>, patience: Patience) -> Result<Self> {
        Ok(Self {
            client: http_client(url, patience)?,
            url: url.into(),
            token,
            patience,
        })
    }

    fn request(&self, method: Method, path: &str, body: Bytes) -> RequestBuilder {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        // The client's own timeout is for each read, and suits downloads. This one is for the whole.
        if !body.is_empty() || self.patience.until.is_some() {
            request = request.timeout(self.patience.allowance(body.len() as u64));
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        request.body(body)
    }

    /// Repeats a request that is safe to repeat for as long as its failure may pass.
    fn send_with_retries(&self, method: &Method, path: &str, body: &Bytes) -> Result<Response> {
        let mut pause = Duration::from_millis(100);
        loop {
            let sent = self.request(method.clone(), path, body.clone()).send();
            // A replica that restarts drops its connections, and a proxy before it answers 502.
            let may_pass = match &sent {
                Ok(response) => matches!(response.status().as_u16(), 502..=504),
                Err(cause) => !cause.is_timeout() && !cause.is_connect(),
            };
            let longest_pause = self.patience.allowance(0).min(Duration::from_secs(1));
            if !may_pass || method == Method::POST || pause > longest_pause {
                return sent.map_err(not_answered);
            }
            std::thread::sleep(pause);
            pause *= 2;
        }
    }

    /// `None` if the server knows no such thing.
    fn send(&self, method: Method, path: &str, body: Bytes) -> Result<Option<Response>> {
        let response = self.send_with_retries(&method, path, &body)?;
        let status = response.status();
        if status.is_success() {
            return Ok(Some(response));
        }
        let said = serde_json::from_reader::<_, Failure>(response.take(16 << 10))
            .ok()
            .map(|failure| failure.error);
        let Some(said) = said else {
            return Err(unknown(format!(
                "it answered {status}, and is not a Nests server or is down"
            )));
        };
        let kind = match status {
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::UNAUTHORIZED => {
                return Err(unknown(one_line(&said.message, 300))
                    .with_hint(format!("Run: nests login {}", self.url)));
            }
            StatusCode::CONFLICT => ErrorKind::Conflict,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => ErrorKind::Refused,
            _ => ErrorKind::Unknown,
        };
        Err(kind
            .error(one_line(&said.message, 300))
            .with_hint(one_line(&said.hint, 300)))
    }

    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<Option<T>> {
        let response = self.send(method, path, body)?;
        let parse = |response: Response| {
            serde_json::from_reader(std::io::BufReader::new(response.take(MAX_FILE))).map_err(
                |cause| unknown("its answer is not that of a Nests server").caused_by(cause),
            )
        };
        response.map(parse).transpose()
    }

    /// Returns false if there is no such thing.
    pub(crate) fn download(&self, path: &str, into: &mut impl Write, most: u64) -> Result<bool> {
        let Some(response) = self.send(Method::GET, path, Bytes::new())? else {
            return Ok(false);
        };
        std::io::copy(&mut response.take(most), into)
            .map(|_| true)
            .map_err(failed)
    }
}

impl Backend for HttpBackend {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let listing: Option<Items<String>> = self.call(
            Method::GET,
            &format!("/v1/files?prefix={}", utf8_percent_encode(prefix, IN_QUERY)),
            Bytes::new(),
        )?;
        listing
            .map(|listing| listing.items)
            .ok_or_else(|| unknown("there is no Nests server at that path"))
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        side_by_side(names, |name| {
            let mut bytes = Vec::new();
            Ok(self
                .download(&format!("/v1/files/{name}"), &mut bytes, MAX_FILE)?
                .then(|| bytes.into()))
        })
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        let refused = || {
            unknown("the token is not good for this Nest")
                .with_hint(format!("Run: nests login {}", self.url))
        };
        for stage in &batch.stages {
            side_by_side(stage, |(name, bytes)| {
                self.send(Method::PUT, &format!("/v1/files/{name}"), bytes.clone())?
                    .map(drop)
                    .ok_or_else(refused)
            })?;
        }
        side_by_side(&batch.deletes, |name| {
            self.send(Method::DELETE, &format!("/v1/files/{name}"), Bytes::new())
                .map(drop)
        })
        .map(drop)
    }
}
