//! Running one headless session of a real harness, with no account and no network.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::model::{Model, Step};
use crate::support::{Machine, NESTS, Ran, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Harness {
    Claude,
    Codex,
    Gemini,
    Copilot,
    OpenCode,
    OpenCode1,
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
            Self::Copilot => "copilot",
            Self::OpenCode | Self::OpenCode1 => "opencode",
        }
    }

    /// Each session has settings of its own, so only Nests can carry anything to the next.
    #[track_caller]
    pub(super) fn run(self, machine: &Machine, prompt: &str, steps: &[Step]) -> Session {
        let own = tempfile::tempdir_in(&machine.env["HOME"]).unwrap();
        self.session(machine, own.path(), Some(prompt), steps)
    }

    /// With the settings, and the transcript, in their usual places under HOME.
    #[track_caller]
    pub(super) fn run_at_home(self, machine: &Machine, prompt: &str, steps: &[Step]) -> Session {
        self.session(machine, machine.env["HOME"].as_ref(), Some(prompt), steps)
    }

    /// Started by `nests continue`.
    #[track_caller]
    pub(super) fn continues(self, machine: &Machine, steps: &[Step]) -> Session {
        self.session(machine, machine.env["HOME"].as_ref(), None, steps)
    }

    #[track_caller]
    fn session(
        self,
        machine: &Machine,
        home: &Path,
        prompt: Option<&str>,
        steps: &[Step],
    ) -> Session {
        let model = Model::start(self, &machine.root, steps);
        let programs = tool(match self {
            Self::OpenCode1 => "opencode-1/node_modules/.bin",
            _ => "harnesses/node_modules/.bin",
        });
        let path = format!("{}:{}", programs.display(), machine.env["PATH"].display());
        let machine = machine
            .with("PATH", path)
            .with("PWD", &machine.root)
            .with("SHELL", "/bin/bash")
            .with("LANG", "C.UTF-8");
        let (machine, flags) = self.set_up(machine, home, &model.url);
        let mut args = vec!["-k5", "300"];
        match prompt {
            Some(_) => args.push(self.name()),
            None => args.extend([NESTS, "continue", self.name(), "--"]),
        }
        args.extend(flags.split(' '));
        args.extend(prompt);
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

    /// Points the harness at the model at `url`. Returns the flags that come before a headless prompt.
    fn set_up(self, mut machine: Machine, home: &Path, url: &str) -> (Machine, &'static str) {
        let at = |folder: &str| home.join(folder).to_str().unwrap().to_owned();
        let (variables, flags): (&[(&str, &str)], _) = match self {
            Self::Claude => (
                &[
                    ("CLAUDE_CONFIG_DIR", &at(".claude")),
                    ("ANTHROPIC_BASE_URL", url),
                    ("ANTHROPIC_API_KEY", "none"),
                    ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
                    ("CLAUDE_CODE_MAX_RETRIES", "0"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_TELEMETRY", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ],
                "--allowedTools Bash,Write,mcp__nests --permission-mode acceptEdits -p",
            ),
            Self::Codex => {
                machine.write(at(".codex/config.toml"), codex_settings(&machine, url));
                (
                    &[("CODEX_HOME", &at(".codex"))],
                    "exec --sandbox workspace-write --dangerously-bypass-hook-trust",
                )
            }
            Self::Gemini => {
                let file = at(".gemini/settings.json");
                let old = std::fs::read(&file).unwrap_or_default();
                let mut settings: Value = serde_json::from_slice(&old).unwrap_or_default();
                settings["general"] =
                    json!({"enableAutoUpdate": false, "enableAutoUpdateNotification": false});
                settings["privacy"] = json!({"usageStatisticsEnabled": false});
                settings["security"] = json!({"auth": {"selectedType": "gemini-api-key"}});
                settings["telemetry"] = json!({"enabled": false});
                machine.write(file, settings.to_string());
                (
                    &[
                        ("GEMINI_CLI_HOME", &at("")),
                        ("GOOGLE_GEMINI_BASE_URL", url),
                        ("GEMINI_API_KEY", "none"),
                        ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                    ],
                    "--model gemini-2.5-pro --approval-mode yolo -p",
                )
            }
            Self::Copilot => {
                // Its commands get the PATH of a login shell.
                machine.sh(r#"echo "export PATH='$PATH'" > ~/.bash_profile"#);
                (
                    &[
                        ("COPILOT_HOME", &at(".copilot")),
                        ("COPILOT_OFFLINE", "true"),
                        ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
                        ("COPILOT_MODEL", "scripted"),
                    ],
                    "--allow-all --trust-folder -p",
                )
            }
            Self::OpenCode | Self::OpenCode1 => (
                &[
                    ("XDG_DATA_HOME", &at(".local/share")),
                    ("OPENCODE_CONFIG_CONTENT", &opencode_settings(url)),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("npm_config_offline", "true"),
                ],
                if self == Self::OpenCode {
                    "run --standalone --auto"
                } else {
                    "run --auto"
                },
            ),
        };
        for (name, value) in variables {
            machine.env.insert((*name).into(), (*value).into());
        }
        (machine, flags)
    }
}

fn opencode_settings(url: &str) -> String {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{url}/v1"), "apiKey": "none"},
        "models": {"model": {}},
    });
    json!({"model": "scripted/model", "autoupdate": false, "provider": {"scripted": provider}})
        .to_string()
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
