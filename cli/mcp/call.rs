//! What every tool does: it runs off the runtime's thread, and answers in text.

use std::path::Path;

use nests::harness::Harness;
use nests_engine::config::Home;
use nests_engine::git::Checkout;
use nests_engine::{ErrorKind, Result};
use nests_remote::Client;
use rmcp::model::{CallToolResult, ContentBlock};

use crate::here;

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

impl Tools {
    pub(super) async fn call(
        self,
        operation: impl FnOnce(Client) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        let result = tokio::task::spawn_blocking(move || self.call_blocking(operation)).await;
        match result.unwrap_or_else(|panic| Err(ErrorKind::Io.error(panic.to_string()))) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => {
                let text = format!("{error}\n{}", nests::advice(&error));
                CallToolResult::error(vec![ContentBlock::text(text)])
            }
        }
    }

    fn call_blocking(self, operation: impl FnOnce(Client) -> Result<String>) -> Result<String> {
        let mut caller = here::caller();
        if self.harness.is_some() || caller.harness.is_none() {
            caller.harness = Some(self.harness.unwrap_or(Harness::Agent).name().into());
        }
        let warnings = caller.warnings.clone();
        let client = Client::new(Checkout::find(Path::new("."))?, Home::find()?, caller);
        let mut text = operation(client)?;
        for warning in warnings.take() {
            text += &format!("\nwarning: {warning}");
        }
        Ok(text)
    }
}
