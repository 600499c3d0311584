//! Calling git, which answers for all that is not read in process.

use std::ffi::{OsStr, OsString};
use std::io::{BufReader, Write as _};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};

use super::transport::{longest_silence, run_transport};
use crate::error::{Error, ErrorKind, Result};
use crate::object::{Oid, RepoPath};
use crate::text::one_line;

/// Variables that would point git at another repository, or change what it prints.
const INHERITED: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// Git in `folder`, taking no optional lock and never prompting.
pub fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    for name in INHERITED {
        command.env_remove(name);
    }
    command
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("LANGUAGE", "C");
    // A replaced object would be carried under an id that is not its own.
    command.env("GIT_NO_REPLACE_OBJECTS", "1");
    #[cfg(all(test, unix))]
    crate::testing::seal(&mut command);
    command
}

#[derive(Clone)]
pub(crate) struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
    #[cfg_attr(not(unix), allow(dead_code))]
    sheltered: bool,
}

impl Git {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            env: Vec::new(),
            sheltered: false,
        }
    }

    pub(crate) fn with(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.push((name, value.as_ref().into()));
        git
    }

    /// An environment variable as git gets it. One that is empty counts as unset.
    #[cfg(unix)]
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        let command = git_command(&self.folder);
        let own = command.get_envs().find(|(key, _)| *key == name);
        let value = own.map_or_else(
            || std::env::var_os(name),
            |(_, value)| value.map(Into::into),
        );
        value.filter(|value| !value.is_empty())
    }

    /// In a process group of its own: killed along with Nests, git would leave its lock files behind.
    pub(crate) fn sheltered(&self) -> Self {
        Self {
            sheltered: true,
            ..self.clone()
        }
    }

    /// With settings in the form of `GIT_CONFIG_PARAMETERS`, which also reach submodules.
    pub(crate) fn with_settings(&self, settings: &str) -> Self {
        let inherited = std::env::var("GIT_CONFIG_PARAMETERS")
            .map(|old| old + " ")
            .unwrap_or_default();
        self.with("GIT_CONFIG_PARAMETERS", inherited + settings)
    }

    /// With an index of its own, which must not put a shared index into `.git`.
    pub(crate) fn with_index(&self, file: &Path) -> Self {
        let own = "'core.splitIndex=false' 'core.fsmonitor=false' 'core.safecrlf=false' 'core.hooksPath=/dev/null'";
        self.with("GIT_INDEX_FILE", file).with_settings(own)
    }

    /// In a partial clone, an object that is not here is then missing, and not fetched.
    pub(crate) fn offline(&self) -> Self {
        self.with("GIT_NO_LAZY_FETCH", "1")
            .with("GIT_ALLOW_PROTOCOL", "none")
    }

    fn spawn<S: AsRef<OsStr>>(&self, args: &[S], stdin: Stdio, stderr: Stdio) -> Result<Running> {
        let mut command = git_command(&self.folder);
        // For the fetches that git starts by itself, in a partial clone.
        command.env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env(
            "GIT_HTTP_LOW_SPEED_TIME",
            longest_silence().as_secs().to_string(),
        );
        command
            .args(args)
            .envs(self.env.iter().cloned())
            .stdin(stdin)
            .stderr(stderr);
        #[cfg(unix)]
        if self.sheltered {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let name = args
            .first()
            .map(|name| name.as_ref().to_string_lossy().into_owned())
            .unwrap_or_default();
        let child = command.spawn().map_err(|cause| {
            ErrorKind::Git
                .error(format!("cannot run git: {cause}"))
                .with_hint("Install git 2.39 or later, on PATH.")
                .caused_by(cause)
        })?;
        Ok(Running {
            child: Some(child),
            name,
        })
    }

    /// Starts git now, so that its start-up overlaps other work.
    pub(crate) fn start<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Running> {
        self.spawn(args, Stdio::piped(), Stdio::piped())
    }

    pub(crate) fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    pub(crate) fn feed<S: AsRef<OsStr>>(&self, args: &[S], input: &[u8]) -> Result<Vec<u8>> {
        self.start(args)?.finish(input)
    }

    /// Like [`Self::feed`], for a command that exits with 1 to say that it found nothing.
    pub(crate) fn feed_leniently(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut running = self.start(args)?;
        let output = running.output(input)?;
        match output.status.code() {
            Some(0 | 1) => Ok(output.stdout),
            _ => Err(running.failure(String::from_utf8_lossy(&output.stderr))),
        }
    }

    pub(crate) fn feed_file(&self, args: &[&str], input: std::fs::File) -> Result<Vec<u8>> {
        self.spawn(args, input.into(), Stdio::piped())?.finish(&[])
    }

    pub(crate) fn output<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Output> {
        self.start(args)?.output(&[])
    }

    /// Runs `git fetch`, which may fail, but not stay silent.
    pub(crate) fn fetch(&self, args: &[&str]) -> Result<()> {
        let mut command = git_command(&self.folder);
        command
            .args(["fetch", "--progress", "--no-tags", "--no-write-fetch-head"])
            .args(args);
        let limit = longest_silence();
        let ran = run_transport(command, Vec::new(), |silence| silence >= limit);
        ran.map(drop).map_err(|error| {
            error
                .about("git fetch")
                .with_hint("Nothing was changed. Try again when the git remote can be reached.")
        })
    }

    /// The trimmed output, or `None` if git says no.
    pub(crate) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(args)?;
        Ok(output.status.success().then(|| {
            String::from_utf8_lossy(&output.stdout)
                .trim_end()
                .to_owned()
        }))
    }

    pub(crate) fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let commit = format!("{revision}^{{commit}}");
        Ok(self
            .ask(&["rev-parse", "-q", "--verify", "--end-of-options", &commit])?
            .and_then(Oid::parse))
    }

    /// No commit at all counts as the ancestor of everything. An unknown commit is nobody's.
    pub(crate) fn is_ancestor(&self, older: Option<Oid>, newer: Option<Oid>) -> Result<bool> {
        Ok(match (older, newer) {
            (Some(a), Some(b)) if a != b => self
                .ask(&[
                    "merge-base",
                    "--is-ancestor",
                    &a.to_string(),
                    &b.to_string(),
                ])?
                .is_some(),
            (Some(_), None) => false,
            _ => true,
        })
    }

    /// The newest commit that `commit` shares with any of `others`.
    pub(crate) fn merge_base(&self, commit: Oid, others: &[Oid]) -> Result<Option<Oid>> {
        if others.is_empty() || others.contains(&commit) {
            return Ok(others.first().and(Some(commit)));
        }
        let mut args = vec!["merge-base".to_owned(), commit.to_string()];
        args.extend(others.iter().map(Oid::to_string));
        Ok(Oid::parse(self.output(&args)?.stdout))
    }

    /// The paths that differ between two commits.
    pub(crate) fn changed_between(&self, a: Option<Oid>, b: Option<Oid>) -> Result<Vec<RepoPath>> {
        let listing = match (a.map(|oid| oid.to_string()), b.map(|oid| oid.to_string())) {
            (a, b) if a == b => Vec::new(),
            (Some(a), Some(b)) => self.run(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                "--no-renames",
                "--ignore-submodules=none",
                &a,
                &b,
            ])?,
            (a, b) => self.run(&[
                "ls-tree",
                "-r",
                "-z",
                "--name-only",
                &a.or(b).unwrap_or_default(),
            ])?,
        };
        Ok(nul_separated(&listing).map(RepoPath::new).collect())
    }

    pub(crate) fn config(&self, kind: &str, name: &str) -> Result<Option<String>> {
        self.ask(&["config", "--type", kind, "--get", name])
    }

    pub(crate) fn pipe(&self, args: &[&str]) -> Result<Pipe> {
        // Nobody would read its warnings: a full pipe would stall git, and a closed one would kill it.
        let mut running = self.spawn(args, Stdio::piped(), Stdio::null())?;
        let ends = running
            .child
            .as_mut()
            .and_then(|child| child.stdin.take().zip(child.stdout.take()));
        let (input, output) = ends.ok_or_else(|| running.failure("it has no pipes"))?;
        Ok(Pipe {
            input,
            output: BufReader::new(output),
            _running: running,
        })
    }
}

pub(crate) struct Running {
    child: Option<Child>,
    name: String,
}

impl Running {
    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        ErrorKind::Git.error(format!(
            "git {} failed: {}",
            self.name,
            one_line(&cause.to_string(), 600)
        ))
    }

    fn output(&mut self, input: &[u8]) -> Result<Output> {
        const FITS_IN_A_PIPE: usize = 4096;
        let mut child = self
            .child
            .take()
            .ok_or_else(|| self.failure("it was already finished"))?;
        let stdin = child.stdin.take();
        // A write that fails means that git has quit, which its exit status explains better.
        let send = move || drop(stdin.map(|mut stdin| stdin.write_all(input)));
        let output = std::thread::scope(|scope| {
            if input.len() <= FITS_IN_A_PIPE {
                send()
            } else {
                drop(scope.spawn(send))
            }
            child.wait_with_output()
        });
        output.map_err(|cause| self.failure(&cause).caused_by(cause))
    }

    pub(crate) fn finish(self, input: &[u8]) -> Result<Vec<u8>> {
        Ok(self.finish_with_warnings(input)?.stdout)
    }

    pub(crate) fn finish_with_warnings(mut self, input: &[u8]) -> Result<Output> {
        let output = self.output(input)?;
        if output.status.success() {
            Ok(output)
        } else {
            Err(self.failure(String::from_utf8_lossy(&output.stderr)))
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// A git process that answers one request after another.
pub(crate) struct Pipe {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    _running: Running,
}

pub(crate) fn nul_separated(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == 0)
        .map(|field| field.strip_suffix(&[0]).unwrap_or(field))
}

pub(crate) fn nul_terminated<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| path.as_bytes().iter().copied().chain([0]))
        .collect()
}
