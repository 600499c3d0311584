//! The lines of a message as a reader sees them, each with its place in the source.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Meaning, Part, words};

/// A line shorter than this was ended on purpose, not wrapped.
const MIN_WRAPPED_WIDTH: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Prose,
    /// With its level, from 1.
    Heading(usize),
    /// Code, HTML, a quotation or struck-out text: not the writer's own assertion.
    Quoted,
    /// A line such as "Build: PASSED" in a block of plain text, which agents use to align a report.
    Status,
}

/// A line of a paragraph, an item, a heading or a table's row.
#[derive(Debug, Default)]
pub(super) struct Line {
    /// Without markup, but for backticks around code and `|` between cells.
    pub text: String,
    pub role: Role,
    /// How many lists and tables it is in.
    pub depth: usize,
    /// For each piece of `text`, where it starts and its bytes in the message.
    origins: Vec<(usize, Range<usize>)>,
}

impl Line {
    /// The part that these bytes of the text make.
    pub(super) fn part(&self, range: Range<usize>, meaning: Meaning) -> Part {
        let start = self.origin(range.start..range.start + 1).start;
        let end = self.origin(range.end.saturating_sub(1)..range.end).end;
        Part {
            span: start..end.max(start),
            text: self.text[range].trim().to_owned(),
            meaning,
        }
    }

    /// Where one byte of the text came from. A piece that the parser rewrote has no finer places.
    fn origin(&self, byte: Range<usize>) -> Range<usize> {
        let next = self
            .origins
            .partition_point(|(start, _)| *start <= byte.start);
        let Some((start, source)) = self.origins.get(next.saturating_sub(1)) else {
            return 0..0;
        };
        let end = self
            .origins
            .get(next)
            .map_or(self.text.len(), |(end, _)| *end);
        if end - start != source.len() {
            return source.clone();
        }
        source.start + byte.start - start..source.start + byte.end - start
    }
}

/// Whether a line begins with a check mark, or with a label of a few words.
fn is_status(line: &str) -> bool {
    let is_label = |label: &str| {
        label.len() <= 24
            && label
                .chars()
                .all(|c| c.is_alphanumeric() || " -".contains(c))
    };
    line.trim_start().starts_with(['✓', '✔', '✅'])
        || line
            .split_once(':')
            .is_some_and(|(label, _)| is_label(label))
}

/// The lines of a message that hold any text.
pub(super) fn lines(message: &str) -> Vec<Line> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let body = message.trim_start_matches('\u{feff}');
    let skipped = message.len() - body.len();
    let mut reader = Reader::default();
    for (event, range) in Parser::new_ext(body, options).into_offset_iter() {
        let rest = &body[range.end..];
        reader.take(event, range.start + skipped..range.end + skipped, rest);
    }
    reader.end_line();
    reader.lines
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    line: Line,
    depth: usize,
    /// How many quotations, code blocks and the like are open.
    quoted: usize,
    heading: Option<usize>,
    /// The open table's column titles, in lower case.
    columns: Vec<String>,
    column: usize,
    /// Where the open cell starts in the line's text.
    cell_start: usize,
    is_table_head: bool,
    /// The open code block names no language, and is not itself quoted.
    is_plain_block: bool,
}

impl Reader {
    fn take(&mut self, event: Event, source: Range<usize>, rest: &str) {
        match event {
            Event::Text(text) if self.is_plain_block => self.push_lines(&text, source),
            Event::Text(text) | Event::Html(text) => self.push(&text.replace('`', "'"), source),
            Event::Code(code) => self.push(&format!("`{}`", code.replace('`', "'")), source),
            Event::TaskListMarker(is_done) => self.push(if is_done { "✓ " } else { "☐ " }, source),
            Event::SoftBreak if self.is_wrapped(rest) => self.push(" ", source),
            Event::SoftBreak | Event::HardBreak | Event::Rule => self.end_line(),
            Event::InlineHtml(html) if html.starts_with("<br") => self.push("; ", source),
            Event::Start(tag) => self.open(&tag, source),
            Event::End(tag) => self.close(tag, source),
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag, source: Range<usize>) {
        match tag {
            Tag::Emphasis | Tag::Strong | Tag::Link { .. } => return,
            Tag::TableCell => {
                if self.column > 0 {
                    self.push(" | ", source.start..source.start);
                }
                self.cell_start = self.line.text.len();
                return;
            }
            _ => self.end_line(),
        }
        self.is_plain_block = self.quoted == 0
            && matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(name)) if matches!(&name[..], "" | "text"));
        match tag {
            Tag::Heading { level, .. } => self.heading = Some(*level as usize),
            Tag::List(_) | Tag::Table(_) => self.depth += 1,
            Tag::TableHead => {
                self.columns.clear();
                self.is_table_head = true;
            }
            Tag::BlockQuote(_)
            | Tag::CodeBlock(_)
            | Tag::HtmlBlock
            | Tag::Strikethrough
            | Tag::Image { .. } => {
                self.quoted += 1;
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, source: Range<usize>) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link => return,
            TagEnd::TableCell => return self.end_cell(source),
            _ => self.end_line(),
        }
        self.is_plain_block = false;
        match tag {
            TagEnd::Heading(_) => self.heading = None,
            TagEnd::List(_) | TagEnd::Table => self.depth -= 1,
            TagEnd::TableHead | TagEnd::TableRow => {
                self.is_table_head = false;
                self.column = 0;
            }
            TagEnd::BlockQuote(_)
            | TagEnd::CodeBlock
            | TagEnd::HtmlBlock
            | TagEnd::Strikethrough
            | TagEnd::Image => {
                self.quoted -= 1;
            }
            _ => {}
        }
    }

    /// A column's title completes a cell that says too little: "12" under "Passed", "✓" under "Lint".
    fn end_cell(&mut self, source: Range<usize>) {
        let cell = self
            .line
            .text
            .get(self.cell_start..)
            .unwrap_or_default()
            .trim();
        let column = self.column;
        self.column += 1;
        if self.is_table_head {
            return self.columns.push(cell.to_lowercase());
        }
        let Some(title) = self.columns.get(column).filter(|title| title.len() < 20) else {
            return;
        };
        let is_status = [&words::PASSES, &words::FAILS, &words::SKIPS]
            .iter()
            .any(|list| list.has(title));
        let counts =
            (is_status || title == "tests" || title == "total") && words::number(cell).is_some();
        let names_check = column > 0
            && super::subject::kind_named(title).is_some()
            && !cell.starts_with(char::is_alphanumeric);
        if title
            .split(' ')
            .any(|word| words::OTHER_TIMES.has(word) || words::AIMS.has(word))
            && column > 0
        {
            self.line.text.truncate(self.cell_start);
            let kept = self
                .line
                .origins
                .partition_point(|(start, _)| *start < self.cell_start);
            self.line.origins.truncate(kept);
        } else if counts
            || (names_check && !cell.is_empty())
            || (column > 0 && words::ELSEWHERE.has(title))
        {
            let joint = if words::ELSEWHERE.has(title) {
                " on "
            } else {
                " "
            };
            self.push(&format!("{joint}{title}"), source.end..source.end);
        }
    }

    fn is_wrapped(&self, rest: &str) -> bool {
        self.line.text.len() > MIN_WRAPPED_WIDTH
            && rest.trim_start().starts_with(char::is_lowercase)
    }

    fn push(&mut self, text: &str, source: Range<usize>) {
        if !text.is_empty() {
            self.line.origins.push((self.line.text.len(), source));
            self.line.text.push_str(text);
        }
    }

    fn push_lines(&mut self, text: &str, source: Range<usize>) {
        let mut start = source.start;
        for line in text.split_inclusive('\n') {
            let end = (start + line.trim_end().len()).min(source.end);
            self.push(&line.trim_end().replace('`', "'"), start.min(end)..end);
            self.end_line();
            start += line.len();
        }
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        self.cell_start = 0;
        line.depth = self.depth;
        line.role = match self.heading {
            _ if self.is_plain_block && is_status(&line.text) => Role::Status,
            _ if self.quoted > 0 || self.is_table_head => Role::Quoted,
            Some(level) => Role::Heading(level),
            None => Role::Prose,
        };
        if !line.text.trim().is_empty() {
            self.lines.push(line);
        }
    }
}
