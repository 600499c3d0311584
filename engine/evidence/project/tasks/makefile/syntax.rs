//! The pieces of a makefile's lines.

/// What `%` stands for if `name` fits the pattern.
pub(in super::super) fn stem_of<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    let (prefix, suffix) = pattern.split_once('%')?;
    name.strip_prefix(prefix)?.strip_suffix(suffix)
}

/// A line with those that continue it. In a recipe the shell sees the line breaks.
pub(super) fn continued<'a>(
    first: &str,
    lines: &mut impl Iterator<Item = &'a str>,
    is_recipe: bool,
) -> String {
    let mut line = first.to_owned();
    while line.ends_with('\\')
        && let Some(next) = lines.next()
    {
        if is_recipe {
            line.push('\n');
            line.push_str(next.strip_prefix('\t').unwrap_or(next));
        } else {
            line.pop();
            line.truncate(line.trim_end().len());
            line.push(' ');
            line.push_str(next.trim_start());
        }
    }
    line
}

pub(super) fn without_comment(line: &str) -> String {
    let hidden = line.replace("\\#", "\0");
    let code = split_outside(&hidden, |c| c == '#').map_or(&*hidden, |(code, _)| code);
    code.replace('\0', "#")
}

pub(super) fn first_word(line: &str) -> (&str, &str) {
    let end = line.find([' ', '\t', '(']).unwrap_or(line.len());
    (&line[..end], line[end..].trim_start())
}

/// Splits before the first wanted character that is in no brackets.
pub(super) fn split_outside(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<(&str, &str)> {
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            _ if depth == 0 && is_wanted(c) => return Some(text.split_at(at)),
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The left side, the operator and the value.
pub(super) fn assignment(line: &str) -> Option<(&str, &str, &str)> {
    let (before, after) = split_outside(line, |c| c == '=' || c == ':')?;
    let equals = before.len() + after.len() - after.trim_start_matches(':').len();
    let value = line[equals..].strip_prefix('=')?;
    let left = before.trim_end_matches(['?', '+', '!']);
    Some((left, &line[left.len()..=equals], value.trim_start()))
}
