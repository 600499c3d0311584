//! Signing in to the pages. A session is a record in the store, so every replica knows it, and it
//! ends when it expires, at sign-out, and with its token.

use axum::http::{Method, StatusCode, header};
use nests_engine::object::random_hex;
use nests_engine::{Result, Time};
use serde::{Deserialize, Serialize};

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use super::tokens::{self, environment_token};
use crate::pages::admin::sign_in_page;
use crate::protocol::{Role, TokenInfo, hash_of_secret};

const FOLDER: &str = "server/sessions/";
const COOKIE: &str = "nests_session=";
const SECONDS: i64 = 12 * 3600;

#[derive(Serialize, Deserialize)]
struct Record {
    /// The hash of its token. For `NESTS_ADMIN_TOKEN`, which may be guessable, that is hashed again with the session's secret.
    token: String,
    expires: Time,
    /// The `once` of each form that has made something.
    #[serde(default)]
    forms: Vec<String>,
}

/// Someone who has signed in.
pub(super) struct Session {
    pub token: TokenInfo,
    /// Every form carries it. Another site cannot know it, so it cannot post in the user's name.
    pub form_key: String,
    secret: String,
}

impl Session {
    pub(super) fn of(server: &Server, request: &Request) -> Result<Self, Refusal> {
        refuse_other_sites(request)?;
        let signed_out = |problem| {
            Refusal::new(StatusCode::UNAUTHORIZED, "not signed in", "Sign in.")
                .with_page(sign_in_page(&server.admin_path(), problem))
        };
        let mut cookies = request.header("cookie").unwrap_or_default().split(';');
        let secret = cookies
            .find_map(|cookie| cookie.trim().strip_prefix(COOKIE))
            .ok_or_else(|| signed_out(None))?;
        let record = server
            .read_record::<Record>(FOLDER, secret)?
            .filter(|record| record.expires > Time::now());
        let token = match record {
            Some(record) if server.environment_proof(secret).as_ref() == Some(&record.token) => {
                Some(environment_token())
            }
            Some(record) => {
                server.read_record_by_hash::<TokenInfo>(tokens::FOLDER, &record.token)?
            }
            None => None,
        };
        let token = token.ok_or_else(|| signed_out(Some("the session has ended")))?;
        server.note_use(&token.id);
        let form_key = hash_of_secret(&format!("form {secret}"));
        // By their hashes, so that the time taken says nothing of how much was right.
        let sent_key = request.form("key").unwrap_or_default();
        if request.method == Method::POST && hash_of_secret(&sent_key) != hash_of_secret(&form_key)
        {
            return Err(forbidden("That form did not come from this page."));
        }
        Ok(Self {
            token,
            form_key,
            secret: secret.into(),
        })
    }

    /// Runs `make`, unless this very form has made something before, as when its answer is reloaded.
    pub(super) fn once<T>(
        &self,
        server: &Server,
        request: &Request,
        make: impl FnOnce() -> Result<T, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        const REMEMBERED: usize = 100;
        let _one_at_a_time = server.claiming.lock();
        let record = server.read_record::<Record>(FOLDER, &self.secret)?;
        let Some((form, mut record)) = request
            .form("once")
            .map(|once| hash_of_secret(&once))
            .zip(record)
        else {
            return make().map(Some);
        };
        if record.forms.contains(&form) {
            return Ok(None);
        }
        let made = make()?;
        record.forms.insert(0, form);
        record.forms.truncate(REMEMBERED);
        server.write_record(FOLDER, &self.secret, &record)?;
        Ok(Some(made))
    }
}

fn forbidden(why: &str) -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        why,
        "Go back, reload the page and try again.",
    )
}

fn refuse_other_sites(request: &Request) -> Result<(), Refusal> {
    let site = request.header("sec-fetch-site");
    if request.method == Method::POST && site.is_some_and(|site| site != "same-origin") {
        return Err(forbidden("That form was sent from another site."));
    }
    Ok(())
}

fn to_dashboard_with_cookie(server: &Server, secret: &str, seconds: i64) -> Reply {
    let path = server.admin_path();
    let mut cookie =
        format!("{COOKIE}{secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict");
    if server
        .public_url
        .as_ref()
        .is_some_and(|url| url.starts_with("https"))
    {
        cookie += "; Secure";
    }
    Reply::redirect(&path).with(header::SET_COOKIE, cookie)
}

pub(super) fn sign_in(server: &Server, request: &Request) -> Answer {
    refuse_other_sites(request)?;
    let again = |refusal: Refusal| {
        let page = sign_in_page(&server.admin_path(), Some(&refusal.message));
        refusal.with_page(page)
    };
    let token = request.form("token").unwrap_or_default();
    server
        .authorise(request, Some(token.trim()), Role::Read)
        .map_err(again)?;
    server
        .require_store()
        .map_err(|error| again(error.into()))?;
    let secret = random_hex::<32>();
    let hash = hash_of_secret(token.trim());
    let proof = server
        .environment_proof(&secret)
        .filter(|_| server.admin_token_hash.as_ref() == Some(&hash));
    let record = Record {
        token: proof.unwrap_or(hash),
        expires: Time(Time::now().0 + SECONDS * 1000),
        forms: Vec::new(),
    };
    server
        .write_record(FOLDER, &secret, &record)
        .map_err(|error| again(error.into()))?;
    Ok(to_dashboard_with_cookie(server, &secret, SECONDS))
}

pub(super) fn sign_out(server: &Server, _: &Request, session: &Session) -> Answer {
    server
        .backend
        .delete(vec![format!("{FOLDER}{}", hash_of_secret(&session.secret))])?;
    Ok(to_dashboard_with_cookie(server, "", 0))
}

impl Server {
    fn environment_proof(&self, secret: &str) -> Option<String> {
        Some(hash_of_secret(&format!(
            "{secret} {}",
            self.admin_token_hash.as_ref()?
        )))
    }

    /// The names of their files.
    pub(super) fn expired_sessions(&self) -> Result<Vec<String>> {
        let sessions = self.read_records::<Record>(FOLDER)?.into_iter();
        Ok(sessions
            .filter(|session| session.record.expires < Time::now())
            .map(|session| session.file)
            .collect())
    }
}
