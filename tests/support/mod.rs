//! Sealed machines for the tests: a cleared environment, a HOME of their own, and real git.

pub(crate) mod s3;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub(crate) const NESTS: &str = env!("CARGO_BIN_EXE_nests");

/// A program that `.ci/run` installed, by its path below the folder that it installs into.
pub(crate) fn tool(path: &str) -> PathBuf {
    let tool = PathBuf::from(
        std::env::var_os("NESTS_TEST_TOOLS").expect("set NESTS_TEST_TOOLS; see .ci/run"),
    )
    .join(path);
    assert!(tool.exists(), "{} is missing; see .ci/run", tool.display());
    tool
}

/// A temporary folder with a bare `origin.git`, whose one commit holds README.md, src/main.txt and
/// sub/file.txt.
pub(crate) struct World {
    folder: tempfile::TempDir,
}

impl World {
    pub(crate) fn new() -> Self {
        let world = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        world.machine("seed").sh(
            "git init -q --bare ../origin.git && git init -q && mkdir src sub
            echo '# Demo' > README.md && seq 1 20 > src/main.txt && echo file > sub/file.txt
            git add -A && git commit -qm first && git push -q ../origin.git main",
        );
        world
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// A folder, made if need be, as text for an argument.
    pub(crate) fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    /// An empty folder called `name`, with a HOME of its own.
    pub(crate) fn machine(&self, name: &str) -> Machine {
        let home = self.folder(&format!("{name}-home"));
        let config = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        fs::write(format!("{home}/.gitconfig"), config).unwrap();
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(
            [Path::new(NESTS).parent().unwrap().into()]
                .into_iter()
                .chain(std::env::split_paths(&inherited)),
        )
        .unwrap();
        let env = [
            ("HOME", home.into()),
            ("PATH", path),
            ("TMPDIR", self.folder("tmp").into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        Machine {
            root: self.folder(name).into(),
            env: env
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        }
    }

    /// A fresh clone of `origin.git` on a machine of its own.
    pub(crate) fn clone(&self, name: &str) -> Machine {
        let machine = self.machine(name);
        machine.sh("git clone -q ../origin.git .");
        machine
    }

    /// A clone with a Nest that has no remote.
    pub(crate) fn nest(&self, name: &str) -> Machine {
        let machine = self.clone(name);
        machine.ok(&["init"]);
        machine
    }
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub root: PathBuf,
    pub env: BTreeMap<String, OsString>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub(crate) fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut machine = self.clone();
        machine.env.insert(name.into(), value.as_ref().into());
        machine
    }

    /// The same machine, with a `git` that runs `script` first. There, `$git` is the real one.
    pub(crate) fn with_git_wrapper(&self, script: &str) -> Self {
        let wrapper = format!(
            "#!/bin/sh\ngit='{}'\n{script}\nexec \"$git\" \"$@\"\n",
            self.sh("command -v git").trim()
        );
        // Written by another process: a file that any thread here holds open cannot be run.
        self.feed(
            "sh",
            &[
                "-c",
                "mkdir -p ../wrapper; cat > ../wrapper/git; chmod +x ../wrapper/git",
            ],
            wrapper,
        );
        self.with("PATH", self.sh("echo \"$PWD/../wrapper:$PATH\"").trim())
    }

    /// The same machine, in another folder.
    pub(crate) fn at(&self, folder: &str) -> Self {
        Self {
            root: self.root.join(folder),
            ..self.clone()
        }
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn feed(
        &self,
        program: impl AsRef<OsStr>,
        args: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Ran {
        let mut child = self
            .command(program)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.as_ref().to_vec();
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(
            args.first() == Some(&"run") || !stderr.contains("panicked at"),
            "{args:?}: {stderr}"
        );
        Ran {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
        }
    }

    /// Runs a script, which has to succeed, and returns its stdout.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let ran = self.feed("sh", &["-ec", script], "");
        assert_eq!(ran.code, 0, "{script}: {ran:?}");
        ran.stdout
    }

    pub(crate) fn nests(&self, args: &[&str]) -> Ran {
        self.feed(NESTS, args, "")
    }

    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        let ran = self.nests(args);
        assert_eq!(ran.code, 0, "{args:?}: {ran:?}");
        ran.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    #[track_caller]
    pub(crate) fn items(&self, args: &[&str]) -> Vec<Value> {
        self.json(args)["items"].as_array().unwrap().clone()
    }

    /// Runs a command that has to exit with `code` and say `expected` on stderr, with a hint.
    #[track_caller]
    pub(crate) fn fails(&self, args: &[&str], code: i32, expected: &str) {
        let ran = self.nests(args);
        assert!(
            ran.code == code && ran.stderr.contains(expected) && ran.stderr.contains("hint: "),
            "{args:?}: {ran:?}"
        );
    }

    /// Takes a snapshot, and returns a link to its bundle.
    #[track_caller]
    pub(crate) fn bundle(&self, message: &str) -> String {
        self.ok(&["snapshot", "-m", message]);
        self.json(&["share", "--bundle"])["agent_link"]
            .as_str()
            .unwrap()
            .into()
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }
}

/// Every file below `folder`, with its bytes.
pub(crate) fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => files.extend(files_in(&entry.path())),
            kind if kind.is_file() => files.extend(
                fs::read(entry.path())
                    .ok()
                    .map(|bytes| (entry.path(), bytes)),
            ),
            _ => {}
        }
    }
    files
}

/// The files below `folder` that hold `text`, as it is or in any zstd frame.
pub(crate) fn holders_of(text: &str, folder: &Path) -> Vec<PathBuf> {
    let holds = |bytes: &[u8]| {
        bytes
            .windows(text.len())
            .any(|window| window == text.as_bytes())
    };
    let in_frames = |bytes: &[u8]| {
        (0..bytes.len())
            .filter(|at| bytes[*at..].starts_with(&[0x28, 0xb5, 0x2f, 0xfd]))
            .any(|at| {
                let mut frame = Vec::new();
                let _ = std::io::copy(
                    &mut zstd::Decoder::with_buffer(&bytes[at..])
                        .unwrap()
                        .single_frame(),
                    &mut frame,
                );
                holds(&frame)
            })
    };
    files_in(folder)
        .into_iter()
        .filter(|(_, bytes)| holds(bytes) || in_frames(bytes))
        .map(|(path, _)| path)
        .collect()
}

/// Random-looking letters and digits, so that no test file holds anything like a secret.
pub(crate) fn noise(seed: u64, length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..length)
        .map(|at| {
            if at % 5 == 2 {
                rng.digit(10)
            } else {
                rng.alphabetic()
            }
        })
        .collect()
}

/// Waits for something that happens in the background.
#[track_caller]
pub(crate) fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if happened() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("it never happened: {what}");
}

/// How many seeds a fuzz test tries: `quick`, times `NESTS_FUZZ` if that is set.
pub(crate) fn fuzz_rounds(quick: u64) -> u64 {
    quick * std::env::var("NESTS_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

/// A client that follows no redirect.
#[allow(deprecated)]
pub(crate) fn http() -> reqwest::blocking::Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

/// A child process that ends with the test.
pub(crate) struct Background(pub std::process::Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
