//! Tokens: checking them, and making and revoking them.

use std::cmp::Reverse;

use axum::http::StatusCode;
use nests_engine::object::random_hex;
use nests_engine::store::NestId;
use nests_engine::{Result, Time};

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use super::records::{Stored, id_of, tidy_name, with_id, without_files};
use crate::protocol::{NewToken, Role, TokenInfo, TokenRequest, hash_of_secret};

pub(super) const FOLDER: &str = "server/tokens/";
const PREFIX: &str = "nests_";

pub(super) fn whoami(_: &Server, _: &Request, token: &TokenInfo) -> Answer {
    Ok(Reply::json(token))
}

pub(super) fn list(server: &Server, _: &Request, admin: &TokenInfo) -> Answer {
    Ok(Reply::listing(without_files(server.tokens_of(admin)?)))
}

pub(super) fn create(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let token = server.grant_token(admin, &request.json()?)?;
    Ok(Reply::json(&token))
}

pub(super) fn revoke(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let revoked = server.revoke_token(admin, request.capture("id"))?;
    Ok(Reply::json(&revoked))
}

impl TokenInfo {
    pub(super) fn sees(&self, nest: &NestId) -> bool {
        self.nest.as_ref().is_none_or(|own| own == nest)
    }

    /// The Nest with the id `text`. One that the token may not see looks like none.
    pub(super) fn visible_nest(&self, text: &str) -> Result<NestId, Refusal> {
        match NestId::try_from(text.to_owned()) {
            Ok(nest) if self.sees(&nest) => Ok(nest),
            _ => Err(Refusal::not_found()),
        }
    }

    pub(super) fn require(&self, role: Role) -> Result<(), Refusal> {
        if self.role >= role {
            return Ok(());
        }
        let own = self.role;
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            &format!("that needs a {role} token, and this is a {own} token"),
            "Ask the server's admin for one.",
        ))
    }
}

fn is_admin_of_all(token: &TokenInfo) -> bool {
    token.role == Role::Admin && token.nest.is_none()
}

/// What stands for `NESTS_ADMIN_TOKEN`, which has no record.
pub(super) fn environment_token() -> TokenInfo {
    TokenInfo {
        id: "environment".into(),
        role: Role::Admin,
        nest: None,
        created: Time(0),
        name: None,
        last_used: None,
    }
}

fn unauthorized(why: &str) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, why, "Run: nests login URL")
}

fn throttled() -> Refusal {
    Refusal::new(
        StatusCode::TOO_MANY_REQUESTS,
        "too many failed sign-ins from this address",
        "Wait a minute.",
    )
}

impl Server {
    /// Makes an admin token and returns it, unless the server has one. Only its hash is kept.
    pub fn first_admin_token(&self) -> Result<Option<String>> {
        if self.admin_token_hash.is_some()
            || without_files(self.tokens()?).iter().any(is_admin_of_all)
        {
            return Ok(None);
        }
        Ok(Some(
            self.create_token(Role::Admin, None, Some("the first admin"))?
                .token,
        ))
    }

    /// The record of the request's bearer token, if that has at least `role`.
    pub(super) fn bearer(&self, request: &Request, role: Role) -> Result<TokenInfo, Refusal> {
        let header = request.header("authorization").unwrap_or_default();
        let token = match header.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token),
            _ => None,
        };
        self.authorise(request, token, role)
    }

    /// The record of `token`, if that has at least `role`.
    pub(super) fn authorise(
        &self,
        request: &Request,
        token: Option<&str>,
        role: Role,
    ) -> Result<TokenInfo, Refusal> {
        let token = token.ok_or_else(|| unauthorized("a token is needed"))?;
        // A token that the server made cannot be guessed, so others' failures need not lock it out.
        let looks_issued = token
            .strip_prefix(PREFIX)
            .is_some_and(|digits| digits.len() == 64);
        if !looks_issued && self.throttle.is_over_limit(request.peer) {
            return Err(throttled());
        }
        if self.admin_token_hash == Some(hash_of_secret(token)) {
            return Ok(environment_token());
        }
        if looks_issued && let Some(info) = self.read_record::<TokenInfo>(FOLDER, token)? {
            self.note_use(&info.id);
            info.require(role)?;
            return Ok(info);
        }
        self.throttle.add_failure(request.peer);
        if self.throttle.is_over_limit(request.peer) {
            return Err(throttled());
        }
        Err(unauthorized("the server refused the token"))
    }

    /// Newest first.
    pub(super) fn tokens(&self) -> Result<Vec<Stored<TokenInfo>>> {
        let mut tokens = self.read_records::<TokenInfo>(FOLDER)?;
        tokens.sort_by_key(|token| Reverse(token.record.created));
        Ok(tokens)
    }

    /// Those that `admin` may manage, newest first.
    pub(super) fn tokens_of(&self, admin: &TokenInfo) -> Result<Vec<Stored<TokenInfo>>> {
        let mut tokens = self.tokens()?;
        tokens.retain(|token| admin.nest.is_none() || admin.nest == token.record.nest);
        let uses = self.last_uses()?;
        for token in &mut tokens {
            token.record.last_used = uses.get(&token.record.id).copied();
        }
        Ok(tokens)
    }

    fn create_token(
        &self,
        role: Role,
        nest: Option<NestId>,
        name: Option<&str>,
    ) -> Result<NewToken> {
        let token = format!("{PREFIX}{}", random_hex::<32>());
        let info = TokenInfo {
            id: id_of(&token),
            role,
            nest,
            created: Time::now(),
            name: tidy_name(name),
            last_used: None,
        };
        self.write_record(FOLDER, &token, &info)?;
        Ok(NewToken { info, token })
    }

    /// An admin of one Nest makes tokens for that Nest alone.
    pub(super) fn grant_token(
        &self,
        admin: &TokenInfo,
        wanted: &TokenRequest,
    ) -> Result<NewToken, Refusal> {
        let nest = match &wanted.nest {
            Some(name) => Some(self.nest_named(admin, name)?),
            None => admin.nest.clone(),
        };
        Ok(self.create_token(wanted.role, nest, wanted.name.as_deref())?)
    }

    /// The token `id`, unless revoking it would leave the server without an admin.
    pub(super) fn revocable_token(
        &self,
        admin: &TokenInfo,
        id: &str,
    ) -> Result<Stored<TokenInfo>, Refusal> {
        let token = with_id(self.tokens_of(admin)?, id)?;
        let admins = without_files(self.tokens()?)
            .into_iter()
            .filter(is_admin_of_all)
            .count();
        if is_admin_of_all(&token.record) && admins == 1 && self.admin_token_hash.is_none() {
            return Err(Refusal::new(
                StatusCode::CONFLICT,
                "that is the last admin token",
                "Make another first.",
            ));
        }
        Ok(token)
    }

    pub(super) fn revoke_token(&self, admin: &TokenInfo, id: &str) -> Result<TokenInfo, Refusal> {
        let _one_at_a_time = self.claiming.lock();
        self.delete_record(self.revocable_token(admin, id)?)
    }
}
