//! `remember` and `memory`: calling the library and printing.

use std::path::Path;
use std::process::ExitCode;

use nests_engine::config::Home;
use nests_engine::memory::{self, Change, Edit, Filter, NewEntry, Scopes, Which};
use nests_engine::text::{count, one_line};
use nests_engine::{ErrorKind, Result, disk};
use serde_json::json;

use super::{Args, Collection, Command, Labels, RememberArgs, WhichArgs};
use crate::here;
use crate::input::{read_bytes, text_or_file};
use crate::ui::Ui;
use crate::views;

fn with_scopes(
    ui: &Ui,
    args: &WhichArgs,
    operation: impl FnOnce(&Scopes) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let which = match (args.global, args.private) {
        (true, _) => Which::Global,
        (_, true) => Which::Private,
        _ => Which::Any,
    };
    let mut caller = ui.caller();
    caller.actor = args.actor.clone().or(caller.actor);
    let project = || {
        let mut client = here::client(ui, false)?;
        client.caller = caller.clone();
        client.open()
    };
    nests::memory::with_scopes(which, &Home::find()?, &caller, project, operation)
}

impl Labels {
    fn entry(self, scopes: &Scopes, text: String, kind: String) -> Result<NewEntry> {
        Ok(NewEntry {
            text,
            kind,
            about: nests::memory::about(scopes, &self.about)?,
            tags: self.tags,
            ..NewEntry::default()
        })
    }
}

pub(crate) fn remember(ui: &Ui, args: RememberArgs) -> Result<ExitCode> {
    let text = args.text.read()?;
    with_scopes(ui, &args.which, |scopes| {
        let new = args.labels.entry(scopes, text, "fact".into())?;
        let saved = scopes.write(|memory| memory.remember(&new))?;
        ui.show(&saved, || views::saved(&saved))
    })
}

fn change(change: &Change) -> String {
    let heading = one_line(
        &format!(
            "{} {} {}: {} in {}",
            change.id.short(),
            change.time,
            change.actor,
            change.action,
            change.files.join(", ")
        ),
        300,
    );
    change.entries.iter().take(10).fold(heading, |text, entry| {
        format!(
            "{text}\n  {} {}",
            entry.change,
            one_line(
                &format!(
                    "{}: {}{}",
                    entry.id,
                    entry
                        .heading
                        .as_ref()
                        .map(|heading| format!("[{heading}] "))
                        .unwrap_or_default(),
                    entry.text
                ),
                160
            )
        )
    })
}

pub(crate) fn memory(ui: &Ui, args: Args) -> Result<ExitCode> {
    let show = |entry: memory::Entry| ui.show(&entry, || views::entry(&entry));
    with_scopes(ui, &args.which, |scopes| match args.command {
        Command::Save {
            text,
            kind,
            labels,
            topic,
        } => {
            let mut new = labels.entry(scopes, text.read()?, kind)?;
            new.topic = topic;
            let saved = scopes.write(|memory| memory.save(&new))?;
            ui.show(&saved, || views::saved(&saved))
        }
        Command::Search {
            words,
            tags,
            kind,
            collection,
            limit,
        } => {
            let collection = match collection {
                Collection::Curated => memory::Collection::Curated,
                Collection::Journal => memory::Collection::Journal,
                Collection::All => memory::Collection::All,
            };
            let filter = Filter {
                tags,
                kind,
                collection,
            };
            ui.list(
                &scopes.search(&words.read_any()?, &filter, limit)?,
                "Nothing holds all of those words. To ask in a sentence, and search history too, run: nests recall QUESTION",
                views::entry,
            )
        }
        Command::Context {
            tags,
            limit,
            max_chars,
        } => {
            let entries = scopes.newest(tags, limit, max_chars)?;
            if entries.is_empty() && !ui.json {
                ui.note("No entry matches, or the newest does not fit.");
            }
            ui.show(&json!({ "entries": entries }), || {
                entries
                    .iter()
                    .map(|entry| views::entry(entry) + "\n")
                    .collect()
            })
        }
        Command::Recent { limit } => ui.list(
            &scopes.newest(Vec::new(), limit, usize::MAX)?,
            "Memory is empty.",
            views::entry,
        ),
        Command::Show { id } => show(scopes.with_entry(&id, |_, entry| Ok(entry))?),
        Command::Tags => ui.list(&scopes.tags()?, "No tag yet.", |item| {
            format!("{}  {}", one_line(&item.tag, 40), item.count)
        }),
        Command::Log { text } => {
            let text = text.read()?;
            show(scopes.write(|memory| memory.log(&text))?)
        }
        Command::Promote {
            id: Some(id),
            kind,
            labels,
        } => {
            let new = labels.entry(scopes, String::new(), kind.unwrap_or_default())?;
            show(scopes.with_entry(&id, |memory, note| memory.promote(&note, &new))?)
        }
        Command::Promote { labels, .. } if !labels.tags.is_empty() || !labels.about.is_empty() => {
            Err(ErrorKind::Usage
                .error("--tag and --about describe the entry that a note becomes")
                .with_hint("Name the note: nests memory promote ID --type TYPE"))
        }
        Command::Promote { .. } => {
            ui.list(&scopes.unpromoted()?, "No note is waiting.", views::entry)
        }
        Command::Update {
            id,
            text,
            file,
            kind,
            add_tag,
            remove_tag,
            verified,
            topic,
        } => {
            let edit = Edit {
                text: text_or_file(text, file)?,
                kind,
                add_tags: add_tag,
                remove_tags: remove_tag,
                verified,
                topic,
            };
            show(scopes.with_entry(&id, |memory, entry| memory.update(&entry, &edit))?)
        }
        Command::Forget { force: false, .. } => Err(ErrorKind::Refused
            .error("forgetting removes the entry on every machine")
            .with_hint("To go on, add: --force")),
        Command::Forget { id, .. } => {
            let entry =
                scopes.with_entry(&id, |memory, entry| memory.forget(&entry).map(|()| entry))?;
            ui.show(&entry, || format!("Forgot {}.", entry.id))
        }
        Command::History { id, limit } => ui.list(
            &scopes.history(id.as_deref(), limit.unwrap_or(usize::MAX))?,
            "No change yet.",
            change,
        ),
        Command::Revert { change: id } => {
            let reverted = scopes.revert(&id)?;
            ui.show(&reverted, || format!("Took back {}", change(&reverted)))
        }
        Command::Review => ui.list(
            &scopes.gather(|memory| memory.review())?,
            "Nothing needs attention.",
            |remark| {
                format!(
                    "{}\n  {}",
                    one_line(&remark.message, 300),
                    one_line(&remark.command, 200)
                )
            },
        ),
        Command::Distill { apply } => {
            let distilled = scopes.write(|memory| memory.distill(apply))?;
            ui.note(&format!(
                "{} {}.",
                count(distilled.entries, "note"),
                if apply {
                    "added"
                } else {
                    "to add; write them with: nests memory distill --apply"
                }
            ));
            ui.show(&distilled, || distilled.diff.clone())
        }
        Command::Import { path } => {
            let imported = scopes.write(|memory| memory.import(&path))?;
            let taken = imported.taken.iter().map(|file| {
                format!(
                    "Took {} into {}: {}",
                    file.path,
                    file.into,
                    count(file.entries, "entry")
                )
            });
            let skipped = imported
                .skipped
                .iter()
                .map(|file| format!("Skipped {}: {}", file.path, file.reason));
            ui.show(&imported, || {
                taken
                    .chain(skipped)
                    .map(|line| one_line(&line, 400) + "\n")
                    .collect()
            })
        }
        Command::Tool => {
            let call = disk::decode(&read_bytes(Path::new("-"), 16 << 20)?);
            match scopes.write(|memory| memory.tool(&call)) {
                Ok(result) if !ui.json => ui.raw(format!("{result}\n").as_bytes()),
                // The model has to read a failure too, so it goes where a result would.
                Err(error) if !ui.json => ui
                    .raw(format!("Error: {error}\n").as_bytes())
                    .map(|_| ExitCode::FAILURE),
                result => ui.show(&json!({ "content": result? }), String::new),
            }
        }
    })
}
