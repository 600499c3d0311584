//! Reading a file that a person or another tool wrote.

use std::borrow::Cow;
use std::collections::HashMap;

use super::markdown::{Block, COMMENT, blocks, indent, marker};
use crate::object::Id;
use crate::text::decode;

const NO_BREAK: char = '\u{a0}';

/// A hand-written file's text, or `None` if it is not text. What would hide its structure is mended:
/// a lone CR ends a line, and a line whose bullet, indent or comment has no-break spaces, as one
/// copied from a web page does, gets plain ones.
pub(super) fn typed(bytes: &[u8]) -> Option<String> {
    let text = decode(bytes).filter(|text| !text.contains('\0'))?;
    let text = text
        .split("\r\n")
        .map(|part| part.replace('\r', "\n"))
        .collect::<Vec<_>>()
        .join("\r\n");
    let structure = |line: &str| (marker(line), indent(line), line.contains(COMMENT));
    let mend = |line| {
        let spaced = str::contains(line, NO_BREAK).then(|| line.replace(NO_BREAK, " "));
        spaced
            .filter(|spaced| structure(spaced) != structure(line))
            .map_or(Cow::Borrowed(line), Cow::Owned)
    };
    Some(with_own_ids(
        &text.split_inclusive('\n').map(mend).collect::<String>(),
    ))
}

/// A line that was copied with its comment and then reworded is another entry, so it gets another id.
fn with_own_ids(file: &str) -> String {
    let mut first = HashMap::new();
    let renamed = |block| {
        if !Block::is_entry(&block)
            || !block.has_comment()
            || first.entry(block.id()).or_insert(block).text() == block.text()
        {
            return Cow::Borrowed(block.raw);
        }
        let text = block.text();
        let mut fields = block.fields();
        fields.set("id", [Id::of(text.as_bytes()).short()]);
        block.rewritten(&text, &fields).into()
    };
    blocks(file).into_iter().map(renamed).collect()
}
