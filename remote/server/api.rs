//! The routes under `/v1`. Every one of them needs a token.

use nests_engine::Time;
use nests_engine::store::NestId;
use serde_json::json;

use super::Server;
use super::message::{Refusal, Reply, Request};
use crate::protocol::{Items, LinkRequest, TokenRequest};

fn listing<T: serde::Serialize>(records: impl IntoIterator<Item = (String, T)>) -> Reply {
    Reply::json(&Items {
        items: records.into_iter().map(|(_, record)| record).collect(),
    })
}

impl Server {
    pub(super) fn api(&self, request: &Request, path: &[&str]) -> Result<Reply, Refusal> {
        let token = self.bearer(request)?;
        let nest = |id: &str| NestId::try_from(id.to_owned()).map_err(|_| Refusal::not_found());
        Ok(match (request.method.as_str(), path) {
            ("GET", ["whoami"]) => Reply::json(&token),
            ("GET", ["files"]) => {
                self.list_files(&token, &request.query("prefix").unwrap_or_default())?
            }
            ("GET", ["files", name @ ..]) => self.get_file(&token, name)?,
            ("PUT", ["files", name @ ..]) => self.put_file(request, name)?,
            ("DELETE", ["files", name @ ..]) => self.delete_file(request, name)?,
            ("GET", ["tokens"]) => listing(self.tokens_of(&token)?),
            ("POST", ["tokens"]) => {
                let TokenRequest { role, nest } = request.json()?;
                Reply::json(&self.grant_token(&token, role, nest.as_deref())?)
            }
            ("DELETE", ["tokens", id]) => Reply::json(&self.revoke_token(&token, id)?),
            ("GET", ["links"]) => {
                let only = request.query("nest");
                listing(self.links(&token)?.into_iter().filter(|(_, link)| {
                    only.as_ref()
                        .is_none_or(|only| *only == link.nest.to_string())
                }))
            }
            ("POST", ["links"]) => {
                let LinkRequest {
                    nest,
                    snapshot,
                    expires_in_seconds,
                } = request.json()?;
                Reply::json(&self.create_link(
                    request,
                    &token,
                    nest,
                    snapshot,
                    expires_in_seconds,
                )?)
            }
            ("DELETE", ["links", id]) => Reply::json(&self.revoke_link(&token, id)?),
            ("GET", ["trash", id]) => listing(self.trash(&token, &nest(id)?)?.into_iter().map(
                |(name, deleted, before)| (name, json!({"name": before, "deleted": deleted})),
            )),
            ("POST", ["trash", id, "restore"]) => {
                let since = request
                    .query("since")
                    .map(|since| serde_json::from_value(json!(since)))
                    .transpose();
                let since = since.map_err(|_| {
                    nests_engine::ErrorKind::Invalid.error("`since` is not an RFC 3339 time")
                })?;
                Reply::json(
                    &json!({"restored": self.restore_trash(&token, &nest(id)?, since.unwrap_or(Time(0)))?}),
                )
            }
            ("DELETE", ["trash", id]) => {
                Reply::json(&json!({"erased": self.empty_trash(&token, &nest(id)?)?}))
            }
            _ => return Err(Refusal::not_found()),
        })
    }
}
