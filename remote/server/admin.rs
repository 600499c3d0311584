//! The server's own pages. What they offer depends on the role of the token that signed in.

use axum::http::StatusCode;
use nests_engine::history::{find_snapshot, log, stored_agents};
use nests_engine::object::{Node, Snapshot, random_hex};
use nests_engine::store::{Heads, NestId, Objects};
use nests_engine::text::count;
use nests_engine::{ErrorKind, Time};

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use super::records::{with_id, without_files};
use super::sessions::Session;
use super::views::{Part, ServedSnapshot};
use crate::Location;
use crate::handout::contents_of;
use crate::link::nest_link;
use crate::pages::Tab;
use crate::pages::admin::{Confirmation, Dashboard, NestRow, Notice};
use crate::protocol::{LinkRequest, Role, TokenRequest};

const MAX_DAYS: u64 = 3640;

pub(super) fn dashboard(server: &Server, request: &Request, session: &Session) -> Answer {
    // Only an id or a number is taken from the address, so that no link can put words on the page.
    let hex = |name: &str| {
        request
            .query(name)
            .filter(|value| value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let done = hex("token")
        .map(|id| format!("Revoked the token {id}."))
        .or(hex("link").map(|id| format!("Revoked the link {id}.")))
        .or(hex("restored")
            .and_then(|files| files.parse().ok())
            .map(|files| format!("Brought back {}.", count(files, "file"))));
    showing(server, session, done.map(Notice::Done))
}

fn showing(server: &Server, session: &Session, notice: Option<Notice>) -> Answer {
    server.require_store()?;
    let token = &session.token;
    let mut dashboard = Dashboard {
        home: server.admin_path(),
        form_key: session.form_key.clone(),
        once: random_hex::<16>(),
        role: token.role,
        nests: Vec::new(),
        tokens: Vec::new(),
        links: Vec::new(),
        notice,
    };
    for descriptor in server.nests(token)? {
        let heads = Heads::read(&server.place(&descriptor.id));
        let in_trash = if token.role == Role::Admin {
            server.trash(&descriptor.id)?.len()
        } else {
            0
        };
        dashboard.nests.push(NestRow {
            size: heads.ok().map(|heads| heads.size()),
            in_trash,
            descriptor,
        });
    }
    if token.role >= Role::Write {
        dashboard.links = without_files(server.links_of(token)?);
    }
    if token.role == Role::Admin {
        dashboard.tokens = without_files(server.tokens_of(token)?);
    }
    Ok(Reply::html(dashboard.page()))
}

/// The dashboard again, with the cause and with what was typed, unless the fault is the server's.
fn or_again(server: &Server, request: &Request, session: &Session, answer: Answer) -> Answer {
    let refusal = match answer {
        Err(refusal) if refusal.status.is_client_error() => refusal,
        answer => return answer,
    };
    let cause = match refusal.status {
        StatusCode::NOT_FOUND => "it does not exist, or no longer does".into(),
        _ => format!(
            "{}. {}",
            refusal.message.trim_end_matches('.'),
            refusal.hint.trim_end_matches('.')
        ),
    };
    let typed = url::form_urlencoded::parse(&request.body)
        .into_owned()
        .collect();
    Ok(
        showing(server, session, Some(Notice::Mistake { cause, typed }))?
            .with_status(refusal.status),
    )
}

fn made_once(
    server: &Server,
    request: &Request,
    session: &Session,
    make: impl FnOnce() -> Result<Notice, Refusal>,
) -> Answer {
    let made_before =
        || Notice::Done("That was made already, and its secret is not shown again.".into());
    let answer = session
        .once(server, request, make)
        .and_then(|notice| showing(server, session, Some(notice.unwrap_or_else(made_before))));
    or_again(server, request, session, answer)
}

pub(super) fn create_token(server: &Server, request: &Request, session: &Session) -> Answer {
    made_once(server, request, session, || {
        let role = serde_json::from_value(request.form("role").unwrap_or_default().into());
        let role = role
            .map_err(|_| Refusal::bad_request("that is no role", "Choose read, write or admin."))?;
        let wanted = TokenRequest {
            role,
            nest: request.form("nest"),
            name: request.form("name"),
        };
        let new = server.grant_token(&session.token, &wanted)?;
        Ok(Notice::Made {
            secrets: vec![("New token", new.token)],
            remark: None,
        })
    })
}

pub(super) fn create_link(server: &Server, request: &Request, session: &Session) -> Answer {
    made_once(server, request, session, || {
        let nest = session
            .token
            .visible_nest(&request.form("nest").unwrap_or_default())?;
        let (_, objects) = server.open(&nest)?;
        let snapshot = match request.form("snapshot") {
            Some(id) => find_snapshot(&objects, &id).map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    Refusal::bad_request(&error.to_string(), "Take an id from the Nest's history.")
                }
                _ => error.into(),
            })?,
            None => newest(&objects)?,
        };
        let days = request
            .form("days")
            .and_then(|days| days.trim().parse().ok())
            .filter(|days| (1..=MAX_DAYS).contains(days));
        let days = days.ok_or_else(|| {
            Refusal::bad_request(
                &format!("a link lasts from 1 to {MAX_DAYS} days"),
                "Give a whole number.",
            )
        })?;
        let wanted = LinkRequest {
            nest: nest.clone(),
            snapshot: snapshot.id,
            expires_in_seconds: Some(days * 86_400),
            with_secrets: false,
            name: request.form("name"),
            without_memory: request.form("without_memory").is_some(),
        };
        let link = server.create_link(request, &session.token, wanted)?;
        let (_, objects) = server.open(&nest)?;
        let contents = contents_of(
            &objects,
            &find_snapshot(&objects, &link.snapshot.to_string())?,
        )?;
        Ok(Notice::Made {
            remark: Some(format!(
                "Anyone with either link can read {contents}, until {}.",
                link.expires
            )),
            secrets: vec![
                ("Agent link", link.agent_link.unwrap_or_default()),
                ("Human link", link.human_link.unwrap_or_default()),
            ],
        })
    })
}

fn confirmation(
    server: &Server,
    session: &Session,
    path: String,
    question: String,
    effect: String,
    button: &'static str,
) -> Reply {
    let home = server.admin_path();
    Reply::html(
        Confirmation {
            home,
            form_key: session.form_key.clone(),
            path,
            question,
            effect,
            button,
        }
        .page(),
    )
}

fn called(id: &str, name: Option<&String>) -> String {
    name.map_or(id.into(), |name| format!("“{name}” ({id})"))
}

fn done(server: &Server, what: &str, value: impl std::fmt::Display) -> Reply {
    Reply::redirect(&format!("{}?{what}={value}", server.admin_path()))
}

pub(super) fn confirm_token(server: &Server, request: &Request, session: &Session) -> Answer {
    let answer = server
        .revocable_token(&session.token, request.capture("id"))
        .map(|stored| {
            let token = stored.record;
            let own = if token.id == session.token.id {
                " You signed in with it, so you will be signed out."
            } else {
                ""
            };
            let question = format!(
                "Revoke the {} token {}?",
                token.role,
                called(&token.id, token.name.as_ref())
            );
            let effect = format!("It stops working at once, and cannot be brought back.{own}");
            confirmation(
                server,
                session,
                format!("tokens/{}/revoke", token.id),
                question,
                effect,
                "Revoke",
            )
        });
    or_again(server, request, session, answer)
}

pub(super) fn revoke_token(server: &Server, request: &Request, session: &Session) -> Answer {
    let revoked = server.revoke_token(&session.token, request.capture("id"));
    or_again(
        server,
        request,
        session,
        revoked.map(|token| done(server, "token", token.id)),
    )
}

pub(super) fn confirm_link(server: &Server, request: &Request, session: &Session) -> Answer {
    let answer = with_id(server.links_of(&session.token)?, request.capture("id")).map(|stored| {
        let link = stored.record;
        let question = format!("Revoke the link {}?", called(&link.id, link.name.as_ref()));
        let effect = "Its agent link and its human link stop working at once. What was \
             read through them is not taken back."
            .into();
        confirmation(
            server,
            session,
            format!("links/{}/revoke", link.id),
            question,
            effect,
            "Revoke",
        )
    });
    or_again(server, request, session, answer)
}

pub(super) fn revoke_link(server: &Server, request: &Request, session: &Session) -> Answer {
    let revoked = server.revoke_link(&session.token, request.capture("id"));
    or_again(
        server,
        request,
        session,
        revoked.map(|link| done(server, "link", link.id)),
    )
}

pub(super) fn confirm_restore(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session.token.visible_nest(request.capture("nest"))?;
    let question = format!(
        "Bring back {} from the trash?",
        count(server.trash(&nest)?.len(), "file")
    );
    let effect =
        "They join what the Nest holds now, and nothing that was pushed since is lost.".into();
    Ok(confirmation(
        server,
        session,
        format!("trash/{nest}/restore"),
        question,
        effect,
        "Bring back",
    ))
}

pub(super) fn restore_trash(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session.token.visible_nest(request.capture("nest"))?;
    Ok(done(
        server,
        "restored",
        server.restore_trash(&nest, Time(0))?,
    ))
}

fn newest(objects: &Objects) -> Result<Node<Snapshot>, Refusal> {
    Ok(log(objects).next().ok_or_else(Refusal::not_found)??)
}

fn history_path(server: &Server, nest: &NestId) -> String {
    format!("{}/nests/{nest}", server.admin_path())
}

pub(super) fn newest_snapshot(server: &Server, request: &Request, session: &Session) -> Answer {
    let nest = session.token.visible_nest(request.capture("nest"))?;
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
    let nest = session.token.visible_nest(request.capture("nest"))?;
    let (descriptor, objects) = server.open(&nest)?;
    let id = request.capture("snapshot");
    let snapshot = find_snapshot(&objects, id)?;
    let location = Location::Server(server.base_url(request)?);
    let link = nest_link(descriptor.name.as_str(), Some(snapshot.id), &location);
    let history = history_path(server, &nest);
    let agents = if part == Part::Page(Tab::Agents) {
        stored_agents(&objects)?
    } else {
        Vec::new()
    };
    let served = ServedSnapshot {
        agents,
        note: None,
        objects,
        snapshot,
        nest_name: descriptor.name.to_string(),
        base: format!("{history}/{id}"),
        resume: format!("nests resume '{link}'"),
        history: Some(history),
    };
    served.reply(request, part)
}
