//! The headings that an entry stands under. "Force-push to main" means something else without "Never".

use std::cell::OnceCell;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::markdown::{Block, Kind, append, append_block, blocks, line_end};
use crate::text::one_line;

/// The level of a short paragraph that introduces a list, as "Never do:" does.
const LEAD_IN: usize = 7;
const MAX_HEADING: usize = 120;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Heading {
    level: usize,
    /// Without markup.
    text: String,
}

/// From this offset on, these headings apply.
type Mark = (usize, Vec<Heading>);

/// One file's headings. It is parsed when it is first asked.
pub(super) struct Outline<'a> {
    file: &'a str,
    marks: OnceCell<Vec<Mark>>,
}

fn is_lead_in(paragraph: &str) -> bool {
    let line = paragraph.trim();
    let is_bold = line
        .strip_prefix("**")
        .and_then(|rest| rest.strip_suffix("**"))
        .is_some_and(|inner| !inner.contains("**"));
    line.len() <= MAX_HEADING
        && !line.contains('\n')
        && (is_bold || line.trim_end_matches(['*', '_']).ends_with(':'))
}

/// Whether what follows `block` may mean something else for it.
pub(super) fn opens_section(block: &Block) -> bool {
    match block.kind {
        Kind::Other => block.raw.starts_with('#'),
        Kind::Paragraph => is_lead_in(&block.without_comment()),
        Kind::Item | Kind::FrontMatter => false,
    }
}

impl<'a> Outline<'a> {
    pub(super) fn of(file: &'a str) -> Self {
        Self {
            file,
            marks: OnceCell::new(),
        }
    }

    fn marks(&self) -> &[Mark] {
        self.marks.get_or_init(|| {
            let front = blocks(&self.file[..self.file.floor_char_boundary(4096)])
                .into_iter()
                .rfind(|block| block.kind == Kind::FrontMatter);
            let start = front.map_or(0, |block| self.offset_of(&block) + block.raw.len());
            marks_in(&self.file[start..])
                .into_iter()
                .map(|(at, headings)| (start + at, headings))
                .collect()
        })
    }

    fn offset_of(&self, block: &Block) -> usize {
        block
            .raw
            .as_ptr()
            .addr()
            .wrapping_sub(self.file.as_ptr().addr())
    }

    /// Outermost first. `block` is one of this file's.
    pub(super) fn over(&self, block: &Block) -> &[Heading] {
        let at = self.offset_of(block);
        let marks = self.marks();
        match marks[..marks.partition_point(|(start, _)| *start <= at)].last() {
            Some((start, headings)) if *start == at && opens_section(block) => {
                &headings[..headings.len().saturating_sub(1)]
            }
            Some((_, headings)) => headings,
            None => &[],
        }
    }

    /// The same, as people read them.
    pub(super) fn heading(&self, block: &Block) -> Option<String> {
        let texts: Vec<_> = self
            .over(block)
            .iter()
            .map(|heading| heading.text.trim_end_matches(':'))
            .collect();
        (!texts.is_empty()).then(|| texts.join(" > "))
    }

    /// The file's title, if it opens with its only heading of the first level.
    pub(super) fn title(&self) -> &[Heading] {
        let is_title = |(_, headings): &&Mark| matches!(headings[..], [Heading { level: 1, .. }]);
        match self.marks().first().filter(is_title) {
            Some((_, title))
                if self
                    .marks()
                    .iter()
                    .all(|(_, headings)| headings.starts_with(title)) =>
            {
                title
            }
            _ => &[],
        }
    }

    /// Where the last stretch that has just `headings` ends, less the blank lines after it.
    fn end_of(&self, headings: &[Heading]) -> Option<usize> {
        let marks = self.marks();
        let next = match marks.iter().rposition(|(_, own)| own == headings) {
            Some(at) => at + 1,
            None if headings.is_empty() => 0,
            None => return None,
        };
        let Some((end, _)) = marks.get(next) else {
            return Some(self.file.len());
        };
        let filled = self.file[..*end].trim_end().trim_start_matches('\u{feff}');
        let last = self.file[..*end].trim_end().len();
        Some(if filled.is_empty() {
            *end
        } else {
            self.file[last..]
                .find('\n')
                .map_or(*end, |at| last + at + 1)
        })
    }
}

fn marks_in(text: &str) -> Vec<Mark> {
    let mut marks: Vec<Mark> = Vec::new();
    let mut open: Vec<Heading> = Vec::new();
    let mut depth = 0;
    let mut reading: Option<Heading> = None;
    for (event, range) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        let line_start = || text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    let block = Block {
                        kind: Kind::Paragraph,
                        raw: &text[range.clone()],
                    };
                    reading = match tag {
                        Tag::Heading { level, .. } => Some(level as usize),
                        Tag::Paragraph if opens_section(&block) => Some(LEAD_IN),
                        _ => None,
                    }
                    .map(|level| Heading {
                        level,
                        text: String::new(),
                    });
                    let ends_lead_in =
                        reading.is_none() && !matches!(tag, Tag::List(_) | Tag::HtmlBlock);
                    if ends_lead_in && open.pop_if(|last| last.level == LEAD_IN).is_some() {
                        marks.push((line_start(), open.clone()));
                    }
                }
                depth += 1;
            }
            Event::End(_) => {
                depth -= 1;
                if let Some(mut heading) = reading.take_if(|_| depth == 0) {
                    heading.text = one_line(&heading.text, MAX_HEADING);
                    open.retain(|outer| outer.level < heading.level);
                    open.push(heading);
                    marks.push((line_start(), open.clone()));
                }
            }
            Event::Text(words) | Event::Code(words) => reading
                .iter_mut()
                .for_each(|heading| heading.text += &words),
            _ => {}
        }
    }
    marks
}

/// Adds a block under `headings`, which are made if the file lacks them. With none, it goes above every
/// heading but the file's title.
pub(super) fn insert_under(file: &mut String, headings: &[Heading], kind: Kind, raw: &str) {
    let outline = Outline::of(file);
    let title = outline.title().to_vec();
    let is_titled = headings.first().is_some_and(|first| first.level == 1);
    let wanted = if is_titled {
        headings.to_vec()
    } else {
        [&title, headings].concat()
    };
    let end = line_end(file);
    // The deepest that the file has; a new section goes at the end of that one's own text.
    let known = (0..=wanted.len())
        .rev()
        .find_map(|depth| Some((depth, outline.end_of(&wanted[..depth])?)));
    let (depth, mut at) = known.unwrap_or((0, file.len()));
    let last = outline
        .marks()
        .last()
        .map_or(&[][..], |(_, headings)| headings);
    let may_follow = wanted.get(depth).is_some_and(|next| {
        last.starts_with(&wanted[..depth])
            && last
                .get(depth)
                .is_none_or(|sibling| sibling.level >= next.level)
    });
    if may_follow {
        at = file.len();
    }
    let rest = file.split_off(at);
    for heading in &wanted[depth..] {
        let line = match heading.level {
            LEAD_IN => format!("**{}**", heading.text),
            level => format!("{} {}", "#".repeat(level), heading.text),
        };
        let gap = if file.trim().is_empty() || file.ends_with(&end.repeat(2)) {
            ""
        } else {
            end
        };
        append(file, &format!("{gap}{line}{end}{end}"));
    }
    append_block(file, kind, raw);
    if !rest.is_empty() {
        append(
            file,
            if rest.starts_with(['\r', '\n']) {
                ""
            } else {
                end
            },
        );
        *file += &rest;
    }
}
