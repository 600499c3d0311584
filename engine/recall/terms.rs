//! Text as the terms that it is found by.

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::fold;

/// They say how a question is put, and nothing of what it is about.
const FUNCTION_WORDS: &str = "a about after all also am an and any anyone anything are as at be been before being but by \
    can could did do does doing for from had has have he her here hers him his how i if in into is it its me my of on or \
    our s she should so some someone t than that the their them then there these they this those to us was we were what \
    when where which while who whom whose why will with would you your";
/// A longer word is a hash or encoded data.
const MAX_WORD: usize = 64;

/// Scripts that put no spaces between words, or join particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// `parseHTTPDate2` as `parse`, `HTTP`, `Date` and `2`.
fn parts_of(identifier: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for word in identifier.split('_').filter(|word| !word.is_empty()) {
        let chars: Vec<_> = word.char_indices().collect();
        let mut start = 0;
        for (at, pair) in chars.windows(2).enumerate() {
            let [(_, before), (offset, this)] = [pair[0], pair[1]];
            // "URLs" is one word.
            let opens_word = chars
                .get(at + 2)
                .is_some_and(|(next, c)| c.is_lowercase() && &word[*next..] != "s");
            let is_cut = (this.is_uppercase()
                && (before.is_lowercase() || (before.is_uppercase() && opens_word)))
                || before.is_numeric() != this.is_numeric();
            if is_cut {
                parts.push(&word[start..offset]);
                start = offset;
            }
        }
        parts.push(&word[start..]);
    }
    parts
}

fn each_word(text: &str, mut take: impl FnMut(String)) {
    let is_in_word = |c: char| {
        c.is_alphanumeric() || c == '_' || unicode_normalization::char::is_combining_mark(c)
    };
    for run in text.split(|c| !is_in_word(c)).filter(|run| !run.is_empty()) {
        for word in run
            .split(is_unspaced)
            .filter(|word| (1..=MAX_WORD).contains(&word.len()))
        {
            let mut parts = parts_of(word);
            if parts.len() > 1 {
                take(fold(&parts.concat()));
                // A hash falls into single letters and digits, which would match anything.
                parts.retain(|part| part.len() > 1);
            }
            parts.into_iter().for_each(|part| take(fold(part)));
        }
        if !run.is_ascii() {
            for word in fold(run).split(|c| !is_unspaced(c)) {
                let chars: Vec<char> = word.chars().collect();
                chars.iter().for_each(|c| take(c.to_string()));
                chars
                    .windows(2)
                    .for_each(|pair| take(pair.iter().collect()));
            }
        }
    }
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// With a space after each, as the index takes them.
pub(super) fn of_text(text: &str) -> String {
    let mut terms = String::with_capacity(text.len());
    each_word(text, |word| terms.extend([&stem(&word), " "]));
    terms
}

/// Each once, in order. Function words count only in a question that has no others.
pub(super) fn of_question(question: &str) -> Vec<String> {
    let mut words = Vec::new();
    each_word(question, |word| words.push(word));
    let is_telling = |word: &String| !FUNCTION_WORDS.split(' ').any(|common| common == word);
    if words.iter().any(is_telling) {
        words.retain(is_telling);
    }
    let mut seen = std::collections::HashSet::new();
    words
        .iter()
        .map(|word| stem(word))
        .filter(|term| !term.is_empty() && seen.insert(term.clone()))
        .collect()
}
