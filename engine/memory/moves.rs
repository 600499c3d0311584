//! Entries that moved to another file. Files merge one by one, so a move would read as a removal and
//! an addition: it would drop a concurrent edit, and bring back an entry forgotten meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use super::markdown::{Block, blocks};
use super::outline::{Outline, insert_under};
use super::stored::{Files, store_text, text_of};
use crate::error::Result;
use crate::store::Objects;

/// By an entry's id, the file that it left and the one that it went to.
type Moves = BTreeMap<String, (String, String)>;

/// The base and both sides, with each moved entry in the same file in all three.
pub(super) fn align(
    objects: &mut Objects,
    [base, ours, theirs]: [&Files; 3],
) -> Result<[Files; 3]> {
    let mut aligned = [base.clone(), ours.clone(), theirs.clone()];
    if base == ours || base == theirs {
        return Ok(aligned);
    }
    let our_moves = moves(objects, base, ours)?;
    let mut their_moves = moves(objects, base, theirs)?;
    let mut for_them = our_moves.clone();
    // If both moved it, it goes where we put it.
    for (id, (from, _)) in &mut for_them {
        if let Some((_, theirs)) = their_moves.remove(id) {
            *from = theirs;
        }
    }
    for (side, moves) in [
        (0, &our_moves),
        (0, &their_moves),
        (1, &their_moves),
        (2, &for_them),
    ] {
        apply(objects, &mut aligned[side], moves)?;
    }
    Ok(aligned)
}

fn moves(objects: &Objects, before: &Files, after: &Files) -> Result<Moves> {
    let paths: BTreeSet<_> = before
        .keys()
        .chain(after.keys())
        .filter(|path| before.get(*path) != after.get(*path))
        .collect();
    if paths.len() < 2 {
        return Ok(Moves::new());
    }
    let mut left = BTreeMap::new();
    let mut came = BTreeMap::new();
    for path in paths {
        let ids = |files: &Files| -> Result<BTreeSet<String>> {
            let text = text_of(objects, files.get(path))?;
            Ok(blocks(&text)
                .iter()
                .filter(|block| block.is_entry())
                .map(Block::id)
                .collect())
        };
        let old = ids(before)?;
        let new = ids(after)?;
        left.extend(old.difference(&new).map(|id| (id.clone(), path.clone())));
        came.extend(new.difference(&old).map(|id| (id.clone(), path.clone())));
    }
    Ok(left
        .into_iter()
        .filter_map(|(id, from)| came.remove(&id).map(|to| (id, (from, to))))
        .collect())
}

fn apply(objects: &mut Objects, files: &mut Files, moves: &Moves) -> Result<()> {
    let mut arrivals = BTreeMap::<&String, Vec<_>>::new();
    for source in moves
        .values()
        .map(|(from, _)| from)
        .collect::<BTreeSet<_>>()
    {
        let text = text_of(objects, files.get(source))?;
        let mut kept = String::new();
        let outline = Outline::of(&text);
        for block in blocks(&text) {
            let way = block.is_entry().then(|| moves.get(&block.id())).flatten();
            match way.filter(|(from, to)| from == source && to != source) {
                Some((_, to)) => arrivals.entry(to).or_default().push((
                    outline.over(&block).to_vec(),
                    block.kind,
                    block.raw.to_owned(),
                )),
                None => kept += block.raw,
            }
        }
        if kept != text {
            let kept = store_text(objects, source, &kept, files.get(source))?;
            files.insert(source.clone(), kept);
        }
    }
    for (target, arrived) in arrivals {
        let mut text = text_of(objects, files.get(target))?;
        for (headings, kind, raw) in arrived {
            insert_under(&mut text, &headings, kind, raw.trim_start());
        }
        let stored = store_text(objects, target, &text, files.get(target))?;
        files.insert(target.clone(), stored);
    }
    Ok(())
}
