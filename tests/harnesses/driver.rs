//! Running one headless session of a real harness, with no account and no network.

use std::process::Command;

use serde_json::json;

use super::model::{Model, Step};
use crate::support::{Machine, Ran, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Harness {
    Claude,
    Codex,
    Gemini,
}

pub(super) struct Session {
    pub ran: Ran,
    /// What the harness sent to its model, oldest first.
    pub requests: Vec<String>,
}

impl Session {
    /// The context that the first request carried.
    #[track_caller]
    pub(super) fn context(&self) -> String {
        // Gemini CLI escapes angle brackets.
        let first = self.requests[0].replace("&lt;", "<").replace("&gt;", ">");
        let block = first
            .split_once("<nests-context>\n")
            .and_then(|(_, rest)| rest.split_once("</nests-context>"));
        block
            .unwrap_or_else(|| panic!("no context reached the model: {:?}", self.ran))
            .0
            .into()
    }

    /// The last request, which holds the result of every tool call.
    pub(super) fn results(&self) -> &str {
        self.requests.last().unwrap()
    }
}

/// Runs the calling test again in a network namespace that holds only loopback, and `test` there.
pub(super) fn offline(test: impl FnOnce()) {
    const INSIDE: &str = "NESTS_TEST_OFFLINE";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    // Codex's sandbox needs the real user id, and no capabilities left over.
    let (flags, launcher): (&[&str], _) = if rustix::process::geteuid().is_root() {
        (&[], "")
    } else {
        (
            &["--map-current-user", "--keep-caps"],
            "setpriv --ambient-caps=-all --inh-caps=-all",
        )
    };
    let script = format!("PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec {launcher} \"$@\"");
    let output = Command::new("unshare")
        .arg("--net")
        .args(flags)
        .args(["sh", "-c", &script, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([
            "--ignored",
            "--exact",
            std::thread::current().name().unwrap(),
        ])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && said.contains(" 1 passed"),
        "{said}"
    );
}

impl Harness {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    #[track_caller]
    pub(super) fn run(self, machine: &Machine, prompt: &str, steps: &[Step]) -> Session {
        let model = Model::start(self, &machine.root, steps);
        // Each session has settings of its own, so only Nests can carry anything to the next.
        let own = tempfile::tempdir_in(&machine.env["HOME"]).unwrap();
        let folder = own.path().to_str().unwrap();
        let (variables, flags): (&[(&str, &str)], _) = match self {
            Self::Claude => (
                &[
                    ("CLAUDE_CONFIG_DIR", folder),
                    ("ANTHROPIC_BASE_URL", &model.url),
                    ("ANTHROPIC_API_KEY", "none"),
                    ("CLAUDE_CODE_MAX_RETRIES", "0"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_TELEMETRY", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ],
                "--allowedTools Bash,Write,mcp__nests --permission-mode acceptEdits -p",
            ),
            Self::Codex => {
                machine.write(
                    own.path().join("config.toml"),
                    codex_settings(machine, &model.url),
                );
                (
                    &[("CODEX_HOME", folder)],
                    "exec --sandbox workspace-write --dangerously-bypass-hook-trust",
                )
            }
            Self::Gemini => {
                let settings = json!({
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "telemetry": {"enabled": false},
                });
                machine.write(
                    own.path().join(".gemini/settings.json"),
                    settings.to_string(),
                );
                (
                    &[
                        ("GEMINI_CLI_HOME", folder),
                        ("GOOGLE_GEMINI_BASE_URL", &model.url),
                        ("GEMINI_API_KEY", "none"),
                        ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                    ],
                    "--model gemini-2.5-pro --approval-mode yolo -p",
                )
            }
        };
        let machine = [("SHELL", "/bin/bash"), ("LANG", "C.UTF-8")]
            .iter()
            .chain(variables)
            .fold(machine.clone(), |machine, (name, value)| {
                machine.with(name, value)
            });
        let program = tool(&format!("harnesses/node_modules/.bin/{}", self.name()));
        let args: Vec<_> = ["-k5", "300", program.to_str().unwrap()]
            .into_iter()
            .chain(flags.split(' '))
            .chain([prompt])
            .collect();
        let session = Session {
            ran: machine.feed("timeout", &args, ""),
            requests: model.requests(),
        };
        let is_cut_off = matches!(steps.last(), Some(Step::UsageLimit));
        assert!(
            session.requests.len() >= steps.len().max(1) && (session.ran.code != 0) == is_cut_off,
            "{self:?}: {:?}",
            session.ran
        );
        session
    }
}

fn codex_settings(machine: &Machine, url: &str) -> String {
    let git_dir = machine.sh("git rev-parse --path-format=absolute --git-common-dir");
    let project = git_dir.trim().trim_end_matches("/.git");
    format!(
        r#"check_for_update_on_startup = false
model_provider = "scripted"
[analytics]
enabled = false
[feedback]
enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
[projects."{project}"]
trust_level = "trusted"
[sandbox_workspace_write]
exclude_slash_tmp = true
"#
    )
}
