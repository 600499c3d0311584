//! A memory file as blocks. Joining the blocks gives back the file byte for byte, so whatever a
//! person typed survives every edit of another block.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::object::Id;

pub(super) const COMMENT: &str = "<!-- id=";
const IN_VALUE: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%').add(b'<').add(b'>');

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    FrontMatter,
    /// A list item with all that is indented under it.
    Item,
    Paragraph,
    /// A heading, a blank line, a rule or fenced code.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub kind: Kind,
    pub raw: &'a str,
}

/// The width of a list item's marker, with the space after it.
pub(super) fn marker(line: &str) -> Option<usize> {
    let text = line.trim_start_matches(' ');
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let is_marker = match digits {
        0 => text.starts_with(['-', '*', '+']) && !text.chars().all(|c| "-* \r\n".contains(c)),
        1..=9 => text[digits..].starts_with(['.', ')']),
        _ => false,
    };
    (is_marker && text[digits + 1..].starts_with([' ', '\t']))
        .then(|| line.len() - text.len() + digits + 2)
}

pub(super) fn indent(line: &str) -> usize {
    line.bytes()
        .map_while(|byte| {
            [(b' ', 1), (b'\t', 4)]
                .iter()
                .find(|(blank, _)| *blank == byte)
                .map(|(_, width)| width)
        })
        .sum()
}

pub(super) fn blocks(file: &str) -> Vec<Block<'_>> {
    let text = file.trim_start_matches('\u{feff}');
    let mut blocks = vec![Block {
        kind: Kind::FrontMatter,
        raw: &file[..file.len() - text.len()],
    }];
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_blank = |line: &str| line.trim().is_empty();
    let is_fence =
        |line: &str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    let stands_alone = |line: &str| {
        is_blank(line)
            || line.starts_with('#')
            || line.trim().chars().all(|c| "-*_= ".contains(c))
            || line.starts_with("<!--")
    };
    let first = lines.iter().position(|line| !is_blank(line));
    let mut at = 0;
    let mut offset = 0;
    while let Some(line) = lines.get(at) {
        let rest = &lines[at + 1..];
        let through = |ends: &dyn Fn(&str) -> bool| {
            rest.iter().position(|line| ends(line)).map(|end| end + 1)
        };
        let opens_front = Some(at) == first
            && line.trim() == "---"
            && rest
                .iter()
                .find(|line| !is_blank(line))
                .is_some_and(|next| next.contains(':') && marker(next).is_none());
        let (kind, more) = if let Some(more) = opens_front
            .then(|| through(&|line| line.trim() == "---"))
            .flatten()
        {
            (Kind::FrontMatter, more)
        } else if is_fence(line) {
            // An unclosed fence must not swallow the entries after it.
            (Kind::Other, through(&is_fence).unwrap_or(0))
        } else if marker(line).is_some() {
            let inside = rest
                .iter()
                .take_while(|next| is_blank(next) || indent(next) > indent(line) + 1)
                .count();
            (
                Kind::Item,
                inside
                    - rest[..inside]
                        .iter()
                        .rev()
                        .take_while(|next| is_blank(next))
                        .count(),
            )
        } else if stands_alone(line) {
            (Kind::Other, 0)
        } else {
            (
                Kind::Paragraph,
                rest.iter()
                    .take_while(|next| {
                        !stands_alone(next) && !is_fence(next) && marker(next).is_none()
                    })
                    .count(),
            )
        };
        let length: usize = lines[at..=at + more].iter().map(|line| line.len()).sum();
        blocks.push(Block {
            kind,
            raw: &text[offset..offset + length],
        });
        at += 1 + more;
        offset += length;
    }
    blocks
}

impl<'a> Block<'a> {
    pub(super) fn is_entry(&self) -> bool {
        matches!(self.kind, Kind::Item | Kind::Paragraph)
    }

    /// What stands before the comment, in it, and after it.
    fn split(&self) -> (&'a str, &'a str, &'a str) {
        let bytes = self.raw.as_bytes();
        let comment = || {
            let start = memchr::memrchr_iter(b'<', bytes)
                .find(|at| bytes[*at..].starts_with(COMMENT.as_bytes()))?;
            let rest = &self.raw[start + "<!--".len()..];
            let end = memchr::memchr_iter(b'>', rest.as_bytes())
                .find(|at| rest[..*at].ends_with("--"))?;
            Some((
                self.raw[..start].trim_end_matches(' '),
                &rest[..end - 2],
                &rest[end + 1..],
            ))
        };
        comment().unwrap_or((self.raw, "", ""))
    }

    pub(super) fn has_comment(&self) -> bool {
        !self.split().1.is_empty()
    }

    /// One field as it is written, for scans that cannot afford [`Self::fields`].
    pub(super) fn raw_field(&self, name: &str) -> &'a str {
        let value = |pair: &'a str| pair.strip_prefix(name)?.strip_prefix('=');
        self.split()
            .1
            .split_ascii_whitespace()
            .find_map(value)
            .unwrap_or_default()
    }

    pub(super) fn without_comment(&self) -> String {
        let (before, _, after) = self.split();
        [before, after].concat()
    }

    pub(super) fn text(&self) -> Cow<'a, str> {
        let (before, _, after) = self.split();
        let width = marker(self.raw)
            .filter(|_| self.kind == Kind::Item)
            .unwrap_or(0)
            .min(before.len());
        let body = before[width..].trim();
        if after.trim().is_empty() && memchr::memchr2(b'\n', b'&', body.as_bytes()).is_none() {
            return body.into();
        }
        let whole = [&before[width..], after].concat();
        let lines = whole.trim().lines().map(|line| {
            line[line
                .bytes()
                .take(width)
                .take_while(|byte| *byte == b' ')
                .count()..]
                .trim_end()
        });
        lines
            .collect::<Vec<_>>()
            .join("\n")
            .replace("&lt;!--", "<!--")
            .into()
    }

    pub(super) fn fields(&self) -> Fields {
        let field = |pair: &str| {
            let (name, values) = pair.split_once('=')?;
            Some((
                name.to_lowercase(),
                values
                    .split(',')
                    .map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned())
                    .collect(),
            ))
        };
        Fields(
            self.split()
                .1
                .split_whitespace()
                .filter_map(field)
                .collect(),
        )
    }

    /// An item typed by hand has the hash of its text as its id.
    pub(super) fn id(&self) -> String {
        let named = self
            .split()
            .1
            .trim_start()
            .strip_prefix("id=")
            .and_then(|rest| rest.split_whitespace().next());
        named.map_or_else(|| Id::of(self.text().as_bytes()).short(), str::to_lowercase)
    }

    /// The same list item, with other text and fields.
    pub(super) fn rewritten(&self, text: &str, fields: &Fields) -> String {
        item(
            marker(self.raw).map_or("- ", |width| &self.raw[..width]),
            text,
            fields,
            line_end(self.raw),
        )
    }
}

/// The `name=value,value` pairs of an entry's comment. `id` comes first.
#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, Vec<String>)>);

impl Fields {
    pub(super) fn comment(&self) -> String {
        let encode = |value: &String| utf8_percent_encode(value, IN_VALUE).to_string();
        let pair = |(name, values): &(String, Vec<String>)| {
            format!(
                "{name}={}",
                values.iter().map(encode).collect::<Vec<_>>().join(",")
            )
        };
        format!(
            "<!-- {} -->",
            self.0.iter().map(pair).collect::<Vec<_>>().join(" ")
        )
    }

    pub(super) fn all(&self, name: &str) -> &[String] {
        self.0
            .iter()
            .find(|(known, _)| known == name)
            .map_or(&[], |(_, values)| values)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).first().map(String::as_str)
    }

    pub(super) fn set(&mut self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) {
        let values: Vec<String> = values.into_iter().map(Into::into).collect();
        let at = self.0.iter().position(|(known, _)| known == name);
        if let Some(at) = at {
            self.0.remove(at);
        }
        if !values.is_empty() {
            self.0.insert(
                at.unwrap_or(if name == "id" { 0 } else { self.0.len() }),
                (name.into(), values),
            );
        }
    }
}

pub(super) fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Text as it stands inside a `- ` item.
pub(super) fn as_entry_text(text: &str) -> String {
    text.replace("<!--", "&lt;!--").replace('\n', "\n  ")
}

pub(super) fn item(marker: &str, text: &str, fields: &Fields, line_end: &str) -> String {
    let text = text
        .replace("<!--", "&lt;!--")
        .replace('\n', &format!("{line_end}{}", " ".repeat(marker.len())));
    format!("{marker}{text} {}{line_end}", fields.comment())
}

/// Adds a block at the end, on a line of its own.
pub(super) fn append(file: &mut String, block: &str) {
    if !file.trim_start_matches('\u{feff}').is_empty() && !file.ends_with('\n') {
        *file += line_end(file);
    }
    *file += block;
}

/// Adds a block from another file, so that prose does not run into what stands before it.
pub(super) fn append_block(file: &mut String, kind: Kind, raw: &str) {
    let stands_alone =
        |line: &str| line.trim().is_empty() || line.starts_with(['#', '\u{feff}']) || line == "---";
    if kind == Kind::Paragraph && !file.lines().next_back().is_none_or(stands_alone) {
        append(file, line_end(file));
    }
    append(file, raw);
}

/// The front matter with its two rules, or nothing.
pub(super) fn front_block(file: &str) -> &str {
    let start = &file[..file.floor_char_boundary(4096)];
    blocks(start)
        .into_iter()
        .skip(1)
        .find(|block| block.kind == Kind::FrontMatter)
        .map_or("", |block| block.raw)
}

/// A value from the front matter. People and other tools write lines there that are not valid YAML,
/// so each is simply split at its first colon.
pub(super) fn front_matter(file: &str, name: &str) -> Option<String> {
    let mut lines = front_block(file).lines();
    let value = lines
        .find_map(|line| {
            line.split_once(':')
                .filter(|(key, _)| key.trim_end().eq_ignore_ascii_case(name))
        })?
        .1
        .trim();
    let folded = lines
        .take_while(|line| line.starts_with(' '))
        .map(str::trim);
    let value = [value]
        .into_iter()
        .filter(|value| !matches!(*value, ">" | "|" | ">-" | "|-"))
        .chain(folded)
        .collect::<Vec<_>>()
        .join(" ");
    Some(value.trim().trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_join_to_the_file_whatever_it_holds() {
        let pieces = [
            "- a",
            "* b",
            "12. c",
            "\n",
            "\r\n",
            "  ",
            "# h",
            "---",
            "k: v",
            "```",
            "\u{feff}",
            "é",
            "<!-- id=x -->",
            "<!-- id=",
            "\t",
            "-",
        ];
        for seed in 0..crate::fuzz_rounds(3000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let file: String = (0..rng.usize(..20))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let blocks = blocks(&file);
            assert_eq!(
                blocks.iter().map(|block| block.raw).collect::<String>(),
                file
            );
            for block in blocks.iter().filter(|block| block.is_entry()) {
                assert!(block.text().len() <= block.raw.len() && !block.id().is_empty());
            }
        }
    }

    #[test]
    fn an_entry_keeps_text_that_looks_like_markup() {
        let mut fields = Fields::default();
        fields.set("by", ["a b-->"]);
        fields.set("id", ["abc"]);
        let text = "first <!-- id=fake -->\n\n- nested\n# not a heading";
        let file = item("10. ", text, &fields, "\r\n") + "- next\r\n";
        let entries: Vec<_> = blocks(&file).into_iter().filter(Block::is_entry).collect();
        assert_eq!(
            (
                entries.len(),
                entries[0].text().as_ref(),
                entries[0].id().as_str()
            ),
            (2, text, "abc")
        );
        assert_eq!(entries[0].fields().get("by"), Some("a b-->"));
    }
}
