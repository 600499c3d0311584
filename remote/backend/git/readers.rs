//! Who can read a git remote, as far as that can be found out from here.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use nests_engine::Result;
use nests_engine::git::{Fingerprint, git_command};

use super::GitBackend;
use super::failure::complaint;
use super::scratch::Scratch;
use crate::backend::Readers;
use crate::location::without_credentials;

/// Hosts that serve a public repository over HTTPS at the path that it has over SSH.
const KNOWN_HOSTS: [&str; 4] = [
    "github.com/",
    "gitlab.com/",
    "bitbucket.org/",
    "codeberg.org/",
];
/// The settings that it takes to reach a host, and that identify nobody.
const ANONYMOUS_SETTINGS: [&str; 4] = [".proxy", ".sslcainfo", ".sslcapath", ".sslverify"];

/// How to learn who reads the repository at a URL.
#[derive(Debug, PartialEq)]
enum Check {
    /// The URL alone says it.
    Settled(Readers),
    /// By asking at this HTTP URL without credentials.
    AskAt(String),
}

fn check_for(url: &str, checkout: &Path) -> Check {
    let not_known = |why: &str| Check::Settled(Readers::Unknown(why.into()));
    let name_length = url.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
    let (scheme, rest) = url.split_at(name_length.unwrap_or(url.len()));
    if rest.starts_with("::") {
        return not_known("it is reached through a remote helper");
    }
    if rest.starts_with("://") {
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" => return Check::AskAt(without_credentials(url)),
            // This protocol has no way of asking who is there.
            "git" => return Check::Settled(Readers::Anyone),
            "file" | "ssh" | "git+ssh" | "ssh+git" => {}
            _ => return not_known("it is reached through a remote helper"),
        }
    }
    let address = Fingerprint::normal_form(url, checkout);
    if address.starts_with("file:") {
        Check::Settled(Readers::Restricted)
    } else if KNOWN_HOSTS.iter().any(|host| address.starts_with(host)) {
        Check::AskAt(format!("https://{address}.git"))
    } else {
        not_known("SSH does not show whether its host also serves it to others")
    }
}

impl GitBackend {
    /// Every URL that a fetch or a push uses, after `insteadOf` and `pushInsteadOf`.
    fn urls(&self) -> Result<BTreeSet<String>> {
        const UNNAMED: &str = "nests-unnamed-remote";
        // Git applies `pushInsteadOf` to a bare URL only once that is a remote's.
        let setting = format!("remote.{UNNAMED}.url={}", self.remote);
        let listing = self.ask(
            git_command(&self.checkout),
            &["-c", &setting, "remote", "-v"],
        )?;
        let urls_of = |name: &str| -> BTreeSet<String> {
            let entries = listing
                .lines()
                .filter_map(|line| line.strip_prefix(name)?.strip_prefix('\t'));
            let urls = entries.filter_map(|entry| {
                entry
                    .rsplit_once(" (fetch)")
                    .or(entry.rsplit_once(" (push)"))
            });
            urls.map(|(url, _)| url.to_owned()).collect()
        };
        let named = urls_of(&self.remote);
        Ok(if named.is_empty() {
            urls_of(UNNAMED)
        } else {
            named
        })
    }

    /// The repositories that it leads to, each in its one spelling and without credentials.
    pub(crate) fn addresses(&self) -> Result<Vec<String>> {
        let mut addresses = BTreeSet::new();
        for url in self.urls()? {
            addresses.insert(Fingerprint::normal_form(&url, &self.checkout));
        }
        Ok(addresses.into_iter().collect())
    }

    /// The widest audience among the repositories that it leads to.
    pub(crate) fn readers(&self) -> Result<Readers> {
        self.widest(|url| self.ask_anonymously(url))
    }

    /// Like [`Self::readers`], but a host that could be asked is taken to demand credentials.
    pub(crate) fn readers_without_asking(&self) -> Result<Readers> {
        self.widest(|url| Ok(Readers::behind_credentials_at(url)))
    }

    fn widest(&self, ask: impl Fn(&str) -> Result<Readers>) -> Result<Readers> {
        let mut all = Vec::new();
        for url in self.urls()? {
            all.push(match check_for(&url, &self.checkout) {
                Check::Settled(readers) => readers,
                Check::AskAt(url) => ask(&url)?,
            });
        }
        let widest = all.into_iter().max();
        Ok(widest.unwrap_or_else(|| Readers::Unknown("git does not say where it leads".into())))
    }

    fn ask_anonymously(&self, url: &str) -> Result<Readers> {
        let mut scratch = self.scratch()?;
        let git = self.anonymous_git(&mut scratch)?;
        // Unlike `ls-remote`, this has the host list no refs.
        let ask = [
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--",
            url,
            "refs/nests-nothing/*:refs/nothing/*",
        ];
        let output = match self.run(git, &ask, Vec::new()) {
            Ok(output) => output,
            Err(error) => {
                return Ok(Readers::Unknown(format!(
                    "asked without credentials, {error}"
                )));
            }
        };
        if output.status.success() {
            return Ok(Readers::Anyone);
        }
        // Only a demand for credentials shows that they are needed. A rate limit, a firewall or a
        // page that is not found may stand before a repository that anyone can read.
        let said = String::from_utf8_lossy(&output.stderr);
        if said
            .lines()
            .any(|line| line.starts_with("fatal: could not read Username"))
        {
            return Ok(Readers::behind_credentials_at(url));
        }
        Ok(Readers::Unknown(format!(
            "asked without credentials, git said: {}",
            complaint(&output)
        )))
    }

    /// Git with no credential helper, header, certificate or `.netrc`.
    fn anonymous_git(&self, scratch: &mut Scratch) -> Result<Command> {
        scratch.inherited = 0;
        scratch.settings = self.settings(git_command(&self.checkout))?;
        scratch.settings.retain(|(key, _)| {
            key.starts_with("http.") && ANONYMOUS_SETTINGS.iter().any(|end| key.ends_with(end))
        });
        let mut git = scratch.git();
        git.env("HOME", scratch.folder.path())
            .env("XDG_CONFIG_HOME", scratch.folder.path())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for name in [
            "GIT_ASKPASS",
            "SSH_ASKPASS",
            "GIT_CONFIG_GLOBAL",
            "GIT_CONFIG_PARAMETERS",
            "GIT_SSL_CERT",
            "NETRC",
        ] {
            git.env_remove(name);
        }
        Ok(git)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(url: &str) -> Check {
        check_for(url, Path::new("/"))
    }

    #[test]
    fn every_ssh_spelling_of_a_known_host_is_checked_for_being_public() {
        for url in [
            "git@github.com:team/tool.git",
            "github.com:team/tool",
            "ssh://git@ssh.github.com:443/team/tool",
        ] {
            assert_eq!(
                check(url),
                Check::AskAt("https://github.com/team/tool.git".into())
            );
        }
    }

    #[test]
    fn only_a_folder_is_restricted_by_its_url_alone() {
        for url in [
            "/no/such/tool.git",
            "../tool",
            "file:///no/such/tool",
            "httpd/tool.git",
        ] {
            assert_eq!(check(url), Check::Settled(Readers::Restricted), "{url}");
        }
        assert_eq!(
            check("git://example.org/tool"),
            Check::Settled(Readers::Anyone)
        );
        for url in [
            "git@github.com.example.org:team/tool",
            "ssh://example.org/tool",
            "ssh://[::1]/tool",
            "http.example.org:tool",
            "codecommit::eu-west-1://tool",
            "helper::/no/such/tool",
            "ftp://github.com/team/tool",
        ] {
            assert!(
                matches!(check(url), Check::Settled(Readers::Unknown(_))),
                "{url}"
            );
        }
    }
}
