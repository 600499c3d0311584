//! Merging two versions of memory, entry by entry.

use std::collections::{BTreeSet, HashMap};

use super::markdown::{Block, Kind, append, append_block, blocks, front_block};
use super::moves::align;
use super::outline::opens_section;
use super::stored::{Files, store_text, text_of};
use crate::error::Result;
use crate::object::Id;
use crate::store::Objects;

pub(super) fn merge_files(
    objects: &mut Objects,
    base: &Files,
    ours: &Files,
    theirs: &Files,
) -> Result<Files> {
    let [base, ours, theirs] = &align(objects, [base, ours, theirs])?;
    let mut files = Files::new();
    for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let [old, mine, other] = [base, ours, theirs].map(|files| files.get(path));
        let id = if other == old || other == mine {
            mine.cloned()
        } else if mine == old {
            other.cloned()
        } else {
            let [old, mine_text, other_text] = [
                text_of(objects, old)?,
                text_of(objects, mine)?,
                text_of(objects, other)?,
            ];
            match merge_text(&old, &mine_text, &other_text) {
                text if text == mine_text => mine.cloned(),
                text if text == other_text => other.cloned(),
                // What outlives the deletion of its file keeps the file's description.
                text if mine.is_none() || other.is_none() => {
                    let front = [front_block(&mine_text), front_block(&other_text)].concat();
                    let text = if front_block(&text).is_empty() {
                        front + &text
                    } else {
                        text
                    };
                    Some(store_text(objects, path, &text, None)?)
                }
                text => Some(store_text(objects, path, &text, mine)?),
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
    let mut previous = String::new();
    let number = |block| {
        let mut name = key(block);
        // Counted from the top, two blank lines in different places would pass for one.
        match name.is_empty() {
            true => name = format!("after {previous}"),
            false => previous.clone_from(&name),
        }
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
        // What they added must not come under a heading that we added.
        if old.is_some() || other.is_some() || front_first || opens_section(mine) {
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
    let their_fields = other.fields();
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
    // The same whichever side is ours, since two machines may meet the conflict in opposite orders.
    let mut sides = [(mine.text(), fields), (other.text(), their_fields)];
    sides.sort_by(|a, b| a.0.cmp(&b.0));
    let [(text, mut fields), (twin_text, mut twin_fields)] = sides;
    let twin = Id::of(format!("{id} {twin_text}").as_bytes()).short();
    fields.set("id", [&id]);
    fields.set("conflict", [&twin]);
    twin_fields.set("id", [&twin]);
    twin_fields.set("conflict", [&id]);
    mine.rewritten(&text, &fields) + &mine.rewritten(&twin_text, &twin_fields)
}
