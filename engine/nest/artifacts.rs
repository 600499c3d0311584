//! Files and folders attached to a handoff. They are streamed, so size costs no memory.

use std::fs;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use super::Nest;
use super::intake::{refuse_secret, store_file};
use crate::context::{ArtifactItem, log};
use crate::disk::{self, is_executable};
use crate::error::{AtPath as _, ErrorKind, Result, damaged};
use crate::evidence::Entry;
use crate::object::{Artifact, ArtifactFile, Mode, Node, RepoPath};
use crate::secrets::{Allowed, is_secret_file};
use crate::store::{Draft, Writer};
use crate::text::{one_line, size};
use crate::work::write_content;

const MAX_FILES: usize = 50_000;

impl Nest {
    pub fn add_artifact(
        &self,
        path: &Path,
        name: Option<&str>,
        allow_secrets: &[RepoPath],
    ) -> Result<ArtifactItem> {
        let place = self.checkout.cwd.join(path);
        let meta = disk::optional(fs::symlink_metadata(&place)).at(&place)?;
        let meta = meta.ok_or_else(|| {
            ErrorKind::NotFound
                .error(format!("{} does not exist", path.display()))
                .with_hint("Name a file or a folder.")
        })?;
        let inside = self.checkout.relative(&place);
        let is_root = inside
            .as_ref()
            .is_some_and(|path| path.as_bytes().is_empty());
        let is_outside = inside.is_none();
        let known_as = inside
            .filter(|path| !path.as_bytes().is_empty())
            .unwrap_or_else(|| {
                RepoPath::new(place.file_name().unwrap_or_default().as_encoded_bytes())
            });
        let name = one_line(
            &self.secrets().redact(name.unwrap_or(&known_as.to_string())),
            255,
        );
        if name.is_empty() {
            return Err(ErrorKind::Invalid
                .error("the artifact has no name")
                .with_hint("Give one with: --name NAME"));
        }

        let (mut files, mut total, limit) = (Vec::new(), 0, self.settings.limits.artifact_bytes);
        let walk = walkdir::WalkDir::new(&place)
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter();
        let relative = |entry: &walkdir::DirEntry| {
            RepoPath::from_relative(entry.path().strip_prefix(&place).unwrap_or(entry.path()))
        };
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || relative(entry).is_safe()) {
            let entry = entry.map_err(std::io::Error::from).at(&place)?;
            let meta = entry
                .metadata()
                .map_err(std::io::Error::from)
                .at(entry.path())?;
            if meta.is_file() || meta.is_symlink() {
                total += meta.len();
                files.push((relative(&entry), entry.into_path(), meta));
            } else if !meta.is_dir() {
                return Err(ErrorKind::Invalid
                    .error(format!("{} is not a regular file", entry.path().display()))
                    .with_hint("Save it to a file first."));
            }
            if total > limit || files.len() > MAX_FILES {
                let error = ErrorKind::TooLarge.error(format!(
                    "{} is over the limit of {} and {MAX_FILES} files",
                    path.display(),
                    size(limit)
                ));
                return Err(error.with_hint(
                    "Add a part of it, or raise limits.artifact_bytes in .nests/config.json.",
                ));
            }
        }

        let state = self.state_for_writing()?;
        let mut writer = Writer::new(state.store(), self.now())?;
        let allowed = Allowed::new(&self.settings.allow_secrets, allow_secrets);
        let mut artifact = Artifact {
            author: self.author(),
            name,
            size: 0,
            sha256: String::new(),
            folder: meta.is_dir(),
            files: Vec::new(),
        };
        let mut listing = Sha256::new();
        for (path, file, meta) in files {
            let full = if is_root {
                path.clone()
            } else if artifact.folder {
                RepoPath::new([known_as.as_bytes(), b"/", path.as_bytes()].concat())
            } else {
                known_as.clone()
            };
            // A path outside the repository is allowed by its last name.
            let is_allowed = allowed.covers(&full)
                || (is_outside
                    && full
                        .parts()
                        .any(|name| allow_secrets.contains(&RepoPath::new(name))));
            let secrets = Some(self.secrets()).filter(|_| !is_allowed);
            if secrets.is_some() && is_secret_file(&full) {
                return Err(refuse_secret(&file, "by its name"));
            }
            let (mode, (content, sha256)) = if meta.is_symlink() {
                let target = fs::read_link(&file)
                    .at(&file)?
                    .into_os_string()
                    .into_encoded_bytes();
                (
                    Mode::Symlink,
                    (
                        writer.add_content(&target)?,
                        hex::encode(Sha256::digest(&target)),
                    ),
                )
            } else {
                (
                    if is_executable(&meta) {
                        Mode::Executable
                    } else {
                        Mode::File
                    },
                    store_file(&mut writer, &file, meta.len(), secrets)?,
                )
            };
            listing.update([sha256.as_bytes(), b"  ", path.as_bytes(), b"\n"].concat());
            (artifact.size, artifact.sha256) = (artifact.size + content.size, sha256);
            artifact.files.push(ArtifactFile {
                path,
                mode,
                content,
            });
        }
        if artifact.folder {
            artifact.sha256 = hex::encode(listing.finalize());
        }
        let mut draft = Draft::default();
        let id = draft.node(&[], &artifact).id();
        writer.add_draft(&draft, id, None)?;
        writer.commit(state.store().root().clone())?;
        self.record(Entry::Artifact(id), &Draft::default())?;
        Ok(ArtifactItem::of(&state.objects, &artifact))
    }

    /// Those of the current line, or of the snapshot `at`. Newest first.
    pub fn artifacts(&self, at: Option<&str>) -> Result<Vec<ArtifactItem>> {
        let state = self.state()?;
        let view = if at.is_some() {
            state.objects.get(self.resolve(&state, at)?.view)?.body
        } else {
            self.whole_view(&state)?
        };
        ArtifactItem::all(&state.objects, &view)
    }

    fn find_artifact(
        &self,
        state: &super::State,
        name: &str,
        at: Option<&str>,
    ) -> Result<Node<Artifact>> {
        let objects = &state.objects;
        let view = if at.is_some() {
            objects.get(self.resolve(state, at)?.view)?.body
        } else {
            self.whole_view(state)?
        };
        let mut found = view.artifacts.get(name).copied();
        let mut elsewhere = log(objects).filter(|_| at.is_none()).take(200);
        while let (None, Some(snapshot)) = (found, elsewhere.next()) {
            found = objects.get(snapshot?.view)?.artifacts.get(name).copied();
        }
        objects.get(found.ok_or_else(|| {
            ErrorKind::NotFound
                .error(format!("there is no artifact named {name:?}"))
                .with_hint("Run: nests artifact list")
        })?)
    }

    /// Writes an artifact to `target`, whole or not at all. A folder never replaces what is there.
    pub fn get_artifact(
        &self,
        name: &str,
        at: Option<&str>,
        target: &Path,
    ) -> Result<ArtifactItem> {
        let mut state = self.state()?;
        let artifact = self.find_artifact(&state, name, at)?;
        let target = self.checkout.cwd.join(target);
        if artifact.folder && target.exists() && !disk::names_in(&target)?.is_empty()
            || target.is_dir() && !artifact.folder
        {
            return Err(ErrorKind::Refused
                .error(format!("{} already exists", target.display()))
                .with_hint("Name a new path with -o."));
        }
        self.ensure(
            &mut state,
            artifact
                .files
                .iter()
                .flat_map(|file| file.content.chunks.clone()),
        )?;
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
            let place = if artifact.folder {
                file.path.under(&ready)
            } else {
                ready.clone()
            };
            if artifact.folder
                && (!file.path.is_safe()
                    || file
                        .path
                        .folders()
                        .any(|folder| folder.under(&ready).is_symlink()))
            {
                return Err(damaged(format!(
                    "the artifact names the unsafe path {:?}",
                    file.path
                ))
                .with_hint("Do not trust whoever sent it."));
            }
            fs::create_dir_all(disk::parent(&place)).at(&target)?;
            write_content(&state.objects, &file.content, file.mode, &place)
                .map_err(|error| error.about(name))?;
        }
        fs::rename(&ready, &target).at(&target)?;
        Ok(ArtifactItem::of(&state.objects, &artifact))
    }
}
