//! Bringing an index up to date with memory and with history.

use std::collections::HashMap;

use super::Kind;
use super::index::{Index, Item};
use crate::error::Result;
use crate::evidence::deeds;
use crate::history::all_comments;
use crate::journal::{Journal, RecordKind, in_force};
use crate::memory::Memory;
use crate::migration::reading_of;
use crate::object::{
    Author, Batch, Claim, ClaimSource, Command, Event, Id, Ref, Session, Snapshot, TextId,
    line_of_slot, to_cbor,
};
use crate::store::Objects;
use crate::text::one_line;
use crate::workspace::Workspace;

/// A term that stands for one path, and that no word is.
pub(super) fn path_term(path: &str) -> String {
    let letters = Id::of(path.trim_end_matches('/').as_bytes())
        .0
        .map(|byte| char::from(b"bcfhjkmnpqrvwxz"[usize::from(byte % 15)]));
    letters[..20].iter().collect()
}

/// The sources of one scope's memory are named `SCOPE/PATH`.
pub(super) fn index_memory(index: &Index, memory: &Memory) -> Result<()> {
    let wanted = memory
        .versions()
        .map(|(path, version)| (path.clone(), version.short()))
        .collect();
    index.keep(&format!("{}/", memory.scope()), wanted, |path| {
        let mut section = None;
        let mut items = Vec::new();
        for passage in memory.passages(path)? {
            let mut context = passage.labels;
            context.push(passage.section.clone());
            context.extend(passage.about.iter().map(|path| path_term(path)));
            items.push(Item {
                kind: Kind::Memory,
                id: passage.id,
                text: passage.text,
                context: context.join(" "),
                actor: String::new(),
                time: passage.time,
                follows: section.as_ref() == Some(&passage.section),
            });
            section = Some(passage.section);
        }
        Ok(items)
    })
}

/// Starts afresh if anything was purged since the index was built.
pub(super) fn forget_purged(index: &Index, objects: &Objects) -> Result<()> {
    let purged = objects.store.root().purged.len().to_string();
    match index.version("purged")? {
        Some(known) if known == purged => return Ok(()),
        Some(_) => index.clear()?,
        None => {}
    }
    index.at_once(|| index.put("purged", &purged, &[]))
}

/// Snapshots, and what the journals and sessions of this clone hold.
pub(super) fn index_history(
    index: &Index,
    workspace: &Workspace,
    objects: &mut Objects,
) -> Result<()> {
    let mut pending = HashMap::new();
    for journal in Journal::of_all_worktrees(workspace)? {
        for record in in_force(journal.read()?.0, &objects.store) {
            if let Some(id) = record.subject() {
                record.add_to(&mut objects.draft);
                pending.insert(id.to_string(), record.kind);
            }
        }
    }
    let objects = &*objects;
    index.keep(
        "pending/",
        pending
            .keys()
            .map(|id| (id.clone(), String::new()))
            .collect(),
        |name| {
            let mut found = Items::new(objects);
            match pending[name] {
                RecordKind::Event(id) => found.add_event(Ref::new(id))?,
                RecordKind::Claim(id) => found.add_claim(Ref::new(id))?,
                RecordKind::Session(id) => {
                    found.add_session(&objects.get(Ref::<Session>::new(id))?.body)?
                }
                _ => {}
            }
            Ok(found.items)
        },
    )?;

    let comments = all_comments(objects)?;
    let comments: HashMap<_, _> = comments
        .iter()
        .map(|comment| (comment.text.0.to_string(), comment))
        .collect();
    index.keep(
        "comment/",
        comments
            .keys()
            .map(|id| (id.clone(), String::new()))
            .collect(),
        |name| {
            let (comment, mut found) = (comments[name], Items::new(objects));
            found.add_text(Kind::Message, comment.text.0, comment.text, &comment.author)?;
            Ok(found.items)
        },
    )?;

    let root = objects.store.root();
    let slots = root
        .slots
        .iter()
        .filter(|(name, _)| line_of_slot(name).is_some());
    let checkpoints: Vec<Id> = slots.filter_map(|(_, slot)| slot.target).collect();
    index.keep(
        "checkpoint/",
        checkpoints
            .iter()
            .map(|id| (id.to_string(), String::new()))
            .collect(),
        |name| {
            let mut found = Items::new(objects);
            if let Some(id) = Id::parse(name) {
                found.add_snapshot(id, &objects.get(Ref::<Snapshot>::new(id))?.body)?;
            }
            Ok(found.items)
        },
    )?;

    let mut next: Vec<Id> = root
        .lines
        .values()
        .flat_map(|tips| tips.keys().copied())
        .chain(checkpoints)
        .collect();
    let version = Id::of(&to_cbor(&next)).short();
    if index.version("history")?.as_ref() == Some(&version) {
        return Ok(());
    }
    // Handoffs and batches never change, and one that is indexed has all that is before it indexed too.
    index.at_once(|| {
        let mut batches = Vec::new();
        while let Some(id) = next.pop() {
            let name = format!("handoff/{id}");
            if index.version(&name)?.is_none()
                && let Some(snapshot) = objects.find::<Snapshot>(id)?
            {
                next.extend(&snapshot.parents);
                batches.extend(snapshot.events.map(|batch| batch.id()));
                if !snapshot.checkpoint {
                    let mut found = Items::new(objects);
                    found.add_snapshot(id, &snapshot)?;
                    index.put(&name, "", &found.items)?;
                }
            }
        }
        while let Some(id) = batches.pop() {
            let name = format!("batch/{id}");
            if index.version(&name)?.is_none()
                && let Some(batch) = objects.find::<Batch>(id)?
            {
                let mut found = Items::new(objects);
                batch
                    .claims
                    .iter()
                    .try_for_each(|claim| found.add_claim(*claim))?;
                batch
                    .events
                    .iter()
                    .try_for_each(|event| found.add_event(*event))?;
                index.put(&name, "", &found.items)?;
                batches.extend(&batch.parents);
            }
        }
        index.put("history", &version, &[])
    })
}

struct Items<'a> {
    objects: &'a Objects,
    items: Vec<Item>,
}

impl<'a> Items<'a> {
    fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            items: Vec::new(),
        }
    }

    fn push(&mut self, kind: Kind, id: Id, text: String, author: &Author) {
        self.items.push(Item {
            kind,
            id: id.to_string(),
            text,
            context: String::new(),
            actor: author.actor.clone(),
            time: Some(author.time),
            follows: false,
        });
    }

    fn add_text(&mut self, kind: Kind, id: Id, text: TextId, author: &Author) -> Result<()> {
        if let Some(text) = self.objects.unpurged_text(text)? {
            self.push(kind, id, text, author);
        }
        Ok(())
    }

    fn add_snapshot(&mut self, id: Id, snapshot: &Snapshot) -> Result<()> {
        let view = self.objects.get(snapshot.view)?.body;
        if let Some(handoff) = view.handoff.filter(|_| !snapshot.checkpoint) {
            self.add_text(
                Kind::Handoff,
                id,
                self.objects.get(handoff)?.text,
                &snapshot.author,
            )?;
            self.items
                .iter_mut()
                .for_each(|item| item.context.clone_from(&snapshot.line));
        }
        for session in view.sessions.values() {
            self.add_session(&self.objects.get(*session)?.body)?;
        }
        Ok(())
    }

    fn add_session(&mut self, session: &Session) -> Result<()> {
        for prompt in &session.prompts {
            self.add_text(
                Kind::Prompt,
                prompt.text.0,
                prompt.text,
                &Author {
                    time: prompt.time,
                    ..session.author.clone()
                },
            )?;
        }
        let messages = session
            .preceding
            .iter()
            .chain(&session.messages)
            .map(|text| (Kind::Message, text));
        let answers = session
            .answers
            .iter()
            .map(|answer| (Kind::Prompt, &answer.answer));
        for (kind, text) in messages
            .chain(answers)
            .chain(session.plan.iter().map(|plan| (Kind::Plan, plan)))
        {
            self.add_text(kind, text.0, *text, &session.author)?;
        }
        Ok(())
    }

    fn add_claim(&mut self, claim: Ref<Claim>) -> Result<()> {
        let claim = self.objects.get(claim)?.body;
        if matches!(
            claim.source,
            ClaimSource::LastMessage | ClaimSource::Subagent
        ) {
            self.add_text(Kind::Message, claim.text.0, claim.text, &claim.author)?;
        }
        Ok(())
    }

    /// Only a command that failed, with the lines that say why.
    fn add_event(&mut self, event: Ref<Event>) -> Result<()> {
        const AT_EACH_END: usize = 30;
        let event = self.objects.get(event)?;
        let has_failed =
            |command: &&Command| command.failed || command.exit_code.is_some_and(|code| code != 0);
        let Some(command) = event.command.as_ref().filter(has_failed) else {
            return Ok(());
        };
        let Some(line) = self
            .objects
            .unpurged_text(command.line)?
            .filter(|line| event.observer == "run" || !deeds(line).is_empty())
        else {
            return Ok(());
        };
        let findings = command
            .findings
            .map(|findings| self.objects.unpurged_text(findings))
            .transpose()?
            .flatten();
        let runs = findings
            .and_then(|json| reading_of(&json, event.author.time))
            .map(|reading| reading.runs)
            .unwrap_or_default();
        let deciding: Vec<String> = runs.into_iter().flat_map(|run| run.lines).collect();
        let output = command
            .output
            .map(|output| self.objects.lazy_text(output))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let printed: Vec<_> = output
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let middle = AT_EACH_END..printed.len().saturating_sub(AT_EACH_END);
        let kept = printed.iter().enumerate().filter(|(at, line)| {
            !middle.contains(at) || deciding.iter().any(|known| known == *line)
        });
        let mut lines: Vec<_> = kept.map(|(_, line)| one_line(line, 300)).collect();
        // The output may still be on the remote.
        if lines.is_empty() {
            lines = deciding;
        }
        self.push(
            Kind::Command,
            event.id,
            format!("{line}\n{}", lines.join("\n")).trim_end().into(),
            &event.author,
        );
        Ok(())
    }
}
