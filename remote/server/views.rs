//! One snapshot over HTTP: pages for people, and Markdown, JSON and downloads for agents.

use std::net::TcpListener;
use std::sync::Arc;

use nests_engine::context::{Context, Details, Reader, artifact_in, find_snapshot};
use nests_engine::object::{Node, Snapshot, random_hex};
use nests_engine::store::{Descriptor, Objects};
use nests_engine::sync::{chunks_in, write_bundle};
use nests_engine::work::diff_of;
use nests_engine::{AtPath as _, Result, Time};
use serde_json::json;

use super::Server;
use super::message::{Refusal, Reply, Request};
use super::transport::{Handler, serve};
use crate::pages::{Site, Tab, artifact_path};
use crate::{Client, LinkInfo};

/// The patch, or a file of an artifact.
fn download(
    request: &Request,
    objects: Objects,
    snapshot: &Snapshot,
    path: &[&str],
) -> Result<Reply, Refusal> {
    match path {
        ["patch"] => {
            let work = objects.get(snapshot.work)?.body;
            Ok(Reply::download("changes.patch", move |out| {
                let available = diff_of(&objects, &work, 100 << 20)
                    .filter(|file| file.as_ref().map_or(true, |file| file.is_available()));
                { available }
                    .try_for_each(|file| out.write_all(&file?.patch()?).at("the connection"))
            }))
        }
        ["artifact", name] => {
            let (artifact, wanted) = (
                artifact_in(&objects, snapshot, name)?.ok_or_else(Refusal::not_found)?,
                request.query("file").unwrap_or_default(),
            );
            let Some(file) = artifact
                .files
                .iter()
                .find(|file| file.path.to_string() == wanted && !objects.is_purged(&file.content))
                .cloned()
            else {
                let files = artifact
                    .files
                    .iter()
                    .map(|file| json!({"path": file.path, "size": file.content.size}));
                return if wanted.is_empty() && artifact.folder {
                    Ok(Reply::json(&json!({"items": files.collect::<Vec<_>>()})))
                } else {
                    Err(Refusal::not_found())
                };
            };
            let name = if wanted.is_empty() {
                name.to_string()
            } else {
                wanted
            };
            Ok(Reply::download(&name, move |out| {
                objects.stream(&file.content, |bytes| {
                    out.write_all(&bytes).at("the connection")
                })
            }))
        }
        _ => Err(Refusal::not_found()),
    }
}

/// Where a snapshot's pages are, and what they may show.
pub(super) struct Setting {
    pub name: String,
    pub base: String,
    pub resume: String,
    /// The path that other snapshots' pages lie under. Without it, only this one is shown.
    pub history: Option<String>,
}

pub(super) fn page(
    request: &Request,
    objects: Objects,
    snapshot: &Node<Snapshot>,
    setting: Setting,
    path: &[&str],
) -> Result<Reply, Refusal> {
    let tab = match path {
        [] => Tab::Handoff,
        ["timeline"] => Tab::Timeline,
        ["diff"] => Tab::Diff,
        ["artifacts"] => Tab::Artifacts,
        _ => return download(request, objects, snapshot, path),
    };
    let Setting {
        name,
        base,
        resume,
        history,
    } = setting;
    let site = Site {
        objects: &objects,
        snapshot,
        name: &name,
        base: Some(base),
        resume,
        history,
        now: Time::now(),
    };
    Ok(Reply::html(
        site.page(
            tab,
            request
                .query("page")
                .and_then(|page| page.parse().ok())
                .unwrap_or(1),
        )?,
    ))
}

impl Server {
    /// The Nest and the snapshot that a link opens.
    fn linked(&self, link: &LinkInfo) -> Result<(Descriptor, Objects, Node<Snapshot>), Refusal> {
        let (descriptor, objects) = self.open(&link.nest)?;
        let snapshot = find_snapshot(&objects, &link.snapshot.to_string())?;
        Ok((descriptor, objects, snapshot))
    }

    pub(super) fn human_view(
        &self,
        request: &Request,
        secret: &str,
        path: &[&str],
    ) -> Result<Reply, Refusal> {
        let (descriptor, objects, snapshot) = self.linked(&self.link(secret)?)?;
        let (base, resume) = (
            format!("{}/h/{secret}", self.base_path()),
            format!("nests resume {}/a/{secret}", self.base_url(request)?),
        );
        page(
            request,
            objects,
            &snapshot,
            Setting {
                name: descriptor.name.to_string(),
                base,
                resume,
                history: None,
            },
            path,
        )
    }

    pub(super) fn agent_view(
        &self,
        request: &Request,
        secret: &str,
        path: &[&str],
    ) -> Result<Reply, Refusal> {
        let link = self.link(secret)?;
        let (descriptor, objects, snapshot) = self.linked(&link)?;
        match path {
            [] => {}
            ["bundle"] => {
                return Ok(Reply::download("snapshot.nest", move |out| {
                    let folder = tempfile::tempdir().at(std::env::temp_dir())?;
                    let path = folder.path().join("bundle");
                    write_bundle(objects.store(), &snapshot, &descriptor, None, &path)?;
                    std::fs::File::open(&path)
                        .and_then(|file| {
                            std::io::copy(
                                &mut std::io::BufReader::with_capacity(1 << 20, file),
                                out,
                            )
                        })
                        .map(drop)
                        .at(&path)
                }));
            }
            _ => return download(request, objects, &snapshot, path),
        }
        let (context, details) = (
            Context::of_snapshot(&objects, &snapshot, Time::now())?,
            Details::of(&objects, &snapshot)?,
        );
        let base = format!("{}/a/{secret}", self.base_url(request)?);
        let artifacts = || {
            details
                .artifacts
                .iter()
                .map(|artifact| (artifact, format!("{base}{}", artifact_path(&artifact.name))))
        };
        if request
            .header("accept")
            .is_some_and(|accept| accept.contains("application/json"))
            || request.query("format").as_deref() == Some("json")
        {
            let artifacts: Vec<_> = artifacts().map(|(artifact, url)| json!({"name": artifact.name, "size": artifact.size, "sha256": artifact.sha256, "url": url})).collect();
            let (patch, bundle, markdown) = (
                format!("{base}/patch"),
                format!("{base}/bundle"),
                context.render(Reader::Agent, None),
            );
            return Ok(Reply::json(
                &json!({"snapshot": details, "context": context, "markdown": markdown, "patch": patch, "bundle": bundle, "artifacts": artifacts, "expires": link.expires}),
            ));
        }
        let mut text = context.render(Reader::Agent, None);
        let commit = details
            .work
            .head
            .map_or("an empty repository".into(), |head| {
                format!("commit {head}")
            });
        let unpushed = if details.work.commits > 0 {
            ", which is unpushed: only `nests resume` brings it"
        } else {
            ""
        };
        text += &format!(
            "\n## Getting the work\n\n- With Nests: `nests resume {base}`\n- Without: `git apply` this patch on {commit}{unpushed}: {base}/patch\n"
        );
        text.extend(artifacts().map(|(artifact, url)| {
            format!(
                "- Artifact (SHA-256 {}): {url}\n",
                artifact
                    .sha256
                    .chars()
                    .filter(char::is_ascii_hexdigit)
                    .collect::<String>()
            )
        }));
        Ok(Reply::markdown(
            text + &format!(
                "- The protocol for agents: {}/agents/nests.md\n",
                self.base_url(request)?
            ),
        ))
    }
}

/// `nests open`: the local Nest in the same pages, under a path that other users cannot guess.
pub struct LocalViewer {
    client: Client,
    secret: String,
}

impl LocalViewer {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            secret: random_hex::<16>(),
        }
    }

    pub fn path_of(&self, snapshot: &Node<Snapshot>) -> String {
        format!("/{}/{}", self.secret, snapshot.id.short())
    }

    pub fn run(self, listener: TcpListener) -> Result<()> {
        serve(listener, Arc::new(self), |_| {})
    }
}

impl Handler for LocalViewer {
    fn admit(&self, _: &Request) -> Result<u64, Refusal> {
        Err(Refusal::not_found())
    }

    fn handle(&self, request: Request) -> Result<Reply, Refusal> {
        let path = request.path();
        let [secret, id, rest @ ..] = &path[..] else {
            return Err(Refusal::not_found());
        };
        if super::hashed(secret) != super::hashed(&self.secret) {
            return Err(Refusal::not_found());
        }
        let nest = self.client.open()?;
        let mut state = nest.state()?;
        let snapshot = find_snapshot(&state.objects, id)?;
        let chunks = if rest.first() == Some(&"artifact") {
            chunks_in(state.store(), snapshot.id)?
        } else {
            crate::pages::chunks_shown(&state.objects, &snapshot)?
        };
        nest.ensure(&mut state, chunks)?;
        let (base, resume) = (
            self.path_of(&snapshot),
            format!("nests restore {}", snapshot.id.short()),
        );
        let setting = Setting {
            name: nest.config().name.to_string(),
            base,
            resume,
            history: Some(format!("/{secret}")),
        };
        page(&request, state.objects, &snapshot, setting, rest)
    }
}
