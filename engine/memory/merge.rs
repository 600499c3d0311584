//! Merging concurrent changes, entry by entry. Every machine computes the same result.

use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::markdown::{Block, Kind, append, append_block, blocks, front_block};
use super::moves::align;
use super::{Files, text_of};
use crate::error::Result;
use crate::object::{Id, MemoryChange, Ref};
use crate::store::Objects;

const MAX_DEPTH: usize = 12;

/// The files after all of `tips`. Several merge bases are themselves merged first, as git does.
pub(super) fn merged(objects: &mut Objects, tips: &[Id], depth: usize) -> Result<Files> {
    let mut files = Files::new();
    for (index, tip) in tips.iter().enumerate() {
        let theirs = objects.get(Ref::<MemoryChange>::new(*tip))?.body.files;
        files = if index == 0 {
            theirs
        } else {
            let mut bases = merge_bases(objects, &tips[..index], *tip)?;
            bases.truncate(if depth < MAX_DEPTH { 4 } else { 1 });
            // In the order of tips, or a conflict among them would get other ids than it got at the time.
            bases.sort();
            let base = merged(objects, &bases, depth + 1)?;
            merge_files(objects, &base, &files, &theirs)?
        };
    }
    Ok(files)
}

fn merge_bases(objects: &Objects, ours: &[Id], theirs: Id) -> Result<Vec<Id>> {
    const OURS: u8 = 1;
    const THEIRS: u8 = 2;
    const BELOW_A_BASE: u8 = 4;
    let mut sides = HashMap::<Id, u8>::new();
    let mut next = BinaryHeap::new();
    let mut bases = Vec::new();
    let mut reach = ours
        .iter()
        .map(|id| (*id, OURS))
        .chain([(theirs, THEIRS)])
        .collect::<Vec<_>>();
    loop {
        for (id, side) in reach.drain(..) {
            if !sides.contains_key(&id) {
                next.extend(
                    objects
                        .store
                        .lineage(id)
                        .map(|lineage| (lineage.order, id, lineage.earlier)),
                );
            }
            *sides.entry(id).or_default() |= side;
        }
        if next.iter().all(|(_, id, _)| sides[id] & BELOW_A_BASE != 0) {
            return Ok(bases);
        }
        let Some((_, id, parents)) = next.pop() else {
            return Ok(bases);
        };
        let mut side = sides[&id];
        if side == OURS | THEIRS {
            bases.push(id);
            side |= BELOW_A_BASE;
        }
        reach.extend(parents.into_iter().map(|parent| (parent, side)));
    }
}

pub(super) fn merge_files(
    objects: &mut Objects,
    base: &Files,
    ours: &Files,
    theirs: &Files,
) -> Result<Files> {
    let [base, ours, theirs] = &align(objects, [base, ours, theirs])?;
    let mut files = Files::new();
    for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let [old, mine, other] = [base, ours, theirs].map(|files| files.get(path).copied());
        let id = if other == old || other == mine {
            mine
        } else if mine == old {
            other
        } else {
            let [old, mine_text, other_text] = [
                text_of(objects, old)?,
                text_of(objects, mine)?,
                text_of(objects, other)?,
            ];
            match merge_text(&old, &mine_text, &other_text) {
                text if text == mine_text => mine,
                text if text == other_text => other,
                // What outlives the deletion of its file keeps the file's description.
                text if mine.is_none() || other.is_none() => {
                    let front = [front_block(&mine_text), front_block(&other_text)].concat();
                    Some(objects.draft.text(&if front_block(&text).is_empty() {
                        front + &text
                    } else {
                        text
                    }))
                }
                text => Some(objects.draft.text(&text)),
            }
        };
        files.extend(id.map(|id| (path.clone(), id)));
    }
    Ok(files)
}

/// What identifies a block across versions, and which occurrence of that it is.
type Key = (Kind, String, usize);

fn keyed(file: &str) -> Vec<(Key, Block<'_>)> {
    let mut seen = HashMap::new();
    let key = |block: Block<'_>| match block.kind {
        Kind::FrontMatter => u8::from(block.raw.contains("---")).to_string(),
        Kind::Other => block.raw.trim_end().to_owned(),
        Kind::Item | Kind::Paragraph => block.id(),
    };
    let number = |block| {
        let name = key(block);
        let count = seen.entry((block.kind, name.clone())).or_insert(0);
        *count += 1;
        ((block.kind, name, *count), block)
    };
    blocks(file).into_iter().map(number).collect()
}

/// A block removed on either side is gone. One edited on both is kept twice, flagged.
pub(super) fn merge_text(base: &str, ours: &str, theirs: &str) -> String {
    let base = keyed(base);
    let ours = keyed(ours);
    let theirs = keyed(theirs);
    let [in_base, in_ours, in_theirs] = [&base, &ours, &theirs].map(|blocks| {
        blocks
            .iter()
            .map(|(key, block)| (key, *block))
            .collect::<HashMap<_, _>>()
    });
    // Their new blocks follow the last block before them that we have too.
    let mut added = HashMap::<Option<&Key>, Vec<Block>>::new();
    let mut anchor = None;
    for (key, block) in &theirs {
        if in_ours.contains_key(key) {
            anchor = Some(key);
        } else if !in_base.contains_key(key) {
            added.entry(anchor).or_default().push(*block);
        }
    }
    let same = |a: &Block, b: &Block| {
        a.raw.trim_end().replace('\r', "") == b.raw.trim_end().replace('\r', "")
    };
    let mut file = String::new();
    let mut waiting = added.remove(&None).unwrap_or_default();
    for (key, mine) in &ours {
        let old = in_base.get(key);
        let other = in_theirs.get(key);
        let front_first = waiting
            .first()
            .is_some_and(|block| block.kind == Kind::FrontMatter)
            && mine.kind != Kind::FrontMatter;
        if old.is_some() || other.is_some() || front_first {
            waiting
                .drain(..)
                .for_each(|block| append_block(&mut file, block.kind, block.raw));
        }
        match (old, other) {
            (Some(_), None) => {}
            (Some(old), Some(other)) if same(old, mine) && !same(old, other) => {
                append(&mut file, other.raw)
            }
            (old, Some(other))
                if mine.is_entry()
                    && old.is_none_or(|old| !same(old, other))
                    && !same(mine, other) =>
            {
                append(&mut file, &reconcile(old, mine, other));
            }
            _ => append(&mut file, mine.raw),
        }
        waiting.extend(added.remove(&Some(key)).unwrap_or_default());
    }
    waiting
        .into_iter()
        .for_each(|block| append_block(&mut file, block.kind, block.raw));
    file
}

/// Both sides changed one entry. Only different texts are a conflict; tags are joined.
fn reconcile(old: Option<&Block>, mine: &Block, other: &Block) -> String {
    let id = mine.id();
    let mut fields = mine.fields();
    let mut their_fields = other.fields();
    fields.set("id", [&id]);
    let unchanged = |block: &Block| old.is_some_and(|old| old.text() == block.text());
    if mine.text() == other.text() || unchanged(mine) || unchanged(other) {
        let had = old.map(Block::fields).unwrap_or_default();
        let stays = |tag: &&String| {
            !had.all("tags").contains(tag)
                || (fields.all("tags").contains(tag) && their_fields.all("tags").contains(tag))
        };
        let tags: BTreeSet<String> = fields
            .all("tags")
            .iter()
            .chain(their_fields.all("tags"))
            .filter(stays)
            .cloned()
            .collect();
        fields.set("tags", tags);
        for name in ["type", "verified", "about", "by", "conflict"] {
            if fields.all(name) == had.all(name) {
                fields.set(name, their_fields.all(name));
            }
        }
        return mine.rewritten(
            &if unchanged(mine) {
                other.text()
            } else {
                mine.text()
            },
            &fields,
        );
    }
    let twin = Id::of(format!("{id} {}", other.text()).as_bytes()).short();
    fields.set("conflict", [&twin]);
    their_fields.set("id", [&twin]);
    their_fields.set("conflict", [&id]);
    mine.rewritten(&mine.text(), &fields) + &mine.rewritten(&other.text(), &their_fields)
}
