//! The list of commands in `nests --help`, grouped by job.

use clap::Subcommand as _;

use crate::commands::Command;

const GROUPS: [(&str, &[&str]); 9] = [
    (
        "Start here",
        &["continue", "init", "snapshot", "share", "resume"],
    ),
    (
        "See where things stand",
        &[
            "status", "context", "task", "agents", "log", "show", "diff", "open",
        ],
    ),
    (
        "Evidence",
        &["run", "report", "claims", "checks", "verify", "events"],
    ),
    ("Go back", &["checkpoints", "rewind", "restore", "undo"]),
    (
        "Hand over and review",
        &["import", "artifact", "comment", "summary", "done"],
    ),
    ("Memory", &["recall", "remember", "memory"]),
    (
        "Remotes and servers",
        &[
            "push", "pull", "remote", "key", "encrypt", "serve", "login", "logout", "token",
        ],
    ),
    ("Upkeep", &["doctor", "fsck", "gc", "purge", "uninstall"]),
    ("Tools", &["demo", "hook", "mcp", "completions", "manual"]),
];

pub(crate) fn template() -> String {
    let commands = Command::augment_subcommands(clap::Command::new("nests"));
    let styles = clap::builder::Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut text = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        text += &format!("\n{header}{heading}:{header:#}\n");
        for name in names {
            let about = commands
                .find_subcommand(name)
                .and_then(clap::Command::get_about);
            text += &format!(
                "  {literal}{name:12}{literal:#} {}\n",
                about.cloned().unwrap_or_default()
            );
        }
    }
    text + &format!("\n{header}Global options:{header:#}\n{{options}}{{after-help}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let commands = Command::augment_subcommands(clap::Command::new("nests"));
        let mut defined: Vec<_> = commands
            .get_subcommands()
            .map(clap::Command::get_name)
            .collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, defined);
    }
}
