//! `demo`: a real handoff between two clones, by running this program as any user would.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use nests_engine::git::git_command;
use nests_engine::text::shell_word;
use nests_engine::{AtPath as _, ErrorKind, Result, disk};
use serde_json::json;

use crate::ui::Ui;

const LIBRARY: &str = "slug() {\n  echo \"$1\" | tr 'A-Z ' 'a-z-'\n}\n";
const HALF_FIXED: &str = "slug() {\n  echo \"$1\" | tr 'A-Z ' 'a-z-' | tr -d '!'\n}\n";
const FIXED: &str = "slug() {\n  echo \"$1\" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9-'\n}\n";
const TEST: &str = ". ./slug.sh\nfor title in 'Hello World!' 'Hello, World'; do\n  got=$(slug \"$title\")\n  [ \"$got\" = hello-world ] || { echo \"FAIL: '$title' gave '$got'\"; exit 1; }\ndone\necho '2 tests passed'\n";

struct Demo<'a> {
    ui: &'a Ui,
    folder: PathBuf,
    steps: Vec<serde_json::Value>,
}

impl Demo<'_> {
    fn say(&self, text: &str) -> Result<ExitCode> {
        self.ui
            .raw(if self.ui.json { &[] } else { text.as_bytes() })
    }

    /// Keeps the user's own git and Nests settings out of it.
    fn isolate(&self, command: &mut Command, machine: &str) {
        for (name, _) in std::env::vars_os().filter(|(name, _)| {
            ["NESTS_", "GIT_CONFIG"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
        }) {
            command.env_remove(name);
        }
        command
            .env("NESTS_HOME", self.folder.join(format!("home-{machine}")))
            .env("NESTS_ACTOR", format!("agent-{machine}"));
        command
            .env("GIT_CONFIG_GLOBAL", self.folder.join("gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(Stdio::null());
    }

    fn git(&self, folder: &str, args: &[&str]) -> Result<()> {
        let mut git = git_command(&self.folder.join(folder));
        self.isolate(&mut git, "git");
        let output = git.args(args).output().at("git")?;
        if output.status.success() {
            Ok(())
        } else {
            Err(ErrorKind::Git.error(String::from_utf8_lossy(&output.stderr)))
        }
    }

    fn edit(&self, machine: &str, file: &str, text: &str) -> Result<()> {
        self.say(&format!("\n{machine}$ edit {file}\n"))?;
        disk::write(&self.folder.join(machine).join(file), text.as_bytes())
    }

    /// Runs `nests` in a clone, shows what it printed, and stops unless that holds `expected`.
    fn nests(&mut self, machine: &str, args: &[&str], expected: &str) -> Result<()> {
        let mut command = Command::new(std::env::current_exe().at("nests")?);
        self.isolate(&mut command, machine);
        let output = command
            .args(args)
            .current_dir(self.folder.join(machine))
            .output()
            .at("nests")?;
        let printed =
            String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        let line = format!(
            "nests {}",
            args.iter()
                .map(|arg| shell_word(arg))
                .collect::<Vec<_>>()
                .join(" ")
        );
        self.say(&format!("\n{machine}$ {line}\n{printed}"))?;
        self.steps
            .push(json!({"clone": machine, "command": line, "output": printed}));
        self.require(expected)
    }

    /// Stops unless the last step printed `expected`.
    fn require(&self, expected: &str) -> Result<()> {
        let field = |name| {
            self.steps
                .last()
                .and_then(|step| step[name].as_str())
                .unwrap_or_default()
        };
        let line = field("command");
        let printed = field("output");
        if printed.contains(expected) {
            return Ok(());
        }
        let problem = format!("the demo expected {expected:?} from `{line}`, and got: {printed}");
        Err(ErrorKind::Io.error(problem).with_hint("Run: nests doctor"))
    }

    fn set_up(&self) -> Result<()> {
        disk::write(
            &self.folder.join("gitconfig"),
            b"[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n",
        )?;
        self.git("", &["init", "--bare", "slugs.git"])?;
        self.git("", &["clone", "slugs.git", "a"])?;
        disk::write(&self.folder.join("a/slug.sh"), LIBRARY.as_bytes())?;
        let steps: [&[&str]; 3] = [
            &["add", "."],
            &["commit", "-m", "Add slug"],
            &["push", "origin", "main"],
        ];
        steps.into_iter().try_for_each(|args| self.git("a", args))?;
        self.git("", &["clone", "slugs.git", "b"])
    }
}

pub(super) fn demo(ui: &Ui) -> Result<ExitCode> {
    let temp = tempfile::Builder::new()
        .prefix("nests-demo-")
        .tempdir()
        .at(std::env::temp_dir())?;
    let mut demo = Demo {
        ui,
        folder: Path::canonicalize(temp.path()).at(temp.path())?,
        steps: Vec::new(),
    };
    demo.set_up()?;
    let test = ["run", "--", "sh", "test.sh"];

    demo.say("# Two clones of one repository, as on two machines. Agent A starts a fix, and hands it over too hopefully.\n")?;
    demo.nests("a", &["init", "--remote", "origin"], "Created")?;
    demo.edit("a", "test.sh", TEST)?;
    demo.edit("a", "slug.sh", HALF_FIXED)?;
    demo.nests("a", &test, "FAIL")?;
    demo.nests(
        "a",
        &["report", "the tests pass", "--check", "sh test.sh"],
        "contradicted",
    )?;
    demo.nests(
        "a",
        &[
            "snapshot",
            "-m",
            "Make slug() drop punctuation. Added test.sh; nothing is committed yet.",
        ],
        "2 changed files",
    )?;
    demo.nests("a", &["push"], "Pushed")?;

    demo.say("\n# Agent B has a fresh clone and has been told nothing.\n")?;
    demo.nests("b", &["status"], "Discovered remote")?;
    demo.nests("b", &["resume"], "False (contradicted)")?;
    demo.require("- failed: `sh test.sh`")?;
    demo.edit("b", "slug.sh", FIXED)?;
    demo.nests("b", &["claims"], "stale")?;
    demo.nests("b", &test, "2 tests passed")?;
    demo.nests(
        "b",
        &["report", "the tests pass", "--check", "sh test.sh"],
        "supported",
    )?;
    demo.nests(
        "b",
        &[
            "snapshot",
            "-m",
            "slug() keeps only letters, digits and dashes.",
        ],
        "Snapshot",
    )?;
    demo.nests("b", &["push"], "Pushed")?;

    demo.say("\n# A still holds its old edits, and takes B's work back.\n")?;
    demo.nests("a", &["status"], "Remote differs")?;
    demo.nests("a", &["resume"], "Proven (supported)")?;
    demo.require("- passed: `sh test.sh`")?;
    ui.show(&json!({ "steps": demo.steps }), || {
        "\nThe work went from A to B and back, with no commit and no server. Try it here: nests init".into()
    })
}
