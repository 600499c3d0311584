//! Results as text, for those that both a command and an MCP tool show.

use nests_engine::artifacts::ArtifactItem;
use nests_engine::evidence::{BoardRow, Judged, Outcome, Verdict};
use nests_engine::history::Agent;
use nests_engine::history::{CommentItem, Details, EventItem, Taken};
use nests_engine::memory::{Entry, Saved};
use nests_engine::object::Skipped;
use nests_engine::recall::Hit;
use nests_engine::text::{count, one_line, plain, size, some_of};
use nests_engine::{Nest, Time};
use nests_remote::client::Shared;

/// What someone wrote, set in so that it cannot pass for Nests' own lines.
pub(crate) fn quoted(text: &str) -> String {
    plain(text)
        .lines()
        .map(|line| format!("  | {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn claim(claim: &Judged) -> String {
    let mut lines = vec![format!(
        "{}: \"{}\" ({}, {})",
        claim.verdict,
        one_line(&claim.text, 200),
        one_line(&claim.actor, 64),
        claim.id.short()
    )];
    lines.push(format!("  {}", one_line(&claim.reason, 1000)));
    if matches!(claim.verdict, Verdict::Contradicted | Verdict::Stale) {
        lines.extend(
            claim
                .runs
                .iter()
                .take(2)
                .flat_map(|run| &run.lines)
                .map(|line| quoted(&one_line(line, 200))),
        );
    }
    let to_run = claim
        .checks
        .iter()
        .filter(|_| claim.verdict != Verdict::Supported);
    lines.extend(to_run.map(|check| {
        format!(
            "  Run: nests run --shell {}",
            nests_engine::text::shell_word(&one_line(check, 400))
        )
    }));
    lines.join("\n")
}

pub(crate) fn check(row: &BoardRow) -> String {
    let mut lines = vec![format!(
        "{}: {} ({}, {})",
        row.standing(),
        one_line(&row.command, 200),
        one_line(&row.circumstances(&row.time.ago(Time::now())), 300),
        row.event.short()
    )];
    for remark in row.remarks() {
        lines.push(format!("  {}", one_line(remark, 400)));
    }
    if row.outcome != Outcome::Passed {
        lines.extend(row.lines.iter().map(|line| quoted(&one_line(line, 200))));
    }
    lines.join("\n")
}

pub(crate) fn event_line(event: &EventItem) -> String {
    let outcome = match event.exit_code {
        _ if event.interrupted => "interrupted".into(),
        Some(code) => format!("exit {code}"),
        None if event.command.is_some() => "exit unknown".into(),
        None => one_line(&event.kind, 20),
    };
    let what = match &event.command {
        Some(command) if event.folder.is_empty() => one_line(command, 120),
        Some(command) => format!(
            "{}  (in {})",
            one_line(command, 120),
            one_line(&event.folder, 120)
        ),
        None => some_of(&event.paths, 5),
    };
    let actor = one_line(&event.actor, 64);
    format!(
        "{}  {}  {actor}  {outcome}  {what}",
        event.id.short(),
        event.time
    )
}

pub(crate) fn event(event: &EventItem) -> String {
    let mut lines = vec![event_line(event), format!("Observed {}.", event.observed)];
    let Some(command) = &event.command else {
        lines.extend(event.paths.iter().map(|path| quoted(&path.to_string())));
        return lines.join("\n");
    };
    lines.push(format!("Command:\n{}", quoted(command)));
    lines.push(match event.output.as_deref() {
        None => "Its output is not stored here.".into(),
        Some("") => "It printed nothing.".into(),
        Some(output) => format!("Output:\n{}", quoted(output)),
    });
    lines.join("\n")
}

pub(crate) fn skipped(files: &[Skipped]) -> impl Iterator<Item = String> {
    files.iter().map(|file| {
        format!(
            "Skipped {}: {}",
            one_line(&file.path.to_string(), 200),
            one_line(&file.reason, 300)
        )
    })
}

pub(crate) fn carried(details: &Details) -> Vec<String> {
    let work = &details.work;
    let amounts = [
        (work.files.len(), "changed file"),
        (work.commits, "unpushed commit"),
        (details.artifacts.len(), "artifact"),
    ];
    let amounts: Vec<_> = amounts
        .iter()
        .enumerate()
        .filter(|(at, (n, _))| *at == 0 || *n > 0)
        .map(|(_, (n, noun))| count(*n, noun))
        .collect();
    let kind = if details.summary.checkpoint {
        "Checkpoint"
    } else {
        "Snapshot"
    };
    let branch = one_line(
        details
            .summary
            .branch
            .as_deref()
            .unwrap_or("a detached HEAD"),
        120,
    );
    let mut lines = vec![format!(
        "{kind} {} on {branch}: {}",
        details.summary.id.short(),
        amounts.join(", ")
    )];
    lines.extend(work.flattened.as_ref().map(|why| {
        format!(
            "The unpushed commits were flattened into file changes, because {}.",
            one_line(why, 300)
        )
    }));
    lines.extend(skipped(&work.skipped));
    lines
}

pub(crate) fn taken(taken: &Taken) -> String {
    let mut lines = carried(&taken.details);
    lines.extend(
        taken
            .claims
            .iter()
            .filter(|judged| matches!(judged.verdict, Verdict::Contradicted | Verdict::Stale))
            .map(claim),
    );
    let with = |verdict| {
        taken
            .claims
            .iter()
            .filter(|judged| judged.verdict == verdict)
            .count()
    };
    let rest = [Verdict::Supported, Verdict::Unverified]
        .into_iter()
        .filter(|verdict| with(*verdict) > 0);
    lines.extend(
        rest.map(|verdict| format!("{} {verdict}", count(with(verdict), "claim")))
            .reduce(|a, b| format!("{a}, {b}")),
    );
    lines.join("\n")
}

pub(crate) fn commented(nest: &Nest, comment: &CommentItem) -> String {
    let config = nest.config();
    let how = match (config.remotes.is_empty(), config.auto_push) {
        (true, _) => " It goes with: nests share",
        (false, false) => " To send it: nests push",
        (false, true) => "",
    };
    format!("Commented on {}.{how}", comment.on.short())
}

pub(crate) fn artifact(item: &ArtifactItem) -> String {
    format!(
        "{}  {}  sha256 {}",
        one_line(&item.name, 255),
        size(item.size),
        one_line(&item.sha256, 64)
    )
}

pub(crate) fn links(shared: &Shared) -> String {
    format!(
        "Agent link: {}\nHuman link: {}",
        shared.agent_link, shared.human_link
    )
}

pub(crate) fn audience(shared: &Shared) -> String {
    match shared.committed_secrets.as_slice() {
        [] => shared.audience.clone(),
        paths => format!(
            "{}\nThese carried files hold a secret that was already committed: {}",
            shared.audience,
            some_of(paths, 20)
        ),
    }
}

pub(crate) fn entry(entry: &Entry) -> String {
    let scope = (entry.scope != "project").then(|| entry.scope.to_owned());
    let labels: Vec<_> = scope
        .into_iter()
        .chain([entry.kind.clone()])
        .chain(entry.tags.iter().map(|tag| format!("#{tag}")))
        .collect();
    let heading = format!(
        "{} {} (said by {})",
        entry.id,
        labels.join(" "),
        entry.provenance(Time::now())
    );
    format!(
        "{}\n{}",
        one_line(&heading, 400),
        quoted(&entry.headed_text())
    )
}

pub(crate) fn saved(saved: &Saved) -> String {
    let mut lines = vec![format!(
        "{} {} in {}",
        if saved.created {
            "Saved"
        } else {
            "Already saved as"
        },
        saved.entry.id,
        saved.entry.file
    )];
    lines.extend(saved.similar.iter().map(|other| {
        format!(
            "It is similar to {0}: \"{1}\". To correct that one instead: nests memory update {0} --text TEXT",
            other.id,
            one_line(&other.text, 100)
        )
    }));
    lines.join("\n")
}

/// One agent's work, in a few lines.
pub(crate) fn agent(agent: &Agent) -> String {
    let branch = one_line(agent.branch.as_deref().unwrap_or("HEAD"), 80);
    let mut lines = vec![format!(
        "{:<11}  {branch}  {} on {}, {}, {}",
        agent.state.name(),
        one_line(&agent.actor, 64),
        agent.machine,
        agent.time.ago(Time::now()),
        count(agent.files.len(), "file")
    )];
    if !agent.task.is_empty() {
        lines.push(format!("> {}", agent.task));
    }
    let checks: Vec<_> = agent
        .checks
        .iter()
        .map(|row| format!("{}: {}", row.standing(), one_line(&row.command, 60)))
        .collect();
    let claims: Vec<_> = agent
        .false_claims
        .iter()
        .map(|claim| format!("\"{}\"", one_line(claim, 80)))
        .collect();
    let overlaps: Vec<_> = agent
        .overlaps
        .iter()
        .map(|path| one_line(&path.to_string(), 80))
        .collect();
    for (label, items) in [
        ("Checks", checks),
        ("False claims", claims),
        ("Overlaps", overlaps),
    ] {
        if !items.is_empty() {
            lines.push(format!("{label}: {}", some_of(&items, 3)));
        }
    }
    lines.push(format!("Take it up: {}", agent.take_up));
    lines.join("\n  ")
}

fn hit_with(hit: &Hit, text: &str) -> String {
    let mut notes = vec![one_line(&hit.actor, 64)];
    notes.extend(hit.time.map(|time| time.to_string()));
    notes.extend(hit.stale.then(|| "stale: its files have changed".into()));
    let heading = hit
        .heading
        .as_ref()
        .map(|heading| format!("[{heading}] "))
        .unwrap_or_default();
    let mut lines = vec![
        format!(
            "{} ({}): {}",
            hit.kind.name(),
            notes.join(", "),
            one_line(&hit.show, 100)
        ),
        quoted(&(heading + text)),
    ];
    lines.extend(
        hit.verdicts
            .iter()
            .map(|claim| format!("{}: {}", claim.verdict, one_line(&claim.text, 100))),
    );
    lines.join("\n")
}

pub(crate) fn hit(hit: &Hit) -> String {
    hit_with(hit, &hit.snippet)
}

pub(crate) fn whole_hit(hit: &Hit) -> String {
    hit_with(hit, &hit.text)
}

/// To end the line of a token or a link.
pub(crate) fn name_and_use(name: Option<&str>, last_used: Option<Time>) -> String {
    let used = last_used.map_or("never used".into(), |time| format!("last used {time}"));
    format!("  {used}  {}", one_line(name.unwrap_or_default(), 64))
        .trim_end()
        .into()
}
