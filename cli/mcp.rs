//! The MCP server. Its tools are the commands' operations; none of them can write an event.

use std::path::Path;
use std::process::ExitCode;

use nests_engine::memory::{Edit, Filter, NewEntry};
use nests_engine::nest::SnapshotOptions;
use nests_engine::repo::{Checkout, Home};
use nests_engine::{ErrorKind, Nest, Result};
use nests_remote::Client;
use nests_remote::client::ShareOptions;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, Implementation, ServerCapabilities, ServerConfig};
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, ServiceExt as _, tool, tool_handler, tool_router};
use serde::Deserialize;

use crate::commands::memory::{Scopes, Which};
use crate::harness::Harness;
use crate::session::{caller, push_if_automatic};
use crate::views;

const INSTRUCTIONS: &str = "Nests hands your work to the next agent. Start with `context`. What you say is a claim: it is judged \
    against the commands that were observed on this exact tree, and you cannot add observations. Run your checks in the shell, \
    `report` what is true, and call `snapshot` before you stop. Search memory before you save to it.";

pub(crate) fn serve(harness: Option<Harness>) -> Result<ExitCode> {
    let failed = |cause: &dyn std::fmt::Display| {
        ErrorKind::Io
            .error(format!("the MCP connection failed: {cause}"))
            .with_hint("An MCP client starts this command. To register it, run: nests init --mcp")
    };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|cause| failed(&cause))?;
    runtime.block_on(async {
        let running =
            Tools { harness }.serve(rmcp::transport::stdio()).await.map_err(|cause| failed(&cause))?;
        running.waiting().await.map(|_| ExitCode::SUCCESS).map_err(|cause| failed(&cause))
    })
}

#[derive(Clone, Copy)]
struct Tools {
    harness: Option<Harness>,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// One statement, such as "all tests pass".
    claim: String,
    /// The shell command that proves it, exactly as you ran it. Known runners need none.
    check: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Artifact {
    /// A file or folder inside the repository.
    path: String,
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Handoff {
    /// The task, what is done, what fails, what you tried, and the next step.
    message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    text: String,
    /// For memory_save: fact, decision, preference or reference.
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    /// Files whose change makes it stale, from the root of the repository.
    #[serde(default)]
    about: Vec<String>,
    /// For memory_save: the file in knowledge/.
    topic: Option<String>,
    /// "private" stays on this machine; "global" is about the user, and loads in every repository.
    scope: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Whole words, all of which must appear.
    query: String,
    #[serde(default)]
    tags: Vec<String>,
    /// Search journal notes too.
    #[serde(default)]
    journal: bool,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Correction {
    id: String,
    text: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    add_tags: Vec<String>,
    #[serde(default)]
    remove_tags: Vec<String>,
    /// You checked that it is still true.
    #[serde(default)]
    verified: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Identified {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Promotion {
    /// The note. Without it, the notes not yet promoted are listed.
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    #[serde(default)]
    tags: Vec<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Distill {
    /// Write the proposal, rather than only show it.
    #[serde(default)]
    apply: bool,
}

fn lines<T>(items: &[T], line: impl Fn(&T) -> String) -> String {
    items.iter().map(line).reduce(|all, line| format!("{all}\n{line}")).unwrap_or("Nothing found.".into())
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A model may name only what its sandbox would let it read.
fn inside(nest: &Nest, path: &str) -> Result<nests_engine::object::RepoPath> {
    let outside = || {
        ErrorKind::Refused
            .error(format!("{path} is outside the repository"))
            .with_hint("Copy it into the repository, or use the command line.")
    };
    let found = nest.checkout.relative(&nest.checkout.root.join(path));
    found
        .filter(|path| {
            !path.to_string().split('/').any(|part| part == ".." || part.eq_ignore_ascii_case(".git"))
        })
        .ok_or_else(outside)
}

impl Tools {
    async fn call(self, operation: impl FnOnce(Client) -> Result<String> + Send + 'static) -> CallToolResult {
        let run = move || {
            let mut caller = caller();
            caller.harness =
                self.harness.map(|harness| harness.name().into()).or(caller.harness).or(Some("agent".into()));
            operation(Client::new(Checkout::find(Path::new("."))?, Home::find()?, caller))
        };
        match tokio::task::spawn_blocking(run)
            .await
            .unwrap_or_else(|panic| Err(ErrorKind::Io.error(panic.to_string())))
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(format!("{error}\n{}", error.hint()))])
            }
        }
    }

    async fn with_nest(
        self,
        operation: impl FnOnce(&Client, &mut Nest) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        self.call(|client| {
            let mut nest = client.open()?;
            let text = operation(&client, &mut nest)?;
            Ok(nest.take_warnings().iter().fold(text, |text, warning| format!("{text}\nwarning: {warning}")))
        })
        .await
    }

    async fn with_memory(
        self,
        scope: Option<String>,
        operation: impl FnOnce(&Scopes) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        self.call(move |client| {
            let which = match scope.as_deref().unwrap_or("project") {
                "project" => Which::default(),
                name @ ("global" | "private") => {
                    Which { global: name == "global", private: name == "private", actor: None }
                }
                _ => {
                    return Err(ErrorKind::Invalid
                        .error("unknown scope")
                        .with_hint("Use project, private or global."));
                }
            };
            let scopes = Scopes::open(&which, &client.caller, || client.open())?;
            let text = operation(&scopes)?;
            Ok(scopes
                .take_warnings()
                .iter()
                .fold(text, |text, warning| format!("{text}\nwarning: {warning}")))
        })
        .await
    }
}

impl Note {
    fn entry(self, nest: &Nest) -> Result<NewEntry> {
        let mut new = NewEntry::default();
        new.about = self.about.iter().map(|path| inside(nest, path)).collect::<Result<_>>()?;
        (new.text, new.kind, new.tags, new.topic) =
            (self.text, self.kind.unwrap_or("fact".into()), self.tags, self.topic);
        Ok(new)
    }
}

#[tool_router]
impl Tools {
    /// How this checkout stands to its Nest and the remote, and what to do next. It works where the sandbox has no network.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self) -> CallToolResult {
        self.call(|client| Ok(client.status(false)?.text())).await
    }

    /// Fetches new handoffs and memory from the Nest's remote. It never touches the working tree.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true, open_world_hint = false))]
    async fn pull(&self) -> CallToolResult {
        self.call(|client| Ok(json(&client.pull(None, false)?.1))).await
    }

    /// Where the work stands: the handoff, which claims are proven or false, failing checks and memory. Read it before you start.
    #[tool(annotations(read_only_hint = true))]
    async fn context(&self) -> CallToolResult {
        let reader = self.harness.unwrap_or(Harness::Agent).reader();
        self.with_nest(move |_, nest| Ok(nest.context(None)?.render(reader, None))).await
    }

    /// Records a claim and returns its verdict. It never runs anything: run the check in the shell first, on the final tree.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn report(&self, Parameters(report): Parameters<Report>) -> CallToolResult {
        self.with_nest(move |_, nest| Ok(views::claim(&nest.report(&report.claim, report.check.as_deref())?)))
            .await
    }

    /// The open claims, each judged against the working tree as it is now.
    #[tool(annotations(read_only_hint = true))]
    async fn claims(&self) -> CallToolResult {
        self.with_nest(|_, nest| Ok(lines(&nest.claims(None)?, views::claim))).await
    }

    /// Attaches a file or folder, such as a log or a screenshot, to the next snapshot. Changed source files need no attaching.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn artifact_add(&self, Parameters(artifact): Parameters<Artifact>) -> CallToolResult {
        self.with_nest(move |_, nest| {
            let path = inside(nest, &artifact.path)?.under(&nest.checkout.root);
            Ok(format!(
                "Added {}",
                views::artifact(&nest.add_artifact(&path, artifact.name.as_deref(), &[])?)
            ))
        })
        .await
    }

    /// Saves your handoff with the exact working tree and the evidence, locally. Call it before you stop. If it reports a contradicted or stale claim, mend that and call it again.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn snapshot(&self, Parameters(handoff): Parameters<Handoff>) -> CallToolResult {
        self.with_nest(move |_, nest| {
            let taken = nest.snapshot(&handoff.message, &SnapshotOptions::default())?;
            push_if_automatic(nest);
            Ok(views::taken(&taken))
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

    /// Adds a short fact to MEMORY.md, which every session loads. Ask: is it still true and useful next month? Progress belongs in a snapshot. Correct an existing entry with memory_update rather than add another.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn remember(&self, Parameters(note): Parameters<Note>) -> CallToolResult {
        self.with_memory(note.scope.clone(), |scopes| {
            scopes.write(|memory| Ok(views::saved(&memory.remember(&note.entry(&scopes.nest)?)?)))
        })
        .await
    }

    /// Saves a decision, fact, preference or reference for later search. Ask: is it still true and useful next month? Search first, and correct an existing entry with memory_update rather than add another.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_save(&self, Parameters(note): Parameters<Note>) -> CallToolResult {
        self.with_memory(note.scope.clone(), |scopes| {
            scopes.write(|memory| Ok(views::saved(&memory.save(&note.entry(&scopes.nest)?)?)))
        })
        .await
    }

    /// Writes a journal note: something seen that may not last. It can be promoted to an entry later.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_log(&self, Parameters(note): Parameters<Note>) -> CallToolResult {
        self.with_memory(note.scope, move |scopes| {
            scopes.write(|memory| Ok(views::entry(&memory.log(&note.text)?)))
        })
        .await
    }

    /// Finds entries, best match first. They are what someone said: mind their age, and check any marked stale.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_search(&self, Parameters(query): Parameters<Query>) -> CallToolResult {
        let mut filter = Filter::default();
        filter.tags = query.tags;
        if query.journal {
            filter.collection = nests_engine::memory::Collection::All;
        }
        self.with_memory(None, move |scopes| {
            Ok(lines(&scopes.search(&query.query, &filter, query.limit.unwrap_or(20))?, views::entry))
        })
        .await
    }

    /// The newest entries with their tags, whole, up to 9,000 characters.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_context(&self, Parameters(listing): Parameters<Listing>) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            Ok(lines(&scopes.within(listing.tags, listing.limit.unwrap_or(50), 9000)?, views::entry))
        })
        .await
    }

    /// One entry or journal note, with the changes made to it.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_show(&self, Parameters(Identified { id }): Parameters<Identified>) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&id, |memory, entry| {
                Ok(format!("{}\n{}", views::entry(&entry), json(&memory.history(Some(&entry.id), 10)?)))
            })
        })
        .await
    }

    /// Corrects an entry, or confirms that it is still true. Prefer it to saving a second entry.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_update(&self, Parameters(new): Parameters<Correction>) -> CallToolResult {
        let mut edit = Edit::default();
        (edit.text, edit.kind, edit.add_tags, edit.remove_tags, edit.verified) =
            (new.text, new.kind, new.add_tags, new.remove_tags, new.verified);
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&new.id, |memory, entry| Ok(views::entry(&memory.update(&entry, &edit)?)))
        })
        .await
    }

    /// Removes an entry that is wrong or no longer matters. It stays in the history.
    #[tool(annotations(destructive_hint = true, open_world_hint = false))]
    async fn memory_forget(&self, Parameters(Identified { id }): Parameters<Identified>) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&id, |memory, entry| {
                memory.forget(&entry).map(|()| format!("Forgot {}.", entry.id))
            })
        })
        .await
    }

    /// Copies a journal note that has proved lasting into an entry, or lists the notes that are waiting.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true, open_world_hint = false))]
    async fn memory_promote(
        &self,
        Parameters(Promotion { id, kind }): Parameters<Promotion>,
    ) -> CallToolResult {
        let mut new = NewEntry::default();
        new.kind = kind.unwrap_or("fact".into());
        self.with_memory(None, move |scopes| match id {
            Some(id) => {
                scopes.with_entry(&id, |memory, note| Ok(views::entry(&memory.promote(&note, &new)?)))
            }
            None => Ok(lines(&scopes.gather(|memory| memory.unpromoted())?, views::entry)),
        })
        .await
    }

    /// Who wrote what to memory and when, newest first.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_history(&self) -> CallToolResult {
        self.with_memory(None, |scopes| Ok(lines(&scopes.gather(|memory| memory.history(None, 20))?, json)))
            .await
    }

    /// Takes back one change from memory_history, by its id.
    #[tool(annotations(destructive_hint = true, open_world_hint = false))]
    async fn memory_revert(&self, Parameters(Identified { id }): Parameters<Identified>) -> CallToolResult {
        self.with_memory(None, move |scopes| Ok(json(&scopes.first(&id, |memory| memory.revert(&id))?))).await
    }

    /// What in memory is over budget, old, stale or doubled, each with its remedy.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_review(&self) -> CallToolResult {
        self.with_memory(None, |scopes| Ok(lines(&scopes.gather(|memory| memory.review())?, json))).await
    }

    /// Proposes a union of the agents' own notes for knowledge/, as a diff.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_distill(&self, Parameters(Distill { apply }): Parameters<Distill>) -> CallToolResult {
        self.with_memory(None, move |scopes| scopes.write(|memory| Ok(json(&memory.distill(apply)?)))).await
    }

    /// Takes in Markdown memory from a file or folder inside the repository.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true, open_world_hint = false))]
    async fn memory_import(&self, Parameters(Artifact { path, .. }): Parameters<Artifact>) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            let real = nests_engine::AtPath::at(scopes.nest.checkout.root.join(&path).canonicalize(), &path)?;
            let path = inside(&scopes.nest, &real.to_string_lossy())?.under(&scopes.nest.checkout.root);
            scopes.write(|memory| Ok(json(&memory.import(&path)?)))
        })
        .await
    }
}

#[tool_handler]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config
            .with_server_info(Implementation::new("nests", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
