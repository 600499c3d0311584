//! Signing in to a server, and its tokens. A token goes only to the server that issued it.

use std::path::Path;

use bytes::Bytes;
use nests_engine::config::Home;
use nests_engine::store::NestId;
use nests_engine::{Error, ErrorKind, Nest, Result};
use reqwest::Method;
use serde::de::IgnoredAny;

use super::Client;
use crate::Location;
use crate::backend::{HttpBackend, Patience, unknown};
use crate::protocol::{Items, NewToken, Role, TokenInfo, TokenRequest};

fn server_url(text: &str) -> Result<String> {
    match Location::parse(text, Path::new("/"), &[])? {
        Location::Server(url) => Ok(url),
        _ => Err(ErrorKind::Invalid
            .error("that is not a server's URL")
            .with_hint("It begins with http:// or https://.")),
    }
}

fn from_environment() -> Option<(String, String)> {
    let server = server_url(&std::env::var("NESTS_SERVER").ok()?).ok()?;
    let token = std::env::var("NESTS_TOKEN").ok()?.trim().to_owned();
    (!token.is_empty()).then_some((server, token))
}

pub(super) fn server(home: &Home, url: &str, patience: Patience) -> Result<HttpBackend> {
    let token = from_environment()
        .filter(|(server, _)| server == url)
        .map(|(_, token)| token)
        .or(home.tokens()?.remove(url));
    let signed_out =
        || unknown(format!("{url}: not signed in")).with_hint(format!("Run: nests login {url}"));
    HttpBackend::new(url, Some(token.ok_or_else(signed_out)?), patience)
}

pub(super) fn json(body: &impl serde::Serialize) -> Bytes {
    serde_json::to_vec(body).unwrap_or_default().into()
}

/// What a request asks about, which decides what is said if the server has no such thing.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Token,
    Link,
    Route,
    /// Something that a push puts there.
    Pushed(&'static str),
}

impl Subject {
    fn missing(self) -> Error {
        let (what, hint) = match self {
            Self::Token => ("token", "List them with: nests token list"),
            Self::Link => (
                "link",
                "It may have expired already. List the others with: nests share list",
            ),
            Self::Route => ("route", "Check the server's URL."),
            Self::Pushed(what) => (
                what,
                "Check the name, and that it has been pushed: nests push",
            ),
        };
        ErrorKind::NotFound
            .error(format!("there is no such {what}"))
            .with_hint(hint)
    }
}

/// The user's standing on one server.
pub struct Account(HttpBackend);

impl Account {
    /// Checks the token, keeps it, and makes the server one of the user's remotes.
    pub fn login(home: &Home, url: &str, token: &str) -> Result<(String, TokenInfo)> {
        let url = server_url(url)?;
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ErrorKind::Invalid
                .error("stdin did not hold a token")
                .with_hint("Run: nests login URL < token-file"));
        }
        let me = HttpBackend::new(&url, Some(token.into()), Patience::default())?.call(
            Method::GET,
            "/v1/whoami",
            Bytes::new(),
        );
        let me = me
            .and_then(|me| me.ok_or_else(|| unknown("there is no Nests server at that path")))
            .map_err(|error| error.about(&url))?;
        home.set_token(&url, Some(token.into()))?;
        let name: String = url
            .split_once("://")
            .map_or("", |(_, rest)| rest)
            .replace('/', "-");
        home.update_config(|config| {
            if !config.remotes.values().any(|remote| *remote == url) {
                config.remotes.insert(name, url.clone());
            }
        })?;
        Ok((url, me))
    }

    /// Forgets the server's token, and removes it from the user's remotes. Returns its URL.
    pub fn logout(home: &Home, url: &str) -> Result<String> {
        let url = server_url(url)?;
        home.set_token(&url, None)?;
        home.update_config(|config| config.remotes.retain(|_, remote| *remote != url))?;
        Ok(url)
    }

    /// On the Nest's server, or else the only one signed in to.
    pub fn find(home: &Home, nest: Option<&Nest>) -> Result<Self> {
        if let Some(entry) = nest.and_then(|nest| nest.config().remotes.first())
            && let Ok(url) = server_url(&entry.location)
        {
            return Self::at(home, &url);
        }
        if let Some((url, _)) = from_environment() {
            return Self::at(home, &url);
        }
        match Vec::from_iter(home.tokens()?.into_keys()).as_slice() {
            [only] => Self::at(home, only),
            [] => Err(ErrorKind::NotFound
                .error("you are not signed in to a server")
                .with_hint("Run: nests login URL")),
            several => Err(ErrorKind::Ambiguous
                .error(format!("you are signed in to {}", several.join(" and ")))
                .with_hint(
                    "Run it in a checkout whose Nest is on one, or set NESTS_SERVER and NESTS_TOKEN.",
                )),
        }
    }

    pub(super) fn at(home: &Home, url: &str) -> Result<Self> {
        server(home, url, Patience::default()).map(Self)
    }

    pub(super) fn call<T: serde::de::DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Bytes,
        subject: Subject,
    ) -> Result<T> {
        let answer = self.0.call(method, path, body);
        answer
            .and_then(|answer| answer.ok_or_else(|| subject.missing()))
            .map_err(|error| error.about(&self.0.url))
    }

    /// Empties the Nest's trash after a purge.
    pub(super) fn purge_trash(&self, nest: &NestId) -> Result<()> {
        let path = format!("/v1/trash/{nest}");
        let erase = |method, path: &str| {
            self.call::<IgnoredAny>(method, path, Bytes::new(), Subject::Pushed("Nest"))
        };
        match erase(Method::POST, &format!("{path}/purge")) {
            // An older server has only the route for admins.
            Err(error) if error.kind() == ErrorKind::NotFound => erase(Method::DELETE, &path)?,
            outcome => outcome?,
        };
        Ok(())
    }

    /// Makes a token. With `nest`, a name or an id, it is good for that Nest alone.
    pub fn create_token(
        &self,
        role: Role,
        nest: Option<String>,
        name: Option<String>,
    ) -> Result<NewToken> {
        self.call(
            Method::POST,
            "/v1/tokens",
            json(&TokenRequest { role, nest, name }),
            Subject::Pushed("Nest"),
        )
    }

    /// The tokens that this account may manage, newest first.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.call(Method::GET, "/v1/tokens", Bytes::new(), Subject::Route)
            .map(|listing: Items<_>| listing.items)
    }

    /// Revokes the token whose id begins with `id`.
    pub fn revoke_token(&self, id: &str) -> Result<TokenInfo> {
        self.call(
            Method::DELETE,
            &format!("/v1/tokens/{}", in_path(id)),
            Bytes::new(),
            Subject::Token,
        )
    }
}

pub(super) fn in_path(id: &str) -> String {
    percent_encoding::utf8_percent_encode(id.trim(), percent_encoding::NON_ALPHANUMERIC).to_string()
}

impl Client {
    pub(super) fn account(&self, url: &str) -> Result<Account> {
        self.server(url).map(Account)
    }
}
