//! `init` and `uninstall`.

use std::process::ExitCode;

use nests::harness::Harness;
use nests::init::{Initialised, SetUp};
use nests_engine::Result;
use nests_remote::client::{Consent, InitOptions};
use serde_json::json;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Nest's name [default: the repository's]
    #[arg(long, value_name = "SLUG")]
    name: Option<String>,
    /// A folder, a git remote's name, git+URL, s3://BUCKET/PREFIX or a server's URL; or the nests:// link of a Nest to join
    #[arg(long)]
    remote: Option<String>,
    /// Encrypt every copy that leaves this machine
    #[arg(long)]
    encrypt: bool,
    /// Allow plain pushes to this remote although Nests cannot tell who can read it
    #[arg(long, conflicts_with = "encrypt")]
    plain: bool,
    /// Allow plain pushes to a remote that anyone can read
    #[arg(long)]
    public: bool,
    /// Start a Nest apart from any that this repository has
    #[arg(long)]
    new: bool,
    /// Let a .nests/config.json that came with the repository allow secrets and raise limits
    #[arg(long)]
    trust_config: bool,
    /// Push in the background after each snapshot, checkpoint and memory write
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    auto_push: Option<bool>,
    /// Let checkpoints carry your prompts to other machines
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    share_prompts: Option<bool>,
    /// Send an agent back once if it stops with a claim that is contradicted, stale or backed by no run
    #[arg(long)]
    gate: bool,
    /// End that
    #[arg(long, conflicts_with = "gate")]
    no_gate: bool,
    #[command(flatten)]
    harnesses: Harnesses,
    /// Also register the MCP server with those harnesses
    #[arg(long)]
    mcp: bool,
    /// Set up the personal Nest instead
    #[arg(long, conflicts_with_all = ["codex", "claude", "gemini", "agent", "mcp", "gate", "no_gate"])]
    global: bool,
}

#[derive(clap::Args)]
pub(crate) struct Harnesses {
    /// Codex: AGENTS.md and .codex/
    #[arg(long)]
    codex: bool,
    /// Claude Code: CLAUDE.md, .claude/settings.json and .mcp.json
    #[arg(long)]
    claude: bool,
    /// Gemini CLI: GEMINI.md and .gemini/settings.json
    #[arg(long)]
    gemini: bool,
    /// Any other agent: AGENTS.md
    #[arg(long)]
    agent: bool,
}

impl Harnesses {
    fn chosen(&self) -> Vec<Harness> {
        let all = [
            (self.claude, Harness::Claude),
            (self.codex, Harness::Codex),
            (self.gemini, Harness::Gemini),
            (self.agent, Harness::Agent),
        ];
        all.into_iter()
            .filter_map(|(chosen, harness)| chosen.then_some(harness))
            .collect()
    }
}

pub(super) fn init(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let set_up = SetUp {
        nest: InitOptions {
            name: args.name.clone(),
            remote: args.remote.clone(),
            encrypt: args.encrypt,
            consent: Consent {
                plain: args.plain,
                public: args.public,
            },
            trust_config: args.trust_config,
            new: args.new,
            auto_push: args.auto_push,
            share_prompts: args.share_prompts,
        },
        harnesses: args.harnesses.chosen(),
        mcp: args.mcp,
        gate: (args.gate || args.no_gate).then_some(args.gate),
    };
    let Initialised {
        nest,
        created,
        harnesses,
        changed,
    } = nests::init::init(&here::client(ui, args.global)?, &set_up)?;

    let config = nest.config();
    let remote = config.remotes.first().map(|remote| &remote.location);
    if harnesses.contains(&Harness::Codex) || changed.contains(&".codex/hooks.json") {
        ui.note("Codex will ask you to review and trust these hooks (/hooks). Until you do, it skips them silently.");
    }
    if args.encrypt {
        ui.note(
            "Keep the key safe: without it nothing can be read. Show it with: nests key export",
        );
    }
    if args.remote.is_some() && !config.auto_push {
        ui.note(
            "To push by itself after each snapshot and checkpoint, run: nests init --auto-push",
        );
    }
    let result = json!({
        "nest": config.nest,
        "name": config.name,
        "remote": remote,
        "created": created,
        "encrypted": config.key_check.is_some(),
        "gate": config.gate,
        "changed": changed,
    });
    ui.show(&result, || {
        let place = remote.map_or("with no remote".into(), |remote| {
            format!("with the remote {remote}")
        });
        let first = format!(
            "{} nests://{}, {place}.",
            if created {
                "Created"
            } else {
                "This repository has"
            },
            config.name
        );
        let first = match set_up.gate {
            Some(true) => format!("{first}\nThe gate is on in this clone."),
            Some(false) => format!("{first}\nThe gate is off."),
            None => first,
        };
        changed
            .iter()
            .fold(first, |text, file| format!("{text}\nChanged {file}"))
    })
}

pub(super) fn uninstall(ui: &Ui, args: &Harnesses) -> Result<ExitCode> {
    let checkout = here::client(ui, false)?.checkout;
    let changed = nests::init::uninstall(&checkout, &args.chosen())?;
    ui.show(&json!({ "changed": changed }), || {
        changed
            .iter()
            .map(|file| format!("Changed {file}\n"))
            .reduce(|a, b| a + &b)
            .unwrap_or("Nothing was installed.".into())
    })
}
