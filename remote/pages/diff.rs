//! A snapshot's uncommitted changes.

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::text::{count, one_line, plain};
use nests_engine::work::{FileDiff, diff_of};

use super::Site;
use super::highlight::highlight;

const LOADED_BYTES: u64 = 1 << 20;
const FOLDED_AT: usize = 300;
/// For one file, and for the whole page.
const LINES: [usize; 2] = [3000, 20_000];
const FILES: usize = 500;

impl Site<'_> {
    pub(super) fn diff(&self) -> Result<Markup> {
        let work = self.objects.get(self.snapshot.work)?.body;
        let (mut index, mut files, mut room) = (Vec::new(), Vec::new(), LINES[1]);
        for (number, file) in diff_of(self.objects, &work, LOADED_BYTES)
            .take(FILES)
            .enumerate()
        {
            let (title, body) = render(&file?, &mut room);
            index.push(html! { li { a href={ "#file-" (number) } { (title) } } });
            files.push(html! { details.card.file id={ "file-" (number) } open[body.1] { summary { (title) } (body.0) } });
        }
        Ok(html! {
            h2 { "Diff" }
            p.muted {
                (count(work.files.len(), "uncommitted file"))
                @if let Some(head) = work.head { " on commit " code { (head.short()) } } "."
                @if work.files.len() > FILES { " The first " (FILES) " are shown." }
                @if let Some(base) = &self.base { " " a href={ (base) "/patch" } { "Download the patch" } }
            }
            ul.files { @for item in index { (item) } }
            @for file in files { (file) }
        })
    }
}

/// The file's title, its body, and whether that starts unfolded.
fn render(file: &FileDiff, room: &mut usize) -> (Markup, (Markup, bool)) {
    let (path, hunks) = (one_line(&file.path.to_string(), 200), file.hunks());
    let lines = || hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
    let (added, removed) = (
        lines().filter(|line| line.old.is_none()).count(),
        lines().filter(|line| line.new.is_none()).count(),
    );
    let title = html! { code { (path) } " " span.muted { (file.status()) } @if hunks.is_some() { " " span.pass { "+" (added) } " " span.fail { "−" (removed) } } };
    let total = lines().count();
    let Some(hunks) = hunks.as_ref().filter(|_| total <= LINES[0].min(*room)) else {
        let why = if hunks.is_none() && file.is_available() {
            "A binary file."
        } else {
            "Too large to show, or purged."
        };
        return (title, (html! { p.inside.muted { (why) } }, false));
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
    (title, (body, total <= FOLDED_AT))
}
