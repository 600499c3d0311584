//! The admin pages. The session is the admin token in a cookie, so every replica knows it and
//! revoking the token ends it.

use axum::http::{Method, StatusCode, header};
use nests_engine::Time;
use nests_engine::history::{find_snapshot, log};
use nests_engine::object::{Node, Snapshot};
use nests_engine::store::{Heads, NestId, Objects};

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use super::records::without_files;
use super::views::{Part, ServedSnapshot};
use crate::Location;
use crate::link::nest_link;
use crate::pages::admin::{Dashboard, NestRow, sign_in_page};
use crate::protocol::{LinkRequest, Role, TokenInfo, hash_of_secret};

const COOKIE: &str = "nests_session=";
const SESSION_SECONDS: u32 = 12 * 3600;

/// An admin who has signed in.
pub(super) struct Session {
    admin: TokenInfo,
    /// Every form carries it. Another site cannot know it, so it cannot post in the admin's name.
    form_key: String,
}

impl Session {
    pub(super) fn of(server: &Server, request: &Request) -> Result<Self, Refusal> {
        refuse_other_sites(request)?;
        let token = token_in_cookie(request);
        let admin = authorise(server, request, token.as_deref())?;
        let form_key = hash_of_secret(&format!("form {}", token.unwrap_or_default()));
        // By their hashes, so that the time taken says nothing of how much was right.
        let sent_key = request.form("key").unwrap_or_default();
        if request.method == Method::POST && hash_of_secret(&sent_key) != hash_of_secret(&form_key)
        {
            return Err(forbidden("That form did not come from this page."));
        }
        Ok(Self { admin, form_key })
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

fn token_in_cookie(request: &Request) -> Option<String> {
    let mut cookies = request.header("cookie")?.split(';');
    let value = cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE))?;
    String::from_utf8(hex::decode(value).ok()?).ok()
}

/// Answers anyone but an admin with the sign-in page.
fn authorise(
    server: &Server,
    request: &Request,
    token: Option<&str>,
) -> Result<TokenInfo, Refusal> {
    server
        .authorise(request, token, Role::Admin)
        .map_err(|refusal| {
            let problem = token.map(|_| refusal.message.as_str());
            let page = sign_in_page(&server.admin_path(), problem);
            refusal.with_page(page)
        })
}

fn to_dashboard_with_cookie(server: &Server, token: &str, seconds: u32) -> Reply {
    let path = server.admin_path();
    let value = hex::encode(token);
    let mut cookie =
        format!("{COOKIE}{value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict");
    if server
        .public_url
        .as_ref()
        .is_some_and(|url| url.starts_with("https"))
    {
        cookie += "; Secure";
    }
    Reply::redirect(&path).with(header::SET_COOKIE, cookie)
}

fn required_field(request: &Request, name: &str) -> Result<String, Refusal> {
    request.form(name).ok_or_else(|| {
        Refusal::bad_request(
            &format!("The form lacks its {name}."),
            "Go back and fill it in.",
        )
    })
}

pub(super) fn sign_in(server: &Server, request: &Request) -> Answer {
    refuse_other_sites(request)?;
    let token = request.form("token").unwrap_or_default();
    authorise(server, request, Some(token.trim()))?;
    Ok(to_dashboard_with_cookie(
        server,
        token.trim(),
        SESSION_SECONDS,
    ))
}

pub(super) fn sign_out(server: &Server, _: &Request, _: &Session) -> Answer {
    Ok(to_dashboard_with_cookie(server, "", 0))
}

pub(super) fn dashboard(server: &Server, _: &Request, session: &Session) -> Answer {
    dashboard_showing(server, session, Vec::new())
}

fn dashboard_showing(
    server: &Server,
    session: &Session,
    new_secrets: Vec<(&'static str, String)>,
) -> Answer {
    let mut nests = Vec::new();
    for descriptor in server.nests(&session.admin)? {
        let heads = Heads::read(&server.place(&descriptor.id));
        nests.push(NestRow {
            size: heads.ok().map(|heads| heads.size()),
            in_trash: server.trash(&descriptor.id)?.len(),
            descriptor,
        });
    }
    let dashboard = Dashboard {
        home: server.admin_path(),
        form_key: session.form_key.clone(),
        nests,
        tokens: without_files(server.tokens_of(&session.admin)?),
        links: without_files(server.links_of(&session.admin)?),
        new_secrets,
    };
    Ok(Reply::html(dashboard.page()))
}

pub(super) fn create_token(server: &Server, request: &Request, session: &Session) -> Answer {
    let role = serde_json::from_value(required_field(request, "role")?.into())
        .map_err(|_| Refusal::not_found())?;
    let new = server.grant_token(&session.admin, role, request.form("nest").as_deref())?;
    dashboard_showing(server, session, vec![("New token", new.token)])
}

pub(super) fn revoke_token(server: &Server, request: &Request, session: &Session) -> Answer {
    server.revoke_token(&session.admin, request.capture("id"))?;
    Ok(Reply::redirect(&server.admin_path()))
}

pub(super) fn create_link(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session
        .admin
        .visible_nest(&required_field(request, "nest")?)?;
    let (_, objects) = server.open(&nest)?;
    let snapshot = match request.form("snapshot") {
        Some(id) => find_snapshot(&objects, &id)?,
        None => newest(&objects)?,
    };
    let days: u32 = required_field(request, "days")?.parse().unwrap_or_default();
    let wanted = LinkRequest {
        nest,
        snapshot: snapshot.id,
        expires_in_seconds: Some(u64::from(days) * 86_400),
        with_secrets: false,
    };
    let link = server.create_link(request, &session.admin, wanted)?;
    let links = vec![
        ("Agent link", link.agent_link.unwrap_or_default()),
        ("Human link", link.human_link.unwrap_or_default()),
    ];
    dashboard_showing(server, session, links)
}

pub(super) fn revoke_link(server: &Server, request: &Request, session: &Session) -> Answer {
    server.revoke_link(&session.admin, request.capture("id"))?;
    Ok(Reply::redirect(&server.admin_path()))
}

pub(super) fn restore_trash(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session.admin.visible_nest(request.capture("nest"))?;
    server.restore_trash(&nest, Time(0))?;
    Ok(Reply::redirect(&server.admin_path()))
}

fn newest(objects: &Objects) -> Result<Node<Snapshot>, Refusal> {
    Ok(log(objects).next().ok_or_else(Refusal::not_found)??)
}

fn history_path(server: &Server, nest: &NestId) -> String {
    format!("{}/nests/{nest}", server.admin_path())
}

pub(super) fn newest_snapshot(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session.admin.visible_nest(request.capture("nest"))?;
    let (_, objects) = server.open(&nest)?;
    let id = newest(&objects)?.id.short();
    let history = history_path(server, &nest);
    Ok(Reply::redirect(&format!("{history}/{id}/timeline")))
}

pub(super) fn snapshot(
    server: &Server,
    request: &Request,
    session: &Session,
    part: Part,
) -> Answer {
    let nest = session.admin.visible_nest(request.capture("nest"))?;
    let (descriptor, objects) = server.open(&nest)?;
    let id = request.capture("snapshot");
    let snapshot = find_snapshot(&objects, id)?;
    let location = Location::Server(server.base_url(request)?);
    let link = nest_link(descriptor.name.as_str(), Some(snapshot.id), &location);
    let history = history_path(server, &nest);
    let served = ServedSnapshot {
        objects,
        snapshot,
        nest_name: descriptor.name.to_string(),
        base: format!("{history}/{id}"),
        resume: format!("nests resume '{link}'"),
        history: Some(history),
    };
    served.reply(request, part)
}
