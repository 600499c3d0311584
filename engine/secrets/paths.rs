//! What a file's path says about its content.

use bstr::ByteSlice as _;

use super::Medium;
use super::words::{is_among, words};
use crate::object::RepoPath;

/// Whether a file's name alone says that it holds credentials.
pub(crate) fn is_secret_file(path: &RepoPath) -> bool {
    is_secret_name(path.file_name())
}

pub(super) fn is_secret_name(name: &[u8]) -> bool {
    const NAMES: &str = "id_rsa id_dsa id_ecdsa id_ed25519 .netrc _netrc .pgpass .git-credentials \
        .pypirc .dev.vars .vault-token .htpasswd .s3cfg";
    const ENDINGS: &str = "env key p12 pfx jks keystore ppk tfstate";
    const TEMPLATES: &str = "example sample template tpl dist defaults schema";
    let is_secret = is_among(name, NAMES)
        || name.get(..5).is_some_and(|start| is_among(start, ".env."))
        || is_among(extension(name), ENDINGS);
    is_secret && !name.split_str(".").any(|part| is_among(part, TEMPLATES))
}

fn extension(name: &[u8]) -> &[u8] {
    name.rsplit_once_str(".")
        .map_or(b"", |(_, extension)| extension)
}

pub(super) fn medium_of(path: &RepoPath) -> Medium {
    const SAMPLES: &str = "test tests testing spec specs fixture fixtures mock mocks stories \
        snap cassettes testdata cypress conftest locale locales lang translations";
    const CODE: &str = "js jsx mjs cjs ts tsx mts cts vue svelte astro py pyi rb php go rs java \
        kt scala cs swift dart c h cc cpp hpp ex exs lua";
    let name = path.file_name();
    if words(path.as_bytes()).any(|word| is_among(word, SAMPLES))
        || path.parts().any(|part| is_among(part, "e2e i18n l10n"))
        || is_among(extension(name), "po pot")
    {
        Medium::Sample
    } else if is_among(extension(name), CODE) {
        Medium::Code
    } else {
        Medium::Settings
    }
}

/// The paths that the user has cleared, each a file or a folder.
#[derive(serde::Serialize)]
pub(crate) struct Allowed(Vec<RepoPath>);

impl Allowed {
    pub(crate) fn new(configured: &[String], given: &[RepoPath]) -> Self {
        let tidy = |path: &String| {
            RepoPath::new(
                path.trim()
                    .replace('\\', "/")
                    .trim_start_matches("./")
                    .trim_matches('/'),
            )
        };
        Self(
            configured
                .iter()
                .map(tidy)
                .chain(given.iter().cloned())
                .collect(),
        )
    }

    pub(crate) fn covers(&self, path: &RepoPath) -> bool {
        self.0.iter().any(|allowed| path.is_within(allowed))
    }
}
