//! Real git repositories with a Nest, for the engine's own tests. They call the library in process.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::clock::Time;
use crate::config::{Config, Home};
use crate::error::Result;
use crate::git::{Checkout, git_command};
use crate::history::{SnapshotOptions, Taken};
use crate::nest::Nest;
use crate::store::{NestId, Slug};
use crate::sync::Transfer;
use crate::work::{RestoreOptions, Restored};
use crate::workspace::Caller;

/// Keeps the developer's own git settings out of a command, and gives it the few that tests need.
pub(crate) fn seal(command: &mut Command) {
    let settings = [
        ("user.name", "Test"),
        ("user.email", "test@example.com"),
        ("init.defaultBranch", "main"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
    ];
    command
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("XDG_CONFIG_HOME", "/dev/null")
        .env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (number, (key, value)) in settings.into_iter().enumerate() {
        command.env(format!("GIT_CONFIG_KEY_{number}"), key);
        command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
    }
}

/// A temporary folder with a bare `origin.git`, whose one commit holds README.md, src/main.txt (the
/// numbers 1 to 20) and sub/file.txt. All its machines share one Nest.
pub(crate) struct World {
    folder: tempfile::TempDir,
    nest: NestId,
}

impl World {
    pub(crate) fn new() -> Self {
        let world = Self {
            folder: tempfile::tempdir().unwrap(),
            nest: NestId::generate(),
        };
        world.machine("seed").sh(
            "git init -q --bare --template= ../origin.git; git init -q --template=; mkdir src sub
            echo '# Demo' > README.md; seq 1 20 > src/main.txt; echo file > sub/file.txt
            git add -A; git commit -qm first; git push -q ../origin.git main",
        );
        world
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// An empty folder called `name`, with a user-level folder of its own.
    pub(crate) fn machine(&self, name: &str) -> Machine {
        fs::create_dir_all(self.path(name)).unwrap();
        Machine {
            root: self.path(name),
            home: Home::at(self.path(&format!("{name}-home"))),
            caller: Caller::default(),
            nest: self.nest.clone(),
        }
    }

    /// A fresh clone of `origin.git`. Its Nest is made when it is first used.
    pub(crate) fn clone(&self, name: &str) -> Machine {
        let machine = self.machine(name);
        machine.sh("git clone -q ../origin.git .");
        machine
    }
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub root: PathBuf,
    pub home: Home,
    pub caller: Caller,
    nest: NestId,
}

/// HEAD, the branch, the status, the index and every file that is not Nests' or git's own.
#[derive(Debug, PartialEq)]
pub(crate) struct Seen {
    git: Vec<String>,
    pub files: BTreeMap<PathBuf, String>,
}

impl Machine {
    /// The same machine, in another folder.
    pub(crate) fn at(&self, folder: &str) -> Self {
        Self {
            root: self.root.join(folder),
            ..self.clone()
        }
    }

    /// Runs a script, which has to succeed, and returns its stdout.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        seal(shell.env("TMPDIR", self.root.join("..")));
        let output = shell
            .args(["-ec", script])
            .current_dir(&self.root)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub(crate) fn git(&self) -> Command {
        git_command(&self.root)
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

    /// Opened afresh, as by a new command.
    pub(crate) fn open(&self) -> Result<Nest> {
        let checkout = Checkout::find(&self.root)?;
        if let Some(mut nest) =
            Nest::find(checkout.clone(), self.home.clone(), self.caller.clone())?
        {
            return nest.read_settings().map(|()| nest);
        }
        checkout.visible_dir()?;
        let config = Config::new(self.nest.clone(), Slug::suggest("test"));
        Nest::create(checkout, self.home.clone(), self.caller.clone(), config)
    }

    #[track_caller]
    pub(crate) fn nest(&self) -> Nest {
        self.open().unwrap()
    }

    #[track_caller]
    pub(crate) fn snapshot(&self, message: &str) -> Taken {
        let options = SnapshotOptions::default();
        self.nest().snapshots().hand_off(message, &options).unwrap()
    }

    /// Gives `other` all that this machine's shared store has.
    #[track_caller]
    pub(crate) fn sync_to(&self, other: &Self) {
        let [source, target] = [self, other].map(|machine| machine.nest().state().unwrap());
        let plan = Transfer::plan(source.store(), target.store(), false, &[]);
        assert!(plan.shortfall().is_none());
        plan.apply(source.store(), target.store(), Time::now())
            .unwrap();
    }

    /// Syncs, and makes this machine's newest snapshot the one that `other` restores.
    #[track_caller]
    pub(crate) fn send_to(&self, other: &Self) {
        self.sync_to(other);
        let newest = self.nest().history().log(1).unwrap()[0].id;
        other.nest().history().select(newest).unwrap();
    }

    pub(crate) fn restore_with(&self, options: &RestoreOptions) -> Result<Restored> {
        let nest = self.nest();
        nest.restorer()
            .restore(&nest.history().find(None)?, options)
    }

    #[track_caller]
    pub(crate) fn restore(&self) -> Restored {
        self.restore_with(&RestoreOptions::default()).unwrap()
    }

    #[track_caller]
    pub(crate) fn undo(&self) {
        self.nest().restorer().undo(false).unwrap();
    }

    /// The warnings since the last call, one to a line.
    pub(crate) fn warnings(&self) -> String {
        self.caller.warnings.take().join("\n")
    }

    /// The checkout as git and the disk show it.
    pub(crate) fn seen(&self) -> Seen {
        let git = self.sh(
            "git rev-parse -q --verify HEAD || true; git symbolic-ref -q HEAD || true
            git --no-optional-locks status --porcelain=v2 -uall; git ls-files --stage",
        );
        let mut files = BTreeMap::new();
        let walk = walkdir::WalkDir::new(&self.root).into_iter();
        for entry in
            walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".nests")
        {
            let entry = entry.unwrap();
            let content = if entry.path_is_symlink() {
                format!("link to {:?}", fs::read_link(entry.path()).unwrap())
            } else if entry.file_type().is_file() {
                let executable = entry.metadata().unwrap().permissions().mode() & 0o100;
                format!(
                    "{executable:o} {}",
                    fs::read(entry.path()).unwrap().escape_ascii()
                )
            } else {
                continue;
            };
            files.insert(
                entry.path().strip_prefix(&self.root).unwrap().into(),
                content,
            );
        }
        Seen {
            git: git.lines().map(Into::into).collect(),
            files,
        }
    }
}

/// Every file below `folder`, with its bytes.
pub(crate) fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| (entry.path().into(), fs::read(entry.path()).unwrap()))
        .collect()
}

/// Whether a file below `folder` holds `text`, as it is or in any zstd frame.
pub(crate) fn is_stored(text: &str, folder: &Path) -> bool {
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    files_in(folder).values().any(|bytes| {
        let mut frames = memchr::memmem::find_iter(bytes, &[0x28, 0xb5, 0x2f, 0xfd]);
        holds(bytes) || frames.any(|at| holds(&first_frame(&bytes[at..])))
    })
}

/// As much of it as can be read.
fn first_frame(bytes: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    let mut decoder = zstd::Decoder::with_buffer(bytes).unwrap().single_frame();
    let _ = std::io::copy(&mut decoder, &mut frame);
    frame
}

/// Checks that `result` is an error whose message or hint holds `expected`.
#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, expected: &str) {
    let Err(error) = result else {
        panic!("it succeeded, and should have said {expected:?}");
    };
    let said = format!("{error}\n{}", error.hint().unwrap_or_default());
    assert!(said.contains(expected), "{expected:?} is not in: {said}");
}

/// Paths as text, to compare with a list.
pub(crate) fn names<T: ToString>(paths: impl IntoIterator<Item = T>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string()).collect()
}

/// A GitHub token, made here so that no source file holds one.
pub(crate) fn token(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let body: String = (0..36).map(|_| rng.alphanumeric()).collect();
    format!("ghp_{body}")
}
