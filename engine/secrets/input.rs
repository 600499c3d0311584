//! What a command is fed, where it goes to a secret file, to a program that reads a password, or to
//! a place that Nests keeps private. Such text is dropped whatever it looks like.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::Hit;
use super::paths::is_secret_name;
use super::rules::run_of;
use super::words::is_among;

/// Words that make a command read a secret from its input.
const READERS: &str = "--password-stdin --with-token --passphrase-fd --stdin-password chpasswd \
    passwd smbpasswd kinit";
/// The same, for a word that does so only after another.
const READING_PAIRS: [(&str, &str); 7] = [
    ("sudo", "-S"),
    ("secret", "set put create"),
    ("secrets", "set add"),
    ("env", "add"),
    ("nests", "login purge"),
    ("key", "import"),
    ("vault", "login"),
];

/// The stretches of `text` that are fed to such a place.
pub(super) fn search(text: &[u8]) -> Vec<Hit> {
    let mut landmarks: Vec<_> = ["<<", "echo ", "printf ", "nests "]
        .iter()
        .flat_map(|landmark| text.find_iter(landmark))
        .collect();
    landmarks.sort_unstable();
    let mut hits = Vec::new();
    let mut covered = 0;
    for at in landmarks {
        if at >= covered {
            let line_break = text[covered..at].rfind_byte(b'\n');
            let start = line_break.map_or(covered, |offset| covered + offset + 1);
            covered = read_line(text, start, &mut hits);
        }
    }
    hits
}

/// Reads the line that begins at `start`, and returns where it and its dropped documents end.
fn read_line(text: &[u8], start: usize, hits: &mut Vec<Hit>) -> usize {
    let commands = commands_from(text, start);
    let mut end = commands.last().map_or(start, |last| last.end);
    for pipeline in commands.chunk_by(|left, _| text[left.end..].starts_with(b"|")) {
        let is_private = pipeline.iter().any(|command| takes_secret(text, command));
        for command in pipeline {
            if is_private {
                let document = here_document(text, command, &mut end);
                let fed = [document, given_text(text, command)].into_iter().flatten();
                hits.extend(
                    fed.filter(|range| !range.is_empty())
                        .map(|range| Hit::new(range, "private text")),
                );
            }
            for script in scripts(text, command) {
                let inside = search(&text[script.clone()]);
                hits.extend(inside.into_iter().map(|hit| hit.moved_by(script.start)));
            }
        }
    }
    end
}

/// A simple command: its words with their quotes, and where its separator stands.
struct Command {
    words: Vec<Range<usize>>,
    end: usize,
}

/// The commands up to the end of the line. A quoted word may span lines.
fn commands_from(text: &[u8], mut at: usize) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    loop {
        match text[at.min(text.len())..] {
            [b' ' | b'\t' | b'\r', ..] => at += 1,
            [b'\\', b'\n', ..] | [b'>', b'&', ..] => at += 2,
            [] | [b'\n', ..] => break,
            [b';' | b'|' | b'&' | b'(' | b')', ..] => {
                commands.push(Command {
                    words: std::mem::take(&mut words),
                    end: at,
                });
                at += 1;
            }
            _ => {
                let end = end_of_word(text, at);
                words.push(at..end);
                at = end;
            }
        }
    }
    commands.push(Command {
        words,
        end: at.min(text.len()),
    });
    commands
}

fn end_of_word(text: &[u8], start: usize) -> usize {
    let redirection = run_of(text, start, |byte| b"<>".contains(&byte));
    if !redirection.is_empty() {
        return redirection.end;
    }
    let mut at = start;
    while let Some(byte) = text
        .get(at)
        .filter(|byte| !b" \t\r\n;|&()<>".contains(byte))
    {
        at += match byte {
            b'\\' => 2,
            // An apostrophe inside a word of prose opens nothing.
            b'\'' if text[start..at].last().is_some_and(u8::is_ascii_alphabetic) => 1,
            b'\'' | b'"' => quoted_length(&text[at..]),
            _ => 1,
        };
    }
    at.min(text.len())
}

/// With both quotes. An open one runs to the end of the text.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while text.get(at).is_some_and(|byte| *byte != text[0]) {
        at += if text[0] == b'"' && text[at] == b'\\' {
            2
        } else {
            1
        };
    }
    at + 1
}

fn unquoted<'a>(text: &'a [u8], word: &Range<usize>) -> &'a [u8] {
    let is_quote = |c| "\"'\\".contains(c);
    text[word.clone()]
        .trim_start_with(is_quote)
        .trim_end_with(is_quote)
}

fn file_name(word: &[u8]) -> &[u8] {
    word.rsplit_str("/").next().unwrap_or(word)
}

fn position(text: &[u8], command: &Command, programs: &str) -> Option<usize> {
    let is_program = |word| is_among(file_name(unquoted(text, word)), programs);
    command.words.iter().position(is_program)
}

/// The lines that the command hands to a shell, as in `ssh host "echo … > .env"`.
fn scripts(text: &[u8], command: &Command) -> Vec<Range<usize>> {
    let mut scripts = Vec::new();
    if position(text, command, "sh bash zsh ssh su eval --shell").is_some() {
        for word in &command.words {
            // Only a word that is one string: each level then uses up a kind of quote.
            if b"\"'".contains(&text[word.start])
                && quoted_length(&text[word.clone()]) == word.len()
            {
                scripts.push(word.start + 1..word.end - 1);
            }
        }
    }
    scripts
}

fn is_private_note(text: &[u8], command: &Command) -> bool {
    position(text, command, "nests").is_some() && position(text, command, "--private").is_some()
}

fn takes_secret(text: &[u8], command: &Command) -> bool {
    let words: Vec<_> = command
        .words
        .iter()
        .map(|word| unquoted(text, word))
        .collect();
    let is_copy = position(text, command, "tee").is_some();
    let writes_secret_file = words.windows(2).any(|pair| {
        (is_copy || matches!(pair[0], b">" | b">>")) && is_secret_name(file_name(pair[1]))
    });
    let reads_secret = words.iter().any(|word| is_among(word, READERS))
        || words.windows(2).any(|pair| {
            READING_PAIRS.iter().any(|(first, second)| {
                file_name(pair[0]) == first.as_bytes()
                    && second.split(' ').any(|word| pair[1] == word.as_bytes())
            })
        });
    writes_secret_file || reads_secret || is_private_note(text, command)
}

/// The text among the command's own words: what it prints, a here-string, or a private note.
fn given_text(text: &[u8], command: &Command) -> Option<Range<usize>> {
    let words = &command.words;
    if let Some(at) = position(text, command, "<<<") {
        return words
            .get(at + 1)
            .map(|word| inside_quotes(text, word.clone()));
    }
    let first = match position(text, command, "echo printf") {
        Some(at) => at + 1,
        None if is_private_note(text, command) => position(text, command, "nests")? + 2,
        None => return None,
    };
    let rest = words.get(first..)?;
    let count = rest
        .iter()
        .take_while(|word| !b"<>".contains(&text[word.start]))
        .count();
    let is_text = |word: &&Range<usize>| {
        let word = unquoted(text, word);
        let is_option = word.starts_with(b"-")
            && word
                .iter()
                .all(|byte| byte.is_ascii_lowercase() || *byte == b'-');
        let is_variable = word.starts_with(b"$") && !word.contains(&b' ');
        !is_option && !is_variable
    };
    let mut given = rest[..count].iter().filter(is_text);
    let first = given.next()?;
    Some(match given.next_back() {
        Some(last) => first.start..last.end,
        None => inside_quotes(text, first.clone()),
    })
}

fn inside_quotes(text: &[u8], word: Range<usize>) -> Range<usize> {
    match text[word.clone()] {
        [b'"', .., b'"'] | [b'\'', .., b'\''] => word.start + 1..word.end - 1,
        _ => word,
    }
}

/// The body of the command's here-document, which follows the line break at `end`. Moves `end` to
/// the end of the closing line.
fn here_document(text: &[u8], command: &Command, end: &mut usize) -> Option<Range<usize>> {
    let after = &command.words[position(text, command, "<<")? + 1..];
    let mut tags = after
        .iter()
        .map(|word| text[word.clone()].trim_with(|c| "-\"'\\".contains(c)));
    let tag = tags.find(|tag| !tag.is_empty())?;
    let mut body = *end + 1..*end + 1;
    for line in text.get(body.start..)?.split_str("\n") {
        *end += 1 + line.len();
        if line.trim_ascii() == tag {
            break;
        }
        body.end = *end;
    }
    Some(body)
}
