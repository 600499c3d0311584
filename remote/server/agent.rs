//! What an agent link serves: the context as Markdown or JSON, and the downloads that it names.

use std::fs::File;
use std::io::{BufReader, Write};

use nests_engine::context::{Context, Reader};
use nests_engine::history::Details;
use nests_engine::history::companions;
use nests_engine::sync::write_bundle;
use nests_engine::{AtPath as _, Result, Time};
use serde_json::json;

use super::Server;
use super::message::{Answer, Reply, Request};
use super::views::{self, LinkedSnapshot};
use crate::pages::artifact_path;
use crate::private::private_temp_folder;

pub(super) fn context(server: &Server, request: &Request, linked: LinkedSnapshot) -> Answer {
    let context = Context::of_snapshot(&linked.objects, &linked.snapshot, Time::now())?;
    let details = Details::of(&linked.objects, &linked.snapshot)?;
    let markdown = context.render(Reader::Agent, None);
    let server_url = server.base_url(request)?;
    let link_url = format!("{server_url}/a/{}", request.capture("secret"));
    let wants_json =
        request.accepts("application/json") || request.query("format").as_deref() == Some("json");
    if !wants_json {
        let directions = getting_the_work(&details, &server_url, &link_url);
        return Ok(Reply::markdown(markdown + &directions));
    }
    let mut artifacts = Vec::new();
    for artifact in &details.artifacts {
        artifacts.push(json!({
            "name": artifact.name,
            "size": artifact.size,
            "sha256": artifact.sha256,
            "url": format!("{link_url}{}", artifact_path(&artifact.name)),
        }));
    }
    Ok(Reply::json(&json!({
        "snapshot": details,
        "context": context,
        "markdown": markdown,
        "patch": format!("{link_url}/patch"),
        "bundle": format!("{link_url}/bundle"),
        "artifacts": artifacts,
        "expires": linked.link.expires,
    })))
}

fn getting_the_work(details: &Details, server_url: &str, link_url: &str) -> String {
    let mut base = match details.work.head {
        Some(head) => format!("commit {head}"),
        None => "an empty repository".into(),
    };
    if details.work.commits > 0 {
        base += ", which is unpushed: only `nests resume` brings it";
    }
    let mut text = String::from("\n## Getting the work\n\n");
    text += &format!("- With Nests: `nests resume {link_url}`\n");
    text += &format!("- Without: `git apply` this patch on {base}: {link_url}/patch\n");
    for artifact in &details.artifacts {
        // The sender wrote this field, and an agent reads it.
        let hash = artifact
            .sha256
            .replace(|c: char| !c.is_ascii_hexdigit(), "");
        let path = artifact_path(&artifact.name);
        text += &format!("- Artifact (SHA-256 {hash}): {link_url}{path}\n");
    }
    text + &format!("- The protocol for agents: {server_url}/agents/nests.md\n")
}

pub(super) fn bundle(_: &Server, _: &Request, linked: LinkedSnapshot) -> Answer {
    Ok(Reply::download("snapshot.nest", move |out| {
        send_bundle(&linked, out)
    }))
}

fn send_bundle(linked: &LinkedSnapshot, out: &mut dyn Write) -> Result<()> {
    let folder = private_temp_folder("nests-bundle-")?;
    let path = folder.path().join("bundle");
    let store = linked.objects.store();
    let companions = companions(&linked.objects, &linked.snapshot)?;
    write_bundle(
        store,
        &linked.snapshot,
        &companions,
        &linked.descriptor,
        None,
        &path,
    )?;
    let mut file = BufReader::with_capacity(1 << 20, File::open(&path).at(&path)?);
    std::io::copy(&mut file, out).at(&path)?;
    Ok(())
}

pub(super) fn patch(_: &Server, _: &Request, linked: LinkedSnapshot) -> Answer {
    views::patch(linked.objects, &linked.snapshot)
}

pub(super) fn artifact(_: &Server, request: &Request, linked: LinkedSnapshot) -> Answer {
    views::artifact(request, linked.objects, &linked.snapshot)
}
