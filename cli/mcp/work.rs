//! The tools for taking work over and handing it on.

use nests::harness::Harness;
use nests::path_named_by_model;
use nests_engine::history::SnapshotOptions;
use nests_engine::{Nest, Result};
use nests_remote::Client;
use nests_remote::client::ShareOptions;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{tool, tool_router};
use serde::Deserialize;

use super::call::{Tools, json, lines};
use crate::{task_view, views};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Report {
    /// One statement, such as "all tests pass".
    claim: String,
    /// The shell command that proves it, exactly as you ran it. Known runners need none.
    check: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Artifact {
    /// A file or folder inside the repository.
    path: String,
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Handoff {
    /// The task, what is done, what fails, what you tried, and the next step.
    message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Comment {
    text: String,
    /// The id of the snapshot. By default, the one that the context shows first.
    on: Option<String>,
}

#[tool_router(router = work_tools, vis = "pub(super)")]
impl Tools {
    async fn with_nest(
        &self,
        operation: impl FnOnce(&Client, &mut Nest) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        self.call(|client| operation(&client, &mut client.open()?))
            .await
    }

    /// How this checkout stands to its Nest and the remote, and what to do next. It works where the sandbox has no network.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self) -> CallToolResult {
        self.call(|client| Ok(nests::status::of_sync(&client, false)?.text()))
            .await
    }

    /// Fetches new handoffs and memory from the Nest's remote. It never touches the working tree.
    #[tool(annotations(
        destructive_hint = false,
        idempotent_hint = true,
        open_world_hint = false
    ))]
    async fn pull(&self) -> CallToolResult {
        self.call(|client| Ok(json(&client.pull(None, false)?.1)))
            .await
    }

    /// Where the work stands: the handoff, which claims are proven or false, failing checks and memory. Read it before you start.
    #[tool(annotations(read_only_hint = true))]
    async fn context(&self) -> CallToolResult {
        let reader = self.harness.unwrap_or(Harness::Agent).reader();
        self.with_nest(move |_, nest| Ok(nest.context(None)?.render(reader, None)))
            .await
    }

    /// The task in full: the user's prompts and answers, the plan, the steps with their state, and why the last agent stopped. Call it when the context left some of that out.
    #[tool(annotations(read_only_hint = true))]
    async fn task(&self) -> CallToolResult {
        self.with_nest(|_, nest| Ok(task_view::task(&nest.history().task(None)?)))
            .await
    }

    /// Records a claim and returns its verdict. It never runs anything: run the check in the shell first, on the final tree.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn report(&self, Parameters(report): Parameters<Report>) -> CallToolResult {
        self.with_nest(move |_, nest| {
            Ok(views::claim(
                &nest.reports().add(&report.claim, report.check.as_deref())?,
            ))
        })
        .await
    }

    /// The open claims, each judged against the working tree as it is now.
    #[tool(annotations(read_only_hint = true))]
    async fn claims(&self) -> CallToolResult {
        self.with_nest(|_, nest| Ok(lines(&nest.reports().claims(None)?, views::claim)))
            .await
    }

    /// Which checks pass and fail on the working tree as it is now, as observed on any machine. It runs nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn checks(&self) -> CallToolResult {
        self.with_nest(|_, nest| Ok(lines(&nest.reports().checks(None)?, views::check)))
            .await
    }

    /// Attaches a file or folder, such as a log or a screenshot, to the next snapshot. Changed source files need no attaching.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn artifact_add(&self, Parameters(artifact): Parameters<Artifact>) -> CallToolResult {
        self.with_nest(move |_, nest| {
            let path =
                path_named_by_model(&nest.checkout, &artifact.path)?.under(&nest.checkout.root);
            Ok(format!(
                "Added {}",
                views::artifact(&nest.artifacts().add(&path, artifact.name.as_deref(), &[])?)
            ))
        })
        .await
    }

    /// Saves your handoff with the exact working tree and the evidence, locally. Call it before you stop. If it reports a contradicted or stale claim, mend that and call it again.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn snapshot(&self, Parameters(handoff): Parameters<Handoff>) -> CallToolResult {
        self.with_nest(move |_, nest| {
            let taken =
                nests::handoff::snapshot(nest, &handoff.message, &SnapshotOptions::default())?;
            Ok(views::taken(&taken))
        })
        .await
    }

    /// Answers someone else's handoff, as a reviewer would. It replaces nothing, and their next context leads with it.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn comment(
        &self,
        Parameters(Comment { text, on }): Parameters<Comment>,
    ) -> CallToolResult {
        self.with_nest(move |_, nest| {
            Ok(views::commented(
                nest,
                &nests::handoff::comment(nest, on.as_deref(), &text)?,
            ))
        })
        .await
    }

    /// Pushes to the remote that the user set up, and returns links to the latest snapshot. Use it only when the user wants the work handed over.
    #[tool(annotations(destructive_hint = false, open_world_hint = true))]
    async fn share(&self) -> CallToolResult {
        self.with_nest(|client, nest| {
            client
                .share(nest, &ShareOptions::default())
                .map(|shared| format!("{}\n{}", views::audience(&shared), views::links(&shared)))
        })
        .await
    }
}
