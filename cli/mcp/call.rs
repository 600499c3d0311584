//! What every tool does: it runs off the runtime's thread, and answers in text.

use std::path::Path;

use nests_engine::repo::{Checkout, Home};
use nests_engine::{ErrorKind, Nest, Result};
use nests_remote::Client;
use rmcp::model::{CallToolResult, ContentBlock};

use crate::harness::Harness;
use crate::session::caller;

#[derive(Clone, Copy)]
pub(super) struct Tools {
    pub harness: Option<Harness>,
}

pub(super) fn lines<T>(items: &[T], line: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        "Nothing found.".into()
    } else {
        items.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn with_warnings(text: String, warnings: &[String]) -> String {
    warnings
        .iter()
        .fold(text, |text, warning| format!("{text}\nwarning: {warning}"))
}

/// A model may name only what its sandbox would let it read.
pub(super) fn inside(nest: &Nest, path: &str) -> Result<nests_engine::object::RepoPath> {
    let outside = || {
        ErrorKind::Refused
            .error(format!("{path} is outside the repository"))
            .with_hint("Copy it into the repository, or use the command line.")
    };
    let found = nest.checkout.relative(&nest.checkout.root.join(path));
    found
        .filter(|path| {
            !path
                .to_string()
                .split('/')
                .any(|part| part == ".." || part.eq_ignore_ascii_case(".git"))
        })
        .ok_or_else(outside)
}

impl Tools {
    pub(super) async fn call(
        self,
        operation: impl FnOnce(Client) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        let run = move || {
            let mut caller = caller();
            caller.harness = self
                .harness
                .map(|harness| harness.name().into())
                .or(caller.harness)
                .or(Some("agent".into()));
            operation(Client::new(
                Checkout::find(Path::new("."))?,
                Home::find()?,
                caller,
            ))
        };
        match tokio::task::spawn_blocking(run)
            .await
            .unwrap_or_else(|panic| Err(ErrorKind::Io.error(panic.to_string())))
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!(
                "{error}\n{}",
                error.hint()
            ))]),
        }
    }
}
