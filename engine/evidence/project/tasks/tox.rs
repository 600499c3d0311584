//! The commands of tox's environments, from INI or TOML.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Resolved, Step, UNKNOWN, Unresolved, allow_only, missing, quoted, unknown};
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{self, entries, is_on, items, scalar, strings, words};
use crate::evidence::project::paths::{ancestors, child, parent};
use crate::evidence::project::{Call, Project};

const VALUED: &str = "-e -c --conf --workdir --colored --result-json";
const FLAGS: &str = "-q --quiet -v --verbose -r --recreate -p --parallel -o --parallel-live \
    --parallel-no-spinner --skip-pkg-install --develop -s --skip-missing-interpreters";
const MAX_ENVIRONMENTS: usize = 256;

pub(super) fn tox(project: &Project, call: &Call) -> Resolved {
    let args = Args::all(call.args(), VALUED);
    let is_run = |word: &&str| {
        listed("run r run-parallel p auto all true false", word) || word.parse::<u8>().is_ok()
    };
    if !args.operands.iter().all(is_run) || args.has("-l -a --listenvs -h --help --version") {
        return Err(Unresolved::NoTaskCall);
    }
    if args.has("-n --notest") {
        return Ok(Vec::new());
    }
    allow_only(&args, &[VALUED, FLAGS])?;
    let config = Config::find(project, call, &args)?;
    let mut chosen = args.values("-e");
    if chosen.is_empty() {
        chosen.extend(call.variable("TOXENV"));
    }
    let core = config.core();
    if chosen.is_empty() {
        chosen = strings(core.get("env_list").unwrap_or(&core["envlist"]));
    }
    if chosen.is_empty() {
        chosen.push("py");
    }
    let mut steps = Vec::new();
    for name in names_in(&chosen.join(","))? {
        project.enter_task(0)?;
        if name == "ALL" || name.contains('$') {
            return Err(unknown("its environments are computed"));
        }
        let environment = Environment {
            project,
            call,
            config: &config,
            name: &name,
            posargs: args.rest,
        };
        steps.extend(environment.steps()?);
    }
    Ok(steps)
}

/// `py3{11,12}, lint` as the three names that it stands for.
fn names_in(list: &str) -> Resolved<Vec<String>> {
    let mut waiting = Vec::new();
    let mut is_open = false;
    for item in list.split(|c| {
        is_open = c == '{' || (is_open && c != '}');
        c == '\n' || (c == ',' && !is_open)
    }) {
        waiting.push(item.split_whitespace().collect::<String>());
    }
    waiting.reverse();
    let mut names = Vec::new();
    while let Some(item) = waiting.pop() {
        if names.len() + waiting.len() > MAX_ENVIRONMENTS || item.len() > 1024 {
            return Err(unknown("its environments are too many to follow"));
        }
        if let Some((before, rest)) = item.split_once('{')
            && let Some((choices, after)) = rest.split_once('}')
        {
            waiting.extend(
                choices
                    .rsplit(',')
                    .map(|choice| format!("{before}{choice}{after}")),
            );
        } else if !item.is_empty() {
            names.push(item);
        }
    }
    Ok(names)
}

struct Config {
    folder: String,
    is_ini: bool,
    settings: Rc<Value>,
}

impl Config {
    fn find(project: &Project, call: &Call, args: &Args) -> Resolved<Self> {
        let start = project.moved(call.folder, args.value("-c --conf"))?;
        let mut paths = vec![start.clone()];
        for folder in ancestors(&start) {
            let names = ["tox.ini", "setup.cfg", "pyproject.toml", "tox.toml"];
            paths.extend(names.map(|name| child(folder, name)));
        }
        for path in paths.iter().filter(|path| project.is_file(path)) {
            let mut settings = project.definitions(path)?;
            let mut is_ini = !path.ends_with(".toml");
            if path.ends_with("pyproject.toml") {
                let own = &settings["tool"]["tox"];
                let legacy = own["legacy_tox_ini"].as_str();
                is_ini = legacy.is_some();
                settings = Rc::new(
                    legacy
                        .and_then(|it| formats::parse("tox.ini", it))
                        .unwrap_or(own.clone()),
                );
            }
            if settings.is_object()
                && (!path.ends_with(".cfg") || settings.get("tox:tox").is_some())
            {
                let folder = parent(path).into();
                return Ok(Self {
                    folder,
                    is_ini,
                    settings,
                });
            }
        }
        Err(missing("tox.ini", "the project"))
    }

    fn core(&self) -> &Value {
        if self.is_ini {
            self.settings
                .get("tox")
                .unwrap_or(&self.settings["tox:tox"])
        } else {
            &self.settings
        }
    }
}

struct Environment<'a> {
    project: &'a Project,
    call: &'a Call<'a>,
    config: &'a Config,
    name: &'a str,
    posargs: &'a [String],
}

impl<'a> Environment<'a> {
    /// Its own table, and the one that all environments start from.
    fn tables(&self) -> Resolved<[&'a Value; 2]> {
        let settings = &*self.config.settings;
        if !self.config.is_ini {
            return Ok([&settings["env"][self.name], &settings["env_run_base"]]);
        }
        let mut own = &Value::Null;
        for (section, table) in entries(settings) {
            self.project.spend(section.len())?;
            if let Some(names) = section.strip_prefix("testenv:")
                && names_in(names)?.iter().any(|name| name == self.name)
            {
                own = table;
            }
        }
        Ok([own, &settings["testenv"]])
    }

    fn steps(&self) -> Resolved {
        let tables = self.tables()?;
        let setting = |keys: &str| {
            let in_table = |table: &&'a Value| keys.split(' ').find_map(|key| table.get(key));
            tables.iter().find_map(in_table).unwrap_or(&Value::Null)
        };
        let dir = self.lines(setting("change_dir changedir"))?.pop();
        let folder = self.project.moved(&self.config.folder, dir.as_deref())?;
        let mut env = super::variables(setting("set_env"));
        for line in self.lines(setting("set_env setenv"))? {
            env.extend(
                line.split_once('=')
                    .map(|(name, value)| (name.trim().into(), value.trim().into())),
            );
        }
        // An environment whose interpreter is not installed is skipped, with success.
        let may_skip = self.name.split('-').any(|factor| {
            factor
                .trim_start_matches(['p', 'y'])
                .starts_with(|c: char| c.is_ascii_digit())
        }) || ["base_python basepython", "platform"]
            .iter()
            .any(|keys| !setting(keys).is_null());

        let mut steps = Vec::new();
        for key in ["commands_pre", "commands", "commands_post"] {
            for command in self.commands(setting(key))? {
                let (prefix, command) = match command.split_first() {
                    Some((first, rest)) if listed("- !", first) => (first.as_str(), rest),
                    _ => ("", command.as_slice()),
                };
                let line = quoted(command);
                let mut step = Step::shell(self.name, &folder, line.trim_start_matches('-'));
                step.ignored =
                    !prefix.is_empty() || line.starts_with('-') || is_on(setting("ignore_outcome"));
                step.may_skip = may_skip;
                step.env.clone_from(&env);
                self.project.spend(env.len() * 64)?;
                steps.push(step);
            }
        }
        Ok(steps)
    }

    /// No shell runs them, so each is a list of words.
    fn commands(&self, setting: &Value) -> Resolved<Vec<Vec<String>>> {
        if self.config.is_ini {
            return Ok(self
                .lines(setting)?
                .into_iter()
                .map(|line| words(&line.into()))
                .collect());
        }
        let mut commands = Vec::new();
        for command in items(setting) {
            let mut line = Vec::new();
            for part in items(command) {
                if part["replace"] == "posargs" && self.posargs.is_empty() {
                    for word in words(&part["default"]) {
                        line.push(self.substituted(&word)?);
                    }
                } else if part["replace"] == "posargs" {
                    line.extend_from_slice(self.posargs);
                } else if part.as_str().is_some_and(|it| it.starts_with("{posargs")) {
                    line.extend(words(
                        &self.substituted(part.as_str().unwrap_or_default())?.into(),
                    ));
                } else {
                    line.push(self.substituted(&scalar(part).unwrap_or(UNKNOWN.into()))?);
                }
            }
            commands.push(line);
        }
        Ok(commands)
    }

    /// The lines of a setting that hold for this environment, with their values filled in.
    fn lines(&self, setting: &Value) -> Resolved<Vec<String>> {
        let text = self.substituted(&self.applicable(setting.as_str().unwrap_or_default())?)?;
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        Ok(lines.map(str::to_owned).collect())
    }

    /// Drops the lines whose condition, such as `py311,!lint:`, does not hold.
    fn applicable(&self, text: &str) -> Resolved<String> {
        static CONDITION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*([\w{}.!,-]+):\s+(.*)").expect("a valid pattern"));
        let has = |factor: &str| match factor.strip_prefix('!') {
            Some(absent) => !self.name.split('-').any(|own| own == absent),
            None => self.name.split('-').any(|own| own == factor),
        };
        let mut lines = Vec::new();
        for line in text.lines() {
            let line = line.split(" # ").next().unwrap_or(line);
            match CONDITION.captures(line) {
                None => lines.push(line.to_owned()),
                Some(parts) if names_in(&parts[1])?.iter().any(|it| it.split('-').all(has)) => {
                    lines.push(parts[2].to_owned());
                }
                Some(_) => {}
            }
        }
        Ok(lines.join("\n").replace("\\\n", " "))
    }

    /// Replaces the innermost `{…}` until none is left.
    fn substituted(&self, text: &str) -> Resolved<String> {
        let mut text = text.replace("[]", "{posargs}");
        while let Some(close) = text.find('}')
            && let Some(open) = text[..close].rfind('{')
        {
            let value = self.value_of(&text[open + 1..close])?;
            self.project.spend(text.len() + value.len())?;
            text.replace_range(open..=close, &value);
        }
        Ok(text.replace('\0', UNKNOWN))
    }

    /// What cannot be told is `\0` for now, since [`UNKNOWN`] has braces itself.
    fn value_of(&self, reference: &str) -> Resolved<String> {
        if let Some((section, key)) = reference
            .strip_prefix('[')
            .and_then(|it| it.split_once(']'))
        {
            return self.applicable(self.config.settings[section][key].as_str().unwrap_or("\0"));
        }
        let (name, default) = reference.split_once(':').unwrap_or((reference, ""));
        Ok(match name {
            "posargs" if self.posargs.is_empty() => default.into(),
            "posargs" => quoted(self.posargs).replace(['{', '}'], "\0"),
            "env" => {
                let (variable, default) = default.split_once(':').unwrap_or((default, ""));
                self.call.variable(variable).unwrap_or(default).into()
            }
            "toxinidir" | "tox_root" => self.project.absolute(&self.config.folder),
            "envpython" | "env_python" => "python".into(),
            "envname" | "env_name" => self.name.into(),
            "envbindir" | "env_bin_dir" => ".venv/bin".into(),
            "envtmpdir" | "env_tmp_dir" | "toxworkdir" | "work_dir" | "envdir" | "env_dir" => {
                ".tox".into()
            }
            "/" => "/".into(),
            "tty" => default.split_once(':').unwrap_or_default().1.into(),
            _ => "\0".into(),
        })
    }
}
