//! All that a snapshot's branch changed, in commits and since. What does not fit one page goes on in
//! the next, and nothing is left out without a word.

use std::collections::BTreeMap;

use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::history::Details;
use nests_engine::object::{Node, RepoPath, Snapshot, Work};
use nests_engine::store::Objects;
use nests_engine::text::{count, one_line};
use nests_engine::work::{DiffLine, FileDiff, Hunk, diff_of, whole_change, with_renames};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::highlight::highlight;
use super::{Position, Site};

const LOADED_BYTES: u64 = 16 << 20;
const FILES_OF_A_PAGE: usize = 100;
/// A page of several files shows this many lines of each, and one of a single file the second number.
const LINES_OF_A_FILE: [usize; 2] = [1000, 5000];
/// Of a served page and of the offline file.
const LINES_IN_ALL: [usize; 2] = [10_000, 100_000];
const FOLDED_AT: usize = 300;
const BYTES_OF_A_LINE: usize = 4000;

/// The files that one page shows.
pub(super) struct Listing {
    pub shown: Work,
    total: usize,
    moved_from: BTreeMap<RepoPath, RepoPath>,
}

impl Listing {
    /// With no position, all of them.
    pub(super) fn of(
        objects: &Objects,
        snapshot: &Node<Snapshot>,
        position: Option<&Position>,
    ) -> Result<Self> {
        let mut shown = whole_change(objects, objects.get(snapshot.work)?.body)?;
        let moved_from = with_renames(&mut shown);
        let total = shown.files.len();
        match position {
            Some(Position {
                file: Some(path), ..
            }) => shown.files.retain(|file| file.path.to_string() == *path),
            Some(Position { page, .. }) => {
                shown
                    .files
                    .drain(..total.min((page - 1).saturating_mul(FILES_OF_A_PAGE)));
                shown.files.truncate(FILES_OF_A_PAGE);
            }
            None => {}
        }
        Ok(Self {
            shown,
            total,
            moved_from,
        })
    }
}

/// The lines of a file that a page shows.
struct Window {
    skipped: usize,
    room: usize,
}

impl Site<'_> {
    pub(super) fn diff(&self, position: Option<&Position>) -> Result<Markup> {
        let listing = Listing::of(self.objects, self.snapshot, position)?;
        let page = position.map_or(1, |position| position.page);
        let is_single = position.is_some_and(|position| position.file.is_some());
        let mut room = LINES_IN_ALL[usize::from(position.is_none())];
        let mut titles = Vec::new();
        let mut files = Vec::new();
        for (number, file) in diff_of(self.objects, &listing.shown, LOADED_BYTES).enumerate() {
            let file = file?;
            let is_withheld = file
                .contents()
                .unwrap_or_default()
                .iter()
                .any(|side| self.withholds(&file.path, side));
            let hunks = file.hunks().filter(|_| !is_withheld);
            let most = position.map_or(room, |_| LINES_OF_A_FILE[usize::from(is_single)]);
            let window = Window {
                skipped: if is_single {
                    (page - 1).saturating_mul(most)
                } else {
                    0
                },
                room: most.min(room),
            };
            let length = hunks
                .iter()
                .flatten()
                .map(|hunk| hunk.lines.len())
                .sum::<usize>();
            room -= length.min(window.room);
            let title = title(&file, listing.moved_from.get(&file.path), hunks.as_deref());
            files.push(html! {
                details.card.file id={ "file-" (number) } open[is_single || (length <= FOLDED_AT && length <= window.room)] {
                    summary { (title) }
                    @match &hunks {
                        Some(hunks) if length > 0 => { (table(&file.path, hunks, &window)) (self.rest_of_file(&file.path, length, &window, is_single.then_some(page))) }
                        Some(_) => p.inside.muted { "No line changed." },
                        None if is_withheld => p.inside.muted { "Not shown: it holds a secret." },
                        None if file.is_available() => p.inside.muted { "A binary file." },
                        None => p.inside.muted { "Its content is not here: it is too large, on a remote, or purged. In a clone, run: " (self.whole_diff()) },
                    }
                }
            });
            titles.push(title);
        }
        let moved_only = self.moved_only(&listing);
        Ok(html! {
            h2 { "Diff" }
            p.muted {
                (count(listing.total, "changed file"))
                @if let Some(head) = listing.shown.head { " since commit " code { (head.short()) } } "."
                @if let Some(base) = &self.base { " " a href={ (base) "/patch" } { "Download the uncommitted part as a patch" } }
            }
            @if is_single { p { a href="?page=1" { "All files" } } } @else {
                (self.commits()?)
                ul.files {
                    @for (number, title) in titles.iter().enumerate() { li { a href={ "#file-" (number) } { (title) } } }
                    (moved_only)
                }
            }
            @for file in files { (file) }
            @if position.is_some() && !is_single && listing.total > FILES_OF_A_PAGE {
                p.pager {
                    @if page > 1 { a href={ "?page=" (page - 1) } { "Earlier files" } }
                    span.muted { "Page " (page) " of " (listing.total.div_ceil(FILES_OF_A_PAGE)) }
                    @if page < listing.total.div_ceil(FILES_OF_A_PAGE) { a href={ "?page=" (page + 1) } { "Later files" } }
                }
            }
        })
    }

    /// Those that have no diff of their own.
    fn moved_only(&self, listing: &Listing) -> Markup {
        let files = listing.shown.files.iter().filter(|file| !file.is_changed());
        html! { @for file in files { li { (name(&file.path, listing.moved_from.get(&file.path))) " " span.muted { "renamed" } } } }
    }

    fn whole_diff(&self) -> Markup {
        html! { code.copy { "nests diff --branch " (self.snapshot.id.short()) } }
    }

    fn commits(&self) -> Result<Markup> {
        let work = Details::of(self.objects, self.snapshot)?.work;
        let subjects = &work.branch.subjects;
        Ok(html! {
            @if work.branch.commits + work.commits > 0 {
                h3 {
                    (count(work.branch.commits.max(work.commits), "commit"))
                    @if work.commits > 0 { ", " (work.commits) " unpushed" }
                }
                ol.commits { @for subject in subjects { li { (one_line(subject, 200)) } } }
                @if work.branch.commits > subjects.len() { p.muted { "and " (work.branch.commits - subjects.len()) " older" } }
            }
        })
    }

    /// `page` is that of the file's own pages, if this is one.
    fn rest_of_file(
        &self,
        path: &RepoPath,
        length: usize,
        window: &Window,
        page: Option<usize>,
    ) -> Markup {
        let left = length.saturating_sub(window.skipped.saturating_add(window.room));
        let href = |page: usize| {
            format!(
                "?file={}&page={page}",
                utf8_percent_encode(&path.to_string(), NON_ALPHANUMERIC)
            )
        };
        html! {
            @if left > 0 || window.skipped > 0 {
                p.inside.pager {
                    @if let Some(page @ 2..) = page { a href=(href(page - 1)) { "Earlier lines" } }
                    @if left > 0 && self.base.is_some() { a href=(href(page.map_or(1, |page| page + 1))) { (count(left, "more line")) } }
                    @else if left > 0 { span { (count(left, "more line")) ": " (self.whole_diff()) } }
                }
            }
        }
    }
}

/// With a visible stand-in for each character that would hide, or reorder those around it.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_hidden = matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        match c {
            '\t' => shown.push(c),
            _ if is_hidden || c.is_control() => shown += &format!("<U+{:04X}>", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown
}

fn name(path: &RepoPath, moved_from: Option<&RepoPath>) -> Markup {
    html! {
        @if let Some(old) = moved_from { code { (visible(&old.to_string())) } " → " }
        code { (visible(&path.to_string())) }
    }
}

fn title(file: &FileDiff, moved_from: Option<&RepoPath>, hunks: Option<&[Hunk]>) -> Markup {
    let lines = || hunks.into_iter().flatten().flat_map(|hunk| &hunk.lines);
    let has_crlf = file
        .contents()
        .map(|sides| sides.map(|side| side.windows(2).any(|pair| pair == b"\r\n")));
    html! {
        (name(&file.path, moved_from)) " "
        span.muted {
            @if moved_from.is_some() { "renamed" } @else { (file.status()) }
            @if let Some([old, new]) = file.mode_change() { ", mode " (old) " → " (new) }
            @match has_crlf.filter(|_| file.status() == "modified") {
                Some([false, true]) => ", line ends LF → CRLF",
                Some([true, false]) => ", line ends CRLF → LF",
                _ => {}
            }
        }
        @if lines().next().is_some() {
            " " span.pass { "+" (lines().filter(|line| line.old.is_none()).count()) }
            " " span.fail { "−" (lines().filter(|line| line.new.is_none()).count()) }
        }
    }
}

fn table(path: &RepoPath, hunks: &[Hunk], window: &Window) -> Markup {
    let path = path.to_string();
    let lines = hunks.iter().flat_map(|hunk| {
        hunk.lines
            .iter()
            .enumerate()
            .map(move |(at, line)| ((at == 0).then_some(&hunk.header), line))
    });
    html! {
        div.scroll tabindex="0" { table.diff {
            @for (header, line) in lines.skip(window.skipped).take(window.room) {
                @if let Some(header) = header { tr.hunk { td colspan="4" { (header) } } }
                (row(&path, line))
            }
        } }
    }
}

fn row(path: &str, line: &DiffLine) -> Markup {
    let is_changed = line.old.is_none() || line.new.is_none();
    let (text, ending) = match line.text {
        [text @ .., b'\r', b'\n'] => (text, "CRLF"),
        [text @ .., b'\n'] => (text, ""),
        text => (text, "no line end"),
    };
    let (shown, cut) = text.split_at(text.len().min(BYTES_OF_A_LINE));
    html! {
        tr.added[line.old.is_none()].removed[line.new.is_none()] {
            @for number in [line.old, line.new] { td.number { @if let Some(number) = number { (number) } } }
            td.sign { @if line.old.is_none() { "+" } @else if line.new.is_none() { "−" } }
            td {
                (highlight(path, &visible(&String::from_utf8_lossy(shown))))
                @if !cut.is_empty() { span.ending { "and " (count(cut.len(), "more byte")) } }
                @if is_changed && !ending.is_empty() { span.ending { (ending) } }
            }
        }
    }
}
