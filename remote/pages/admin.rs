//! The server's sign-in page, dashboard and confirmations.

use std::collections::HashMap;

use maud::{Markup, html};
use nests_engine::Time;
use nests_engine::store::{Descriptor, NestId};
use nests_engine::text::{count, size};

use super::document;
use crate::protocol::{LinkInfo, Role, TokenInfo};

pub(crate) fn sign_in_page(home: &str, problem: Option<&str>) -> String {
    let body = html! {
        main.narrow {
            p.brand { "Nests" }
            h1 { "Sign in" }
            @if let Some(problem) = problem { p.fail role="alert" { "Not signed in: " (problem) "." } }
            form method="post" action={ (home) "/sign-in" } {
                label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                button { "Sign in" }
            }
        }
    };
    document("Sign in", &body)
}

pub(crate) struct NestRow {
    pub descriptor: Descriptor,
    /// Not known for an encrypted Nest.
    pub size: Option<u64>,
    pub in_trash: usize,
}

pub(crate) struct Dashboard {
    pub home: String,
    /// Proves that a form came from this page.
    pub form_key: String,
    /// Tells a form that is sent twice from two forms.
    pub once: String,
    pub role: Role,
    pub nests: Vec<NestRow>,
    pub tokens: Vec<TokenInfo>,
    pub links: Vec<LinkInfo>,
    pub notice: Option<Notice>,
}

/// What came of the last request.
pub(crate) enum Notice {
    Done(String),
    /// The secrets are shown this once.
    Made {
        secrets: Vec<(&'static str, String)>,
        remark: Option<String>,
    },
    /// `typed` are the fields of the form.
    Mistake {
        cause: String,
        typed: HashMap<String, String>,
    },
}

/// Asks before something that cannot be taken back.
pub(crate) struct Confirmation {
    pub home: String,
    pub form_key: String,
    pub path: String,
    pub question: String,
    pub effect: String,
    pub button: &'static str,
}

impl Confirmation {
    pub(crate) fn page(&self) -> String {
        let body = html! {
            main.narrow {
                p.brand { "Nests" }
                h1 { (self.question) }
                p { (self.effect) }
                form method="post" action={ (self.home) "/" (self.path) } {
                    input type="hidden" name="key" value=(self.form_key);
                    button.fail { (self.button) } a.button href=(self.home) { "Cancel" }
                }
            }
        };
        document("Confirm", &body)
    }
}

fn named(id: &str, name: Option<&String>, last_used: Option<Time>) -> Markup {
    html! {
        td { @if let Some(name) = name { (name) " " } code { (id) } }
        td.muted { @if let Some(time) = last_used { "used " (time) } @else { "never used" } }
    }
}

fn table(headings: &[&str], rows: &[Markup]) -> Markup {
    html! {
        @if rows.is_empty() { p.muted { "None yet." } } @else {
            div.card.scroll tabindex="0" { table.list { thead { tr { @for heading in headings { th { (heading) } } } } tbody { @for row in rows { tr { (row) } } } } }
        }
    }
}

impl Dashboard {
    fn form(&self, path: &str, fields: Markup, button: &str) -> Markup {
        html! { form method="post" action={ (self.home) "/" (path) } {
            input type="hidden" name="key" value=(self.form_key);
            input type="hidden" name="form" value=(path);
            input type="hidden" name="once" value={ (path) (self.once) };
            (fields) button { (button) }
        } }
    }

    /// Leads to the page that asks.
    fn ask(&self, path: &str, button: &str) -> Markup {
        html! { form action={ (self.home) "/" (path) } { button { (button) } } }
    }

    /// What was typed into a field of the form `form` before a mistake.
    fn typed(&self, form: &str, field: &str) -> Option<&str> {
        match &self.notice {
            Some(Notice::Mistake { typed, .. })
                if typed.get("form").is_some_and(|sent| sent == form) =>
            {
                typed.get(field).map(String::as_str)
            }
            _ => None,
        }
    }

    fn name_of(&self, id: &NestId) -> String {
        self.nests
            .iter()
            .find(|nest| nest.descriptor.id == *id)
            .map_or_else(|| id.to_string(), |nest| nest.descriptor.name.to_string())
    }

    fn nest_row(&self, row: &NestRow) -> Markup {
        let Descriptor {
            id,
            name,
            key_check,
            ..
        } = &row.descriptor;
        let bring_back = format!("Bring back {}", count(row.in_trash, "file"));
        html! {
            td { (name) }
            td { @if let Some(bytes) = row.size { (size(bytes)) } @else { "unknown" } }
            td {
                @if key_check.is_some() { span.muted { "encrypted" } }
                @else { a href={ (self.home) "/nests/" (id) } { "History" } }
            }
            td { @if row.in_trash > 0 { (self.ask(&format!("trash/{id}/restore"), &bring_back)) } }
        }
    }

    fn token_row(&self, token: &TokenInfo) -> Markup {
        html! {
            (named(&token.id, token.name.as_ref(), token.last_used))
            td { (token.role) }
            td { @if let Some(id) = &token.nest { (self.name_of(id)) } @else { "all" } }
            td { (token.created) }
            td { (self.ask(&format!("tokens/{}/revoke", token.id), "Revoke")) }
        }
    }

    fn link_row(&self, link: &LinkInfo) -> Markup {
        let snapshot = link.snapshot.short();
        html! {
            (named(&link.id, link.name.as_ref(), link.last_used))
            td { (self.name_of(&link.nest)) }
            td { a href={ (self.home) "/nests/" (link.nest) "/" (snapshot) } { code { (snapshot) } } }
            td { "until " (link.expires) }
            td { (self.ask(&format!("links/{}/revoke", link.id), "Revoke")) }
        }
    }

    pub(crate) fn page(&self) -> String {
        let nests: Vec<_> = self.nests.iter().map(|nest| self.nest_row(nest)).collect();
        let tokens: Vec<_> = self
            .tokens
            .iter()
            .map(|token| self.token_row(token))
            .collect();
        let links: Vec<_> = self.links.iter().map(|link| self.link_row(link)).collect();
        let body = html! {
            header.row {
                div { p.brand { "Nests" } h1 { @if self.role == Role::Admin { "Admin" } @else { "Your Nests" } } }
                (self.form("sign-out", html! {}, "Sign out"))
            }
            main {
                (self.notice())
                h2 { "Nests" } (table(&["Name", "Size", "History", "Trash"], &nests))
                @if self.role == Role::Admin {
                    h2 { "Tokens" } (table(&["Token", "Last use", "Role", "Nest", "Created", "Action"], &tokens))
                    (self.form("tokens", self.token_fields(), "Create token"))
                }
                @if self.role >= Role::Write {
                    h2 { "Links" } (table(&["Link", "Last use", "Nest", "Snapshot", "Valid", "Action"], &links))
                    @if !self.nests.is_empty() {
                        (self.form("links", self.link_fields(), "Create link"))
                        p.muted {
                            "Anyone with a link can read that snapshot's handoff, task, changes, unpushed commits, artifacts "
                            "and recorded commands, and the project's MEMORY.md and CONSTITUTION.md unless you leave memory out."
                        }
                    }
                }
            }
        };
        document("Admin", &body)
    }

    fn notice(&self) -> Markup {
        html! {
            @match &self.notice {
                Some(Notice::Done(text)) => p.note role="status" { (text) },
                Some(Notice::Mistake { cause, .. }) => p.note.fail role="alert" { "Nothing was done: " (cause) "." },
                Some(Notice::Made { secrets, remark }) => {
                    @for (label, secret) in secrets { div.resume role="status" { span.label { (label) ", shown only now" } code.copy { (secret) } } }
                    @if let Some(remark) = remark { p.note { (remark) } }
                }
                None => {}
            }
        }
    }

    fn nest_options(&self, form: &str) -> Markup {
        html! {
            @for Descriptor { id, name, .. } in self.nests.iter().map(|nest| &nest.descriptor) {
                option value=(id) selected[self.typed(form, "nest") == Some(&id.to_string())] { (name) }
            }
        }
    }

    fn token_fields(&self) -> Markup {
        let typed = |field| self.typed("tokens", field);
        html! {
            label { "Name" input name="name" maxlength="64" value=[typed("name")]; }
            label { "Role" select name="role" { @for role in ["read", "write", "admin"] { option selected[typed("role") == Some(role)] { (role) } } } }
            label { "Nest" select name="nest" { option value="" { "all" } (self.nest_options("tokens")) } }
        }
    }

    fn link_fields(&self) -> Markup {
        let typed = |field| self.typed("links", field);
        html! {
            label { "Name" input name="name" maxlength="64" value=[typed("name")]; }
            label { "Nest" select name="nest" { (self.nest_options("links")) } }
            label { "Snapshot" input name="snapshot" placeholder="the newest" value=[typed("snapshot")]; }
            label { "Days" input name="days" type="number" value=(typed("days").unwrap_or("7")) min="1" max="3640"; }
            label.check { input name="without_memory" type="checkbox" checked[typed("without_memory").is_some()]; "Leave memory out" }
        }
    }
}
