//! Fingerprints: the SHA-256 of a git remote's URL, normalised so that every spelling of one
//! repository agrees. `spec/fingerprints.md` has the rules.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// Identifies a repository by its URL, without giving the URL away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    /// `root` is where a relative path starts.
    pub fn of_remote(url: &str, root: &Path) -> Self {
        Self(hex::encode(Sha256::digest(Self::normal_form(url, root))))
    }

    /// What is hashed: `HOST[:PORT]/PATH`, or `file:PATH`.
    pub fn normal_form(url: &str, root: &Path) -> String {
        normalise(url, root, ssh_host_name)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What the user's SSH settings say that an alias stands for. It reads files and connects nowhere.
fn ssh_host_name(alias: &str) -> Option<String> {
    let mut ssh = std::process::Command::new("ssh");
    ssh.arg("-G");
    // OpenSSH looks in the account's home folder, where git's own settings follow HOME.
    let config = std::env::home_dir()
        .map(|home| home.join(".ssh/config"))
        .filter(|file| file.exists())?;
    let output = ssh
        .arg("-F")
        .arg(config)
        .arg("--")
        .arg(alias)
        .stdin(std::process::Stdio::null())
        .output()
        .ok()?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))
        .map(Into::into)
}

struct Address {
    ssh: bool,
    host: String,
    port: Option<u16>,
    path: String,
}

fn parse(url: &str) -> Option<Address> {
    if let Some((region, name)) = url
        .strip_prefix("codecommit::")
        .and_then(|rest| rest.split_once("://"))
    {
        let host = format!("git-codecommit.{region}.amazonaws.com");
        let name = name.rsplit('@').next()?;
        return Some(Address {
            ssh: false,
            host,
            port: None,
            path: format!("v1/repos/{name}"),
        });
    }
    let url = url
        .split_once("::")
        .filter(|(helper, _)| helper.chars().all(char::is_alphanumeric))
        .map_or(url, |(_, rest)| rest);
    let (scheme, authority, path) = match url.split_once("://") {
        Some((scheme, rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            (scheme.to_ascii_lowercase(), authority, path)
        }
        None => {
            let colon = url.find("]:").map(|at| at + 1).or_else(|| url.find(':'))?;
            let authority = Some(&url[..colon])
                .filter(|authority| authority.len() > 1 && !authority.contains('/'))?;
            ("ssh".into(), authority, &url[colon + 1..])
        }
    };
    let host = authority.rsplit('@').next().filter(|_| scheme != "file")?;
    let (host, port) = match host
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host, port.parse().ok()?)))
    {
        Some((host, port)) => (host, Some(port)),
        None => (host, None),
    };
    let default_port = match scheme.as_str() {
        "https" => 443,
        "http" => 80,
        "git" => 9418,
        _ => 22,
    };
    let port = port.filter(|port| *port != default_port);
    Some(Address {
        ssh: scheme.contains("ssh"),
        host: host.into(),
        port,
        path: path.into(),
    })
}

fn normalise(url: &str, root: &Path, resolve_alias: impl Fn(&str) -> Option<String>) -> String {
    let url = url.trim();
    let decoded = |text: &str| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let Some(Address {
        ssh,
        mut host,
        mut port,
        path,
    }) = parse(url)
    else {
        let path = root.join(
            url.strip_prefix("file://")
                .map_or_else(|| url.into(), decoded),
        );
        let path = path.canonicalize().unwrap_or(path);
        return format!("file:{}", strip_git_suffix(&path.to_string_lossy()));
    };
    let has_suffix = |host: &str| {
        host.rsplit_once('.')
            .is_some_and(|(_, last)| last.chars().all(char::is_alphanumeric))
    };
    if ssh && !has_suffix(&host) {
        host = resolve_alias(&host).unwrap_or(host);
    }
    host = host.trim_end_matches('.').to_ascii_lowercase();
    let path = decoded(&path);
    let mut parts: Vec<String> = strip_git_suffix(&path)
        .split('/')
        .filter(|part| !part.is_empty())
        .map(Into::into)
        .collect();
    let drop_first = |parts: &mut Vec<String>, name: &str| {
        if parts
            .first()
            .is_some_and(|first| first.eq_ignore_ascii_case(name))
        {
            parts.remove(0);
        }
    };

    const HOSTED: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];
    let bare = ["ssh.", "altssh.", "www."]
        .iter()
        .find_map(|prefix| host.strip_prefix(prefix))
        .unwrap_or(&host);
    let mut ignores_case = true;
    if HOSTED.contains(&bare) {
        host = bare.into();
        port = None;
    } else if bare == "dev.azure.com" || host.ends_with(".visualstudio.com") {
        if ssh {
            drop_first(&mut parts, "v3");
        } else if let Some(organisation) = host.strip_suffix(".visualstudio.com") {
            drop_first(&mut parts, "DefaultCollection");
            parts.insert(0, organisation.into());
        }
        parts.retain(|part| part != "_git");
        if let [_, repository] = parts.as_slice() {
            // A repository named like its project may leave the project out.
            parts.push(repository.clone());
        }
        host = "dev.azure.com".into();
        port = None;
    } else if ssh && port == Some(7999) {
        // Bitbucket Server's SSH port, and below, its HTTP prefix.
        port = None;
    } else if !ssh && parts.len() == 3 && parts[0] == "scm" {
        parts.remove(0);
    } else {
        ignores_case = false;
    }
    let path = if ignores_case {
        parts.join("/").to_lowercase()
    } else {
        parts.join("/")
    };
    format!(
        "{host}{}/{path}",
        port.map(|port| format!(":{port}")).unwrap_or_default()
    )
}

fn strip_git_suffix(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.strip_suffix(".git")
        .unwrap_or(path)
        .trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_form_in_the_spec() {
        let vectors: Vec<serde_json::Value> =
            serde_json::from_str(include_str!("fingerprints.json")).unwrap();
        for vector in &vectors {
            for url in vector["urls"]
                .as_array()
                .unwrap()
                .iter()
                .map(|url| url.as_str().unwrap())
            {
                assert_eq!(
                    normalise(url, Path::new("/"), |_| None),
                    vector["normalised"],
                    "{url}"
                );
                assert_eq!(
                    Fingerprint::of_remote(url, Path::new("/")).0,
                    vector["fingerprint"],
                    "{url}"
                );
            }
        }
    }

    /// `gix-url` refuses these or reads them otherwise, and a fingerprint may never change.
    #[test]
    fn spellings_that_git_takes_and_url_parsers_do_not() {
        for (url, form) in [
            (
                "https://example.com/cider works/press",
                "example.com/cider works/press",
            ),
            ("https://user:p#%zz@example.com/press", "example.com/press"),
            ("https://bücher.example/press", "bücher.example/press"),
            ("git@[::1]:press", "[::1]/press"),
        ] {
            assert_eq!(normalise(url, Path::new("/"), |_| None), form);
        }
    }

    #[test]
    fn an_ssh_alias_stands_for_its_host() {
        let resolve = |alias: &str| alias.contains("work").then(|| "ssh.github.com".into());
        for url in ["work:Team/tool.git", "git@github.com-work:team/tool"] {
            assert_eq!(
                normalise(url, Path::new("/"), resolve),
                "github.com/team/tool"
            );
        }
    }
}
