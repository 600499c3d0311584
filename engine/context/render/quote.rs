//! Showing what others wrote so that it cannot pass for a heading, a verdict or the end of the block.

use crate::text::{one_line, plain};

/// Keeps text from opening or closing a tag that a harness or Nests frames its own words with.
fn inert(text: &str) -> String {
    let is_frame = |rest: &str| {
        let name: String = rest.chars().take(8).collect::<String>().to_lowercase();
        ["/", "!--", "nests", "system", "hook", "user", "assist"]
            .iter()
            .any(|tag| name.trim_start().starts_with(tag))
    };
    let mut pieces = text.split('<');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |kept, rest| {
        kept + if is_frame(rest) { "&lt;" } else { "<" } + rest
    })
}

pub(super) fn inline(text: &str, max: usize) -> String {
    inert(&one_line(text, max))
}

pub(super) fn quoted(text: &str, max: usize) -> String {
    format!("\"{}\"", inline(text, max).replace('"', "'"))
}

pub(super) fn code(text: &str) -> String {
    format!("`{}`", inline(text, 160).replace('`', "'"))
}

pub(super) fn quote_line(line: &str) -> String {
    let is_structure = ["#", "=", "~", "```", "---"]
        .iter()
        .any(|mark| line.trim_start().starts_with(mark));
    format!(
        "> {}{}",
        if is_structure { "\\" } else { "" },
        inert(if is_structure {
            line.trim()
        } else {
            line.trim_end()
        })
    )
}

/// A text as quoted paragraphs, the long ones in pieces.
pub(super) fn paragraphs(text: &str) -> Vec<String> {
    const PIECE: usize = 500;
    let mut pieces: Vec<String> = Vec::new();
    for paragraph in plain(text)
        .split("\n\n")
        .filter(|paragraph| !paragraph.trim().is_empty())
    {
        let mut piece = if pieces.is_empty() {
            String::new()
        } else {
            ">\n".to_owned()
        };
        for mut line in paragraph.lines() {
            while !line.is_empty() {
                let end = line.floor_char_boundary(PIECE);
                let end = if end < line.len() {
                    line[..end].rfind(' ').map_or(end, |space| space + 1)
                } else {
                    end
                };
                if piece.len() > 2
                    && (piece.len() + end > PIECE
                        || (pieces.is_empty() && piece.lines().count() >= 2))
                {
                    pieces.push(std::mem::take(&mut piece).trim_end().into());
                }
                piece += &(quote_line(&line[..end]) + "\n");
                line = &line[end..];
            }
        }
        pieces.push(piece.trim_end().into());
    }
    pieces
}

/// To follow a command that ran below the root.
pub(super) fn in_folder(folder: &str) -> String {
    match folder {
        "" => String::new(),
        folder => format!(" in {}", code(folder)),
    }
}
