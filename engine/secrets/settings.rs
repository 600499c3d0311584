//! A value that is given to a secret's name, in the syntax of any language or settings file.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::names::{Role, role_of};
use super::rules::{Spot, run_of};
use super::values::{Look, is_constant, is_dotted_name, is_secret, look_of};
use super::words::{is_among, words};
use super::{Hit, Medium};

const QUOTES: &[u8] = b"\"'`";

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Joint {
    /// `NAME=value` or `--name value`, as in a shell, where a bare value is a literal.
    Tight,
    /// `name = value`, `name: value`, `<name>value`.
    Operator,
    /// `NAME value` or `name is value`, which is mostly prose.
    Loose,
}

pub(super) fn read(spot: &Spot) -> Option<Hit> {
    let text = spot.text;
    let name = name_around(text, spot.keyword.clone());
    let (mut joint, from) = joint_after(text, name.clone())?;
    let (range, is_quoted) = value_at(text, from, joint)?;
    if joint == Joint::Loose
        && text[name.end..from].trim_ascii().is_empty()
        && is_statement(text, name.start..range.end)
    {
        joint = Joint::Operator;
    }
    let value = &text[range.clone()];
    // Most keywords are in code or prose, so the cheap tests come first.
    let is_prose = joint == Joint::Loose && value.iter().skip(1).all(u8::is_ascii_lowercase);
    let shortest = if spot.medium == Medium::Text { 4 } else { 8 };
    if value.len() < shortest
        || is_prose
        || (!is_quoted && is_code(value, joint, text.get(range.end), spot.medium))
    {
        return None;
    }
    let name = &text[name];
    let mut role = role_of(name)?;
    let is_literal = is_quoted || joint == Joint::Tight;
    if words(name).count() == 1 {
        role = role_when_alone(name, role, is_literal, spot.medium)?;
    }
    let found = match (joint, spot.medium) {
        (Joint::Loose, Medium::Text) => role >= Role::Token && is_hard_to_guess(value, role),
        (Joint::Loose, medium) => {
            (role >= Role::Key || (role == Role::Token && name.contains(&b'_')))
                && look_of(value) == Look::Generated
                && is_secret(value, Role::Possible, medium)
        }
        (_, Medium::Text) if is_literal && role >= Role::Key => look_of(value) != Look::StandIn,
        (Joint::Tight, Medium::Text) if role == Role::Token => {
            value.len() >= 8 && look_of(value) != Look::StandIn
        }
        (_, Medium::Text) if role >= Role::Key && has_letter_and_digit(value) => {
            value.len() >= 6 && look_of(value) != Look::StandIn
        }
        (_, medium) => is_secret(value, role, medium),
    };
    found.then(|| Hit::new(range, "secret"))
}

/// Whether `NAME value` fills its line, as in a Dockerfile, `redis.conf` or a Gradle script.
fn is_statement(text: &[u8], both: Range<usize>) -> bool {
    let before = text[..both.start]
        .rsplit_str("\n")
        .next()
        .unwrap_or_default();
    let after = text[both.end..].lines().next().unwrap_or_default();
    (before.trim_ascii().is_empty() || is_among(before.trim_ascii(), "env arg setenv set"))
        && after.iter().all(|byte| b"\"'; \t".contains(byte))
}

/// Some words mean a secret only as a part of a longer name.
fn role_when_alone(name: &[u8], role: Role, is_literal: bool, medium: Medium) -> Option<Role> {
    if is_among(name, "key salt sig pat") {
        // Every map has keys. In a query string, or on a command line, it is a credential.
        (medium == Medium::Text && is_literal).then_some(role)
    } else if is_among(name, "pass pwd pw") && !is_literal {
        // Test runners print `PASS: name`.
        Some(Role::Possible)
    } else if is_among(name, "secret") && medium != Medium::Text && !is_literal {
        // Deployments refer to a stored secret by its name.
        Some(Role::Token)
    } else {
        Some(role)
    }
}

fn is_hard_to_guess(value: &[u8], role: Role) -> bool {
    match look_of(value) {
        Look::Generated => role == Role::Password || value.len() >= 16,
        Look::Chosen | Look::Passphrase => role == Role::Password,
        Look::StandIn | Look::Ordinary => false,
    }
}

fn has_letter_and_digit(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

fn name_around(text: &[u8], keyword: Range<usize>) -> Range<usize> {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let before = text[..keyword.end - 1].iter().rev();
    let start = keyword.end - 1 - before.take_while(|byte| in_name(**byte)).count();
    start
        ..run_of(text, keyword.end - 1, in_name)
            .end
            .max(keyword.end - 1)
}

fn after_spaces(text: &[u8], from: usize) -> usize {
    run_of(text, from, |byte| b" \t".contains(&byte)).end
}

/// The joint, and where it ends.
fn joint_after(text: &[u8], name: Range<usize>) -> Option<(Joint, usize)> {
    let before = &text[..name.start];
    let closed = run_of(text, name.end, |byte| b"\"'`\\]".contains(&byte)).end;
    let at = after_spaces(text, closed);
    let rest = &text[at..];

    // `<add key="NAME" value="…">`, and `name: NAME` above `value: …`.
    let gap = run_of(text, name.end, |byte| {
        byte.is_ascii_whitespace() || b"\"',\\".contains(&byte)
    });
    if !gap.is_empty()
        && text[gap.end..]
            .get(..5)
            .is_some_and(|word| is_among(word, "value"))
    {
        let end = run_of(text, gap.end + 5, |byte| b"\"'\\ ".contains(&byte)).end;
        if matches!(text.get(end), Some(b':' | b'=')) {
            return Some((Joint::Operator, end + 1));
        }
    }
    // Terraform's `variable "NAME" { … default = "…" }`.
    if before.ends_with(b"variable \"") && rest.starts_with(b"{") {
        let block = rest.split_str("\n}").next()?;
        let default = at + block.find("default ")?;
        return Some((
            Joint::Operator,
            default + text[default..].find_byte(b'=')? + 1,
        ));
    }
    // `<password>…`, and `<entry key="password">…`.
    if rest.starts_with(b">") && (before.ends_with(b"<") || before.ends_with(b"=\"")) {
        return Some((Joint::Operator, at + 1));
    }
    // `define('NAME', '…')`, and `["--password", "…"]`.
    let is_option = text[name.clone()].starts_with(b"-");
    if closed > name.end && rest.starts_with(b",") {
        let is_first_argument = before.trim_end_with(|c| "\"' ".contains(c)).ends_with(b"(");
        let is_literal = QUOTES.contains(text.get(after_spaces(text, at + 1))?);
        return ((is_first_argument || is_option) && is_literal)
            .then_some((Joint::Operator, at + 1));
    }
    for annotation in [
        ": str =",
        ": &str =",
        ": string =",
        ": String =",
        ": SecretStr =",
    ] {
        if rest.starts_with_str(annotation) {
            return Some((Joint::Operator, at + annotation.len()));
        }
    }
    let operator = run_of(text, at, |byte| b":=>|?".contains(&byte));
    let touches = at == name.end && after_spaces(text, operator.end) == operator.end;
    match &text[operator.clone()] {
        b"=" if touches => Some((Joint::Tight, operator.end)),
        // The default in `${NAME:-…}`.
        b":" if before.ends_with(b"${") && rest.starts_with(b":-") => Some((Joint::Tight, at + 2)),
        b"=" | b":" | b":=" | b"?=" | b"=>" | b"||" | b"??" => {
            Some((Joint::Operator, operator.end))
        }
        b"" if at == closed => None,
        b"" if is_option && !rest.starts_with(b"-") => Some((Joint::Tight, at)),
        b"" if rest.starts_with(b"is ") => Some((Joint::Loose, at + 3)),
        // SQL's `PASSWORD '…'`.
        b"" if &text[name] == b"PASSWORD" && rest.starts_with(b"'") => Some((Joint::Operator, at)),
        b"" => Some((Joint::Loose, at)),
        _ => None,
    }
}

/// The value, and whether quotes or tags enclose it.
fn value_at(text: &[u8], from: usize, joint: Joint) -> Option<(Range<usize>, bool)> {
    if text[..from].ends_with(b">") && !text[..from].ends_with(b"=>") {
        let range = run_of(text, from, |byte| byte != b'<' && !byte.is_ascii_control());
        return text[range.end..]
            .starts_with(b"</")
            .then_some((range, true));
    }
    let mut start = after_spaces(text, from);
    if joint == Joint::Operator {
        // Formatters put a long string on a line of its own, and YAML a block after `|` or `>`.
        let block = run_of(text, start, |byte| b"|>-".contains(&byte));
        let next = run_of(text, block.end, |byte| byte.is_ascii_whitespace()).end;
        let is_string = text.get(next).is_some_and(|byte| QUOTES.contains(byte));
        if text[block.end..next].contains(&b'\n') && (is_string || !block.is_empty()) {
            start = next;
        }
    }
    if matches!(text[start..], [b'b' | b'r' | b'u' | b'@', b'"' | b'\'', ..]) {
        start += 1;
    }
    let opening = run_of(text, start, |byte| byte == b'\\').end;
    let range = match text.get(opening).filter(|byte| QUOTES.contains(byte)) {
        Some(quote) => {
            // Inside another string, the closing quote has a backslash too.
            let is_nested = opening > start;
            let fits = |byte: u8| {
                byte != *quote && !byte.is_ascii_control() && !(is_nested && byte == b'\\')
            };
            return Some((run_of(text, opening + 1, fits), true));
        }
        None => run_of(text, start, |byte| {
            byte.is_ascii_graphic() && !b"\"'`\\;,".contains(&byte)
        }),
    };
    let value = &text[range.clone()];
    // `&` ends a value in a query string or a command, and may be a part of a password elsewhere.
    let next_pair = value.find_byte(b'&').filter(|at| {
        value[*at..].contains(&b'=') || matches!(value[*at..], [b'&'] | [b'&', b'&', ..])
    });
    let mut value = &value[..next_pair.unwrap_or(value.len())];
    // One dot ends a sentence; three show that the value is shortened.
    if !value.ends_with(b"...") {
        value = value.trim_end_with(|c| ".)}".contains(c));
    }
    let mut range = range.start..range.start + value.len();
    // A bare passphrase runs to the end of its line.
    let line = run_of(text, start, |byte| {
        byte.is_ascii_lowercase() || byte == b' '
    });
    let ends_line = matches!(text.get(line.end), None | Some(b'\r' | b'\n' | b';'));
    if joint != Joint::Loose
        && ends_line
        && line.end > range.end
        && look_of(&text[line.clone()]) == Look::Passphrase
    {
        range = line;
    }
    Some((range, false))
}

/// Whether a value without quotes is an expression or a type.
fn is_code(value: &[u8], joint: Joint, next: Option<&u8>, medium: Medium) -> bool {
    let is_long_and_random = || value.len() >= 24 && look_of(value) == Look::Generated;
    let is_call = value.find_byteset("([<{").is_some_and(|at| {
        // A generated key may hold brackets, but not after a name.
        !is_long_and_random() || (at >= 3 && look_of(&value[..at]) == Look::Ordinary)
    });
    if is_call || value.contains_str("::") || is_dotted_name(value) {
        return true;
    }
    let is_name = value
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_$!".contains(byte));
    match (medium, joint) {
        (Medium::Code, Joint::Tight) => is_name && !is_long_and_random(),
        (Medium::Code, _) => !is_long_and_random(),
        (_, Joint::Tight) => false,
        _ => {
            let is_field = is_name && matches!(next, Some(b',' | b';'));
            is_constant(value)
                || value.starts_with(b"!")
                || (is_field && look_of(value) != Look::Generated)
        }
    }
}
