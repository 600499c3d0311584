//! What every tool does: it runs off the runtime's thread, and answers in text.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nests::harness::Harness;
use nests_engine::config::Home;
use nests_engine::git::Checkout;
use nests_engine::text::size;
use nests_engine::{ErrorKind, Result};
use nests_remote::Client;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProtocolVersion};
use rmcp::service::RequestContext;

use crate::here;

/// In bytes. Above 20 KiB Copilot CLI shows the model only the start, and the others cut later.
const MAX_ANSWER: usize = 20_000;
const ROOTS_DEADLINE: Duration = Duration::from_secs(2);

/// The tools, and what a request tells of who calls them.
#[derive(Clone)]
pub(super) struct Tools {
    pub harness: Option<Harness>,
    session: Option<String>,
    roots: Vec<PathBuf>,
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

impl Tools {
    pub(super) fn new(harness: Option<Harness>) -> Self {
        Self {
            harness,
            session: None,
            roots: Vec::new(),
        }
    }

    pub(super) async fn for_request(&self, request: &RequestContext<RoleServer>) -> Self {
        // Copilot CLI also starts the server that was registered for Claude Code.
        let client = request.client_info().map(|client| client.name);
        let named = client.and_then(|name| Harness::named(name.split('-').next()?));
        let session = request.meta.get("sessionId").and_then(|id| id.as_str());
        Self {
            harness: named.or(self.harness),
            session: session.map(Into::into),
            roots: roots(request).await.unwrap_or_default(),
        }
    }

    pub(super) async fn call(
        &self,
        operation: impl FnOnce(Client) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        let tools = self.clone();
        let result = tokio::task::spawn_blocking(move || tools.call_blocking(operation)).await;
        match result.unwrap_or_else(|panic| Err(ErrorKind::Io.error(panic.to_string()))) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(bounded(text))]),
            Err(error) => {
                let text = format!("{error}\n{}", nests::advice(&error));
                CallToolResult::error(vec![ContentBlock::text(bounded(text))])
            }
        }
    }

    fn call_blocking(self, operation: impl FnOnce(Client) -> Result<String>) -> Result<String> {
        let mut caller = here::caller();
        if self.harness.is_some() || caller.harness.is_none() {
            caller.harness = Some(self.harness.unwrap_or(Harness::Agent).name().into());
        }
        caller.session = self.session.or(caller.session);
        let warnings = caller.warnings.clone();
        let start = Path::new(".");
        let checkout = nests::session::checkout_of(caller.session.as_deref(), start, &self.roots)?;
        if Checkout::find(start).is_ok_and(|started| started.root != checkout.root) {
            let root = checkout.root.display();
            warnings.add(format!("this is for {root}, where the session works now"));
        }
        let mut text = operation(Client::new(checkout, Home::find()?, caller))?;
        for warning in warnings.take() {
            text += &format!("\nwarning: {warning}");
        }
        Ok(text)
    }
}

/// The folders that the client works in. They are asked for on each call, since they can change.
#[expect(deprecated, reason = "Claude Code and Gemini CLI still offer roots")]
async fn roots(request: &RequestContext<RoleServer>) -> Option<Vec<PathBuf>> {
    request.client_capabilities()?.roots?;
    // From this version on, a server may not ask.
    if request.protocol_version()? >= ProtocolVersion::V_2026_07_28 {
        return None;
    }
    let asked = tokio::time::timeout(ROOTS_DEADLINE, request.peer.list_roots());
    let listed = asked.await.ok()?.ok()?;
    let folders = listed
        .roots
        .iter()
        .filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok());
    Some(folders.collect())
}

/// Keeps both ends, since warnings and next steps come last.
fn bounded(text: String) -> String {
    if text.len() <= MAX_ANSWER {
        return text;
    }
    let start = text.floor_char_boundary(MAX_ANSWER * 2 / 3);
    let end = text.ceil_char_boundary(text.len() - MAX_ANSWER / 4);
    format!(
        "{}\n[{} left out here. Ask for less, or run the `nests` command in the shell.]\n{}",
        &text[..start],
        size((end - start) as u64),
        &text[end..]
    )
}
