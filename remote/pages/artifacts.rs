//! Artifacts, with previews. An image is only ever the source of an `img`, where not even SVG runs.

use base64::Engine as _;
use maud::{Markup, html};
use nests_engine::Result;
use nests_engine::artifacts::ArtifactItem;
use nests_engine::history::{Details, artifact_in};
use nests_engine::object::RepoPath;
use nests_engine::text::{one_line, plain, shell_word, size};

use super::markdown::markdown;
use super::{Site, artifact_path};

/// The largest artifact that is previewed, and the most for a whole page.
pub(super) const PREVIEW: u64 = 2 << 20;
const ALL_PREVIEWS: u64 = 16 << 20;
const TEXT: usize = 64 << 10;

fn data_url(kind: &str, bytes: &[u8]) -> String {
    format!(
        "data:{kind};base64,{}",
        base64::engine::general_purpose::STANDARD.encode(bytes)
    )
}

fn preview(name: &str, bytes: &[u8]) -> Markup {
    let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let text = std::str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .map(|text| &text[..text.floor_char_boundary(TEXT)]);
    match (extension.as_str(), text) {
        ("png" | "gif" | "webp" | "jpeg" | "jpg", _) => {
            html! { img alt=(name) src=(data_url(&format!("image/{extension}"), bytes)); }
        }
        ("svg", _) => html! { img alt=(name) src=(data_url("image/svg+xml", bytes)); },
        ("md" | "markdown", Some(text)) => html! { blockquote { (markdown(text)) } },
        (_, Some(text)) => html! { pre tabindex="0" { (plain(text)) } },
        _ => html! {},
    }
}

impl Site<'_> {
    pub(super) fn artifacts(&self) -> Result<Markup> {
        let items = Details::of(self.objects, self.snapshot)?.artifacts;
        let mut room = ALL_PREVIEWS;
        Ok(html! {
            h2 { "Artifacts" }
            @for item in &items { (self.artifact(item, &mut room)?) }
            @if items.is_empty() { p.muted { "None is attached." } }
        })
    }

    fn artifact(&self, item: &ArtifactItem, room: &mut u64) -> Result<Markup> {
        let files = artifact_in(self.objects, self.snapshot, &item.name)?
            .map(|artifact| artifact.files)
            .unwrap_or_default();
        let small = files.first().filter(|file| {
            !item.folder
                && file.content.size <= PREVIEW.min(*room)
                && self.objects.is_at_hand(&file.content)
        });
        let bytes = small
            .map(|file| self.objects.content(&file.content))
            .transpose()?
            .filter(|bytes| !self.withholds(&RepoPath::new(item.name.as_str()), bytes));
        *room -= bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
        let name = one_line(&item.name, 255);
        let served = self
            .base
            .as_ref()
            .map(|base| format!("{base}{}", artifact_path(&item.name)));
        let href = served.clone().filter(|_| !item.folder).or_else(|| {
            bytes
                .as_ref()
                .map(|bytes| data_url("application/octet-stream", bytes))
        });
        Ok(html! {
            div.card.inside.artifact {
                h3 { code { (name) } " " span.muted { (size(item.size)) } @if let Some(href) = &href { a.button href=(href) download=(name.rsplit('/').next().unwrap_or_default()) { "Download" } } }
                p.muted { "SHA-256 " code.copy { (one_line(&item.sha256, 64)) } }
                @if let Some(bytes) = &bytes { (preview(&name, bytes)) }
                p { code.copy { "nests artifact get --at " (self.snapshot.id.short()) " -o PATH -- " (shell_word(&name)) } }
                @if item.folder {
                    ul.files { @for file in files.iter().take(200) {
                        @let path = file.path.to_string();
                        @let query = percent_encoding::utf8_percent_encode(&path, percent_encoding::NON_ALPHANUMERIC);
                        li { a href=[served.as_ref().map(|url| format!("{url}?file={query}"))] { code { (one_line(&path, 200)) } } " " span.muted { (size(file.content.size)) } }
                    } }
                    @if files.len() > 200 { p.muted { "and " (files.len() - 200) " more" } }
                }
            }
        })
    }
}
