//! Turning a scan into a work state. A file is carried byte for byte, or left out and named.

mod committed;
mod file;
mod limits;
mod released;
mod rules;
mod tree_state;
mod unpushed;
mod withheld;

use std::collections::BTreeMap;

pub(crate) use self::committed::{Branch, BranchChanges};
use self::file::carry_file;
use self::limits::keep_within_limits;
pub(crate) use self::released::{note_allowed, note_restored};
pub(crate) use self::rules::Rules;
pub(crate) use self::unpushed::{StoredCommits, Unpushed, carry_recent_commits};
use self::unpushed::{carry, flatten};
use self::withheld::{Screen, hold_renamed};
use crate::disk;
use crate::error::Result;
use crate::git::AT_ONCE;
use crate::object::{Mode, Oid, RepoPath, Skipped, Version, Work};
use crate::store::{Draft, Writer};
use crate::work::scan::{Change, Scan};

/// A process that is killed has to store no more than this again.
const SAVED_EVERY: u64 = 64 << 20;

type Changes = BTreeMap<RepoPath, Change>;
/// Paths, each with why it is left out.
type Reasons = BTreeMap<RepoPath, String>;

/// How a scan is to be captured.
pub(crate) struct Capture<'a> {
    pub rules: &'a Rules,
    pub unpushed: Option<&'a Unpushed>,
    /// The paths that a restore left out, with what each held here at the time.
    pub not_restored: &'a BTreeMap<RepoPath, Option<Oid>>,
}

/// The changes that are to be carried, before any of them is read.
pub(crate) struct Selection<'a> {
    pub changes: Changes,
    rules: &'a Rules,
    screen: Screen<'a>,
    /// Without its files yet.
    work: Work,
    skipped: Reasons,
    not_carried: Changes,
}

impl<'a> Capture<'a> {
    /// Hands the commits that are carried to `writer`, and chooses the files.
    pub(crate) fn select(
        &self,
        scan: &mut Scan,
        writer: &mut Writer,
        draft: &mut Draft,
    ) -> Result<Selection<'a>> {
        let rules = self.rules;
        let mut work = Work {
            branch: scan.branch.clone(),
            head: scan.head,
            commits: None,
            flattened: None,
            on_default: false,
            with_commits: false,
            set_up: Vec::new(),
            committed: None,
            files: Vec::new(),
            lfs: Vec::new(),
            skipped: Vec::new(),
            tree: scan.state_under(rules)?,
        };
        let mut changes = scan.changes.clone();
        if let Some(unpushed) = self.unpushed {
            match unpushed.already_stored(scan.head) {
                Some(commits) => work.commits = Some(commits),
                None => match carry(scan, writer, unpushed, rules)? {
                    Ok(commits) => work.commits = Some(draft.node(&[], &commits)),
                    Err(reason) => {
                        work.head = unpushed.bases.first().copied();
                        work.flattened = Some(reason);
                        flatten(scan, work.head, &mut changes)?;
                    }
                },
            }
        }

        let mut skipped = self.leave_out_what_cannot_be_carried(scan, &mut changes)?;
        let screen = Screen::new(rules, &changes);
        let not_carried = keep_within_limits(scan, &mut changes, &mut skipped, rules.limits)?;
        Ok(Selection {
            changes,
            rules,
            screen,
            work,
            skipped,
            not_carried,
        })
    }

    fn leave_out_what_cannot_be_carried(
        &self,
        scan: &mut Scan,
        changes: &mut Changes,
    ) -> Result<Reasons> {
        let mut skipped: Reasons = scan
            .hidden
            .iter()
            .map(|(path, (why, _))| (path.clone(), (*why).into()))
            .collect();
        if let Some((file, name)) = scan.checkout.operation() {
            let mut reason =
                format!("a {name} is in progress: its files are carried, its state is not");
            let replayed = disk::read(&scan.checkout.git_dir.join(file).join("orig-head"));
            if let Some(tip) = replayed.ok().flatten().and_then(Oid::parse) {
                reason += &format!(
                    ", nor are the commits up to {} that it has yet to replay",
                    tip.short()
                );
            }
            skipped.insert(RepoPath::new(format!(".git/{file}")), reason);
        }
        for (path, held) in self.not_restored {
            if scan.on_disk(path)?.map(|entry| entry.oid) == *held {
                changes.remove(path);
                skipped.insert(
                    path.clone(),
                    "the snapshot restored here did not bring it".into(),
                );
            }
        }
        changes.retain(|path, change| {
            if change
                .disk
                .or(change.base)
                .is_some_and(|entry| entry.mode == Mode::Submodule)
                && change.disk != change.staged
            {
                let what = if change.staged.is_some() {
                    "the submodule is at another commit"
                } else {
                    "it is a nested repository"
                };
                skipped.entry(path.clone()).or_insert(what.into());
                change.disk = change.staged;
            }
            if !path.is_safe() {
                skipped.insert(path.clone(), "restore would refuse this path".into());
            } else if change.unmerged {
                skipped.insert(
                    path.clone(),
                    "unmerged: the file is carried with its conflict markers, its stages are not"
                        .into(),
                );
            }
            // It stays for the limits to name.
            let is_unread =
                change.size > self.rules.limits.file_bytes && scan.hidden.contains_key(path);
            path.is_safe()
                && (is_unread
                    || change.intended.is_some()
                    || change.disk != change.base
                    || change.staged != change.base)
        });
        Ok(skipped)
    }
}

impl Selection<'_> {
    /// Hands the content to `writer`. `earlier` is work that this machine put in the same store: what has
    /// not changed since is not read again.
    pub(crate) fn carry(
        mut self,
        scan: &mut Scan,
        writer: &mut Writer,
        earlier: Option<&Work>,
    ) -> Result<Work> {
        let mut unread = Vec::new();
        for (path, change) in std::mem::take(&mut self.changes) {
            match earlier.and_then(|earlier| earlier.file(&path)) {
                Some(file)
                    if change.is_held_by(file)
                        && change.is_cleared(scan, &path)
                        && writer.store.can_reuse(file.all_chunks()) =>
                {
                    self.work.files.push(file.clone());
                }
                _ => unread.push((path, change)),
            }
        }
        self.read(scan, writer, &unread)?;
        let Self {
            mut work,
            mut skipped,
            mut not_carried,
            ..
        } = self;
        work.files.sort_by(|a, b| a.path.cmp(&b.path));
        not_carried.retain(|_, change| change.base.is_none());
        hold_renamed(scan, &not_carried, &mut work.files, &mut skipped)?;
        work.skipped = skipped
            .into_iter()
            .map(|(path, reason)| Skipped { path, reason })
            .collect();
        Ok(work)
    }

    fn read(
        &mut self,
        scan: &mut Scan,
        writer: &mut Writer,
        changes: &[(RepoPath, Change)],
    ) -> Result<()> {
        let work = &mut self.work;
        let mut has_moved = false;
        let mut unsaved = 0;
        for group in changes.chunks(AT_ONCE) {
            let bases = group.iter().filter_map(|(_, change)| change.base);
            let blobs = bases.filter(|base| base.mode != Mode::Submodule);
            scan.trees
                .read_ahead(blobs.map(|base| base.oid).collect())?;
            for (path, change) in group {
                let file = match carry_file(
                    scan,
                    writer,
                    self.rules,
                    &mut self.screen,
                    path,
                    change,
                    &mut work.lfs,
                )? {
                    Ok(file) => file,
                    Err(reason) => {
                        self.skipped.insert(path.clone(), reason);
                        self.not_carried.insert(path.clone(), change.clone());
                        continue;
                    }
                };
                // A file that changed since the scan is carried as read, and the digest follows it.
                let read = file.disk.as_ref().map(Version::entry);
                if let Some(known) = scan.changes.get_mut(path).filter(|_| read != change.disk) {
                    known.disk = read;
                    has_moved = true;
                }
                work.files.push(file);
                unsaved += change.size;
                if unsaved >= SAVED_EVERY {
                    writer.save_progress()?;
                    unsaved = 0;
                }
            }
        }
        if has_moved {
            work.tree = scan.state_under(self.rules)?;
        }
        Ok(())
    }
}
