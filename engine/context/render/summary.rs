//! A handoff as Markdown for a pull request. What anyone wrote stands only in code, where no host
//! makes a mention, a link, an image or a command of it. The user's prompts are left out.

use crate::context::model::Context;
use crate::evidence::{BoardRow, Judged, Outcome, Verdict};
use crate::text::{count, one_line, plain};

/// These keep it under the 65,536 characters that GitHub allows a comment.
const MAX_MESSAGE: usize = 8000;
const MAX_ITEMS: usize = 24;
const MAX_LINES: usize = 3;

/// More backticks than any run of them in `text`.
fn fence(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn span(text: &str, max: usize) -> String {
    let text = one_line(text, max);
    let fence = fence(&text, 1);
    let pad = if fence.len() > 1 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(text: &str) -> String {
    let text = plain(text);
    let shown = &text[..text.floor_char_boundary(MAX_MESSAGE)];
    let fence = fence(shown, 3);
    let cut = if shown.len() < text.len() {
        "\n\nIt goes on in `nests show`."
    } else {
        ""
    };
    format!("{fence}text\n{}\n{fence}{cut}", shown.trim_end())
}

fn list(title: &str, none: &str, mut items: Vec<String>) -> String {
    if items.len() > MAX_ITEMS {
        let more = items.split_off(MAX_ITEMS).len();
        items.push(format!("- and {more} more"));
    }
    let body = if items.is_empty() {
        none.into()
    } else {
        items.join("\n")
    };
    format!("### {title}\n\n{body}")
}

fn check(row: &BoardRow) -> String {
    let mut item = format!(
        "- **{}**: {} ({})",
        row.standing(),
        span(&row.command, 200),
        span(&row.circumstances(&row.time.to_string()), 200)
    );
    let lines = row.lines.iter().filter(|_| row.outcome != Outcome::Passed);
    for line in row.remarks().chain(lines).take(MAX_LINES) {
        item += &format!("\n  - {}", span(line, 200));
    }
    item
}

fn claim(claim: &Judged) -> String {
    format!(
        "- **{}**: {}\n  - {}",
        claim.verdict,
        span(&claim.text, 300),
        span(&claim.reason, 400)
    )
}

impl Context {
    fn failing_checks(&self) -> usize {
        let rows = self
            .checks
            .iter()
            .filter(|row| row.current && row.outcome == Outcome::Failed);
        rows.count()
    }

    /// Whether no claim is contradicted and no check fails on the tree that was judged.
    pub fn holds(&self) -> bool {
        self.with_verdict(Verdict::Contradicted).is_empty() && self.failing_checks() == 0
    }

    /// The handoff, the board and the claims, as Markdown that is safe to post.
    pub fn summary(&self) -> String {
        let headline = match (
            self.with_verdict(Verdict::Contradicted).len(),
            self.failing_checks(),
        ) {
            (0, 0) => format!(
                "{} supported, none contradicted",
                count(self.with_verdict(Verdict::Supported).len(), "claim")
            ),
            (claims, checks) => format!(
                "{} contradicted, {} failing",
                count(claims, "claim"),
                count(checks, "check")
            ),
        };
        let mut parts = vec![format!("## Nests: {headline}")];
        match self.handoffs.first() {
            Some(first) => {
                let kind = if first.checkpoint {
                    "Checkpoint"
                } else {
                    "Handoff"
                };
                let branch = span(first.branch.as_deref().unwrap_or("HEAD"), 200);
                parts.push(format!(
                    "{kind} `{}` by {} on {branch}, {}.",
                    first.snapshot.short(),
                    span(&first.actor, 64),
                    first.time
                ));
                parts.extend(
                    first
                        .message
                        .iter()
                        .chain(&first.last_message)
                        .map(|text| block(text)),
                );
            }
            None => parts.push("No handoff is open.".into()),
        }
        let rows = self.board_in_order();
        parts.push(list(
            "Checks, as observed",
            "None was observed.",
            rows.into_iter().map(check).collect(),
        ));
        let verdicts = [
            Verdict::Contradicted,
            Verdict::Stale,
            Verdict::Unverified,
            Verdict::Supported,
        ];
        let claims = verdicts
            .into_iter()
            .flat_map(|verdict| self.with_verdict(verdict));
        parts.push(list(
            "Claims",
            "None was made.",
            claims.map(claim).collect(),
        ));
        parts.join("\n\n") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::{block, span};

    proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(21), ..ProptestConfig::default() })]

    #[test]
    fn nothing_that_was_written_leaves_its_code(text in "([`~\n\r @#<>|*_\\[\\]\\\\]|<b>|@x|\\[x\\]\\(x\\)|```){0,24}") {
    let markdown = format!("{}\n\n- {}\n\nend", block(&text), span(&text, 200));
    let mut outside = String::new();
    let mut is_in_block = false;
    for event in Parser::new_ext(&markdown, Options::all()) {
    match event {
    Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
    Event::End(TagEnd::CodeBlock) => is_in_block = false,
    Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_block => outside += &text,
    _ => {}
    }
    }
    prop_assert_eq!(outside, "end", "{}", markdown);
    }
    }
}
