//! Search: whole words in any order, blind to case and accents, ranked by BM25. It scans the
//! files. Questions in sentences are for `recall`.

use std::collections::{BTreeSet, BinaryHeap};

use memchr::memmem::Finder;

use unicode_segmentation::UnicodeSegmentation as _;

use super::entries::{default_kind, label};
use super::markdown::{Block, blocks};
use super::outline::Outline;
use super::{Entry, JOURNAL, Memory};
use crate::error::Result;
use crate::text::fold;

/// Which part of memory a search covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Collection {
    /// Everything but the journal.
    #[default]
    Curated,
    /// The journal's notes alone.
    Journal,
    /// Both.
    All,
}

/// What a search is limited to.
#[derive(Default)]
pub struct Filter {
    /// Entries, notes or both.
    pub collection: Collection,
    /// Only this type.
    pub kind: Option<String>,
    /// Only entries with all of these.
    pub tags: Vec<String>,
}

struct Labels {
    kind: Option<String>,
    tags: Vec<String>,
}

impl Labels {
    fn are_on(&self, path: &str, block: &Block) -> bool {
        let is_kind = |wanted: &String| match block.raw_field("type") {
            "" => wanted == default_kind(path, block),
            kind => kind.eq_ignore_ascii_case(wanted),
        };
        let has_tag = |wanted: &String| {
            block
                .raw_field("tags")
                .split(',')
                .any(|tag| tag.eq_ignore_ascii_case(wanted))
        };
        self.kind.as_ref().is_none_or(is_kind) && self.tags.iter().all(has_tag)
    }
}

impl Filter {
    fn labels(&self) -> Result<Labels> {
        let tags = self
            .tags
            .iter()
            .map(|tag| label(tag))
            .collect::<Result<_>>()?;
        Ok(Labels {
            kind: self.kind.as_deref().map(label).transpose()?,
            tags,
        })
    }

    pub(super) fn apply(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let Labels { kind, tags } = self.labels()?;
        entries.retain(|entry| {
            kind.as_ref().is_none_or(|kind| *kind == entry.kind)
                && tags.iter().all(|tag| entry.tags.contains(tag))
        });
        Ok(())
    }
}

/// [`fold`] into a buffer that a scan reuses.
fn fold_into(folded: &mut String, text: &str) {
    if text.is_ascii() {
        text.clone_into(folded);
        folded.make_ascii_lowercase();
    } else {
        *folded = fold(text);
    }
}

/// Each Han character and each kana is a word, so that a query finds them anywhere in a sentence.
fn words(folded: &str) -> Vec<&str> {
    let is_joint = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_' || c == '’';
    let pieces = folded.split(is_joint).filter(|piece| !piece.is_empty());
    if folded.is_ascii() {
        return pieces.collect();
    }
    let is_kana = |word: &str| word.starts_with(|c| matches!(c, '\u{3040}'..='\u{30ff}'));
    let characters = |word| {
        if is_kana(word) {
            str::graphemes(word, true).collect()
        } else {
            vec![word]
        }
    };
    pieces
        .flat_map(str::unicode_words)
        .flat_map(characters)
        .collect()
}

/// Finds one word in folded text.
struct Word(Finder<'static>);

impl Word {
    fn new(word: &str) -> Self {
        Self(Finder::new(word).into_owned())
    }

    fn may_be_in(&self, folded: &str) -> bool {
        self.0.find(folded.as_bytes()).is_some()
    }

    /// Agrees with [`words`] on ASCII, without splitting the text.
    fn count_in_ascii(&self, folded: &str) -> usize {
        let bytes = folded.as_bytes();
        let is_edge = |at: usize| {
            bytes
                .get(at)
                .is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        };
        let is_whole =
            |at: &usize| is_edge(at.wrapping_sub(1)) && is_edge(at + self.0.needle().len());
        self.0.find_iter(bytes).filter(is_whole).count()
    }
}

/// One word of a query: a run of words, and the signs that belong to it, as in `C++`.
struct Term<'a> {
    first: Word,
    words: Vec<&'a str>,
    literal: Option<&'a str>,
}

impl<'a> Term<'a> {
    fn new(typed: &'a str) -> Option<Self> {
        let words = words(typed);
        let bare = typed.trim_matches(|c: char| c.is_ascii_punctuation() && !"+#".contains(c));
        let literal = Some(bare).filter(|word| word.ends_with(['+', '#']));
        Some(Self {
            first: Word::new(words.first()?),
            words,
            literal,
        })
    }

    fn count(&self, folded: &str) -> usize {
        if !self.first.may_be_in(folded)
            || self
                .literal
                .is_some_and(|literal| !folded.contains(literal))
        {
            0
        } else if self.words.len() == 1 && folded.is_ascii() {
            self.first.count_in_ascii(folded)
        } else {
            words(folded)
                .windows(self.words.len())
                .filter(|run| *run == self.words)
                .count()
        }
    }
}

/// A block that holds every term. Only the best become entries, which cost far more to make.
struct Hit<'a> {
    file: usize,
    block: Block<'a>,
    length: f64,
}

/// Best match first, and among equals the newest.
pub(super) fn search(
    memories: &[Memory],
    query: &str,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Entry>> {
    const K1: f64 = 1.2;
    const B: f64 = 0.75;
    let query = fold(query);
    let labels = filter.labels()?;
    let terms: Vec<_> = query
        .split_whitespace()
        .filter_map(Term::new)
        .take(64)
        .collect();
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    let in_collection = |path: &&String| {
        filter.collection == Collection::All
            || path.starts_with(JOURNAL) == (filter.collection == Collection::Journal)
    };
    let mut files = Vec::new();
    for memory in memories {
        for path in memory.files.keys().filter(in_collection) {
            files.push((memory, path, memory.read(path)?));
        }
    }

    let mut documents = 0.0;
    let mut total_length = 0.0;
    let mut with_term = vec![0.0; terms.len()];
    // `counts` has one number for each hit and term.
    let mut hits = Vec::new();
    let mut counts = Vec::new();
    let mut folded = String::new();
    for (file, (_, path, text)) in files.iter().enumerate() {
        for block in blocks(text).into_iter().filter(Block::is_entry) {
            fold_into(&mut folded, &block.text());
            let start = counts.len();
            let length = folded.len() as f64;
            counts.extend(terms.iter().map(|term| term.count(&folded) as f64));
            documents += 1.0;
            total_length += length;
            with_term
                .iter_mut()
                .zip(&counts[start..])
                .for_each(|(with, count)| *with += count.min(1.0));
            if counts[start..].iter().all(|count| *count > 0.0) && labels.are_on(path, &block) {
                hits.push(Hit {
                    file,
                    block,
                    length,
                });
            } else {
                counts.truncate(start);
            }
        }
    }

    let rarity: Vec<f64> = with_term
        .iter()
        .map(|with| (1.0 + (documents - with + 0.5) / (with + 0.5)).ln())
        .collect();
    let mut ranked = BinaryHeap::with_capacity(hits.len());
    ranked.extend(hits.iter().zip(counts.chunks(terms.len())).enumerate().map(
        |(index, (hit, counts))| {
            let length = 1.0 - B + B * hit.length * documents / total_length;
            let term_score =
                |(count, rarity): (&f64, &f64)| rarity * count * (K1 + 1.0) / (count + K1 * length);
            // The bits of positive floats sort as the numbers do, and dates as their text does.
            let score = counts
                .iter()
                .zip(&rarity)
                .map(term_score)
                .sum::<f64>()
                .to_bits();
            (
                score,
                hit.block.raw_field("date").trim_end_matches('Z'),
                index,
            )
        },
    ));
    let outlines: Vec<_> = files.iter().map(|(_, _, text)| Outline::of(text)).collect();
    let entry = |(_, _, index): (u64, &str, usize)| {
        let (memory, path, _) = &files[hits[index].file];
        memory.entry(path, &outlines[hits[index].file], &hits[index].block)
    };
    Ok(std::iter::from_fn(|| ranked.pop())
        .take(limit)
        .map(entry)
        .collect())
}

pub(super) fn word_set(text: &str) -> BTreeSet<String> {
    words(&fold(text)).into_iter().map(Into::into).collect()
}

/// Seven in ten of the words of both are shared.
pub(super) fn are_near(ours: &BTreeSet<String>, theirs: &BTreeSet<String>) -> bool {
    let shared = ours.intersection(theirs).count();
    shared > 0 && shared * 10 >= (ours.len() + theirs.len() - shared) * 7
}

/// [`are_near`] for one text against many, most of which it rules out without splitting them.
pub(super) struct Likeness {
    length: usize,
    words: BTreeSet<String>,
    /// The longest first: they are the likeliest to be missing.
    finders: Vec<Word>,
    folded: String,
}

impl Likeness {
    pub(super) fn of(text: &str) -> Self {
        let words = word_set(text);
        let mut finders: Vec<_> = words.iter().map(|word| Word::new(word)).collect();
        finders.sort_by_key(|word| std::cmp::Reverse(word.0.needle().len()));
        Self {
            length: text.len(),
            words,
            finders,
            folded: String::new(),
        }
    }

    pub(super) fn is_near(&mut self, other: &str) -> bool {
        if other.len() > 4 * self.length {
            return false;
        }
        fold_into(&mut self.folded, other);
        let folded = &self.folded;
        let is_ascii = self.folded.is_ascii();
        let is_missing = |word: &&Word| {
            if is_ascii {
                word.count_in_ascii(folded) == 0
            } else {
                !word.may_be_in(folded)
            }
        };
        let may_miss = self.words.len() * 3 / 10;
        self.finders
            .iter()
            .filter(is_missing)
            .nth(may_miss)
            .is_none()
            && are_near(&self.words, &word_set(other))
    }
}
