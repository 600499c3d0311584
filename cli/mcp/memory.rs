//! The tools for memory.

use nests::path_named_by_model;
use nests_engine::memory::{Collection, Edit, Filter, NewEntry, Scopes, Which};
use nests_engine::{AtPath as _, ErrorKind, Result};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{tool, tool_router};
use serde::Deserialize;

use super::call::{Tools, json, lines};
use crate::views;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
#[serde(deny_unknown_fields)]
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
#[serde(deny_unknown_fields)]
struct Question {
    /// A question, in plain words.
    query: Option<String>,
    /// Only memory, handoff, message, prompt, plan or command.
    kind: Option<String>,
    limit: Option<usize>,
    /// In place of a question, the id of a hit to show whole.
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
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
#[serde(deny_unknown_fields)]
struct Identified {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Promotion {
    /// The note. Without it, the notes not yet promoted are listed.
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Listing {
    #[serde(default)]
    tags: Vec<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Distill {
    /// Write the proposal, rather than only show it.
    #[serde(default)]
    apply: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JournalNote {
    text: String,
    /// "private" stays on this machine; "global" is about the user.
    scope: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Source {
    /// A file or folder inside the repository.
    path: String,
}

impl Note {
    fn entry(self, scopes: &Scopes) -> Result<NewEntry> {
        let checkout = &scopes.workspace().checkout;
        let about = self
            .about
            .iter()
            .map(|path| path_named_by_model(checkout, path));
        Ok(NewEntry {
            about: about.collect::<Result<_>>()?,
            text: self.text,
            kind: self.kind.unwrap_or("fact".into()),
            tags: self.tags,
            topic: self.topic,
        })
    }
}

#[tool_router(router = memory_tools, vis = "pub(super)")]
impl Tools {
    async fn with_memory(
        &self,
        scope: Option<String>,
        operation: impl FnOnce(&Scopes) -> Result<String> + Send + 'static,
    ) -> CallToolResult {
        self.call(move |client| {
            let which = match scope.as_deref().unwrap_or("project") {
                "project" => Which::Any,
                "private" => Which::Private,
                "global" => Which::Global,
                _ => {
                    return Err(ErrorKind::Invalid
                        .error("unknown scope")
                        .with_hint("Use project, private or global."));
                }
            };
            nests::memory::with_scopes(
                which,
                &client.home,
                &client.caller,
                || client.open(),
                operation,
            )
        })
        .await
    }

    /// Asks the project's memory and history a question: decisions, handoffs, plans, prompts and failed commands, best first. Ask before you search the code for a reason, and before you save to memory. Hits are what someone said: mind their age and verdicts.
    #[tool(annotations(read_only_hint = true))]
    async fn recall(&self, Parameters(question): Parameters<Question>) -> CallToolResult {
        self.call(move |client| {
            let nest = client.open()?;
            if let Some(id) = question.id {
                return Ok(views::whole_hit(&nest.recall().show(&id)?));
            }
            let kind = question.kind.as_deref().map(str::parse).transpose()?;
            let hits = nest.recall().ask(
                &question.query.unwrap_or_default(),
                kind,
                question.limit.unwrap_or(10),
            )?;
            Ok(lines(&hits, views::hit))
        })
        .await
    }

    /// Adds a short fact to MEMORY.md, which every session loads. Ask: is it still true and useful next month? Progress belongs in a snapshot. Correct an existing entry with memory_update rather than add another.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn remember(&self, Parameters(note): Parameters<Note>) -> CallToolResult {
        self.with_memory(note.scope.clone(), |scopes| {
            scopes.write(|memory| Ok(views::saved(&memory.remember(&note.entry(scopes)?)?)))
        })
        .await
    }

    /// Saves a decision, fact, preference or reference for later search. Ask: is it still true and useful next month? Search first, and correct an existing entry with memory_update rather than add another.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_save(&self, Parameters(note): Parameters<Note>) -> CallToolResult {
        self.with_memory(note.scope.clone(), |scopes| {
            scopes.write(|memory| Ok(views::saved(&memory.save(&note.entry(scopes)?)?)))
        })
        .await
    }

    /// Writes a journal note: something seen that may not last. It can be promoted to an entry later.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_log(&self, Parameters(note): Parameters<JournalNote>) -> CallToolResult {
        self.with_memory(note.scope, move |scopes| {
            scopes.write(|memory| Ok(views::entry(&memory.log(&note.text)?)))
        })
        .await
    }

    /// Finds the entries that hold every one of some words; for a question, use recall. They are what someone said: mind their age, and check any marked stale.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_search(&self, Parameters(query): Parameters<Query>) -> CallToolResult {
        let filter = Filter {
            tags: query.tags,
            kind: None,
            collection: if query.journal {
                Collection::All
            } else {
                Collection::Curated
            },
        };
        self.with_memory(None, move |scopes| {
            let found = scopes.search(&query.query, &filter, query.limit.unwrap_or(20))?;
            let advice = if found.is_empty() {
                " Ask with recall, which needs no exact words."
            } else {
                ""
            };
            Ok(lines(&found, views::entry) + advice)
        })
        .await
    }

    /// The newest entries with their tags, whole, up to 9,000 characters.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_context(&self, Parameters(listing): Parameters<Listing>) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            Ok(lines(
                &scopes.newest(listing.tags, listing.limit.unwrap_or(50), 9000)?,
                views::entry,
            ))
        })
        .await
    }

    /// One entry or journal note, with the changes made to it.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_show(
        &self,
        Parameters(Identified { id }): Parameters<Identified>,
    ) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&id, |memory, entry| {
                Ok(format!(
                    "{}\n{}",
                    views::entry(&entry),
                    json(&memory.history(Some(&entry.id), 10)?)
                ))
            })
        })
        .await
    }

    /// Corrects an entry, or confirms that it is still true. Prefer it to saving a second entry.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_update(&self, Parameters(new): Parameters<Correction>) -> CallToolResult {
        let edit = Edit {
            text: new.text,
            kind: new.kind,
            add_tags: new.add_tags,
            remove_tags: new.remove_tags,
            verified: new.verified,
            topic: None,
        };
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&new.id, |memory, entry| {
                Ok(views::entry(&memory.update(&entry, &edit)?))
            })
        })
        .await
    }

    /// Removes an entry that is wrong or no longer matters. It stays in the history.
    #[tool(annotations(destructive_hint = true, open_world_hint = false))]
    async fn memory_forget(
        &self,
        Parameters(Identified { id }): Parameters<Identified>,
    ) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            scopes.with_entry(&id, |memory, entry| {
                memory
                    .forget(&entry)
                    .map(|()| format!("Forgot {}.", entry.id))
            })
        })
        .await
    }

    /// Copies a journal note that has proved lasting into an entry, or lists the notes that are waiting.
    #[tool(annotations(
        destructive_hint = false,
        idempotent_hint = true,
        open_world_hint = false
    ))]
    async fn memory_promote(
        &self,
        Parameters(Promotion { id, kind }): Parameters<Promotion>,
    ) -> CallToolResult {
        let new = NewEntry {
            kind: kind.unwrap_or("fact".into()),
            ..NewEntry::default()
        };
        self.with_memory(None, move |scopes| match id {
            Some(id) => scopes.with_entry(&id, |memory, note| {
                Ok(views::entry(&memory.promote(&note, &new)?))
            }),
            None => Ok(lines(&scopes.unpromoted()?, views::entry)),
        })
        .await
    }

    /// Who wrote what to memory and when, newest first.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_history(&self) -> CallToolResult {
        self.with_memory(None, |scopes| Ok(lines(&scopes.history(None, 20)?, json)))
            .await
    }

    /// Takes back one change from memory_history, by its id.
    #[tool(annotations(destructive_hint = true, open_world_hint = false))]
    async fn memory_revert(
        &self,
        Parameters(Identified { id }): Parameters<Identified>,
    ) -> CallToolResult {
        self.with_memory(None, move |scopes| Ok(json(&scopes.revert(&id)?)))
            .await
    }

    /// What in memory is over budget, old, stale or doubled, each with its remedy.
    #[tool(annotations(read_only_hint = true))]
    async fn memory_review(&self) -> CallToolResult {
        self.with_memory(None, |scopes| {
            Ok(lines(&scopes.gather(|memory| memory.review())?, json))
        })
        .await
    }

    /// Proposes a union of the agents' own notes for knowledge/, as a diff.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn memory_distill(
        &self,
        Parameters(Distill { apply }): Parameters<Distill>,
    ) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            scopes.write(|memory| Ok(json(&memory.distill(apply)?)))
        })
        .await
    }

    /// Takes in Markdown memory from a file or folder inside the repository.
    #[tool(annotations(
        destructive_hint = false,
        idempotent_hint = true,
        open_world_hint = false
    ))]
    async fn memory_import(
        &self,
        Parameters(Source { path }): Parameters<Source>,
    ) -> CallToolResult {
        self.with_memory(None, move |scopes| {
            let checkout = &scopes.workspace().checkout;
            // Resolved first, so that a link cannot lead out of the repository.
            let real = checkout.root.join(&path).canonicalize().at(&path)?;
            let path =
                path_named_by_model(checkout, &real.to_string_lossy())?.under(&checkout.root);
            scopes.write(|memory| Ok(json(&memory.import(&path)?)))
        })
        .await
    }
}
