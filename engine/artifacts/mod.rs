//! Files and folders attached to a handoff. They are streamed, so size costs no memory.

mod source;
mod streaming;
#[cfg(all(test, unix))]
mod tests;

use std::fs;
use std::path::Path;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use self::source::{Source, SourceFile};
use self::streaming::{refuse_secret, store_file};
use crate::clock::Time;
use crate::disk::{self, is_executable};
use crate::error::{AtPath as _, ErrorKind, Remedy, Result, damaged};
use crate::journal::{Journal, RecordKind, State};
use crate::object::{Artifact, ArtifactFile, Mode, RepoPath, View};
use crate::secrets::{Allowed, Secrets, is_secret_file};
use crate::store::{Draft, Objects, Writer};
use crate::text::one_line;
use crate::work::write_content;
use crate::workspace::Workspace;

/// An artifact as it is listed.
#[derive(Clone, Serialize)]
pub struct ArtifactItem {
    /// Unique within a view.
    pub name: String,
    /// Of all its files, in bytes.
    pub size: u64,
    /// Of the file, or of a folder's listing of sums.
    pub sha256: String,
    /// Whether it is a folder.
    pub folder: bool,
    actor: String,
    time: Time,
    purged: bool,
}

impl ArtifactItem {
    fn of(objects: &Objects, artifact: &Artifact) -> Self {
        Self {
            name: artifact.name.clone(),
            size: artifact.size,
            sha256: artifact.sha256.clone(),
            folder: artifact.folder,
            actor: artifact.author.actor.clone(),
            time: artifact.author.time,
            purged: artifact
                .files
                .iter()
                .any(|file| objects.is_purged(&file.content)),
        }
    }

    /// Those of a view that were not purged, newest first.
    pub(crate) fn all(objects: &Objects, view: &View) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for artifact in view.artifacts.values() {
            all.push(Self::of(objects, &objects.get(*artifact)?.body));
        }
        all.retain(|artifact| !artifact.purged);
        all.sort_by_key(|artifact| std::cmp::Reverse(artifact.time));
        Ok(all)
    }
}

/// Stores artifacts and writes them out. [`History`](crate::history::History) finds them by name.
pub struct Artifacts<'a> {
    workspace: &'a Workspace,
}

impl<'a> Artifacts<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace }
    }

    /// Stores a file or folder as it is now, for the next snapshot to carry. It is refused if it holds
    /// a secret outside `allow_secrets`.
    pub fn add(
        &self,
        path: &Path,
        name: Option<&str>,
        allow_secrets: &[RepoPath],
    ) -> Result<ArtifactItem> {
        let workspace = self.workspace;
        let source = Source::find(&workspace.checkout, path)?;
        let name = name.map_or_else(|| source.known_as.to_string(), Into::into);
        let name = one_line(&workspace.secrets().redact(&name), 255);
        if name.is_empty() {
            let error = ErrorKind::Invalid.error("the artifact has no name");
            return Err(error.with_remedy(Remedy::NameArtifact));
        }
        let files = source.files(workspace.settings().limits.artifact_bytes)?;

        let state = State::load_for_writing(workspace)?;
        let mut writer = Writer::new(state.store(), Time::now())?;
        let allowed = Allowed::new(&workspace.settings().allow_secrets, allow_secrets);
        let mut artifact = Artifact {
            author: workspace.author(),
            name,
            size: 0,
            sha256: String::new(),
            folder: source.is_folder,
            files: Vec::new(),
        };
        let mut listing = Sha256::new();
        for file in files {
            let full = source.full_path(&file);
            // A path outside the repository is allowed by its last name.
            let is_allowed_by_name = source.is_outside
                && full
                    .parts()
                    .any(|name| allow_secrets.contains(&RepoPath::new(name)));
            let is_allowed = allowed.covers(&full) || is_allowed_by_name;
            if !is_allowed && is_secret_file(&full) {
                return Err(refuse_secret(&file.on_disk, "by its name"));
            }
            let secrets = (!is_allowed).then(|| workspace.secrets());
            let (stored, sha256) = store(&mut writer, file, secrets)?;
            listing.update([sha256.as_bytes(), b"  ", stored.path.as_bytes(), b"\n"].concat());
            artifact.size += stored.content.size;
            artifact.sha256 = sha256;
            artifact.files.push(stored);
        }
        if artifact.folder {
            artifact.sha256 = hex::encode(listing.finalize());
        }
        let mut draft = Draft::default();
        let id = draft.node(&[], &artifact).id();
        writer.add_draft(&draft, id, None)?;
        writer.commit(state.store().root().clone())?;
        Journal::of(workspace).record(RecordKind::Artifact(id), &Draft::default())?;
        Ok(ArtifactItem::of(&state.objects, &artifact))
    }

    /// Writes an artifact to `target`, whole or not at all. A folder never replaces what is there.
    pub fn write(&self, artifact: &Artifact, target: &Path) -> Result<ArtifactItem> {
        let target = self.workspace.checkout.cwd.join(target);
        let is_taken = if artifact.folder {
            target.exists() && !disk::names_in(&target)?.is_empty()
        } else {
            target.is_dir()
        };
        if is_taken {
            let error = ErrorKind::Refused.error(format!("{} already exists", target.display()));
            return Err(error.with_remedy(Remedy::ChooseTarget));
        }
        let mut state = State::load(self.workspace)?;
        let chunks = artifact
            .files
            .iter()
            .flat_map(|file| file.content.chunks.clone());
        state.fetch(self.workspace, chunks)?;

        disk::create_folder(disk::parent(&target))?;
        let staging = tempfile::Builder::new()
            .prefix(".tmp-nests-")
            .tempdir_in(disk::parent(&target))
            .at(&target)?;
        let ready = staging.path().join("artifact");
        if artifact.folder {
            fs::create_dir(&ready).at(&target)?;
        }
        // Symlinks come last, so that no file is written through one.
        let mut files: Vec<_> = artifact.files.iter().collect();
        files.sort_by_key(|file| file.mode == Mode::Symlink);
        for file in files {
            let mut on_disk = ready.clone();
            if artifact.folder {
                require_safe(&file.path, &ready)?;
                on_disk = file.path.under(&ready);
            }
            fs::create_dir_all(disk::parent(&on_disk)).at(&target)?;
            write_content(&state.objects, &file.content, file.mode, &on_disk)
                .map_err(|error| error.about(&artifact.name))?;
        }
        fs::rename(&ready, &target).at(&target)?;
        Ok(ArtifactItem::of(&state.objects, artifact))
    }
}

/// Returns the stored file and its SHA-256. A symlink is its own text; it is never followed.
fn store(
    writer: &mut Writer,
    file: SourceFile,
    secrets: Option<&Secrets>,
) -> Result<(ArtifactFile, String)> {
    let SourceFile {
        path,
        on_disk,
        meta,
    } = file;
    if meta.is_symlink() {
        let target = fs::read_link(&on_disk).at(&on_disk)?;
        let target = target.as_os_str().as_encoded_bytes();
        let link = ArtifactFile {
            path,
            mode: Mode::Symlink,
            content: writer.add_content(target)?,
        };
        return Ok((link, hex::encode(Sha256::digest(target))));
    }
    let mode = if is_executable(&meta) {
        Mode::Executable
    } else {
        Mode::File
    };
    let (content, sha256) = store_file(writer, &on_disk, meta.len(), secrets)?;
    Ok((
        ArtifactFile {
            path,
            mode,
            content,
        },
        sha256,
    ))
}

fn require_safe(path: &RepoPath, root: &Path) -> Result<()> {
    if path.is_safe() && !path.folders().any(|folder| folder.under(root).is_symlink()) {
        return Ok(());
    }
    let error = damaged(format!("the artifact names the unsafe path {path:?}"));
    Err(error.with_hint("Do not trust whoever sent it."))
}
