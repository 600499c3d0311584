//! Every route of the server, each with who may call it. `spec/http.md` describes them.

use axum::routing::{delete, get, post, put};

use super::endpoint::{Endpoint, Routes, or_else};
use super::message::{Answer, Refusal, Reply, Request};
use super::sessions::{self, Session};
use super::views::{LinkedSnapshot, Part, snapshot_routes};
use super::{Server, admin, agent, files, links, tokens, trash};
use crate::protocol::Role::{self, Admin, Read, Write};
use crate::protocol::TokenInfo;

/// The protocol for agents.
const AGENT_GUIDE: &str = include_str!("nests.md");

pub(super) fn all() -> Routes<Server> {
    Routes::new()
        .route("/", get(anyone(to_admin_pages)))
        .route("/healthz", get(anyone(health)))
        .route("/agents/nests.md", get(anyone(agent_guide)))
        .nest("/v1", api())
        .nest("/a/{secret}", agent_link())
        .nest("/h/{secret}", human_link())
        .nest("/admin", admin_pages())
}

#[rustfmt::skip]
fn api() -> Routes<Server> {
    let upload = token(Write, files::put).with_large_body(files::admit_upload);
    let routes = Routes::new()
        .route("/whoami", get(token(Read, tokens::whoami)))
        .route("/files", get(token(Read, files::list)))
        .route("/files/{*name}", get(token(Read, files::get)))
        .route("/files/{*name}", put(upload))
        .route("/files/{*name}", delete(token(Write, files::delete)))
        .route("/tokens", get(token(Admin, tokens::list)))
        .route("/tokens", post(token(Admin, tokens::create)))
        .route("/tokens/{id}", delete(token(Admin, tokens::revoke)))
        .route("/links", get(token(Write, links::list)))
        .route("/links", post(token(Write, links::create)))
        .route("/links/{id}", delete(token(Write, links::revoke)))
        .route("/trash/{nest}", get(token(Admin, trash::list)))
        .route("/trash/{nest}", delete(token(Admin, trash::empty)))
        .route("/trash/{nest}/purge", post(token(Write, trash::purge)))
        .route("/trash/{nest}/restore", post(token(Admin, trash::restore)));
    or_else(routes, token(Read, |_, _, _| Err(Refusal::not_found())))
}

fn agent_link() -> Routes<Server> {
    Routes::new()
        .route("/", get(link(agent::context)))
        .route("/bundle", get(link(agent::bundle)))
        .route("/patch", get(link(agent::patch)))
        .route("/artifact/{artifact}", get(link(agent::artifact)))
}

fn human_link() -> Routes<Server> {
    snapshot_routes(|part| link(move |server, request, linked| linked.page(server, request, part)))
}

#[rustfmt::skip]
fn admin_pages() -> Routes<Server> {
    let snapshot = |part: Part| {
        session(Read, move |server, request, session| admin::snapshot(server, request, session, part))
    };
    let routes = Routes::new()
        .route("/sign-in", post(anyone(sessions::sign_in)))
        .route("/sign-out", post(session(Read, sessions::sign_out)))
        .route("/", get(session(Read, admin::dashboard)))
        .route("/nests/{nest}", get(session(Read, admin::newest_snapshot)))
        .nest("/nests/{nest}/{snapshot}", snapshot_routes(snapshot))
        .route("/tokens", post(session(Admin, admin::create_token)))
        .route("/tokens/{id}/revoke", get(session(Admin, admin::confirm_token)))
        .route("/tokens/{id}/revoke", post(session(Admin, admin::revoke_token)))
        .route("/links", post(session(Write, admin::create_link)))
        .route("/links/{id}/revoke", get(session(Write, admin::confirm_link)))
        .route("/links/{id}/revoke", post(session(Write, admin::revoke_link)))
        .route("/trash/{nest}/restore", get(session(Admin, admin::confirm_restore)))
        .route("/trash/{nest}/restore", post(session(Admin, admin::restore_trash)));
    or_else(routes, session(Read, |_, _, _| Err(Refusal::not_found())))
}

fn anyone(handle: fn(&Server, &Request) -> Answer) -> Endpoint<Server> {
    Endpoint::new(handle)
}

/// For the bearer of a token with at least `role`.
fn token(role: Role, handle: fn(&Server, &Request, &TokenInfo) -> Answer) -> Endpoint<Server> {
    Endpoint::new(move |server: &Server, request| {
        handle(server, request, &server.bearer(request, role)?)
    })
}

/// For whoever has the secret of a link that has neither expired nor been revoked.
fn link(
    handle: impl Fn(&Server, &Request, LinkedSnapshot) -> Answer + Send + Sync + 'static,
) -> Endpoint<Server> {
    Endpoint::new(move |server: &Server, request| {
        handle(
            server,
            request,
            server.follow_link(request.capture("secret"))?,
        )
    })
}

/// For whoever has signed in to the pages with a token that has at least `role`.
fn session(
    role: Role,
    handle: impl Fn(&Server, &Request, &Session) -> Answer + Send + Sync + 'static,
) -> Endpoint<Server> {
    Endpoint::new(move |server, request| {
        let session = Session::of(server, request)?;
        session.token.require(role)?;
        handle(server, request, &session)
    })
}

fn to_admin_pages(server: &Server, _: &Request) -> Answer {
    Ok(Reply::redirect(&server.admin_path()))
}

fn health(_: &Server, _: &Request) -> Answer {
    Ok(Reply::text("ok\n"))
}

fn agent_guide(_: &Server, _: &Request) -> Answer {
    Ok(Reply::markdown(AGENT_GUIDE.into()))
}
