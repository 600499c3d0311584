//! A temporary world of repositories and machines, and ways to see what reached where.

mod machine;
mod server;
pub(crate) mod wire;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

pub(crate) use machine::Machine;
use nests_engine::{ErrorKind, Result};
pub(crate) use server::{ADMIN, TestServer};

/// Keeps the settings, keys and proxies of whoever runs the tests from the code under test.
#[allow(unsafe_code)]
fn seal_environment() {
    static SEALED: Once = Once::new();
    const SET: [(&str, &str); 10] = [
        ("HOME", "/nonexistent"),
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_AUTHOR_NAME", "Test"),
        ("GIT_AUTHOR_EMAIL", "test@example.com"),
        ("GIT_COMMITTER_NAME", "Test"),
        ("GIT_COMMITTER_EMAIL", "test@example.com"),
        (
            "GIT_CONFIG_PARAMETERS",
            "'init.defaultBranch=main' 'gc.auto=0' 'maintenance.auto=false' 'core.fsync=none'",
        ),
        ("GIT_TEMPLATE_DIR", ""),
        // A busy test machine must not look like a remote that hangs.
        ("NESTS_TIMEOUT", "120"),
    ];
    SEALED.call_once(|| {
        for (name, _) in std::env::vars_os() {
            if !["PATH", "TMPDIR", "NESTS_FUZZ"]
                .iter()
                .any(|kept| name == *kept)
            {
                // SAFETY: every test that starts a process or a thread first waits for this `Once`,
                // and the others read the environment only through the standard library's lock.
                unsafe { std::env::remove_var(name) };
            }
        }
        for (name, value) in SET {
            // SAFETY: as above.
            unsafe { std::env::set_var(name, value) };
        }
    });
}

/// Runs a script, which has to succeed, and returns its stdout.
#[track_caller]
fn sh(folder: &Path, script: &str) -> String {
    let ran = Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        ran.status.success(),
        "{script}: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    String::from_utf8_lossy(&ran.stdout).into_owned()
}

/// A temporary folder with a project, `origin.git`, and an empty folder remote, `remote`.
pub(crate) struct World {
    folder: tempfile::TempDir,
}

impl World {
    pub(crate) fn new() -> Self {
        seal_environment();
        let world = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        world.project("origin");
        world.folder("remote");
        world
    }

    /// Makes `NAME.git`, whose two commits no other project has.
    pub(crate) fn project(&self, name: &str) {
        self.sh(&format!(
            "git init -q {name}-seed; cd {name}-seed; git commit -q --allow-empty -m 'root of {name}'
            echo {name} > README.md; git add -A; git commit -qm start; git clone -q --bare . ../{name}.git"
        ));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// A folder, made if need be, as a user would write it.
    pub(crate) fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    pub(crate) fn remote(&self) -> String {
        self.path("remote").to_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        sh(self.folder.path(), script)
    }

    /// The checkout in the folder `name`, on a machine of its own.
    pub(crate) fn machine(&self, name: &str) -> Machine {
        Machine::new(self.path(name), self.path(&format!("{name}-home")))
    }

    /// A fresh clone of `origin.git`.
    pub(crate) fn clone(&self, name: &str) -> Machine {
        self.clone_of("origin", name)
    }

    pub(crate) fn clone_of(&self, project: &str, name: &str) -> Machine {
        self.sh(&format!("git clone -q {project}.git {name}"));
        self.machine(name)
    }

    /// A clone whose `origin` is `NAME.git`, a copy of `origin.git`, which is its `upstream`.
    pub(crate) fn fork(&self, name: &str) -> Machine {
        self.sh(&format!("git clone -q --bare origin.git {name}.git"));
        let fork = self.clone_of(name, name);
        fork.sh("git remote add upstream ../origin.git");
        fork
    }

    /// A clone that has made a Nest on `remote` and pushed one snapshot, `first`.
    pub(crate) fn founder(&self, name: &str, remote: &str) -> Machine {
        let machine = self.clone(name);
        machine.init_at(remote);
        machine.publish("first");
        machine
    }

    /// A clone that has joined the Nest on `remote`.
    pub(crate) fn member(&self, name: &str, remote: &str) -> Machine {
        let machine = self.clone(name);
        machine.pull(remote).unwrap();
        machine
    }

    /// All that can be read without a key in the folder or the bare repository `name`.
    pub(crate) fn readable_in(&self, name: &str) -> String {
        if !name.ends_with(".git") {
            return readable_in(&self.path(name));
        }
        let all = ["cat-file", "--batch-all-objects", "--batch"];
        let objects = Command::new("git")
            .args(all)
            .current_dir(self.path(name))
            .output()
            .unwrap();
        assert!(objects.status.success());
        with_frames(&objects.stdout)
    }

    pub(crate) fn holds(&self, name: &str, text: &str) -> bool {
        self.readable_in(name).contains(text)
    }
}

/// Every file below `folder`, with its bytes.
pub(crate) fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.path().is_dir() {
            files.extend(files_in(&entry.path()));
        } else if let Ok(bytes) = fs::read(entry.path()) {
            files.insert(entry.path(), bytes);
        }
    }
    files
}

fn readable_in(folder: &Path) -> String {
    files_in(folder)
        .values()
        .map(|bytes| with_frames(bytes))
        .collect()
}

/// `bytes` as text, followed by the content of each zstd frame in them.
pub(crate) fn with_frames(bytes: &[u8]) -> String {
    const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    let mut all = bytes.to_vec();
    for start in (0..bytes.len()).filter(|start| bytes[*start..].starts_with(&MAGIC)) {
        let mut frame = zstd::Decoder::with_buffer(&bytes[start..])
            .unwrap()
            .single_frame();
        // The magic number also turns up by chance.
        let _ = std::io::copy(&mut frame, &mut all);
    }
    String::from_utf8_lossy(&all).into_owned()
}

/// Asserts an error of `kind` whose message or hint has `words`.
#[track_caller]
pub(crate) fn fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else {
        panic!("it succeeded, and should have said {words:?}");
    };
    let said = format!("{error}. {}", error.hint().unwrap_or_default());
    assert!(
        error.kind() == kind && said.contains(words),
        "{:?}: {said}",
        error.kind()
    );
}

/// A made-up token that the rules know, put together so that this file does not hold it.
pub(crate) fn token(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let digits = (0..36).map(|at| {
        if at % 5 == 2 {
            rng.digit(10)
        } else {
            rng.alphabetic()
        }
    });
    format!("{}_{}", "ghp", digits.collect::<String>())
}

/// Bytes that do not compress.
pub(crate) fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
