//! Reading and writing versions of memory. Both a file's pieces and the layers of changes shrink
//! geometrically towards the newest, so there are few of them, and each byte is stored again rarely.

use std::collections::BTreeMap;

use super::resident::budget;
use crate::error::Result;
use crate::object::{Id, MemoryChange, Node, Pieces, Ref, TextId};
use crate::store::Objects;

/// A piece stops growing at about this many bytes.
const PIECE: usize = 32 << 10;

pub(super) type Files = BTreeMap<String, Pieces>;

/// A file that does not exist is empty, and so is a piece that was purged.
pub(super) fn text_of(objects: &Objects, file: Option<&Pieces>) -> Result<String> {
    let pieces = file.iter().flat_map(|file| &file.0);
    pieces
        .map(|id| Ok(objects.unpurged_text(*id)?.unwrap_or_default()))
        .collect()
}

/// Drafts `text` as a version of `path`, with the pieces of `earlier` that still stand at its two ends.
pub(super) fn store_text(
    objects: &mut Objects,
    path: &str,
    text: &str,
    earlier: Option<&Pieces>,
) -> Result<Pieces> {
    // A view names these by one text.
    if budget(path).is_some() || text.is_empty() {
        return Ok(Pieces(vec![objects.draft.text(text)]));
    }
    let mut old: Vec<(TextId, String)> = Vec::new();
    for id in earlier.iter().flat_map(|file| &file.0) {
        old.extend(
            objects
                .unpurged_text(*id)?
                .filter(|piece| piece.ends_with('\n'))
                .map(|piece| (*id, piece)),
        );
    }
    let mut new = 0..text.len();
    let mut front = 0;
    while let Some((_, piece)) = old
        .get(front)
        .filter(|(_, piece)| text[new.clone()].starts_with(piece))
    {
        new.start += piece.len();
        front += 1;
    }
    let mut back = old.len();
    let ends_middle = |piece: &str, middle: &str| {
        middle
            .strip_suffix(piece)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('\n'))
    };
    while back > front && ends_middle(&old[back - 1].1, &text[new.clone()]) {
        back -= 1;
        new.end -= old[back].1.len();
    }
    let is_small = |piece: &str, new: usize| piece.len() <= 2 * new && piece.len() + new <= PIECE;
    while back < old.len() && is_small(&old[back].1, new.len()) {
        new.end += old[back].1.len();
        back += 1;
    }
    while front > 0 && is_small(&old[front - 1].1, new.len()) {
        front -= 1;
        new.start -= old[front].1.len();
    }
    let mut pieces: Vec<_> = old[..front].iter().map(|(id, _)| *id).collect();
    let mut rest = &text[new];
    while !rest.is_empty() {
        let line_end = rest
            .as_bytes()
            .iter()
            .skip(PIECE)
            .position(|byte| *byte == b'\n');
        let (piece, later) = rest.split_at(line_end.map_or(rest.len(), |at| PIECE + at + 1));
        pieces.push(objects.draft.text(piece));
        rest = later;
    }
    pieces.extend(old[back..].iter().map(|(id, _)| *id));
    Ok(Pieces(pieces))
}

/// A change and those that it lies over, newest first.
fn layers(objects: &Objects, change: Id) -> Result<Vec<Node<MemoryChange>>> {
    let mut layers = vec![objects.get(Ref::<MemoryChange>::new(change))?];
    while let Some(below) = layers[layers.len() - 1].over {
        layers.push(objects.get(below)?);
    }
    Ok(layers)
}

fn flattened(layers: &[Node<MemoryChange>]) -> Files {
    let mut files: Files = Files::new();
    for layer in layers.iter().rev() {
        files.extend(layer.files.clone());
    }
    files.retain(|_, file| !file.0.is_empty());
    files
}

/// All files after one change.
pub(super) fn files_after(objects: &Objects, change: Id) -> Result<Files> {
    Ok(flattened(&layers(objects, change)?))
}

/// The `over` and `files` of a change that follows `parent` and leaves `files`.
pub(super) fn layer_for(
    objects: &Objects,
    parent: Option<Id>,
    files: &Files,
) -> Result<(Option<Ref<MemoryChange>>, Files)> {
    let below = parent
        .map(|parent| layers(objects, parent))
        .transpose()?
        .unwrap_or_default();
    let before = flattened(&below);
    let mut named: Files = before
        .keys()
        .chain(files.keys())
        .filter(|path| before.get(*path) != files.get(*path))
        .map(|path| (path.clone(), files.get(path).cloned().unwrap_or_default()))
        .collect();
    for layer in below {
        if layer.files.len() > 2 * named.len().max(1) {
            return Ok((Some(Ref::new(layer.id)), named));
        }
        for (path, file) in layer.body.files {
            named.entry(path).or_insert(file);
        }
    }
    Ok((None, files.clone()))
}
