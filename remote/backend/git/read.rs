//! Reading: listing the refs of Nests, and fetching the files behind them.
//!
//! `git ls-remote` has a host send all its refs, and filters them here. `git fetch` asks only for the
//! prefixes of its patterns, but prints no ref that it does not fetch. So a listing is a fetch of a
//! pattern that matches nothing, and the names are read from git's trace of the exchange.

use std::collections::{BTreeSet, HashMap};
use std::process::Output;
use std::time::Instant;

use bytes::Bytes;
use nests_engine::Result;
use nests_engine::git::git_command;
use nests_engine::store::MAX_FILE;

use super::failure::unreachable;
use super::scratch::Scratch;
use super::{GitBackend, NAMESPACE, is_small};

/// A fetch fails if a ref that it was shown has gone before it is sent.
const LISTINGS: usize = 8;

/// Has the host list the refs that begin with `prefix`, and fetches none.
fn listing_refspec(prefix: &str) -> String {
    format!("{prefix}*/nests-nothing:refs/nothing/{prefix}*/x\n")
}

fn refspec(name: &str) -> String {
    format!("+{NAMESPACE}{name}:{NAMESPACE}{name}\n")
}

/// The input that has `git cat-file` read the files `names`.
fn blob_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<u8> {
    names
        .flat_map(|name| format!("{NAMESPACE}{name}:data\n").into_bytes())
        .collect()
}

impl GitBackend {
    /// One connection. Returns git's output, and the refs that the host named, each after its id.
    fn connect(
        &self,
        scratch: &Scratch,
        mut refspecs: String,
    ) -> Result<(Output, Vec<(String, String)>)> {
        let watched = self.known().watched.clone();
        refspecs.extend(
            watched
                .iter()
                .map(|branch| listing_refspec(&format!("refs/heads/{branch}"))),
        );
        let fetch = [
            "fetch",
            "--progress",
            "--keep",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--stdin",
            "--",
            &self.remote,
        ];
        let output = self.run(scratch.traced_git()?, &fetch, refspecs.into())?;
        let refs = scratch.refs_heard();
        if output.status.success() && !watched.is_empty() && scratch.has_heard_host() {
            let tips = refs.iter().filter_map(|(id, name)| {
                Some((name.strip_prefix("refs/heads/")?.to_owned(), id.clone()))
            });
            self.known().tips = Some(tips.collect());
        }
        Ok((output, refs))
    }

    /// Lists all of Nests' refs. If `prefix` is a store's, its heads come in the same connection.
    pub(super) fn list_remote(&self, prefix: &str) -> Result<BTreeSet<String>> {
        let mut refspecs = listing_refspec(NAMESPACE);
        let store = store_of(prefix).filter(|_| self.only_reads);
        if let Some(store) = store {
            for files in ["heads/*", "keyring/*", "descriptor*"] {
                refspecs += &refspec(&format!("{store}{files}"));
            }
        }
        let mut attempt = 0;
        loop {
            attempt += 1;
            let scratch = self.scratch()?;
            let (output, mut refs) = self.connect(&scratch, refspecs.clone())?;
            let hash = refs
                .first()
                .map(|(id, _)| id.len() == 64)
                .or(scratch.heard_sha256());
            if hash.is_some() {
                self.known().sha256 = hash;
            }
            if !output.status.success() {
                if refs.is_empty() || attempt == LISTINGS {
                    return Err(unreachable(&output));
                }
                continue;
            }
            let is_traced = scratch.has_heard_host();
            if !is_traced {
                refs = self.list_without_protocol()?;
            }
            let names: BTreeSet<String> = refs
                .iter()
                .filter_map(|(_, name)| name.strip_prefix(NAMESPACE))
                .map(Into::into)
                .collect();
            if let Some(store) = store.filter(|_| is_traced) {
                let fetched: Vec<_> = names
                    .iter()
                    .filter(|name| name.starts_with(store) && is_small(name))
                    .collect();
                self.remember(self.read_files(&scratch, &fetched)?.iter());
            }
            self.known().listing = Some((Instant::now(), names.clone()));
            return Ok(names);
        }
    }

    /// A remote helper need not speak git's protocol, and then leaves no trace.
    fn list_without_protocol(&self) -> Result<Vec<(String, String)>> {
        let list = ["ls-remote", "--", &self.remote, "refs/nests/*"];
        let output = self.run(git_command(&self.checkout), &list, Vec::new())?;
        if !output.status.success() {
            return Err(unreachable(&output));
        }
        let listing = String::from_utf8_lossy(&output.stdout);
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(id, name)| (id.into(), name.into()))
            .collect())
    }

    pub(super) fn fetch_files(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let known = self.known().listing.clone();
        let mut listed = match known {
            Some((_, listed)) => listed,
            None => self.list_remote(names.first().map_or("", String::as_str))?,
        };
        loop {
            let mut files = self.known().files.clone();
            let mut wanted: BTreeSet<_> = names
                .iter()
                .filter(|name| listed.contains(*name) && !files.contains_key(*name))
                .collect();
            // Whoever asks for one of a store's small files is about to ask for the others.
            if let Some(store) = wanted
                .iter()
                .find(|name| is_small(name))
                .and_then(|name| store_of(name))
            {
                wanted.extend(listed.iter().filter(|name| {
                    name.starts_with(store) && is_small(name) && !files.contains_key(*name)
                }));
            }
            if !wanted.is_empty() {
                let scratch = self.scratch()?;
                let (output, _) =
                    self.connect(&scratch, wanted.iter().map(|name| refspec(name)).collect())?;
                if !output.status.success() {
                    // One ref that has vanished fails the whole fetch.
                    let now = self.list_remote("")?;
                    if wanted.iter().all(|name| now.contains(*name)) {
                        return Err(unreachable(&output));
                    }
                    listed = now;
                    continue;
                }
                let downloaded = self.read_files(&scratch, &Vec::from_iter(wanted))?;
                self.remember(downloaded.iter());
                files.extend(downloaded);
            }
            return Ok(names
                .iter()
                .map(|name| files.get(name).filter(|_| listed.contains(name)).cloned())
                .collect());
        }
    }

    /// A ref that holds no file of ours comes back empty, and fails the check against its name.
    fn read_files(&self, scratch: &Scratch, names: &[&String]) -> Result<HashMap<String, Bytes>> {
        let check = ["cat-file", "--batch-check=%(objectsize)"];
        let sizes = self
            .run(scratch.git(), &check, blob_names(names.iter().copied()))?
            .stdout;
        let mut readable = Vec::new();
        for (name, size) in names.iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            if let Ok(size) = size.parse::<usize>()
                && size as u64 <= MAX_FILE
            {
                readable.push((*name, size));
            }
        }
        let wanted = blob_names(readable.iter().map(|(name, _)| *name));
        let contents = Bytes::from(
            self.run(scratch.git(), &["cat-file", "--batch="], wanted)?
                .stdout,
        );

        let mut files = HashMap::new();
        for name in names {
            files.insert((*name).clone(), Bytes::new());
        }
        // Each content stands between an empty header line and a line end.
        let mut start = 1;
        for (name, size) in readable {
            if let Some(bytes) = contents.get(start..start + size) {
                files.insert(name.clone(), contents.slice_ref(bytes));
            }
            start += size + 2;
        }
        Ok(files)
    }
}

/// The folder `nests/ID/` that `name` lies in.
fn store_of(name: &str) -> Option<&str> {
    let end = name.strip_prefix("nests/")?.find('/')?;
    Some(&name[.."nests/".len() + end + 1])
}
