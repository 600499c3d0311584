//! All that a snapshot's branch changed, in commits and since.

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::text::{count, one_line, plain};
use nests_engine::work::{FileDiff, diff_of, whole_change};

use super::Site;
use super::highlight::highlight;

const LOADED_BYTES: u64 = 1 << 20;
const FOLDED_AT: usize = 300;
const LINES_OF_A_FILE: usize = 3000;
const LINES_OF_THE_PAGE: usize = 20_000;
const FILES: usize = 500;

impl Site<'_> {
    pub(super) fn diff(&self) -> Result<Markup> {
        let work = whole_change(self.objects, self.objects.get(self.snapshot.work)?.body)?;
        let mut index = Vec::new();
        let mut files = Vec::new();
        let mut room = LINES_OF_THE_PAGE;
        for (number, file) in diff_of(self.objects, &work, LOADED_BYTES)
            .take(FILES)
            .enumerate()
        {
            let file = file?;
            let sides = file.contents().unwrap_or_default();
            let Rendered {
                title,
                body,
                unfolded,
            } = if sides.iter().any(|side| self.withholds(&file.path, side)) {
                withheld(&file)
            } else {
                render(&file, &mut room)
            };
            index.push(html! { li { a href={ "#file-" (number) } { (title) } } });
            files.push(html! { details.card.file id={ "file-" (number) } open[unfolded] { summary { (title) } (body) } });
        }
        Ok(html! {
            h2 { "Diff" }
            p.muted {
                (count(work.files.len(), "changed file"))
                @if let Some(head) = work.head { " since commit " code { (head.short()) } } "."
                @if work.files.len() > FILES { " The first " (FILES) " are shown." }
                @if let Some(base) = &self.base { " " a href={ (base) "/patch" } { "Download the uncommitted part as a patch" } }
            }
            ul.files { @for item in index { (item) } }
            @for file in files { (file) }
        })
    }
}

struct Rendered {
    title: Markup,
    body: Markup,
    unfolded: bool,
}

fn withheld(file: &FileDiff) -> Rendered {
    Rendered {
        title: html! { code { (one_line(&file.path.to_string(), 200)) } " " span.muted { (file.status()) } },
        body: html! { p.inside.muted { "Not shown: it holds a secret." } },
        unfolded: false,
    }
}

/// Takes the lines that it shows from `room`.
fn render(file: &FileDiff, room: &mut usize) -> Rendered {
    let path = one_line(&file.path.to_string(), 200);
    let hunks = file.hunks();
    let lines = || hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
    let added = lines().filter(|line| line.old.is_none()).count();
    let removed = lines().filter(|line| line.new.is_none()).count();
    let title = html! { code { (path) } " " span.muted { (file.status()) } @if hunks.is_some() { " " span.pass { "+" (added) } " " span.fail { "−" (removed) } } };
    let total = lines().count();
    let Some(hunks) = hunks
        .as_ref()
        .filter(|_| total <= LINES_OF_A_FILE.min(*room))
    else {
        let why = if hunks.is_none() && file.is_available() {
            "A binary file."
        } else {
            "Too large to show, or purged."
        };
        return Rendered {
            title,
            body: html! { p.inside.muted { (why) } },
            unfolded: false,
        };
    };
    *room -= total;
    let number =
        |number: Option<usize>| html! { td.number { @if let Some(number) = number { (number) } } };
    let body = html! {
        div.scroll tabindex="0" { table.diff { @for hunk in hunks {
            tr.hunk { td colspan="4" { (hunk.header) } }
            @for line in &hunk.lines {
                @let text = plain(String::from_utf8_lossy(&line.text[..line.text.len().min(2000)]).trim_end_matches(['\r', '\n']));
                tr.added[line.old.is_none()].removed[line.new.is_none()] {
                    (number(line.old)) (number(line.new))
                    td.sign { @if line.old.is_none() { "+" } @else if line.new.is_none() { "−" } }
                    td { (highlight(&path, &text)) }
                }
            }
        } } }
    };
    Rendered {
        title,
        body,
        unfolded: total <= FOLDED_AT,
    }
}
