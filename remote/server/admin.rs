//! The admin pages. The session is the admin token in a cookie, so every replica knows it and
//! revoking the token ends it.

use axum::http::{StatusCode, header};
use nests_engine::Time;
use nests_engine::context::{find_snapshot, log};
use nests_engine::store::{Heads, NestId};

use super::message::{Refusal, Reply, Request};
use super::views::{Setting, page};
use super::{Server, hashed};
use crate::link::nest_link;
use crate::pages::admin::{Dashboard, NestRow, sign_in_page};
use crate::protocol::{Role, TokenInfo};

const COOKIE: &str = "nests_session=";

fn forbidden(why: &str) -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        why,
        "Go back, reload the page and try again.",
    )
}

impl Server {
    fn sign_in(&self, request: &Request, token: Option<&str>) -> Result<TokenInfo, Refusal> {
        let admin = self.authenticate(request, token)?;
        admin.require(Role::Admin).map(|()| admin)
    }

    fn with_cookie(&self, value: &str, seconds: u32) -> Reply {
        let secure = if self
            .public_url
            .as_ref()
            .is_some_and(|url| url.starts_with("https"))
        {
            "; Secure"
        } else {
            ""
        };
        let home = format!("{}/admin", self.base_path());
        Reply::redirect(&home).with(
            header::SET_COOKIE,
            format!(
                "{COOKIE}{}; Path={home}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}",
                hex::encode(value)
            ),
        )
    }

    pub(super) fn admin(&self, request: &Request, path: &[&str]) -> Result<Reply, Refusal> {
        let (home, is_post) = (
            format!("{}/admin", self.base_path()),
            request.method == "POST",
        );
        if is_post
            && request
                .header("sec-fetch-site")
                .is_some_and(|site| site != "same-origin")
        {
            return Err(forbidden("That form was sent from another site."));
        }
        let signed_out = |refusal: Refusal, show: bool| {
            Reply::html(sign_in_page(&home, show.then_some(&refusal.message)))
                .with_status(refusal.status)
        };
        if is_post && path == ["sign-in"] {
            let token = request.form("token").unwrap_or_default();
            return Ok(self.sign_in(request, Some(token.trim())).map_or_else(
                |refusal| signed_out(refusal, true),
                |_| self.with_cookie(token.trim(), 12 * 3600),
            ));
        }
        let cookie = request.header("cookie").and_then(|cookies| {
            cookies
                .split(';')
                .find_map(|cookie| cookie.trim().strip_prefix(COOKIE))
        });
        let token = cookie.and_then(|value| String::from_utf8(hex::decode(value).ok()?).ok());
        let admin = match self.sign_in(request, token.as_deref()) {
            Ok(admin) => admin,
            Err(refusal) => return Ok(signed_out(refusal, token.is_some())),
        };
        let form_key = hashed(&format!("form {}", token.unwrap_or_default()));
        if is_post && request.form("key").map(|key| hashed(&key)) != Some(hashed(&form_key)) {
            return Err(forbidden("That form did not come from this page."));
        }
        let field = |name: &str| {
            request.form(name).ok_or_else(|| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    &format!("The form lacks its {name}."),
                    "Go back and fill it in.",
                )
            })
        };
        let nest = |id: &str| {
            NestId::try_from(id.to_owned())
                .ok()
                .filter(|id| admin.sees(id))
                .ok_or_else(Refusal::not_found)
        };

        let mut made = Vec::new();
        match (request.method.as_str(), path) {
            ("GET", []) => {}
            ("GET", ["nests", id, rest @ ..]) => return self.history(request, &nest(id)?, rest),
            ("POST", ["sign-out"]) => return Ok(self.with_cookie("", 0)),
            ("POST", ["tokens"]) => {
                let role = serde_json::from_value(field("role")?.into())
                    .map_err(|_| Refusal::not_found())?;
                made.push((
                    "New token",
                    self.grant_token(&admin, role, request.form("nest").as_deref())?
                        .token,
                ));
            }
            ("POST", ["links"]) => {
                let nest = nest(&field("nest")?)?;
                let objects = self.open(&nest)?.1;
                let snapshot = request
                    .form("snapshot")
                    .map_or_else(
                        || log(&objects).next(),
                        |id| Some(find_snapshot(&objects, &id)),
                    )
                    .ok_or_else(Refusal::not_found)??;
                let days = field("days")?.parse::<u32>().unwrap_or_default();
                let link = self.create_link(
                    request,
                    &admin,
                    nest,
                    snapshot.id,
                    Some(u64::from(days) * 86_400),
                )?;
                made.extend([
                    ("Agent link", link.agent_link.unwrap_or_default()),
                    ("Human link", link.human_link.unwrap_or_default()),
                ]);
            }
            ("POST", ["tokens", id, "revoke"]) => {
                return self
                    .revoke_token(&admin, id)
                    .map(|_| Reply::redirect(&home));
            }
            ("POST", ["links", id, "revoke"]) => {
                return self.revoke_link(&admin, id).map(|_| Reply::redirect(&home));
            }
            ("POST", ["trash", id, "restore"]) => {
                return self
                    .restore_trash(&admin, &nest(id)?, Time(0))
                    .map(|_| Reply::redirect(&home));
            }
            _ => return Err(Refusal::not_found()),
        }
        let mut nests = Vec::new();
        for descriptor in self.nests(&admin)? {
            let size = Heads::read(&self.place(&descriptor.id))
                .ok()
                .map(|heads| heads.size());
            nests.push(NestRow {
                size,
                in_trash: self.trash(&admin, &descriptor.id)?.len(),
                descriptor,
            });
        }
        let tokens = self
            .tokens_of(&admin)?
            .into_iter()
            .map(|(_, token)| token)
            .collect();
        let links = self
            .links(&admin)?
            .into_iter()
            .map(|(_, link)| link)
            .collect();
        Ok(Reply::html(
            Dashboard {
                home,
                form_key,
                nests,
                tokens,
                links,
                made,
            }
            .page(),
        ))
    }

    fn history(&self, request: &Request, nest: &NestId, path: &[&str]) -> Result<Reply, Refusal> {
        let ((descriptor, objects), history) = (
            self.open(nest)?,
            format!("{}/admin/nests/{nest}", self.base_path()),
        );
        let [id, rest @ ..] = path else {
            let newest = log(&objects).next().ok_or_else(Refusal::not_found)??;
            return Ok(Reply::redirect(&format!(
                "{history}/{}/timeline",
                newest.id.short()
            )));
        };
        let snapshot = find_snapshot(&objects, id)?;
        let link = nest_link(
            descriptor.name.as_str(),
            Some(snapshot.id),
            &crate::Location::Server(self.base_url(request)?),
        );
        let setting = Setting {
            name: descriptor.name.to_string(),
            base: format!("{history}/{id}"),
            resume: format!("nests resume '{link}'"),
            history: Some(history),
        };
        page(request, objects, &snapshot, setting, rest)
    }
}
