//! Storing one checkpoint.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::ignored::ignored_near_root;
use super::list::{List, Listed};
use super::loss::is_large_loss;
use super::pages::{Paged, Paging};
use super::stored::{Cause, Checkpoint, LeftOut};
use crate::cache;
use crate::clock::Time;
use crate::disk::Lock;
use crate::error::Result;
use crate::journal::LocalStore;
use crate::migration::upgrade_clone;
use crate::object::{Commits, Id, Node, Ref, Work, to_cbor};
use crate::store::{Draft, Objects, Writer};
use crate::text::{one_line, plain, without_context};
use crate::work::{Capture, Look, Rules, Scan, StoredCommits, carry_recent_commits};
use crate::workspace::Workspace;

const MAX_LABEL: usize = 200;
/// How much of a prompt or a command is searched for secrets before its label is cut from it.
const LABEL_SOURCE: usize = 32 << 10;
const SNAPSHOTS_PER_ENTRY: usize = 64;

/// What a checkpoint is taken for.
pub(crate) struct Occasion<'a> {
    cause: Cause,
    /// As it was typed.
    label: &'a str,
    /// The shared checkpoint that was just made of the same scan.
    pub snapshot: Option<Id>,
}

impl<'a> Occasion<'a> {
    pub(crate) fn new(cause: Cause, label: &'a str) -> Self {
        Self {
            cause,
            label,
            snapshot: None,
        }
    }

    fn redacted_label(&self, workspace: &Workspace) -> String {
        let start = &self.label[..self.label.floor_char_boundary(LABEL_SOURCE)];
        let text = without_context(&plain(start));
        let secrets = match self.cause {
            Cause::Command => workspace
                .secrets()
                .for_command(&workspace.checkout, &text, None),
            _ => workspace.secrets().clone(),
        };
        one_line(&secrets.redact_start(text.trim(), 4 * MAX_LABEL), MAX_LABEL)
    }
}

pub(super) struct Stored {
    pub id: Id,
    /// Of the private store, now.
    pub store_size: u64,
}

/// The file that holds the stamp of the last look, with the fingerprint of the scan that followed it.
fn last_look_file(workspace: &Workspace) -> PathBuf {
    workspace.checkout.worktree_state_dir().join("looked")
}

/// Other limits would make another checkpoint of the same files.
fn under_limits(workspace: &Workspace, id: Id) -> Id {
    Id::of(&to_cbor(&(id, workspace.settings().limits)))
}

/// Whether the stamps alone show that the newest checkpoint holds what `look` found.
pub(super) fn is_kept_already(workspace: &Workspace, look: &Look) -> Result<bool> {
    let last = cache::read::<(Id, Id)>(&last_look_file(workspace));
    let Some((_, fingerprint)) = last.filter(|(stamp, _)| Some(*stamp) == look.stamp) else {
        return Ok(false);
    };
    let _no_gc = Lock::shared(&workspace.store_lock())?;
    let objects = Objects::from(LocalStore::Private.open(workspace)?);
    let newest = List::of(workspace).entries(&objects).next().transpose()?;
    Ok(newest.is_some_and(|newest| newest.scan == under_limits(workspace, fingerprint)))
}

/// `None` if the newest checkpoint holds all that this one would.
pub(super) fn keep(
    workspace: &Workspace,
    scan: &mut Scan,
    occasion: &Occasion,
) -> Result<Option<Stored>> {
    let _only_writer = Lock::exclusive(&workspace.checkout.worktree_state_dir().join("kept.lock"))?;
    let _no_gc = Lock::shared(&workspace.store_lock())?;
    let objects = Objects::from(LocalStore::Private.open_for_writing(workspace)?);
    let list = List::of(workspace);
    let newest = list.entries(&objects).next().transpose()?;
    let mut keeper = Keeper {
        workspace,
        objects: &objects,
        writer: Writer::new(&objects.store, Time::now())?.with_small_chunks(),
        draft: Draft::default(),
    };

    let fingerprint = scan.fingerprint();
    if let Some(stamp) = scan.stamp {
        cache::write(&last_look_file(workspace), &(stamp, fingerprint));
    }
    let fingerprint = under_limits(workspace, fingerprint);
    let mut added = None;
    if newest
        .as_ref()
        .is_none_or(|newest| newest.scan != fingerprint)
    {
        let previous = newest.as_ref().map(|newest| objects.get(newest.checkpoint));
        added = keeper.draft_checkpoint(scan, occasion, previous.transpose()?.as_ref())?;
    }
    if added.is_none() && occasion.snapshot.is_none() {
        return Ok(None);
    }

    // The newest entry is written anew, since it may learn of a loss or of a shared checkpoint.
    let below = newest
        .as_ref()
        .and_then(|newest| newest.parents.first().copied());
    let mut entries: Vec<Listed> = newest.into_iter().map(|newest| newest.body).collect();
    if let Some(added) = &added {
        if let Some(before) = entries.last_mut().filter(|_| added.follows_loss) {
            before.loss = Some(Time::now());
        }
        entries.push(Listed {
            checkpoint: added.checkpoint,
            time: Time::now(),
            scan: fingerprint,
            snapshots: Vec::new(),
            loss: None,
        });
    }
    if let Some(entry) = entries.last_mut() {
        entry.snapshots.extend(occasion.snapshot);
        let surplus = entry.snapshots.len().saturating_sub(SNAPSHOTS_PER_ENTRY);
        entry.snapshots.drain(..surplus);
    }
    let store_size = keeper.commit(&list, below, entries)?;
    Ok(added.map(|added| Stored {
        id: added.checkpoint.id(),
        store_size,
    }))
}

struct Added {
    checkpoint: Ref<Checkpoint>,
    follows_loss: bool,
}

struct Keeper<'a> {
    workspace: &'a Workspace,
    objects: &'a Objects,
    writer: Writer<'a>,
    draft: Draft,
}

impl Keeper<'_> {
    /// `None` if only something changed that no checkpoint holds.
    fn draft_checkpoint(
        &mut self,
        scan: &mut Scan,
        occasion: &Occasion,
        previous: Option<&Node<Checkpoint>>,
    ) -> Result<Option<Added>> {
        let workspace = self.workspace;
        let rules = Rules::of(workspace, &[]);
        let capture = Capture {
            rules: &rules,
            unpushed: None,
            not_restored: &BTreeMap::new(),
        };
        let mut selection = capture.select(scan, &mut self.writer, &mut self.draft)?;
        let previous_pages = previous.map_or(&[][..], |previous| &previous.pages);
        let paging = Paging::new(
            scan,
            &self.objects.store,
            previous_pages,
            &mut selection.changes,
        );
        // Both this and `work` lack the files on the pages that they share.
        let earlier = match previous {
            Some(previous) => Some(
                previous
                    .load_part(self.objects, &paging.replaced(previous_pages))?
                    .work,
            ),
            None => None,
        };
        let work = selection.carry(scan, &mut self.writer, earlier.as_ref())?;
        let Paged {
            pages,
            files,
            bytes,
        } = paging.finish(&mut self.draft, &work.files);
        if let Some(earlier) = &earlier
            && previous_pages == pages
            && (earlier.head, &earlier.branch, &earlier.skipped)
                == (work.head, &work.branch, &work.skipped)
        {
            return Ok(None);
        }

        let left_out = LeftOut {
            skipped: work.skipped.clone(),
            ignored: ignored_near_root(scan)?,
        };

        let checkpoint = Checkpoint {
            author: workspace.author(),
            cause: occasion.cause,
            label: self.draft.text(&occasion.redacted_label(workspace)),
            branch: work.branch.clone(),
            head: work.head,
            digest: work.tree.digest,
            commits: self.commits(scan, &rules, earlier.as_ref())?,
            pages,
            files,
            bytes,
            lfs: work.lfs.clone(),
            left_out: self.draft.node(&[], &left_out),
        };
        let follows_loss = match previous.zip(earlier.as_ref()) {
            Some((previous, earlier)) => is_large_loss(scan, earlier, previous.bytes, &work)?,
            None => false,
        };
        Ok(Some(Added {
            checkpoint: self.draft.node(&[], &checkpoint),
            follows_loss,
        }))
    }

    /// A copy of the unpushed commits, in case they are pruned. It is made once for each HEAD.
    fn commits(
        &mut self,
        scan: &mut Scan,
        rules: &Rules,
        earlier: Option<&Work>,
    ) -> Result<Option<Ref<Commits>>> {
        if let Some(earlier) = earlier.filter(|earlier| earlier.head == scan.head) {
            return Ok(earlier.commits);
        }
        let stored = StoredCommits::of(self.objects, earlier, true)?;
        let commits = carry_recent_commits(scan, &mut self.writer, rules, stored)?;
        Ok(commits.map(|commits| self.draft.node(&[], &commits)))
    }

    /// Returns the size of the store.
    fn commit(mut self, list: &List, below: Option<Id>, entries: Vec<Listed>) -> Result<u64> {
        upgrade_clone(self.workspace)?;
        let mut root = self.objects.store.root().clone();
        if let Some(newest) = list.write(&mut self.draft, &mut root, below, entries) {
            self.writer.add_draft(&self.draft, newest, None)?;
        }
        let size = self.writer.store_size();
        self.writer.commit(root)?;
        Ok(size)
    }
}
