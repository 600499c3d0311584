//! Cutting a message into sentences and words.

use super::recognise::has;

/// Words with which a sentence, or the list under a heading, asserts nothing.
pub(super) const HEDGES: &str = "should would could will shall might may must hope hopefully hoping expect expected expecting if once when \
    whenever until unless whether todo tbd fixme next goal plan want need needs ensure verify confirm probably likely maybe \
    perhaps think believe assume assuming guess seems seem appears supposedly apparently said says claimed claims reportedly \
    before earlier previously initially yesterday originally was were used except excluding besides sometimes intermittently \
    mostly almost otherwise provided let's lets going try trying aim criteria or";

/// More than the longest message has, unless it is a list of single words.
const MAX_SENTENCES: usize = 2000;

/// The sentences of a message that could assert something: not code, quotations or lists of goals.
pub(super) fn sentences(message: &str) -> Vec<String> {
    let (mut found, mut fenced, mut goals) = (Vec::new(), false, false);
    let mut paragraphs: Vec<String> = Vec::new();
    let mut open = false;
    for line in message.lines().map(str::trim) {
        fenced ^= line.starts_with("```") || line.starts_with("~~~");
        let item = line
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix(['.', ')'])
            .or(line.strip_prefix(['-', '*', '+', '•']));
        let item = item.filter(|rest| rest.starts_with(' '));
        let bare = line.trim_matches(['*', '_']);
        let is_heading = line.starts_with('#')
            || bare.ends_with(':')
            || (line.starts_with("**") && line.ends_with("**") && !bare.contains(' '));
        if is_heading && !fenced {
            let aims = "remaining left steps goals acceptance definition objective task requirements to tried plan wanted \
                not untested unverified unconfirmed pending baseline";
            let lower: Vec<_> = words(line).iter().map(|word| word.to_lowercase()).collect();
            goals = lower
                .iter()
                .any(|word| has(HEDGES, word) || has(aims, word))
                || lower
                    .first()
                    .is_some_and(|word| has("on in under without upstream ci", word));
        }
        if fenced
            || line.is_empty()
            || line.starts_with(['>', '|'])
            || line.starts_with("```")
            || (goals && (item.is_some() || is_heading || open))
        {
            open = goals && is_heading;
            paragraphs.push(String::new());
            continue;
        }
        // A sentence that was wrapped goes on in lower case.
        match paragraphs.last_mut().filter(|last| {
            item.is_none()
                && !last.is_empty()
                && line.starts_with(char::is_lowercase)
                && last.len() > 50
        }) {
            Some(last) => *last += &format!(" {line}"),
            None => paragraphs.push(
                item.unwrap_or(line)
                    .trim_start_matches('#')
                    .trim()
                    .to_owned(),
            ),
        }
    }
    for paragraph in paragraphs {
        let ends = |rest: &str, at: usize| {
            rest[at..].starts_with(['.', '!', '?'])
                && rest[at + 1..].starts_with(' ')
                && !rest[..at].ends_with(['.', '/', ' '])
        };
        found.extend(split_outside_code(&paragraph, |text, at| {
            ends(text, at).then_some((1, 1))
        }));
    }
    found.truncate(MAX_SENTENCES);
    found
}

/// `cut` gives how many bytes at an offset stay with the piece before, and how many are dropped.
pub(super) fn split_outside_code(
    text: &str,
    cut: impl Fn(&str, usize) -> Option<(usize, usize)>,
) -> Vec<String> {
    let (mut pieces, mut start, mut in_code) = (Vec::new(), 0, false);
    for (at, c) in text.char_indices() {
        in_code ^= c == '`' || c == '"';
        if let Some((kept, dropped)) = cut(text, at).filter(|_| !in_code && at >= start) {
            pieces.push(&text[start..at + kept]);
            start = at + kept + dropped;
        }
    }
    pieces.push(&text[start..]);
    pieces
        .into_iter()
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .map(Into::into)
        .collect()
}

/// Words without their punctuation. A span of code is one word, with its backticks.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (index, span) in text.split('`').enumerate() {
        if index % 2 == 1 {
            found.push(format!("`{span}`"));
            continue;
        }
        let trimmed = span
            .split_whitespace()
            .map(|word| word.trim_matches(|c| ".,:;!*#()✅✓✔🎉\u{fe0f}".contains(c)));
        found.extend(
            trimmed
                .filter(|word| !word.is_empty() && !has("[x] [X] -", word))
                .map(|word| word.replace('’', "'")),
        );
    }
    found
}
