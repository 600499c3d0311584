//! Tokens and links. Each is a file named by the hash of its secret, which is all the server keeps.

use axum::http::StatusCode;
use nests_engine::context::find_snapshot;
use nests_engine::object::{Id, random_hex};
use nests_engine::store::{Descriptor, NestId, Objects, Place, Store};
use nests_engine::{Result, Time};
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256};

use super::Server;
use super::message::{Refusal, Request};
use crate::protocol::{LinkInfo, NewToken, Role, TokenInfo};

const TOKENS: &str = "server/tokens/";
const LINKS: &str = "server/links/";
const TOKEN_PREFIX: &str = "nests_";
const ID_LENGTH: usize = 12;
const WEEK: u64 = 7 * 86_400;

pub(crate) fn hashed(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl TokenInfo {
    pub(super) fn sees(&self, nest: &NestId) -> bool {
        self.nest.as_ref().is_none_or(|own| own == nest)
    }

    pub(super) fn require(&self, role: Role) -> Result<(), Refusal> {
        if self.role >= role {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            &format!(
                "that needs a {role} token, and this is a {} token",
                self.role
            ),
            "Ask the server's admin for one.",
        ))
    }
}

impl Server {
    fn record<T: DeserializeOwned>(&self, folder: &str, secret: &str) -> Result<Option<T>> {
        Ok(self
            .backend
            .fetch_one(&format!("{folder}{}", hashed(secret)))?
            .and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// With their file names.
    fn records<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<(String, T)>> {
        let names = self.backend.list(folder)?;
        let files = self.backend.fetch(&names)?;
        Ok(names
            .into_iter()
            .zip(files)
            .filter_map(|(name, bytes)| Some((name, serde_json::from_slice(&bytes?).ok()?)))
            .collect())
    }

    fn revoke<T>(&self, mut records: Vec<(String, T)>, id: &str) -> Result<T, Refusal> {
        records.retain(|(name, _)| {
            name.rsplit('/')
                .next()
                .is_some_and(|hash| hash.starts_with(id))
        });
        if records.len() > 1 {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "several begin with that id",
                "Give more of it.",
            ));
        }
        let (name, record) = records.pop().ok_or_else(Refusal::not_found)?;
        self.backend.delete(vec![name])?;
        Ok(record)
    }

    pub(super) fn authenticate(
        &self,
        request: &Request,
        token: Option<&str>,
    ) -> Result<TokenInfo, Refusal> {
        let throttled = || {
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many failed sign-ins from this address",
                "Wait a minute.",
            )
        };
        let Some(token) = token else {
            return Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "a token is needed",
                "Run: nests login URL",
            ));
        };
        // A token that the server made cannot be guessed, so others' failures need not lock it out.
        let is_issued = token
            .strip_prefix(TOKEN_PREFIX)
            .is_some_and(|digits| digits.len() == 64);
        if !is_issued && self.throttle.count(request.peer, 0) {
            return Err(throttled());
        }
        if self.admin_token_hash == Some(hashed(token)) {
            return Ok(TokenInfo {
                id: "environment".into(),
                role: Role::Admin,
                nest: None,
                created: Time(0),
            });
        }
        match if is_issued {
            self.record(TOKENS, token)?
        } else {
            None
        } {
            Some(info) => Ok(info),
            None if self.throttle.count(request.peer, 1) => Err(throttled()),
            None => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the server refused the token",
                "Run: nests login URL",
            )),
        }
    }

    pub(super) fn bearer(&self, request: &Request) -> Result<TokenInfo, Refusal> {
        let given = request
            .header("authorization")
            .and_then(|value| value.split_once(' '));
        self.authenticate(
            request,
            given
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map(|(_, token)| token),
        )
    }

    /// Newest first.
    pub(super) fn tokens(&self) -> Result<Vec<(String, TokenInfo)>> {
        let mut tokens: Vec<(_, TokenInfo)> = self.records(TOKENS)?;
        tokens.sort_by_key(|(_, token)| std::cmp::Reverse(token.created));
        Ok(tokens)
    }

    /// Those that `admin` may manage.
    pub(super) fn tokens_of(&self, admin: &TokenInfo) -> Result<Vec<(String, TokenInfo)>, Refusal> {
        admin.require(Role::Admin)?;
        Ok(self
            .tokens()?
            .into_iter()
            .filter(|(_, token)| admin.nest.is_none() || admin.nest == token.nest)
            .collect())
    }

    pub(super) fn create_token(&self, role: Role, nest: Option<NestId>) -> Result<NewToken> {
        let token = format!("{TOKEN_PREFIX}{}", random_hex::<32>());
        let info = TokenInfo {
            id: hashed(&token)[..ID_LENGTH].into(),
            role,
            nest,
            created: Time::now(),
        };
        self.backend.put(
            &format!("{TOKENS}{}", hashed(&token)),
            serde_json::to_vec(&info).unwrap_or_default().into(),
        )?;
        Ok(NewToken { info, token })
    }

    /// `nest` is a slug or an id. An admin of one Nest makes tokens for that Nest alone.
    pub(super) fn grant_token(
        &self,
        admin: &TokenInfo,
        role: Role,
        nest: Option<&str>,
    ) -> Result<NewToken, Refusal> {
        admin.require(Role::Admin)?;
        let named = |name: &str| {
            let known = self
                .nests(admin)?
                .into_iter()
                .find(|nest| nest.name.as_str() == name.to_lowercase())
                .map(|nest| nest.id);
            known
                .or_else(|| {
                    NestId::try_from(name.to_owned())
                        .ok()
                        .filter(|id| admin.sees(id))
                })
                .ok_or_else(Refusal::not_found)
        };
        Ok(self.create_token(role, nest.map(named).transpose()?.or(admin.nest.clone()))?)
    }

    pub(super) fn revoke_token(&self, admin: &TokenInfo, id: &str) -> Result<TokenInfo, Refusal> {
        self.revoke(self.tokens_of(admin)?, id)
    }

    pub(super) fn nests(&self, token: &TokenInfo) -> Result<Vec<Descriptor>> {
        let id = |marker: &String| NestId::try_from(marker.rsplit('/').next()?.to_owned()).ok();
        let ids: std::collections::BTreeSet<_> = self
            .backend
            .list("slugs/")?
            .iter()
            .filter_map(id)
            .filter(|id| token.sees(id))
            .collect();
        let files = self.backend.fetch(
            &ids.iter()
                .map(|id| format!("{}descriptor", id.prefix()))
                .collect::<Vec<_>>(),
        )?;
        Ok(files
            .into_iter()
            .flatten()
            .filter_map(|bytes| Descriptor::parse(&bytes).ok())
            .collect())
    }

    pub(super) fn place(&self, nest: &NestId) -> Place {
        Place::new(self.backend.clone(), nest.prefix())
    }

    pub(super) fn open(&self, nest: &NestId) -> Result<(Descriptor, Objects), Refusal> {
        let descriptor = Descriptor::read(&self.place(nest))?.ok_or_else(Refusal::not_found)?;
        if descriptor.key_check.is_some() {
            return Err(Refusal::new(
                StatusCode::CONFLICT,
                "This Nest is encrypted, so the server has no views of it.",
                "Where the key is, run: nests open",
            ));
        }
        Ok((descriptor, Store::open(self.place(nest))?.into()))
    }

    pub(super) fn link(&self, secret: &str) -> Result<LinkInfo, Refusal> {
        self.record(LINKS, secret)?
            .filter(|link: &LinkInfo| link.expires > Time::now())
            .ok_or_else(Refusal::not_found)
    }

    /// The unexpired links that `token` may manage, newest first.
    pub(super) fn links(&self, token: &TokenInfo) -> Result<Vec<(String, LinkInfo)>, Refusal> {
        token.require(Role::Write)?;
        let mut links: Vec<(_, LinkInfo)> = self.records(LINKS)?;
        links.retain(|(_, link)| token.sees(&link.nest) && link.expires > Time::now());
        links.sort_by_key(|(_, link)| std::cmp::Reverse(link.created));
        Ok(links)
    }

    pub(super) fn create_link(
        &self,
        request: &Request,
        token: &TokenInfo,
        nest: NestId,
        snapshot: Id,
        seconds: Option<u64>,
    ) -> Result<LinkInfo, Refusal> {
        token.require(Role::Write)?;
        let seconds =
            Some(seconds.unwrap_or(WEEK)).filter(|seconds| (1..=520 * WEEK).contains(seconds));
        let seconds = seconds.ok_or_else(|| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                "a link lasts from a second to ten years",
                "For example: --expires 7d",
            )
        })?;
        find_snapshot(
            &self
                .open(
                    Some(&nest)
                        .filter(|nest| token.sees(nest))
                        .ok_or_else(Refusal::not_found)?,
                )?
                .1,
            &snapshot.to_string(),
        )?;
        let (secret, created, base) = (random_hex::<20>(), Time::now(), self.base_url(request)?);
        let (id, expires) = (
            hashed(&secret)[..ID_LENGTH].into(),
            Time(created.0 + seconds as i64 * 1000),
        );
        let link = LinkInfo {
            id,
            nest,
            snapshot,
            created,
            expires,
            agent_link: None,
            human_link: None,
        };
        self.backend.put(
            &format!("{LINKS}{}", hashed(&secret)),
            serde_json::to_vec(&link).unwrap_or_default().into(),
        )?;
        Ok(LinkInfo {
            agent_link: Some(format!("{base}/a/{secret}")),
            human_link: Some(format!("{base}/h/{secret}")),
            ..link
        })
    }

    pub(super) fn revoke_link(&self, token: &TokenInfo, id: &str) -> Result<LinkInfo, Refusal> {
        self.revoke(self.links(token)?, id)
    }

    pub(super) fn sweep(&self) -> Result<()> {
        let expired = self
            .records::<LinkInfo>(LINKS)?
            .into_iter()
            .filter(|(_, link)| link.expires < Time::now());
        self.backend.delete(
            expired
                .map(|(name, _)| name)
                .chain(self.expired_trash()?)
                .collect(),
        )
    }
}
