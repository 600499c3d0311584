//! Search: whole words in any order, blind to case and accents, ranked by BM25. Memory is small by
//! design, so it is scanned; there is no index to rebuild or purge.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization as _;
use unicode_segmentation::UnicodeSegmentation as _;

use super::entries::label;
use super::{Entry, JOURNAL, Memory};
use crate::error::Result;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Collection {
    #[default]
    Curated,
    Journal,
    All,
}

#[derive(Default)]
#[non_exhaustive]
pub struct Filter {
    pub collection: Collection,
    pub kind: Option<String>,
    pub tags: Vec<String>,
}

impl Filter {
    pub fn apply(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let (kind, tags) = (
            self.kind.as_deref().map(label).transpose()?,
            self.tags.iter().map(|tag| label(tag)).collect::<Result<Vec<_>>>()?,
        );
        entries.retain(|entry| {
            kind.as_ref().is_none_or(|kind| *kind == entry.kind)
                && tags.iter().all(|tag| entry.tags.contains(tag))
        });
        Ok(())
    }
}

fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Only accents go: other combining marks are letters in their scripts.
    let bare = text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc().collect::<String>();
    bare.to_lowercase()
        .replace('ß', "ss")
        .replace('ς', "σ")
        .replace('ø', "o")
        .replace('ł', "l")
        .replace('đ', "d")
}

/// Each Han character and each kana is a word, so that a query finds them anywhere in a sentence.
fn words(folded: &str) -> Vec<&str> {
    let is_joint = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_' || c == '’';
    let pieces = folded.split(is_joint).filter(|piece| !piece.is_empty());
    if folded.is_ascii() {
        return pieces.collect();
    }
    let is_kana = |word: &str| word.starts_with(|c| matches!(c, '\u{3040}'..='\u{30ff}'));
    let characters = |word| if is_kana(word) { str::graphemes(word, true).collect() } else { vec![word] };
    pieces.flat_map(str::unicode_words).flat_map(characters).collect()
}

/// One word of a query: a run of words, and the signs that belong to it, as in `C++`.
struct Term<'a> {
    words: Vec<&'a str>,
    literal: Option<&'a str>,
}

impl Term<'_> {
    fn count(&self, folded: &str, words: &[&str]) -> usize {
        if self.literal.is_some_and(|literal| !folded.contains(literal)) {
            return 0;
        }
        words.windows(self.words.len()).filter(|run| *run == self.words).count()
    }
}

/// Best match first.
pub fn search(memories: &[Memory], query: &str, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
    const K1: f64 = 1.2;
    const B: f64 = 0.75;
    let query = fold(query);
    let term = |word| Term {
        words: words(word),
        literal: Some(str::trim_matches(word, ['"', '\''])).filter(|word| word.ends_with(['+', '#'])),
    };
    let terms: Vec<_> =
        query.split_whitespace().map(term).filter(|term| !term.words.is_empty()).take(64).collect();
    let in_collection = |path: &str| {
        filter.collection == Collection::All
            || path.starts_with(JOURNAL) == (filter.collection == Collection::Journal)
    };
    let (mut documents, mut total_length, mut with_term) = (0.0, 0.0, vec![0.0; terms.len()]);
    let frequencies = |text: &str| {
        let folded = fold(text);
        let is_near = terms.iter().any(|term| folded.contains(term.words[0]));
        let words = if is_near { words(&folded) } else { Vec::new() };
        terms.iter().map(|term| term.count(&folded, &words) as f64).collect::<Vec<_>>()
    };
    let mut found = Vec::new();
    for memory in memories.iter().filter(|_| !terms.is_empty()) {
        found.extend(memory.select(in_collection, |block| {
            let text = block.text();
            let counts = frequencies(&text);
            (documents, total_length) = (documents + 1.0, total_length + text.len() as f64);
            with_term.iter_mut().zip(&counts).for_each(|(with, count)| *with += count.min(1.0));
            counts.iter().all(|count| *count > 0.0)
        })?);
    }
    filter.apply(&mut found)?;
    let score = |entry: &Entry| {
        let length = 1.0 - B + B * entry.text.len() as f64 * documents / total_length;
        let weigh = |(count, with): (f64, &f64)| {
            (1.0 + (documents - with + 0.5) / (with + 0.5)).ln() * count * (K1 + 1.0) / (count + K1 * length)
        };
        frequencies(&entry.text).into_iter().zip(&with_term).map(weigh).sum::<f64>()
    };
    // The bits of positive floats sort as the numbers do.
    found.sort_by_cached_key(|entry| std::cmp::Reverse(score(entry).to_bits()));
    found.truncate(limit);
    Ok(found)
}

/// Tells whether another text says nearly the same.
pub(super) struct Likeness {
    text: String,
    words: BTreeSet<String>,
}

impl Likeness {
    pub(super) fn of(text: &str) -> Self {
        let text = fold(text);
        Self { words: words(&text).into_iter().map(Into::into).collect(), text }
    }

    pub(super) fn words(&self) -> &BTreeSet<String> {
        &self.words
    }

    /// Seven in ten of the words of both are shared.
    pub(super) fn is_near(&self, other: &str) -> bool {
        if other.len() > 4 * self.text.len() {
            return false;
        }
        let other = fold(other);
        let may_miss = self.words.len() * 3 / 10;
        if self.words.iter().filter(|word| !other.contains(word.as_str())).nth(may_miss).is_some() {
            return false;
        }
        let theirs: BTreeSet<_> = words(&other).into_iter().collect();
        let shared = theirs.iter().filter(|word| self.words.contains(**word)).count();
        other == self.text || (shared > 0 && shared * 10 >= (self.words.len() + theirs.len() - shared) * 7)
    }
}
