//! Making other people's text safe and short enough to show.

use unicode_normalization::UnicodeNormalization as _;

/// The most bytes that a claim, a handoff or a memory entry may hold.
pub const MAX_TEXT: usize = 64 << 10;

/// The tags around a rendered context.
pub(crate) const CONTEXT_OPEN: &str = "<nests-context>";
pub(crate) const CONTEXT_CLOSE: &str = "</nests-context>";

/// What an editor saved, without its byte order mark. `None` if that is not valid text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| text.into_owned())
}

/// Drops terminal escapes, control characters and the invisible marks that reorder or hide text.
/// Every kind of line break becomes `\n`.
pub fn plain(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let mut kept = String::with_capacity(text.len());
    // Line by line, so that an unterminated escape cannot swallow the rest.
    for (index, line) in text
        .split([
            '\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}',
        ])
        .enumerate()
    {
        if index > 0 {
            kept.push('\n');
        }
        let visible = |c: &char| {
            (*c == '\t' || !c.is_control())
                && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
        };
        kept.extend(
            anstream::adapter::strip_str(line)
                .flat_map(str::chars)
                .filter(visible),
        );
    }
    kept
}

/// Text without any context that was echoed into it, so that the context never feeds itself.
pub(crate) fn without_context(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once(CONTEXT_OPEN) {
        kept += before;
        let Some((_, after)) = inside.split_once(CONTEXT_CLOSE) else {
            return kept + inside;
        };
        rest = after;
    }
    kept + rest
}

/// [`plain`] on one line of at most `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let start = &text[..text.floor_char_boundary(max.saturating_mul(16))];
    let line = plain(start)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if line.chars().count() <= max && start.len() == text.len() {
        return line;
    }
    line.chars()
        .take(max.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// "1 file", "2 files".
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix("ry")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ries"),
        _ => format!("{n} {noun}s"),
    }
}

/// "a, b and 3 more".
pub fn some_of<T: ToString>(items: &[T], shown: usize) -> String {
    let names: Vec<_> = items
        .iter()
        .take(shown)
        .map(|item| one_line(&item.to_string(), 120))
        .collect();
    match items.len().saturating_sub(shown) {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}

/// "1.5 MiB".
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// One word of a shell command that is offered for copying.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./:=@%+,".contains(c))
    {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// In lower case and without accents, for comparing words.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Only accents go: other combining marks are letters in their scripts.
    let bare = text
        .nfkd()
        .filter(|c| !matches!(c, '\u{300}'..='\u{36f}'))
        .nfc()
        .collect::<String>();
    bare.to_lowercase()
        .replace('ß', "ss")
        .replace('ς', "σ")
        .replace('ø', "o")
        .replace('ł', "l")
        .replace('đ', "d")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_hidden_marks_are_dropped() {
        assert_eq!(
            plain("\x1b[31mred\x1b[0m\r\n\u{202e}a\rb\x07\x1b]0;title\nc"),
            "red\na\nb\nc"
        );
    }

    #[test]
    fn a_cut_never_splits_a_character() {
        for max in 0..8 {
            assert!(one_line(&"🦀ж".repeat(100), max).chars().count() <= max.max(1));
        }
    }
}
