//! Where a remote is. A location holds no credential, so it is safe in a config file, a link or a message.

use std::fmt;
use std::path::{Path, PathBuf};

use nests_engine::git::GitRemote;
use nests_engine::{Error, ErrorKind, Result};
use url::Url;

/// Where a remote is. It holds no credential, and displays as the text that parses to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A folder, by its absolute path.
    Directory(PathBuf),
    /// One of the checkout's git remotes, by name.
    GitRemote(String),
    /// A git repository, by a URL that git understands.
    Git(String),
    /// A part of an S3 bucket.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// With no slash at either end.
        prefix: String,
    },
    /// A Nests server, by its URL without a trailing slash.
    Server(String),
}

const FORMS: &str = "A remote is a folder, a git remote's name, git+URL, s3://BUCKET/PREFIX or a server's http(s):// URL.";

fn invalid(why: &str) -> Error {
    ErrorKind::Invalid
        .error(format!("that remote {why}"))
        .with_hint(FORMS)
}

fn has_credentials(hint: &str) -> Error {
    ErrorKind::Secret
        .error("that remote's URL holds a credential, which Nests would have to store")
        .with_hint(hint)
}

/// A git URL without its password or token. An SSH user's name stays.
pub(crate) fn without_credentials(url: &str) -> String {
    match Url::parse(url) {
        Ok(mut parsed)
            if parsed.password().is_some()
                || (parsed.scheme().starts_with("http") && !parsed.username().is_empty()) =>
        {
            let _ = parsed.set_password(None);
            if parsed.scheme().starts_with("http") {
                let _ = parsed.set_username("");
            }
            parsed.into()
        }
        _ => url.into(),
    }
}

impl Location {
    /// Reads a remote as a user writes it. A relative path starts at `cwd`, and a name among
    /// `git_remotes` means that git remote.
    pub fn parse(text: &str, cwd: &Path, git_remotes: &[GitRemote]) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || text.len() > 2048 || text.contains(char::is_control) {
            return Err(invalid("is empty, too long, or holds a control character"));
        }
        if git_remotes.iter().any(|remote| remote.name == text) {
            return Ok(Self::GitRemote(text.into()));
        }
        if let Some(url) = text.strip_prefix("git+") {
            if without_credentials(url) != url {
                return Err(has_credentials(
                    "Leave it out, and let git's credential helper supply it.",
                ));
            }
            if url.is_empty()
                || url.starts_with('-')
                || url.starts_with("ext::")
                || url.starts_with("fd::")
            {
                return Err(invalid("is not a git URL"));
            }
            return Ok(Self::Git(if url.contains(':') {
                url.into()
            } else {
                absolute(cwd, url).to_string_lossy().into_owned()
            }));
        }
        if !text.contains("://") {
            let is_scp_like = text
                .split_once(':')
                .is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
            return if is_scp_like {
                Err(invalid("looks like a git URL; write it as git+URL"))
            } else {
                Ok(Self::Directory(absolute(cwd, text)))
            };
        }
        let url = Url::parse(text)
            .map_err(|cause| invalid(&format!("is not a valid URL ({cause})")).caused_by(cause))?;
        if url.scheme() != "ssh"
            && (url.password().is_some() || !url.username().is_empty() || url.query().is_some())
        {
            return Err(has_credentials(
                "Leave it out. For a server, run: nests login URL",
            ));
        }
        match (url.scheme(), url.host_str()) {
            ("s3", Some(bucket)) => Ok(Self::S3 {
                bucket: bucket.into(),
                // As it was typed, since a key is no URL.
                prefix: text
                    .splitn(4, '/')
                    .nth(3)
                    .unwrap_or_default()
                    .trim_matches('/')
                    .into(),
            }),
            ("http" | "https", Some(_)) if !url.path().ends_with(".git") => {
                Ok(Self::Server(url.as_str().trim_end_matches('/').into()))
            }
            ("http" | "https" | "ssh" | "git", _) => {
                Err(invalid("looks like a git URL; write it as git+URL"))
            }
            ("file", _) => url
                .to_file_path()
                .map(Self::Directory)
                .map_err(|()| invalid("is not a local path")),
            _ => Err(invalid("is of an unknown kind")),
        }
    }

    /// As it has to be written for someone whose git remotes have other names.
    pub(crate) fn portable(&self, root: &Path, git_remotes: &[GitRemote]) -> Self {
        let named = |name: &String| git_remotes.iter().find(|remote| remote.name == *name);
        match self {
            Self::GitRemote(name) if let Some(remote) = named(name) => Self::parse(
                &format!("git+{}", without_credentials(&remote.url)),
                root,
                &[],
            )
            .unwrap_or_else(|_| self.clone()),
            _ => self.clone(),
        }
    }
}

/// Links are resolved as far as the path exists, so that one folder has one spelling.
fn absolute(cwd: &Path, path: &str) -> PathBuf {
    let path = cwd.join(path);
    let resolved = path.ancestors().find_map(|existing| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(existing).ok()?),
        )
    });
    resolved.unwrap_or(path).components().collect()
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::GitRemote(text) | Self::Server(text) => f.write_str(text),
            Self::Git(url) => write!(f, "git+{url}"),
            Self::S3 { bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
        }
    }
}
