//! Making, listing and revoking the links that open one snapshot to whoever has them.

use std::cmp::Reverse;

use axum::http::StatusCode;
use nests_engine::history::{Pin, find_snapshot};
use nests_engine::object::random_hex;
use nests_engine::secrets::Secrets;
use nests_engine::{ErrorKind, Result, Time};
use serde::{Deserialize, Serialize};

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use super::records::{Stored, id_of, tidy_name, with_id, without_files};
use super::views::LinkedSnapshot;
use crate::handout::{Handout, refuse_secrets};
use crate::protocol::{LinkInfo, LinkRequest, TokenInfo};

const FOLDER: &str = "server/links/";
const WEEK: u64 = 7 * 86_400;

#[derive(Serialize, Deserialize)]
struct LinkRecord {
    #[serde(flatten)]
    link: LinkInfo,
    /// Its snapshot was searched for secrets, or its maker asked for them to be included.
    #[serde(default)]
    screened: bool,
}

pub(super) fn list(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let mut links = without_files(server.links_of(token)?);
    if let Some(nest) = request.query("nest") {
        links.retain(|link| link.nest.to_string() == nest);
    }
    Ok(Reply::listing(links))
}

pub(super) fn create(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let link = server.create_link(request, token, request.json()?)?;
    Ok(Reply::json(&link))
}

pub(super) fn revoke(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let revoked = server.revoke_link(token, request.capture("id"))?;
    Ok(Reply::json(&revoked))
}

impl Server {
    /// What the link with that secret opens, unless it has expired.
    pub(super) fn follow_link(&self, secret: &str) -> Result<LinkedSnapshot, Refusal> {
        let record = self.read_record::<LinkRecord>(FOLDER, secret)?;
        let LinkRecord { link, screened } = record
            .filter(|record| record.link.expires > Time::now())
            .ok_or_else(Refusal::not_found)?;
        self.note_use(&link.id);
        let (descriptor, objects) = self.open(&link.nest)?;
        let snapshot = find_snapshot(&objects, &link.snapshot.to_string())?;
        if !screened {
            match refuse_secrets(&objects, &snapshot, &Secrets::default(), Handout::Link) {
                // Whoever holds the link is not told where the secret is.
                Err(error) if error.kind() == ErrorKind::Secret => {
                    return Err(Refusal::new(
                        StatusCode::CONFLICT,
                        "This snapshot holds a secret, so no link opens it.",
                        "Ask its sender to run: nests share",
                    ));
                }
                outcome => outcome?,
            }
        }
        Ok(LinkedSnapshot {
            link,
            descriptor,
            objects,
            snapshot,
        })
    }

    /// The unexpired links that `token` may manage, newest first.
    pub(super) fn links_of(&self, token: &TokenInfo) -> Result<Vec<Stored<LinkInfo>>> {
        let mut links = self.read_records::<LinkInfo>(FOLDER)?;
        links.retain(|link| token.sees(&link.record.nest) && link.record.expires > Time::now());
        let uses = self.last_uses()?;
        for link in &mut links {
            link.record.last_used = uses.get(&link.record.id).copied();
        }
        links.sort_by_key(|link| Reverse(link.record.created));
        Ok(links)
    }

    pub(super) fn create_link(
        &self,
        request: &Request,
        token: &TokenInfo,
        wanted: LinkRequest,
    ) -> Result<LinkInfo, Refusal> {
        let seconds = wanted.expires_in_seconds.unwrap_or(WEEK);
        if !(1..=520 * WEEK).contains(&seconds) {
            return Err(Refusal::bad_request(
                "a link lasts from a second to ten years",
                "For example: --expires 7d",
            ));
        }
        if !token.sees(&wanted.nest) {
            return Err(Refusal::not_found());
        }
        let (_, objects) = self.open(&wanted.nest)?;
        let snapshot = find_snapshot(&objects, &wanted.snapshot.to_string())?;
        if !wanted.with_secrets {
            // Not the secrets of this process: a refusal would confirm a guess at one.
            refuse_secrets(&objects, &snapshot, &Secrets::default(), Handout::Link)?;
        }

        let base = self.base_url(request)?;
        let secret = random_hex::<20>();
        let created = Time::now();
        let expires = Time(created.0 + seconds as i64 * 1000);
        let pin = Pin {
            snapshot: &snapshot,
            with_memory: !wanted.without_memory,
            until: expires,
        };
        let link = LinkInfo {
            id: id_of(&secret),
            nest: wanted.nest,
            snapshot: pin.write(&objects, None)?,
            created,
            expires,
            name: tidy_name(wanted.name.as_deref()),
            last_used: None,
            agent_link: None,
            human_link: None,
        };
        let record = LinkRecord {
            link,
            screened: true,
        };
        self.write_record(FOLDER, &secret, &record)?;
        Ok(LinkInfo {
            agent_link: Some(format!("{base}/a/{secret}")),
            human_link: Some(format!("{base}/h/{secret}")),
            ..record.link
        })
    }

    pub(super) fn revoke_link(&self, token: &TokenInfo, id: &str) -> Result<LinkInfo, Refusal> {
        self.delete_record(with_id(self.links_of(token)?, id)?)
    }

    /// The names of their files.
    pub(super) fn expired_links(&self) -> Result<Vec<String>> {
        let mut links = self.read_records::<LinkInfo>(FOLDER)?;
        links.retain(|link| link.record.expires < Time::now());
        Ok(links.into_iter().map(|link| link.file).collect())
    }
}
