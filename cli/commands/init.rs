//! `init` and `uninstall`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_remote::client::InitOptions;
use serde_json::json;

use crate::harness::{Harness, install};
use crate::session::{Session, client};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Nest's name [default: the repository's]
    #[arg(long, value_name = "SLUG")]
    name: Option<String>,
    /// A folder, a git remote's name, git+URL, s3://BUCKET/PREFIX or a server's URL
    #[arg(long)]
    remote: Option<String>,
    /// Encrypt every copy that leaves this machine
    #[arg(long)]
    encrypt: bool,
    /// Allow plain pushes to a git repository that anyone can read
    #[arg(long)]
    public: bool,
    /// Start a Nest apart from any that this repository has
    #[arg(long)]
    new: bool,
    /// Push in the background after each snapshot, checkpoint and memory write
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    auto_push: Option<bool>,
    /// Let checkpoints carry your prompts to other machines
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    share_prompts: Option<bool>,
    #[command(flatten)]
    harnesses: Harnesses,
    /// Also register the MCP server with those harnesses
    #[arg(long)]
    mcp: bool,
    /// Set up the personal Nest instead
    #[arg(long, conflicts_with_all = ["codex", "claude", "gemini", "agent", "mcp"])]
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
    let client = client(ui, args.global)?;
    let mut harnesses = args.harnesses.chosen();
    if args.mcp && harnesses.is_empty() {
        harnesses.extend(
            Harness::HOOKED
                .into_iter()
                .filter(|harness| install::has_hooks(&client.checkout.root, *harness)),
        );
        harnesses.first().ok_or_else(|| {
            nests_engine::ErrorKind::Usage
                .error("--mcp needs a harness to register with")
                .with_hint("Add --claude, --codex or --gemini.")
        })?;
    }
    // Every file is read first, so that one which cannot be parsed stops it all.
    let edits = install::plan(&client.checkout, &harnesses, args.mcp)?;
    let mut options = InitOptions::default();
    (options.name, options.remote) = (args.name.clone(), args.remote.clone());
    (options.encrypt, options.public, options.new) = (args.encrypt, args.public, args.new);
    (options.auto_push, options.share_prompts) = (args.auto_push, args.share_prompts);
    let (nest, created) = client.init(&options)?;
    let nest = Session::with(ui, client, nest);
    let changed = install::apply(&nest.checkout, edits)?;

    let config = nest.config();
    let remote = config.remotes.first().map(|remote| &remote.location);
    if harnesses.contains(&Harness::Codex) {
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
    let result = json!({"nest": config.nest, "name": config.name, "remote": remote, "created": created, "encrypted": config.key_check.is_some(), "changed": changed});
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
        changed
            .iter()
            .fold(first, |text, file| format!("{text}\nChanged {file}"))
    })
}

pub(super) fn uninstall(ui: &Ui, args: &Harnesses) -> Result<ExitCode> {
    let checkout = client(ui, false)?.checkout;
    let harnesses = Some(args.chosen())
        .filter(|chosen| !chosen.is_empty())
        .unwrap_or_else(|| [&Harness::HOOKED[..], &[Harness::Agent]].concat());
    let changed = install::uninstall(&checkout, &harnesses)?;
    ui.show(&json!({ "changed": changed }), || {
        changed
            .iter()
            .map(|file| format!("Changed {file}\n"))
            .reduce(|a, b| a + &b)
            .unwrap_or("Nothing was installed.".into())
    })
}
