//! A file that no snapshot would carry must not leave as a part of a command, or of its output,
//! either. Such files are found among the command's words, and what it quotes of them is dropped.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice as _;

use super::known::Known;
use super::paths::is_secret_name;
use super::values::{Look, look_of};
use crate::disk;
use crate::git::{Checkout, nul_separated, nul_terminated};

/// Bounds on the work that one command causes.
const MAX_WORDS: usize = 256;
const MAX_FILES: usize = 32;
const MAX_BYTES: u64 = 1 << 20;
/// A file of no more lines is also looked for in parts: a line within a line, or one value.
const FEW_LINES: usize = 300;
/// Shorter lines turn up by chance.
const SHORTEST: usize = 6;

/// What `line` and its `output` quote of files that are secret by name, ignored, or private
/// outside the checkout. Git is asked only if something is quoted.
pub(super) fn quoted(checkout: &Checkout, line: &str, output: &str) -> Vec<Known> {
    let mut known = Vec::new();
    let mut unless_carried = BTreeMap::new();
    for (file, is_written) in files_named(checkout, line, output) {
        let is_secret = file
            .file_name()
            .is_some_and(|name| is_secret_name(name.as_encoded_bytes()));
        if output.is_empty() && !is_written && !is_secret {
            continue;
        }
        let Ok(bytes) = std::fs::read(&file) else {
            continue;
        };
        let content = disk::decode(&bytes);
        let mut found = Vec::new();
        if is_written || is_secret {
            found.extend(parts_in(line, &content));
        }
        // What the line writes to an ordinary file is its own output, such as a test's log.
        if !is_written || is_secret {
            let parts = parts_in(output, &content).into_iter();
            found.extend(parts.filter(|part| !line.contains(part.value())));
        }
        match checkout.relative(&file) {
            Some(path) if !is_secret && !found.is_empty() => {
                drop(unless_carried.insert(path, found))
            }
            None if !is_secret && !is_written && !is_private(&file) => {}
            _ => known.extend(found),
        }
    }
    if !unless_carried.is_empty() {
        let paths = nul_terminated(unless_carried.keys());
        // It fails if none is ignored.
        let ignored = checkout
            .git()
            .feed(&["check-ignore", "-z", "--stdin"], &paths)
            .unwrap_or_default();
        for (path, found) in unless_carried {
            if nul_separated(&ignored).any(|listed| listed == path.as_bytes()) {
                known.extend(found);
            }
        }
    }
    known
}

/// Whether a file outside the checkout is the user's settings, or closed to other accounts. The rest
/// are mostly logs and scripts in a temporary folder.
fn is_private(file: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    let in_home = file
        .strip_prefix(home)
        .ok()
        .and_then(|rest| rest.components().next());
    let is_settings = matches!(in_home, Some(Component::Normal(name)) if name.as_encoded_bytes().starts_with(b"."));
    let bits = file
        .metadata()
        .ok()
        .and_then(|meta| disk::permission_bits(&meta));
    is_settings || bits.is_some_and(|bits| bits & 0o044 == 0)
}

/// The files that the command may have read or written, each with whether the line writes to it.
fn files_named(checkout: &Checkout, line: &str, output: &str) -> BTreeMap<PathBuf, bool> {
    let spaced = line.replace('>', " > ");
    let mut words: Vec<_> = spaced
        .split(|c: char| c.is_whitespace() || "\"'`;|&()<=,".contains(c))
        .filter(|word| !word.is_empty() && !word.starts_with('-'))
        .collect();
    // A long here-document has its file at one end or the other.
    if words.len() > MAX_WORDS {
        words.drain(MAX_WORDS / 2..words.len() - MAX_WORDS / 2);
    }
    if words.iter().any(|word| ["grep", "rg", "ag"].contains(word)) {
        let mut searched: Vec<_> = output
            .lines()
            .filter_map(|line| Some(line.split_once(':')?.0))
            .collect();
        searched.dedup();
        words.extend(searched.into_iter().take(MAX_WORDS));
    }
    let mut folder = checkout.cwd.clone();
    let mut candidates = Vec::new();
    let mut previous = "";
    for word in words {
        let is_written = [">", "tee"].contains(&previous);
        if previous == "cd" {
            folder = place(&folder, word);
        } else if !output.is_empty() || is_written || is_secret_name(last_part(word).as_bytes()) {
            // A hook may learn the folder that the command ended in, and not where it began.
            for start in [&folder, &checkout.cwd] {
                let files = expanded(&place(start, word));
                candidates.extend(files.into_iter().map(|file| (file, is_written)));
            }
        }
        previous = word;
    }
    // Programs load these without being told to, and print them when they fail.
    if !output.is_empty() {
        for start in [&folder, &checkout.root] {
            for name in [".env", ".env.local"] {
                candidates.push((start.join(name), false));
            }
        }
    }
    let mut files = BTreeMap::new();
    for (file, is_written) in candidates {
        let is_small =
            |meta: std::fs::Metadata| meta.is_file() && (1..=MAX_BYTES).contains(&meta.len());
        if files.len() < MAX_FILES && file.metadata().is_ok_and(is_small) {
            *files.entry(file).or_default() |= is_written;
        }
    }
    files
}

fn last_part(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn place(folder: &Path, word: &str) -> PathBuf {
    let in_home = ["~/", "$HOME/", "${HOME}/"]
        .iter()
        .find_map(|start| word.strip_prefix(start));
    match in_home.zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => folder.join(word),
    }
}

/// The files that a path stands for, if its last part has wildcards.
fn expanded(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((start, _)) = name.split_once(['*', '?']) else {
        return vec![path.into()];
    };
    let end = name.rsplit(['*', '?']).next().unwrap_or_default();
    let folder = disk::parent(path);
    let names = disk::names_in(folder).unwrap_or_default().into_iter();
    let matching = names.filter(|name| name.starts_with(start) && name.ends_with(end));
    matching
        .take(MAX_FILES)
        .map(|name| folder.join(name))
        .collect()
}

/// The lines and the secret values of `content` that `text` has.
fn parts_in(text: &str, content: &str) -> Vec<Known> {
    if text.is_empty() {
        return Vec::new();
    }
    let lines: HashSet<_> = content
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= SHORTEST)
        .collect();
    let mut parts = Vec::new();
    if lines.len() > FEW_LINES {
        // A line number or a file's name may stand before a line.
        let endings = text.lines().flat_map(|line| {
            let prefixes = line.match_indices([':', '\t']).take(2);
            prefixes.map(|(at, _)| &line[at + 1..]).chain([line])
        });
        let quoted: HashSet<_> = endings
            .map(str::trim)
            .filter(|line| lines.contains(line))
            .collect();
        parts.extend(quoted.into_iter().map(Known::in_text));
        return parts;
    }
    for line in lines {
        parts.push(Known::in_text(line));
        if let Some((name, value)) = line.split_once(['=', ':']) {
            let value = value.trim_matches([' ', '"', '\'', ',', ';']);
            parts.extend(Known::of_variable(name, value));
            if look_of(value.as_bytes()) == Look::Generated {
                parts.push(Known::in_text(value));
            }
        }
    }
    parts.retain(|part| text.as_bytes().contains_str(part.value()));
    parts
}

#[cfg(all(test, unix))]
mod tests {
    use crate::observe::CommandSeen;
    use crate::secrets::OutputBuffer;
    use crate::testing::{Machine, World, is_stored, token};

    /// Runs `line`, and records it as a failure. Returns whether `text` was recorded with it.
    fn records(machine: &Machine, line: &str, text: &str) -> bool {
        let output = machine.sh(&format!("exec 2>&1; set +e\n{line}\necho witness"));
        assert!(line.contains(text) || output.contains(text), "{line}");
        let seen = CommandSeen {
            line: line.into(),
            exit_code: Some(1),
            output: OutputBuffer::of(&output),
            ..CommandSeen::default()
        };
        machine
            .nest()
            .observer()
            .record_command("claude", seen)
            .unwrap();
        let folder = machine.root.join(".git/nests");
        assert!(is_stored("witness", &folder));
        is_stored(text, &folder)
    }

    fn checkout(world: &World) -> Machine {
        let a = world.clone("a");
        a.sh("echo 'local*' > .gitignore; echo COLOUR=turquoise | tee .env sub/prod.env ../outside
            echo '  colour: turquoise' | tee local.yml sub/local.yml
            { seq 1000000 1000400; echo COLOUR=turquoise; } > local.long; echo 'A plain line' > notes");
        a
    }

    #[test]
    fn what_a_command_quotes_of_a_private_file_is_not_recorded() {
        let world = World::new();
        let a = checkout(&world);
        for line in [
            "cat .env .env.local",
            "cat -n local.yml missing",
            "cat -n local.long",
            "cd sub && head *.env",
            "grep -rn colour sub",
            "chmod 600 ../outside; cat ../outside",
            "sh -c 'cat .e''nv'",
            "cat > local.new <<EOF\nshade: turquoise\nEOF",
            "echo 'shade turquoise' >> ../outside",
        ] {
            assert!(!records(&a, line, "turquoise"), "{line}");
        }
        let key = &token(1)[4..];
        a.write("local.json", format!("{{\n  \"door\": \"{key}\"\n}}"));
        assert!(!records(&a, "cut -d'\"' -f4 local.json", key));
    }

    #[test]
    fn carried_files_and_a_commands_own_log_are_recorded() {
        let world = World::new();
        let a = checkout(&world);
        a.sh("echo A line of a log > ../log; chmod 644 ../log");
        assert!(records(&a, "cat ../log", "A line of a log"));
        assert!(records(&a, "cat notes missing", "A plain line"));
        assert!(records(
            &a,
            "cat > new <<EOF\nAnother line\nEOF",
            "Another line"
        ));
        assert!(records(
            &a,
            "seq 7770001 2 7770005 > local.log; cat local.log",
            "7770003"
        ));
    }

    #[test]
    fn a_secret_across_the_cut_in_long_output_leaves_no_part() {
        let world = World::new();
        let a = world.clone("a");
        let secret = token(1);
        let line = format!("yes {secret} | head -8000");
        assert!(!records(&a, &line, &secret[..10]) && !records(&a, &line, &secret[32..]));
        assert!(is_stored("cut: the output was", &a.root.join(".git/nests")));
    }
}
