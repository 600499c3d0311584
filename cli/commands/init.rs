//! `init` and `uninstall`.

use std::path::PathBuf;
use std::process::ExitCode;

use nests::harness::Harness;
use nests::init::{Initialised, SetUp};
use nests_engine::text::shell_word;
use nests_engine::{Nest, Result};
use nests_remote::client::{Consent, InitOptions};
use serde_json::json;

use crate::ui::Ui;
use crate::{here, input};

const CODEX_ASKS: &str = "Codex will ask you to review and trust these hooks (/hooks). Until you do, it skips them silently.";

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
    /// Set the harnesses up in your own settings, for every repository that has a Nest
    #[arg(long, conflicts_with_all = ["name", "remote", "encrypt", "plain", "public", "new", "trust_config", "auto_push", "share_prompts", "gate", "no_gate", "agent"])]
    user: bool,
    /// Set up the personal Nest instead
    #[arg(long, conflicts_with_all = ["codex", "claude", "gemini", "copilot", "opencode", "cursor", "agent", "user", "mcp", "gate", "no_gate"])]
    global: bool,
}

#[derive(clap::Args)]
pub(crate) struct UninstallArgs {
    #[command(flatten)]
    harnesses: Harnesses,
    /// Remove it from your own settings instead
    #[arg(long)]
    user: bool,
}

#[derive(clap::Args)]
struct Harnesses {
    /// Codex: AGENTS.md and .codex/
    #[arg(long)]
    codex: bool,
    /// Claude Code: CLAUDE.md, .claude/settings.json and .mcp.json
    #[arg(long)]
    claude: bool,
    /// Gemini CLI: GEMINI.md and .gemini/settings.json
    #[arg(long)]
    gemini: bool,
    /// Copilot CLI: AGENTS.md, .github/hooks/nests.json and .github/mcp.json
    #[arg(long)]
    copilot: bool,
    /// OpenCode: AGENTS.md and .opencode/
    #[arg(long)]
    opencode: bool,
    /// Cursor: AGENTS.md and .cursor/
    #[arg(long)]
    cursor: bool,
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
            (self.copilot, Harness::Copilot),
            (self.opencode, Harness::OpenCode),
            (self.cursor, Harness::Cursor),
            (self.agent, Harness::Agent),
        ];
        all.into_iter()
            .filter_map(|(chosen, harness)| chosen.then_some(harness))
            .collect()
    }
}

pub(super) fn init(ui: &Ui, args: &Args) -> Result<ExitCode> {
    if args.user {
        return init_for_user(ui, args);
    }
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
        mut nest,
        created,
        harnesses,
        changed,
    } = nests::init::init(&here::client(ui, args.global)?, &set_up)?;
    let has_new_remote = args.remote.is_some() && !args.global;
    if has_new_remote && input::can_ask(ui) {
        offer_to_send(ui, args, &mut nest)?;
    }

    let config = nest.config();
    let remote = config.remotes.first().map(|remote| &remote.location);
    if harnesses.contains(&Harness::Codex) || changed.contains(&".codex/hooks.json".into()) {
        ui.note(CODEX_ASKS);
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
    if has_new_remote && let Some(remote) = remote {
        ui.note(&for_next_machine(remote, config.key_check.is_some()));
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
        format!("{first}\n{}", changes(&changed))
    })
}

/// An agent that is cut off cannot push, and the next one needs to know what was asked.
fn offer_to_send(ui: &Ui, args: &Args, nest: &mut Nest) -> Result<()> {
    if args.auto_push.is_none() && !nest.config().auto_push {
        let question = "An agent that is cut off cannot push. Push after each checkpoint?";
        let auto_push = input::ask(ui, question, true)?;
        nest.update_config(|config| config.auto_push = auto_push)?;
    }
    if args.share_prompts.is_none() && !nest.config().share_prompts {
        let question = "Send your prompts too, so that the next machine knows the task? Whoever can read this Nest can read them.";
        let share_prompts = input::ask(ui, question, false)?;
        nest.update_config(|config| config.share_prompts = share_prompts)?;
    }
    Ok(())
}

fn for_next_machine(remote: &str, is_encrypted: bool) -> String {
    let mut text = "On the next machine, in a clone of this repository, run:\n".to_owned();
    if is_encrypted {
        text += "  nests key import    # and paste what `nests key export` prints here\n";
    }
    text + "  nests resume " + &shell_word(remote)
}

fn init_for_user(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let harnesses = args.harnesses.chosen();
    let changed = nests::init::init_for_user(&harnesses, args.mcp)?;
    if harnesses.contains(&Harness::Codex) {
        ui.note(CODEX_ASKS);
    }
    if here::nest_if_any(ui).is_none() {
        ui.note("The hooks act only where there is a Nest. To give a repository one, run there: nests init");
    }
    show_changes(ui, &changed, "Your settings have it already.")
}

pub(super) fn uninstall(ui: &Ui, args: &UninstallArgs) -> Result<ExitCode> {
    let harnesses = args.harnesses.chosen();
    let mut checkout = None;
    if !args.user {
        checkout = Some(here::client(ui, false)?.checkout);
    }
    let changed = nests::init::uninstall(checkout.as_ref(), &harnesses)?;
    if !args.user && nests::init::user_has_hooks(&harnesses) {
        ui.note("Your own settings have hooks too. To remove those, add --user.");
    }
    show_changes(ui, &changed, "Nothing was installed.")
}

fn show_changes(ui: &Ui, changed: &[PathBuf], none: &str) -> Result<ExitCode> {
    ui.show(&json!({ "changed": changed }), || match changed {
        [] => none.into(),
        _ => changes(changed),
    })
}

fn changes(files: &[PathBuf]) -> String {
    let line = |file: &PathBuf| format!("Changed {}\n", file.display());
    files.iter().map(line).collect()
}
