//! The cases, put to the real task runners: a call and its steps must start the same commands.

#![cfg(unix)]

use std::path::Path;
use std::process::{Command, Stdio};

use super::on_disk::{git, write};
use super::{Body, Expansion, Project, Step, TASKS, Typed, cases};
use crate::evidence::project::UNKNOWN;
use crate::git::Checkout;

/// Stands for every check. It logs its folder and arguments, and fails on `say bad`.
const SAY: &str = "#!/bin/sh\necho \"$(pwd -P) $*\" >> \"${0%/*}/log\"\n[ \"$1\" != bad ]\n";
/// The task runners that are installed for this test.
const PROGRAMS: &str = "npm pnpm yarn bun deno node run-s npm-run-all concurrently turbo make just \
    mise task tox nox poe bash";

struct Sandbox<'a> {
    root: &'a Path,
    home: &'a Path,
}

impl Sandbox<'_> {
    fn succeeds(&self, words: &[String], folder: &str, env: &[(String, String)]) -> bool {
        let tools = std::env::var("NESTS_TEST_TOOLS").expect("set NESTS_TEST_TOOLS; see .ci/run");
        let path = format!(
            "{}:{tools}/tasks/bin:{tools}/packagers/node_modules/.bin:{tools}/venv/bin:{}",
            self.home.display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(self.root.join(folder));
        command.env_clear().env("PATH", path).env("HOME", self.home);
        command.env("MISE_TRUSTED_CONFIG_PATHS", self.root);
        command.env("pnpm_config_verify_deps_before_run", "false");
        for switch in [
            "CI",
            "DO_NOT_TRACK",
            "MISE_OFFLINE",
            "DENO_NO_UPDATE_CHECK",
            "VIRTUALENV_NO_PERIODIC_UPDATE",
        ] {
            command.env(switch, "1");
        }
        let output = command
            .envs(env.iter().cloned())
            .stdin(Stdio::null())
            .output();
        output
            .unwrap_or_else(|cause| panic!("{}: {cause}", words[0]))
            .status
            .success()
    }

    fn step_succeeds(&self, step: &Step, env: &[(String, String)]) -> bool {
        let Body::Shell(text) = &step.body else {
            unreachable!("only known steps are run");
        };
        let sign = |is_on| if is_on { "-o" } else { "+o" };
        let shell = [
            "bash",
            sign(step.errexit),
            "errexit",
            sign(step.pipefail),
            "pipefail",
            "-c",
            text,
            &step.task,
        ];
        let words = [&shell.map(str::to_owned)[..], &step.args].concat();
        self.succeeds(&words, &step.folder, &[env, &step.env].concat()) || step.ignored
    }

    fn take_log(&self) -> Vec<String> {
        let log = self.home.join("log");
        let text = std::fs::read_to_string(&log).unwrap_or_default();
        std::fs::write(log, "").unwrap();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }
}

fn is_known(step: &Step) -> bool {
    matches!(&step.body, Body::Shell(text) if !text.contains(UNKNOWN))
}

#[test]
#[ignore = "needs the task runners that .ci/run installs"]
fn task_runners_run_what_their_calls_expand_to() {
    let mut wrong = Vec::new();
    let mut compared = 0;
    for case in cases(&TASKS)
        .iter()
        .filter(|case| !case.title.ends_with("(not run)"))
    {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let sandbox = Sandbox {
            root: &top.join("repo"),
            home: &top.join("home"),
        };
        write(sandbox.home, "say", SAY);
        for (path, text) in &case.files {
            write(sandbox.root, path, text);
        }
        git(sandbox.root, &["init", "-q"]);
        for (line, _) in &case.commands {
            let typed = Typed::new(line);
            if !PROGRAMS.split_whitespace().any(|it| it == typed.words[0]) {
                continue;
            }
            let project = Project::on_disk(&Checkout::find(sandbox.root).unwrap());
            let (is_success, may_skip) = match project.expand(&typed.call()) {
                Some(Expansion::Missing(_)) => (false, false),
                Some(Expansion::Steps(steps)) if steps.iter().all(is_known) => (
                    steps
                        .iter()
                        .all(|step| sandbox.step_succeeds(step, &typed.env)),
                    steps.iter().any(|step| step.may_skip || step.cached),
                ),
                _ => continue,
            };
            let expected = (is_success, sandbox.take_log());
            let real = (
                sandbox.succeeds(&typed.words, &typed.folder, &typed.env),
                sandbox.take_log(),
            );
            let skipped_some =
                may_skip && real.0 && real.1.iter().all(|it| expected.1.contains(it));
            if real != expected && !skipped_some {
                wrong.push(format!(
                    "{line}\n  read as {expected:?}\n  ran as  {real:?}"
                ));
            }
            compared += 1;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(compared > 100, "only {compared} calls were compared");
}
