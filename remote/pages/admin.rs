//! The admin's sign-in page and dashboard.

use maud::{Markup, html};
use nests_engine::store::{Descriptor, NestId};
use nests_engine::text::{count, size};

use super::document;
use crate::protocol::{LinkInfo, TokenInfo};

pub(crate) fn sign_in_page(home: &str, problem: Option<&str>) -> String {
    let body = html! {
        main.narrow {
            p.brand { "Nests" }
            h1 { "Sign in" }
            @if let Some(problem) = problem { p.fail role="alert" { "Not signed in: " (problem) "." } }
            form method="post" action={ (home) "/sign-in" } {
                label { "Admin token" input type="password" name="token" required autofocus autocomplete="current-password"; }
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
    pub nests: Vec<NestRow>,
    pub tokens: Vec<TokenInfo>,
    pub links: Vec<LinkInfo>,
    /// Secrets that were just made, and are shown this once.
    pub new_secrets: Vec<(&'static str, String)>,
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
        html! { form method="post" action={ (self.home) "/" (path) } { input type="hidden" name="key" value=(self.form_key); (fields) button { (button) } } }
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
            td { @if row.in_trash > 0 { (self.form(&format!("trash/{id}/restore"), html! {}, &bring_back)) } }
        }
    }

    fn token_row(&self, token: &TokenInfo) -> Markup {
        html! {
            td { code { (token.id) } }
            td { (token.role) }
            td { @if let Some(id) = &token.nest { (self.name_of(id)) } @else { "all" } }
            td { (token.created) }
            td { (self.form(&format!("tokens/{}/revoke", token.id), html! {}, "Revoke")) }
        }
    }

    fn link_row(&self, link: &LinkInfo) -> Markup {
        let snapshot = link.snapshot.short();
        html! {
            td { code { (link.id) } }
            td { (self.name_of(&link.nest)) }
            td { a href={ (self.home) "/nests/" (link.nest) "/" (snapshot) } { code { (snapshot) } } }
            td { "until " (link.expires) }
            td { (self.form(&format!("links/{}/revoke", link.id), html! {}, "Revoke")) }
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
        let options = html! { @for nest in &self.nests { option value=(nest.descriptor.id) { (nest.descriptor.name) } } };
        let new_token = html! {
            label { "Role" select name="role" { option { "read" } option { "write" } option { "admin" } } }
            label { "Nest" select name="nest" { option value="" { "all" } (options) } }
        };
        let new_link = html! {
            label { "Nest" select name="nest" { (options) } }
            label { "Snapshot" input name="snapshot" placeholder="the newest"; }
            label { "Days" input name="days" type="number" value="7" min="1" max="3640"; }
        };
        let body = html! {
            header.row { div { p.brand { "Nests" } h1 { "Admin" } } (self.form("sign-out", html! {}, "Sign out")) }
            main {
                @for (label, secret) in &self.new_secrets { div.resume role="status" { span.label { (label) ", shown only now" } code.copy { (secret) } } }
                h2 { "Nests" } (table(&["Name", "Size", "History", "Trash"], &nests))
                h2 { "Tokens" } (table(&["Id", "Role", "Nest", "Created", ""], &tokens))
                (self.form("tokens", new_token, "Create token"))
                h2 { "Links" } (table(&["Id", "Nest", "Snapshot", "Valid", ""], &links))
                @if !self.nests.is_empty() { (self.form("links", new_link, "Create link")) }
            }
        };
        document("Admin", &body)
    }
}
