//! What follows the opening lines, in the order that it is shown.

use super::checks::{board_item, command_item, output};
use super::opening::words_of;
use super::quote::{code, in_folder, inline, paragraphs, quote_line, quoted};
use super::section::{Section, Share};
use crate::context::model::Context;
use crate::evidence::{Judged, Verdict};
use crate::history::ChangedFile;
use crate::memory::{Entry, ResidentFile};
use crate::text::{count, plain, shell_word, size};

const MAX_FILES: usize = 40;
const MAX_SUBJECTS: usize = 4;
const MAX_CURRENT_CHECKS: usize = 12;
const MAX_STALE_CHECKS: usize = 4;
const MAX_COMMANDS: usize = 8;

impl Context {
    pub(super) fn sections(&self, rest_of_handoff: Vec<String>) -> Vec<Section> {
        let first = self.handoffs.first();
        let show = match first {
            Some(first) => format!("nests show {}", first.snapshot.short()),
            None => "nests show".into(),
        };
        let is_written = self.written_handoff().is_some();
        let later = self.last_words().filter(|_| is_written);
        let later = later
            .map(|(_, words)| paragraphs(words))
            .unwrap_or_default();
        let rest = match is_written {
            true => Share::Handoff.prose("The handoff, continued", &show, rest_of_handoff),
            false => {
                Share::Handoff.prose("The last message, continued", "nests task", rest_of_handoff)
            }
        };
        let contradicted = self.claim_items(&[Verdict::Contradicted]);
        let other_claims =
            self.claim_items(&[Verdict::Stale, Verdict::Supported, Verdict::Unverified]);

        let mut sections = vec![
            Share::Handoff.section("Comments, continued", &show, self.rest_of_comments()),
            self.board(),
            Share::Verdicts.section("Contradicted claims", "nests claims", contradicted),
        ];
        sections.extend(self.open_matters());
        sections.extend([
            rest,
            Share::Handoff.prose("The last message since that handoff", "nests task", later),
            Share::Handoff.section("Also open on this branch", "nests log", self.also_open()),
        ]);
        sections.extend(self.conversation_sections());
        sections.extend(self.memory.rules.iter().map(memory_section));
        sections.push(Share::Memory.section(
            "Memory that bears on this work",
            "nests recall QUESTION",
            self.relevant_memory(),
        ));
        sections.extend([
            Share::Verdicts.section("Other claims", "nests claims", other_claims),
            Share::Rest.section("Not carried", &show, self.not_carried()),
            Share::Rest.section("Changed files", &show, file_items(&self.files)),
            Share::Rest.section(
                "Committed on this branch",
                "nests diff --branch",
                self.committed(),
            ),
            Share::Checks.section(
                "Other commands on this tree",
                "nests events",
                self.command_items(),
            ),
            Share::Verdicts.section("Tried and failed", "nests events", self.attempts()),
        ]);
        sections.extend(
            self.memory
                .files
                .iter()
                .map(|file| memory_section(file).newest_first()),
        );
        sections.extend(self.background_sections());
        sections.extend([
            Share::Rest.section(
                "Artifacts (`nests artifact get NAME -o PATH`)",
                "nests artifact list",
                self.artifact_items(),
            ),
            Share::Rest.section("Other open lines", "nests log", self.other_line_items()),
            Share::Rest.section(
                "Memory index (`nests recall QUESTION`)",
                "nests memory recent",
                self.topics(),
            ),
        ]);
        sections
    }

    fn board(&self) -> Section {
        let rows = self.board_in_order();
        let current = rows.iter().filter(|row| row.current).count();
        let title = format!("Checks, as observed, against {}", self.judged_tree());
        let items = rows
            .into_iter()
            .map(|row| board_item(row, self.time))
            .collect();
        let most = MAX_CURRENT_CHECKS.min(current + MAX_STALE_CHECKS);
        Share::Checks
            .section(&title, "nests checks", items)
            .at_most(most)
    }

    fn command_items(&self) -> Vec<String> {
        let runs = self.other_commands().take(MAX_COMMANDS);
        runs.map(|run| command_item(run, self.time)).collect()
    }

    fn attempts(&self) -> Vec<String> {
        let mut items = Vec::new();
        for tried in self.tried.iter().take(MAX_COMMANDS) {
            let times = match tried.times {
                1 => String::new(),
                times => format!(" ×{times}"),
            };
            items.push(format!(
                "- {}{}{times}: {}",
                code(&tried.command),
                in_folder(&tried.folder),
                quoted(&tried.outcome, 160)
            ));
        }
        items
    }

    fn claim_items(&self, verdicts: &[Verdict]) -> Vec<String> {
        let claims = verdicts
            .iter()
            .flat_map(|verdict| self.with_verdict(*verdict));
        claims.map(|claim| self.claim_item(claim)).collect()
    }

    fn claim_item(&self, claim: &Judged) -> String {
        let actor = inline(&claim.actor, 64);
        let text = quoted(&claim.text, 300);
        let mut item = format!(
            "- {}: {actor} said {text}. {}",
            claim.verdict,
            inline(&claim.reason, 400)
        );
        if let Some(run) = claim.runs.first()
            && claim.verdict == Verdict::Contradicted
            && self.checks.iter().all(|row| row.event != run.event)
        {
            item += &output(&run.lines);
        }
        item
    }

    fn also_open(&self) -> Vec<String> {
        let mut items = Vec::new();
        for handoff in self.handoffs.iter().skip(1) {
            let mut item = format!(
                "{} (`nests restore {}`):",
                self.byline(handoff),
                handoff.snapshot.short()
            );
            for paragraph in paragraphs(words_of(handoff).unwrap_or_default())
                .iter()
                .take(2)
            {
                item += &format!("\n{paragraph}");
            }
            items.push(item);
        }
        items
    }

    fn not_carried(&self) -> Vec<String> {
        let files = self.skipped.iter();
        files
            .map(|file| {
                format!(
                    "- {}: {}",
                    code(&file.path.to_string()),
                    inline(&file.reason, 300)
                )
            })
            .collect()
    }

    fn committed(&self) -> Vec<String> {
        let branch = &self.branch;
        if branch.commits == 0 {
            return Vec::new();
        }
        let subjects: Vec<_> = branch
            .subjects
            .iter()
            .take(MAX_SUBJECTS)
            .map(|subject| quoted(subject, 80))
            .collect();
        let mut items = vec![format!(
            "- {}, newest first: {}",
            count(branch.commits, "commit"),
            subjects.join(", ")
        )];
        items.extend(file_items(&branch.files));
        items
    }

    fn artifact_items(&self) -> Vec<String> {
        let artifacts = self.artifacts.iter();
        artifacts
            .map(|artifact| {
                format!(
                    "- {} ({})",
                    code(&shell_word(&artifact.name)),
                    size(artifact.size)
                )
            })
            .collect()
    }

    fn other_line_items(&self) -> Vec<String> {
        let mut items = Vec::new();
        for handoff in &self.other_lines {
            let words = quoted(words_of(handoff).unwrap_or_default(), 100);
            items.push(format!("- {}: {words}", self.byline(handoff)));
        }
        if self.hidden_lines > 0 {
            let hidden = count(self.hidden_lines, "line");
            items.push(format!(
                "- {hidden} not shown: merged or idle (`nests log`)"
            ));
        }
        items
    }

    fn relevant_memory(&self) -> Vec<String> {
        let item = |entry: &Entry| {
            format!(
                "- {} ({}, {})",
                quoted(&entry.headed_text(), 400),
                inline(&entry.id, 16),
                inline(&entry.provenance(self.time), 160)
            )
        };
        self.memory.relevant.iter().map(item).collect()
    }

    fn topics(&self) -> Vec<String> {
        let topics = self.memory.topics.iter();
        topics
            .map(|topic| format!("- {}: {}", code(&topic.path), quoted(&topic.summary, 240)))
            .collect()
    }
}

fn memory_section(file: &ResidentFile) -> Section {
    let mut items = Vec::new();
    for entry in &file.lines {
        let lines: Vec<_> = plain(entry).lines().map(quote_line).collect();
        items.push(lines.join("\n"));
    }
    Share::Memory.section(&file.title, "nests memory context", items)
}

fn file_items(files: &[ChangedFile]) -> Vec<String> {
    let shown = files.iter().take(MAX_FILES);
    let mut items: Vec<_> = shown
        .map(|file| format!("- {} {}", file.status, code(&file.path.to_string())))
        .collect();
    if files.len() > MAX_FILES {
        items.push(format!("- and {} more", files.len() - MAX_FILES));
    }
    items
}
