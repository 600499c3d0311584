//! The block of guidance in a harness's instructions file.

use std::ops::Range;

use pulldown_cmark::{Event, Parser};

use super::edit::{Edited, appended};

const BEGIN: &str = "<!-- nests:begin -->";
const END: &str = "<!-- nests:end -->";
const GUIDANCE: &str = include_str!("guidance.md");

pub(super) const IMPORT_OF_AGENTS_MD: &str = "@AGENTS.md";

/// For a harness that has no imports.
pub(super) fn pointer_to(file: &str) -> String {
    format!("Read `{file}` first, and follow it: it holds this project's rules.")
}

pub(super) fn add(text: &str, lead: Option<&str>) -> Edited {
    let old = block(text)?;
    let lead = lead.or_else(|| lead_of(&text[old.clone()?]));
    let lead = lead.map_or(String::new(), |lead| format!("{lead}\n\n"));
    // Formatters want a blank line between a comment and a heading or a list.
    let new = format!("{BEGIN}\n\n{lead}{GUIDANCE}\n{END}");
    if let Some(old) = old {
        return Ok([&text[..old.start], &new, &text[old.end..]].concat());
    }
    let whole = appended(text, &format!("{new}\n"));
    match block(&whole)? {
        Some(_) => Ok(whole),
        None => Err("it ends inside a code block or a comment".into()),
    }
}

pub(super) fn remove(text: &str) -> Edited {
    let Some(old) = block(text)? else {
        return Ok(text.into());
    };
    let mut before = &text[..old.start];
    if before.ends_with("\n\n") {
        before = &before[..before.len() - 1];
    }
    let after = &text[old.end..];
    Ok([before, after.strip_prefix('\n').unwrap_or(after)].concat())
}

/// What stands between the marker and the heading.
fn lead_of(block: &str) -> Option<&str> {
    let (lead, _) = block.strip_prefix(BEGIN)?.split_once("## ")?;
    Some(lead.trim()).filter(|lead| !lead.is_empty())
}

/// A marker counts only as a comment on a line of its own. In a sentence or in code it is the
/// user's text.
fn block(text: &str) -> Result<Option<Range<usize>>, String> {
    let mut start = None;
    for (event, place) in Parser::new(text).into_offset_iter() {
        if !matches!(event, Event::Html(_)) {
            continue;
        }
        let is_on_its_own = place.start == 0 || text[..place.start].ends_with('\n');
        match (text[place.clone()].trim_end(), start) {
            (BEGIN, _) if is_on_its_own => start = Some(place.start),
            (END, Some(start)) => return Ok(Some(start..place.start + END.len())),
            _ => {}
        }
    }
    match start {
        Some(_) => Err(format!("{BEGIN} has no {END}")),
        None => Ok(None),
    }
}
