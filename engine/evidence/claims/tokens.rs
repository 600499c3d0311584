//! The words and punctuation of a line, and a cursor over them.

use std::ops::Range;

use super::subject::kind_named;
use super::words::{self, Words};

/// What stands between two clauses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Joint {
    Comma,
    And,
    /// A colon, or the border of a table's cell.
    Colon,
    /// A dash or an arrow.
    Dash,
    /// A semicolon, or a word such as "but", after which a new statement starts.
    Break,
    Open,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Code,
    Quotation,
    /// A check mark (true) or a cross (false).
    Mark(bool),
    /// An empty box or an hourglass.
    Unticked,
    Joint(Joint),
    Stop,
    Question,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// As written; for code, without the backticks.
    pub text: &'a str,
    /// In lower case. Empty unless it is a word.
    pub word: String,
    /// Its bytes in the line.
    pub span: Range<usize>,
}

/// The bytes that these tokens cover in their line.
pub(super) fn span_of(tokens: &[Token]) -> Range<usize> {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => first.span.start..last.span.end,
        _ => 0..0,
    }
}

/// The tokens of a line. Ornaments, such as most emoji, give none.
pub(super) fn of(line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(first) = line[at..].chars().next() {
        let rest = &line[at..];
        let mut length = first.len_utf8();
        if matches!(first, '`' | '"' | '“') {
            let closer = if first == '“' { '”' } else { first };
            // An inch sign opens nothing.
            if first != '"' || !line[..at].ends_with(|c: char| c.is_ascii_digit()) {
                length = rest[length..]
                    .find(closer)
                    .map_or(rest.len(), |end| length + end + closer.len_utf8());
                let kind = if first == '`' {
                    Kind::Code
                } else {
                    Kind::Quotation
                };
                tokens.push(token(line, at..at + length, kind));
            }
        } else if let Some(kind) = sign(first) {
            tokens.push(token(line, at..at + length, kind));
        } else if is_in_word(first) {
            length = word_length(rest);
            push_word(&mut tokens, line, at..at + length);
        }
        at += length;
    }
    tokens
}

fn token(line: &str, span: Range<usize>, kind: Kind) -> Token<'_> {
    let text = line[span.clone()].trim_matches('`');
    let word = match kind {
        Kind::Word => text
            .trim_matches(['*', '_', '[', ']'])
            .to_lowercase()
            .replace('’', "'"),
        _ => String::new(),
    };
    Token {
        kind,
        text,
        word,
        span,
    }
}

fn sign(c: char) -> Option<Kind> {
    Some(match c {
        '✅' | '✓' | '✔' | '☑' | '🟢' => Kind::Mark(true),
        '❌' | '✗' | '✘' | '✖' | '🔴' => Kind::Mark(false),
        '☐' | '⬜' | '⏳' | '🔲' => Kind::Unticked,
        ',' | '·' | '•' => Kind::Joint(Joint::Comma),
        '|' | '│' => Kind::Joint(Joint::Colon),
        '—' | '–' | '→' | '⇒' => Kind::Joint(Joint::Dash),
        ';' => Kind::Joint(Joint::Break),
        '(' => Kind::Joint(Joint::Open),
        ')' => Kind::Joint(Joint::Close),
        _ => return None,
    })
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric()
        || c == '’'
        || (c.is_ascii_punctuation() && sign(c).is_none() && c != '`' && c != '"')
}

/// A word takes in the comma of "1,024" and the brackets of "parse()".
fn word_length(text: &str) -> usize {
    let is_digit = |c: char| c.is_ascii_digit();
    for (at, c) in text.char_indices() {
        let (before, from) = text.split_at(at);
        let is_thousands = c == ','
            && before.ends_with(is_digit)
            && from[1..]
                .bytes()
                .take(4)
                .take_while(u8::is_ascii_digit)
                .count()
                == 3;
        let is_call = from.starts_with("()") || (c == ')' && before.ends_with('('));
        if !is_in_word(c) && !is_thousands && !is_call {
            return at;
        }
    }
    text.len()
}

/// Adds a run of word characters, less the punctuation that ends it, and then that punctuation.
fn push_word<'a>(tokens: &mut Vec<Token<'a>>, line: &'a str, span: Range<usize>) {
    let whole = &line[span.clone()];
    let mut word = whole.trim_end_matches(['.', ':', '!', '?']);
    if word.ends_with('/') && whole[word.len()..].starts_with("...") {
        word = &whole[..word.len() + 3];
    } else if (whole == "." && line[..span.start].ends_with(' '))
        || matches!(whole, "e.g." | "i.e." | "incl." | "vs.")
    {
        let mut abbreviation = token(line, span, Kind::Word);
        abbreviation.word.truncate(whole.len().max(2) - 1);
        return tokens.push(abbreviation);
    }
    let end = span.start + word.len();
    let follows_number = tokens
        .last()
        .is_some_and(|last| words::number(&last.word).is_some());
    let kind = match word.to_ascii_lowercase().as_str() {
        "and" | "&" | "+" => Kind::Joint(Joint::And),
        "but" | "though" | "although" | "while" | "because" | "since" => Kind::Joint(Joint::Break),
        "-" | "--" | "->" | "=>" | "=" => Kind::Joint(Joint::Dash),
        "/" if !follows_number => Kind::Joint(Joint::Comma),
        _ => Kind::Word,
    };
    if word.contains('/')
        && word
            .split('/')
            .all(|name| kind_named(&name.to_lowercase()).is_some())
    {
        let mut start = span.start;
        for name in word.split('/') {
            if start > span.start {
                tokens.push(token(line, start - 1..start, Kind::Joint(Joint::And)));
            }
            tokens.push(token(line, start..start + name.len(), Kind::Word));
            start += name.len() + 1;
        }
    } else if !word.trim_matches(['*', '_', '#']).is_empty() {
        tokens.push(token(line, span.start..end, kind));
    }
    let kind = match &line[end..span.end] {
        "" => return,
        ending if ending.contains('?') => Kind::Question,
        ending if ending.contains(':') || ending.starts_with("..") => Kind::Joint(Joint::Colon),
        _ => Kind::Stop,
    };
    tokens.push(token(line, end..span.end, kind));
}

/// A place in a clause. A rule that may not match works on a copy.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rest: &'a [Token<'a>],
}

impl<'a> Cursor<'a> {
    /// The word this many tokens ahead, or "" if there is none.
    pub(super) fn word(&self, ahead: usize) -> &'a str {
        self.rest.get(ahead).map_or("", |token| &token.word)
    }

    /// Moves past this many tokens, and gives them.
    pub(super) fn advance(&mut self, count: usize) -> &'a [Token<'a>] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Moves past the next word if it is in the list.
    pub(super) fn take(&mut self, list: &Words) -> bool {
        let is_next = list.has(self.word(0));
        self.advance(usize::from(is_next));
        is_next
    }

    /// Moves past the first of these phrases that comes next.
    pub(super) fn take_phrase(&mut self, phrases: &[&str]) -> bool {
        for phrase in phrases {
            if phrase
                .split(' ')
                .enumerate()
                .all(|(ahead, word)| self.word(ahead) == word)
            {
                self.advance(phrase.split(' ').count());
                return true;
            }
        }
        false
    }

    /// Moves past a check mark or a cross.
    pub(super) fn take_mark(&mut self) -> Option<bool> {
        let Kind::Mark(passes) = self.rest.first()?.kind else {
            return None;
        };
        self.advance(1);
        Some(passes)
    }

    /// Moves past "80/84", "80 of 84" or "80 out of 84".
    pub(super) fn take_fraction(&mut self) -> Option<(u64, u64)> {
        let mut ahead = *self;
        let first = &ahead.advance(1).first()?.word;
        let (part, whole) = match first.split_once('/') {
            Some(halves) => halves,
            None if ahead.take_phrase(&["of the", "of", "out of", "/"]) => {
                (first.as_str(), ahead.advance(1).first()?.word.as_str())
            }
            None => return None,
        };
        let fraction = (words::number(part)?, words::number(whole)?);
        *self = ahead;
        Some(fraction)
    }
}
