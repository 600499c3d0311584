//! The literal values in configuration that is a program: JavaScript, Python, Elixir or a justfile.
//!
//! Nothing is evaluated. What a program computes is reported as computed.

use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Text(String),
    Mark(char),
}

/// A string with a computed part.
const COMPUTED: Token = Token::Mark('`');
/// A string that is still open where the source ends.
const UNCLOSED: Token = Token::Mark('"');

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    JavaScript,
    /// Also near enough to Elixir.
    Python,
    Just,
}

pub(super) fn tokens(source: &str, syntax: Syntax) -> Vec<Token<'_>> {
    let (comment, in_words) = match syntax {
        Syntax::JavaScript => ("//", "_$"),
        Syntax::Python => ("#", "_"),
        Syntax::Just => ("#", "_-"),
    };
    let is_word = |c: char| c.is_alphanumeric() || in_words.contains(c);
    let mut tokens = Vec::new();
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        if rest.starts_with(comment) {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if syntax == Syntax::JavaScript && rest.starts_with("/*") {
            rest = rest.split_once("*/").map_or("", |(_, after)| after);
        } else if matches!(first, '"' | '\'' | '`') {
            let (token, after) = quoted(rest, syntax);
            tokens.push(token);
            rest = after;
        } else if is_word(first) {
            let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
            rest = after;
            if word == "f" && after.starts_with(['"', '\'']) {
                rest = quoted(after, syntax).1;
                tokens.push(COMPUTED);
            } else {
                tokens.push(Token::Word(word));
            }
        } else {
            if !first.is_whitespace() {
                tokens.push(Token::Mark(first));
            }
            rest = &rest[first.len_utf8()..];
        }
    }
    tokens
}

/// The string at the start of `source`, and what follows it.
fn quoted(source: &str, syntax: Syntax) -> (Token<'_>, &str) {
    let is_triple = ["\"\"\"", "'''", "```"]
        .iter()
        .any(|it| source.starts_with(it));
    let (quote, body) = source.split_at(if is_triple { 3 } else { 1 });
    let may_span_lines = is_triple || quote == "`" || syntax == Syntax::Just;
    let mut text = String::new();
    let mut chars = body.char_indices();
    while let Some((at, c)) = chars.next() {
        if let Some(after) = body[at..].strip_prefix(quote) {
            let is_computed = match syntax {
                Syntax::JavaScript => quote == "`" && text.contains("${"),
                Syntax::Python => text.contains("#{"),
                Syntax::Just => quote.starts_with('`'),
            };
            if is_computed {
                return (COMPUTED, after);
            }
            return (Token::Text(text), after);
        }
        match c {
            // It was no string, but a quote in a regular expression.
            '\n' if !may_span_lines => return (COMPUTED, &body[at..]),
            '\\' if syntax != Syntax::Just || quote.starts_with('"') => {
                text.extend(chars.next().map(|(_, escaped)| escaped));
            }
            _ => text.push(c),
        }
    }
    (UNCLOSED, "")
}

/// Whether the tokens end within a string or a bracket.
pub(super) fn is_open(tokens: &[Token]) -> bool {
    let count = |marks: &str| {
        let is_one = |token: &&Token| matches!(token, Token::Mark(mark) if marks.contains(*mark));
        tokens.iter().filter(is_one).count()
    };
    tokens.last() == Some(&UNCLOSED) || count("([{") > count(")]}")
}

/// The comma-separated parts inside the bracket that `tokens` starts with, and what follows it.
pub(super) fn bracketed<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> (Vec<&'t [Token<'a>]>, &'t [Token<'a>]) {
    let mut parts = Vec::new();
    let mut start = 1;
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}') if depth > 1 => depth -= 1,
            Token::Mark(mark @ (')' | ']' | '}' | ',')) if depth == 1 => {
                if at > start {
                    parts.push(&tokens[start..at]);
                }
                if *mark != ',' {
                    return (parts, &tokens[at + 1..]);
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    (parts, &[])
}

/// The source of a value that is computed, as [`value`] marks it.
pub(super) fn computed(value: &Value) -> Option<&str> {
    value["(computed)"].as_str()
}

/// The value of an expression. One that is no literal becomes an object that [`computed`] knows.
pub(super) fn value(tokens: &[Token]) -> Value {
    value_at(tokens, 0)
}

fn value_at(tokens: &[Token], depth: usize) -> Value {
    match tokens {
        [Token::Text(text)] => return json!(text),
        [Token::Word("true" | "True")] => return json!(true),
        [Token::Word("false" | "False")] => return json!(false),
        [Token::Mark(open @ ('[' | '{')), ..] if depth < MAX_DEPTH => {
            if let (parts, [] | [Token::Word("as" | "satisfies"), ..]) = bracketed(tokens) {
                if *open == '{' {
                    return object(&parts, depth);
                }
                return parts.iter().map(|part| value_at(part, depth + 1)).collect();
            }
        }
        _ => {}
    }
    let mut source = String::new();
    for token in tokens.iter().take(16) {
        match token {
            Token::Word(word) => source.push_str(word),
            Token::Text(text) => source.push_str(text),
            Token::Mark(mark) => source.push(*mark),
        }
    }
    json!({ "(computed)": source })
}

fn object(parts: &[&[Token]], depth: usize) -> Value {
    let mut object = Map::new();
    for part in parts {
        let (key, rest) = match part {
            [Token::Word(key), Token::Mark(':'), rest @ ..] => (*key, rest),
            [Token::Text(key), Token::Mark(':'), rest @ ..] => (key.as_str(), rest),
            [Token::Word(key)] => (*key, *part),
            _ => continue,
        };
        object.insert(key.to_owned(), value_at(rest, depth + 1));
    }
    Value::Object(object)
}

/// The outermost object literals of a JavaScript module, merged into one. A configuration is
/// one of them, whether it is exported, named first, returned or handed to a function.
pub(super) fn objects_in(source: &str) -> Value {
    let tokens = tokens(source, Syntax::JavaScript);
    let mut merged = Map::new();
    let mut rest = tokens.as_slice();
    while !rest.is_empty() {
        let starts_object = matches!(
            rest,
            [Token::Mark('{'), Token::Mark('.'), ..] | [Token::Mark('{'), _, Token::Mark(':'), ..]
        );
        if !starts_object {
            rest = &rest[1..];
            continue;
        }
        let (parts, after) = bracketed(rest);
        if let Value::Object(found) = object(&parts, 0) {
            merged.extend(found);
        }
        rest = after;
    }
    Value::Object(merged)
}

/// The first list in a JavaScript module or in JSON.
pub(super) fn first_list_in(source: &str) -> Value {
    let tokens = tokens(source, Syntax::JavaScript);
    let start = tokens.iter().position(|token| *token == Token::Mark('['));
    let parts = bracketed(&tokens[start.unwrap_or(tokens.len())..]).0;
    parts.into_iter().map(value).collect()
}
