//! What `pull` can be given: a link, a bundle or a remote. `spec/links.md` has the forms.

use std::path::{Path, PathBuf};

use nests_engine::git::{Fingerprint, GitRemote};
use nests_engine::object::Id;
use nests_engine::store::{NestId, Slug};
use nests_engine::{Error, ErrorKind, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::Location;

pub(crate) const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b':')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'@');

#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// `nests://NAME[/SNAPSHOT][?remote=REMOTE]`. The name is a slug or a Nest's id.
    Nest {
        name: Slug,
        snapshot: Option<String>,
        remote: Option<Location>,
    },
    Bundle(PathBuf),
    /// An agent link of a server.
    ServerLink(String),
    Remote(Location),
}

pub(crate) fn nest_link(name: &str, snapshot: Option<Id>, remote: &Location) -> String {
    let snapshot = snapshot.map(|id| format!("/{id}")).unwrap_or_default();
    format!(
        "nests://{name}{snapshot}?remote={}",
        utf8_percent_encode(&remote.to_string(), IN_QUERY)
    )
}

pub(crate) fn as_id(name: &Slug) -> Option<NestId> {
    name.to_string().try_into().ok()
}

/// A server's address and the secret of one of its links, agent or human.
pub(crate) fn split_server_link(url: &str) -> Option<(&str, &str)> {
    let (server, rest) = url.rsplit_once("/a/").or_else(|| url.rsplit_once("/h/"))?;
    let secret = rest.split(['/', '?', '#']).next()?;
    (server.starts_with("http")
        && secret.len() >= 16
        && secret.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    .then_some((server, secret))
}

fn invalid(why: &str) -> Error {
    ErrorKind::Invalid
        .error(format!("that link {why}"))
        .with_hint("Copy the whole agent link, in quotes.")
}

/// The remote that a `nests://` link names.
fn remote_in(link: &Url, cwd: &Path, git_remotes: &[GitRemote]) -> Result<Option<Location>> {
    let mut pairs = link.query().unwrap_or_default().split('&');
    let Some(encoded) = pairs.find_map(|pair| pair.strip_prefix("remote=")) else {
        return Ok(None);
    };
    let text = percent_encoding::percent_decode_str(encoded).decode_utf8_lossy();
    let location = Location::parse(&text, cwd, git_remotes)?;
    // The checkout's own remote for that repository has the user's way of reaching it.
    if let Location::Git(url) = &location {
        let fingerprint = Fingerprint::of_remote(url, cwd);
        if let Some(own) = git_remotes
            .iter()
            .find(|own| own.fingerprint == fingerprint)
        {
            return Ok(Some(Location::GitRemote(own.name.clone())));
        }
    }
    Ok(Some(location))
}

impl Source {
    pub(crate) fn parse(text: &str, cwd: &Path, git_remotes: &[GitRemote]) -> Result<Self> {
        let text = text.trim();
        if text.starts_with("nests://") {
            let url =
                Url::parse(text).map_err(|cause| invalid("is not a valid URL").caused_by(cause))?;
            let id = url.path().trim_matches('/');
            if id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return Err(invalid("does not name a snapshot by its id"));
            }
            return Ok(Self::Nest {
                remote: remote_in(&url, cwd, git_remotes)?,
                name: url.host_str().unwrap_or_default().to_owned().try_into()?,
                snapshot: (!id.is_empty()).then(|| id.to_owned()),
            });
        }
        if let Some((server, secret)) = split_server_link(text) {
            return Ok(Self::ServerLink(format!(
                "{}/a/{secret}",
                Location::parse(server, cwd, &[])?
            )));
        }
        Ok(match Location::parse(text, cwd, git_remotes)? {
            Location::Directory(path) if path.extension().is_some_and(|end| end == "html") => {
                return Err(invalid("is the human link"));
            }
            Location::Directory(path)
                if path.is_file()
                    || (!path.is_dir() && path.extension().is_some_and(|end| end == "nest")) =>
            {
                Self::Bundle(path)
            }
            remote => Self::Remote(remote),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_link_in_the_spec_reads_as_it_says() {
        let vectors = include_str!("../spec/links.md")
            .split_once("## Test vectors")
            .unwrap()
            .1;
        let rows: Vec<_> = vectors
            .lines()
            .filter(|line| line.starts_with("| `"))
            .collect();
        assert!(rows.len() > 10);
        for row in rows {
            let text = row.split('`').nth(1).unwrap();
            let (kind, parts) = match Source::parse(text, Path::new("/"), &[]) {
                Ok(Source::Nest {
                    name,
                    snapshot,
                    remote,
                }) => (
                    "Nest",
                    vec![
                        Some(name.to_string()),
                        snapshot,
                        remote.map(|remote| remote.to_string()),
                    ],
                ),
                Ok(Source::Bundle(path)) => ("bundle", vec![Some(path.display().to_string())]),
                Ok(Source::ServerLink(url)) => ("server", vec![Some(url)]),
                Ok(Source::Remote(remote)) => ("remote", vec![Some(remote.to_string())]),
                Err(_) => ("refused", Vec::new()),
            };
            let parts: String = parts
                .iter()
                .flatten()
                .map(|part| format!(" `{part}`"))
                .collect();
            assert_eq!(format!("| `{text}` | {kind} |{parts} |"), row);
        }
    }

    #[test]
    fn a_link_gives_back_its_remote_whatever_that_holds() {
        for remote in [
            "/no/such/a&b =c?#%41+é",
            "git+git@example.com:team/a+b.git",
            "s3://bucket/a/b",
            "https://example.com:8443/nests",
        ] {
            let remote = Location::parse(remote, Path::new("/"), &[]).unwrap();
            let link = nest_link("demo", Some(Id::of(b"")), &remote);
            let expected = Source::Nest {
                name: Slug::suggest("demo"),
                snapshot: Some(Id::of(b"").to_string()),
                remote: Some(remote),
            };
            assert_eq!(Source::parse(&link, Path::new("/"), &[]).unwrap(), expected);
        }
    }

    #[test]
    fn fuzzed_links_and_urls_are_refused_or_hold_no_credential_and_no_command() {
        let pieces = [
            "nests://",
            "git+",
            "https://",
            "ssh://",
            "s3://",
            "file://",
            "u:hunter2@",
            "h",
            ":",
            "/",
            "?remote=",
            "%",
            "%3A",
            "ext::",
            "-",
            "[",
            "]",
            "/a/",
            "é",
            "..",
            "@",
        ];
        let rounds = 5000 * std::env::var("NESTS_FUZZ").map_or(1, |factor| factor.parse().unwrap());
        for seed in 0..rounds {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String = (0..rng.usize(1..8))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            Fingerprint::of_remote(&text.replace("ssh://", "ssh://a."), Path::new("/no/such"));
            match Source::parse(&text, Path::new("/no/such"), &[]) {
                Ok(Source::Remote(Location::Git(url) | Location::Server(url))) => {
                    assert!(!url.starts_with('-') && !url.starts_with("ext::"), "{text}");
                    assert!(
                        Url::parse(&url)
                            .ok()
                            .is_none_or(|url| url.password().is_none()),
                        "{text}"
                    );
                }
                Err(error) => assert!(!error.to_string().contains("hunter2"), "{text}"),
                Ok(_) => {}
            }
        }
    }
}
