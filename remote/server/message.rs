//! What a handler is given and what it answers: requests, replies and refusals.

use std::collections::HashMap;
use std::io::{Seek as _, Write};
use std::net::IpAddr;
use std::sync::Arc;

use axum::http::{HeaderMap, Method, StatusCode, header};
use bytes::Bytes;
use nests_engine::{AtPath as _, Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::pages;
use crate::protocol::{Failure, FailureDetail, Items};

/// What every handler returns.
pub(super) type Answer = Result<Reply, Refusal>;

pub(super) struct Request {
    pub method: Method,
    /// What the `{captures}` of the route matched, decoded.
    pub captures: HashMap<String, String>,
    pub query: String,
    pub headers: HeaderMap,
    pub peer: IpAddr,
    pub body: Bytes,
}

impl Request {
    /// Empty if the route has no such capture.
    pub(super) fn capture(&self, name: &str) -> &str {
        self.captures.get(name).map_or("", String::as_str)
    }

    pub(super) fn accepts(&self, media_type: &str) -> bool {
        self.header("accept")
            .is_some_and(|accept| accept.contains(media_type))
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
            Refusal::bad_request(
                &cause.to_string(),
                "Send the JSON that spec/http.md describes.",
            )
        })
    }
}

fn field(encoded: &[u8], name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded)
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

pub(super) type Producer = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + Send>;

pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: Vec<(header::HeaderName, String)>,
    pub body: Content,
}

pub(super) enum Content {
    Whole(Bytes),
    /// Made from the store while it is sent.
    Streamed(Producer),
    /// Copied from a temporary file.
    Spooled(Producer),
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
        Self::bytes(
            "application/json",
            serde_json::to_vec(value).unwrap_or_default().into(),
        )
    }

    pub(super) fn listing<T: serde::Serialize>(items: Vec<T>) -> Self {
        Self::json(&Items { items })
    }

    pub(super) fn redirect(path: &str) -> Self {
        Self::text("")
            .with(header::LOCATION, path.into())
            .with_status(StatusCode::SEE_OTHER)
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
            body: Content::Streamed(Box::new(produce)),
            ..Self::bytes("application/octet-stream", Bytes::new())
        };
        reply.with(
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        )
    }

    pub(super) fn with(mut self, name: header::HeaderName, value: String) -> Self {
        self.headers.push((name, value));
        self
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Counts the body against `memory`. With no room there, it waits for its reader on disk.
    pub(super) fn within(self, memory: Arc<Semaphore>) -> Result<Self> {
        let Content::Whole(bytes) = &self.body else {
            return Ok(self);
        };
        let body = match memory.try_acquire_many_owned((bytes.len() >> 20) as u32) {
            Ok(room) => Content::Whole(counted(bytes.clone(), Some(room))),
            Err(_) => Content::Spooled(spool(bytes)?),
        };
        Ok(Self { body, ..self })
    }
}

fn spool(bytes: &[u8]) -> Result<Producer> {
    let folder = std::env::temp_dir();
    let mut file = tempfile::tempfile().at(&folder)?;
    file.write_all(bytes).at(&folder)?;
    file.rewind().at(&folder)?;
    let mut file = std::io::BufReader::with_capacity(64 << 10, file);
    Ok(Box::new(move |out| {
        std::io::copy(&mut file, out).map(drop).at("the connection")
    }))
}

pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
    pub hint: String,
    /// For the log alone: it may name the server's own paths.
    pub cause: Option<Box<Error>>,
    /// Sent in place of the message, whatever the caller accepts.
    page: Option<String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: &str, hint: &str) -> Self {
        Self {
            status,
            message: message.into(),
            hint: hint.into(),
            cause: None,
            page: None,
        }
    }

    pub(super) fn bad_request(message: &str, hint: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message, hint)
    }

    pub(super) fn with_page(self, page: String) -> Self {
        Self {
            page: Some(page),
            ..self
        }
    }

    /// The same for what does not exist and for what may not be seen.
    pub(super) fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "There is nothing here.",
            "If this was a link, it has expired or was revoked. Ask its sender for a new one.",
        )
    }

    pub(super) fn reply(&self, wants_page: bool) -> Reply {
        if let Some(page) = &self.page {
            return Reply::html(page.clone()).with_status(self.status);
        }
        let code = self
            .status
            .canonical_reason()
            .unwrap_or_default()
            .to_lowercase()
            .replace(' ', "_");
        let failure = Failure {
            error: FailureDetail {
                code,
                message: self.message.clone(),
                hint: self.hint.clone(),
            },
        };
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
            ErrorKind::Invalid | ErrorKind::Ambiguous | ErrorKind::Secret | ErrorKind::TooLarge => {
                Self::bad_request(
                    &error.to_string(),
                    error.hint().unwrap_or("Correct the request."),
                )
            }
            kind => Self {
                cause: Some(Box::new(error)),
                ..Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    if kind == ErrorKind::Damaged {
                        "the store is damaged"
                    } else {
                        "the store is unreachable"
                    },
                    "Try again, or ask its admin to read the log.",
                )
            },
        }
    }
}

/// `bytes`, holding `room` in the memory budget until the last copy of them is dropped.
pub(super) fn counted(bytes: Bytes, room: Option<OwnedSemaphorePermit>) -> Bytes {
    Bytes::from_owner(Counted { bytes, _room: room })
}

struct Counted {
    bytes: Bytes,
    _room: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
