//! Syntax colours for one line at a time. A hunk starts anywhere, so a full parser would know no more.

use maud::{Markup, html};

const KEYWORDS: &str = "as async await break case catch class const continue def defer do elif else end enum except export extends \
    false False fi finally fn for from func function if impl import in interface lambda let loop match mod module mut new nil None \
    null package private pub public raise return self Self static struct switch then this throw trait true True try type use var void \
    where while with yield";

/// How comments begin in a file, if it is code.
fn comment_marker(path: &str) -> Option<&'static str> {
    let families = [
        (
            "//",
            "rs c h cc cpp hpp cs go java js jsx mjs cjs ts tsx kt scala swift php dart zig json css scss",
        ),
        ("#", "py rb sh bash zsh toml yaml yml pl r ex exs nix tf"),
        ("--", "sql lua hs"),
    ];
    let extension = path.rsplit_once('.')?.1;
    families
        .into_iter()
        .find(|(_, extensions)| extensions.split(' ').any(|known| known == extension))
        .map(|(marker, _)| marker)
}

pub(super) fn highlight(path: &str, line: &str) -> Markup {
    let Some(comment) = comment_marker(path) else {
        return html! { (line) };
    };
    let mut tokens = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let word = rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let closing = || {
            rest.char_indices()
                .skip(1)
                .find(|(at, c)| *c == first && !rest[..*at].ends_with('\\'))
                .map(|(at, _)| at + 1)
        };
        let (class, length) = match first {
            _ if rest.starts_with(comment) => (Some("comment"), rest.len()),
            // In Rust a quote usually begins a lifetime.
            '"' | '\'' | '`'
                if let Some(end) = closing()
                    .filter(|end| first != '\'' || !path.ends_with(".rs") || *end <= 4) =>
            {
                (Some("string"), end)
            }
            '0'..='9' => (Some("literal"), word),
            _ if word > 0 => (
                KEYWORDS
                    .split_ascii_whitespace()
                    .any(|keyword| keyword == &rest[..word])
                    .then_some("keyword"),
                word,
            ),
            _ => (None, first.len_utf8()),
        };
        tokens.push((class, &rest[..length]));
        rest = &rest[length..];
    }
    html! { @for (class, text) in tokens { @if let Some(class) = class { span class=(class) { (text) } } @else { (text) } } }
}
