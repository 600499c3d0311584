//! One file per command: its arguments, and a function that calls the library and prints.

mod account;
mod artifact;
mod context;
mod continuation;
mod demo;
mod doctor;
mod evidence;
mod history;
mod hook;
mod init;
mod key;
mod manual;
mod memory;
mod recall;
mod remote;
mod restore;
mod rewind;
mod run;
mod serve;
mod share;
mod snapshot;
mod sync;
mod task;
mod team;
mod upkeep;

use std::process::ExitCode;

use nests::harness::Harness;
use nests_engine::Result;

pub(crate) use self::hook::hook;
pub(crate) use self::sync::standing;
use crate::ui::Ui;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Create this repository's Nest, or add a remote or a harness to it
    #[command(after_help = "Example:\n  nests init --remote origin --encrypt --claude --codex")]
    Init(init::Args),
    /// Start a harness with the task of the last session here, even if Nests was not set up
    #[command(after_help = "Example:\n  nests continue codex")]
    Continue(continuation::Args),
    /// Say how this checkout stands to its Nest, and what to run next
    #[command(after_help = "Example:\n  nests status")]
    Status(sync::StatusArgs),
    /// Fetch handoffs and memory, without touching your files
    #[command(after_help = "Example:\n  nests pull nests://my-project")]
    Pull(sync::PullArgs),
    /// Send what the remote lacks
    #[command(after_help = "Example:\n  nests push")]
    Push(sync::PushArgs),
    /// Print the startup context: the handoff, the verdicts and memory
    #[command(after_help = "Example:\n  nests context --for codex")]
    Context(context::Args),
    /// Show the task: what was asked, the answers, the plan, the steps and why work stopped
    #[command(after_help = "Example:\n  nests task")]
    Task(task::Args),
    /// Take up a session from the harness's own transcript, with no set-up beforehand
    #[command(after_help = "Example:\n  nests import")]
    Import(task::ImportArgs),
    /// Put a snapshot's branch, commits, index and files in place
    #[command(after_help = "Example:\n  nests restore --dry-run")]
    Restore(restore::Args),
    /// List the checkpoints that this worktree keeps
    #[command(after_help = "Example:\n  nests checkpoints --limit 20 -- src/parser.rs")]
    Checkpoints(rewind::ListArgs),
    /// Make the files and the index as they were at a checkpoint
    #[command(after_help = "Example:\n  nests rewind --dry-run")]
    Rewind(rewind::Args),
    /// Take back the last restore or rewind
    #[command(after_help = "Example:\n  nests undo")]
    Undo(restore::UndoArgs),
    /// Pull, restore and print the context
    #[command(after_help = "Example:\n  nests resume my-project-3f9a1c2b7d4e.nest")]
    Resume(restore::ResumeArgs),
    /// Run a command and record it as evidence
    #[command(after_help = "Example:\n  nests run -- cargo test")]
    Run(run::Args),
    /// Record a claim and print its verdict; it never runs the check
    #[command(
        after_help = "Example:\n  nests report \"the import is fixed\" --check './import-test.sh'"
    )]
    Report(evidence::ReportArgs),
    /// List the claims with their verdicts
    #[command(after_help = "Example:\n  nests claims --json")]
    Claims(evidence::ClaimsArgs),
    /// Show which checks pass and fail on this tree
    #[command(after_help = "Example:\n  nests checks --json")]
    Checks(evidence::ChecksArgs),
    /// List what was observed, or show one event with its output
    #[command(after_help = "Example:\n  nests events --limit 10")]
    Events(history::EventsArgs),
    /// Show the checks behind the claims and, once confirmed, run them here
    #[command(after_help = "Example:\n  nests verify --yes")]
    Verify(evidence::VerifyArgs),
    /// Attach files and folders to the handoff, and get them back
    #[command(subcommand, after_help = "Example:\n  nests artifact add report.html")]
    Artifact(artifact::Command),
    /// Record the handoff, the exact work and the evidence, locally
    #[command(after_help = "Example:\n  nests snapshot -m \"Parser done; test_dates still fails\"")]
    Snapshot(snapshot::Args),
    /// Push, and print a link for an agent and one for a person
    #[command(after_help = "Example:\n  nests share")]
    Share(share::Args),
    /// Answer a handoff without replacing it
    #[command(
        after_help = "Example:\n  nests comment \"The retry loop never ends if the token has expired\""
    )]
    Comment(snapshot::CommentArgs),
    /// Close a branch's handoffs; they stay in the log
    #[command(after_help = "Example:\n  nests done fix-dates")]
    Done(snapshot::DoneArgs),
    /// Show who works on what, in every worktree and on every machine
    #[command(after_help = "Example:\n  nests pull && nests agents")]
    Agents,
    /// Print the handoff, the board and the claims as Markdown for a pull request
    #[command(after_help = "Example:\n  nests summary --strict >> \"$GITHUB_STEP_SUMMARY\"")]
    Summary(team::SummaryArgs),
    /// List the snapshots of every branch
    #[command(after_help = "Example:\n  nests log --limit 10")]
    Log(history::LogArgs),
    /// Show one snapshot or checkpoint
    #[command(after_help = "Example:\n  nests show 3f9a1c")]
    Show(history::ShowArgs),
    /// Print a snapshot's uncommitted changes, or those between two, as a patch
    #[command(after_help = "Example:\n  nests diff | git apply")]
    Diff(history::DiffArgs),
    /// Show this Nest in a browser
    #[command(after_help = "Example:\n  nests open")]
    Open(serve::OpenArgs),
    /// Ask memory, handoffs, plans, prompts and failed commands a question
    #[command(after_help = "Example:\n  nests recall \"why did we stop retrying uploads?\"")]
    Recall(recall::Args),
    /// Add a fact to MEMORY.md, which every context loads
    #[command(
        after_help = "Example:\n  nests remember \"Integration tests need a running Postgres\""
    )]
    Remember(memory::RememberArgs),
    /// Save, search and tend durable memory
    #[command(after_help = "Example:\n  nests memory search \"retry policy\"")]
    Memory(memory::Args),
    /// Manage the Nest's remotes, and those where discovery looks
    #[command(after_help = "Example:\n  nests remote add --user team /mnt/nests")]
    Remote(remote::Args),
    /// Manage the members and the key of an encrypted Nest
    #[command(
        subcommand,
        after_help = "Example:\n  nests key add ~/.ssh/id_ed25519.pub --name me"
    )]
    Key(key::Command),
    /// Move a plain Nest to an encrypted copy, and delete the plain one from its remotes
    #[command(after_help = "Example:\n  nests encrypt")]
    Encrypt,
    /// Run a server for Nests, links and pages
    #[command(
        after_help = "Example:\n  nests serve --listen 127.0.0.1:7411 --store s3://bucket/nests"
    )]
    Serve(serve::Args),
    /// Sign in to a server with a token from stdin
    #[command(after_help = "Example:\n  nests login https://nests.example.com < token.txt")]
    Login(account::Server),
    /// Forget a server and its token
    #[command(after_help = "Example:\n  nests logout https://nests.example.com")]
    Logout(account::Server),
    /// Manage a server's tokens
    #[command(
        subcommand,
        after_help = "Example:\n  nests token create --role write --nest my-project"
    )]
    Token(account::TokenCommand),
    /// Handle one hook payload from stdin; always exits 0
    #[command(after_help = "Example:\n  nests hook claude < payload.json")]
    Hook {
        /// claude, codex, gemini, copilot, opencode or cursor
        harness: String,
    },
    /// Run an MCP server on stdio
    #[command(after_help = "Example:\n  nests mcp --for codex")]
    Mcp {
        /// The harness that it serves, if its environment does not say
        #[arg(long = "for", value_name = "HARNESS")]
        harness: Option<Harness>,
    },
    /// Check git, hooks and remotes, and give the fix for each problem
    #[command(after_help = "Example:\n  nests doctor")]
    Doctor(doctor::Args),
    /// Remove what init wrote for a harness, and nothing else
    #[command(after_help = "Example:\n  nests uninstall --codex")]
    Uninstall(init::UninstallArgs),
    /// Check every object and signature
    #[command(after_help = "Example:\n  nests fsck --repair")]
    Fsck(upkeep::FsckArgs),
    /// Compact, and delete what nothing refers to, here and on the remote
    #[command(after_help = "Example:\n  nests gc --grace 7d")]
    Gc(upkeep::GcArgs),
    /// Erase a secret or an artifact, here and on the remote
    #[command(after_help = "Example:\n  nests purge --text-file leaked.txt --force")]
    Purge(upkeep::PurgeArgs),
    /// Run a real handoff between two clones in a temporary folder
    #[command(after_help = "Example:\n  nests demo")]
    Demo,
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  nests completions bash > ~/.local/share/bash-completion/completions/nests"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages to a folder, or print the command reference
    #[command(after_help = "Example:\n  nests manual ~/.local/share/man/man1")]
    Manual(manual::Args),
}

impl Command {
    pub(crate) fn run(self, ui: &Ui) -> Result<ExitCode> {
        match self {
            Self::Init(args) => init::init(ui, &args),
            Self::Continue(args) => continuation::carry_on(ui, args),
            Self::Status(args) => sync::status(ui, &args),
            Self::Pull(args) => sync::pull(ui, &args),
            Self::Push(args) => sync::push(ui, &args),
            Self::Context(args) => context::context(ui, &args),
            Self::Task(args) => task::task(ui, &args),
            Self::Import(args) => task::import(ui, &args),
            Self::Restore(args) => restore::restore(ui, args),
            Self::Checkpoints(args) => rewind::checkpoints(ui, &args),
            Self::Rewind(args) => rewind::rewind(ui, &args),
            Self::Undo(args) => restore::undo(ui, &args),
            Self::Resume(args) => restore::resume(ui, args),
            Self::Run(args) => run::run(ui, args),
            Self::Report(args) => evidence::report(ui, args),
            Self::Claims(args) => evidence::claims(ui, &args),
            Self::Checks(args) => evidence::checks(ui, &args),
            Self::Events(args) => history::events(ui, &args),
            Self::Verify(args) => evidence::verify(ui, &args),
            Self::Artifact(command) => command.run(ui),
            Self::Snapshot(args) => snapshot::snapshot(ui, args),
            Self::Share(args) => share::share(ui, args),
            Self::Comment(args) => snapshot::comment(ui, args),
            Self::Done(args) => snapshot::done(ui, &args),
            Self::Agents => team::agents(ui),
            Self::Summary(args) => team::summary(ui, &args),
            Self::Log(args) => history::log(ui, &args),
            Self::Show(args) => history::show(ui, &args),
            Self::Diff(args) => history::diff(ui, &args),
            Self::Open(args) => serve::open(ui, &args),
            Self::Recall(args) => recall::recall(ui, &args),
            Self::Remember(args) => memory::remember(ui, args),
            Self::Memory(args) => memory::memory(ui, args),
            Self::Remote(args) => remote::remote(ui, args),
            Self::Key(command) => command.run(ui),
            Self::Serve(args) => serve::serve(ui, &args),
            Self::Login(server) => account::login(ui, &server),
            Self::Logout(server) => account::logout(ui, &server),
            Self::Token(command) => command.run(ui),
            Self::Hook { harness } => Ok(hook(&harness)),
            Self::Mcp { harness } => crate::mcp::serve(harness),
            Self::Doctor(args) => doctor::doctor(ui, &args),
            Self::Encrypt => key::encrypt(ui),
            Self::Uninstall(args) => init::uninstall(ui, &args),
            Self::Fsck(args) => upkeep::fsck(ui, &args),
            Self::Gc(args) => upkeep::gc(ui, &args),
            Self::Purge(args) => upkeep::purge(ui, &args),
            Self::Demo => demo::demo(ui),
            Self::Completions { shell } => manual::completions(ui, shell),
            Self::Manual(args) => manual::manual(ui, &args),
        }
    }
}
