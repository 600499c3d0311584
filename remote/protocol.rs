//! The JSON that a server and its clients exchange. `spec/http.md` has the routes.

use nests_engine::Time;
use nests_engine::object::Id;
use nests_engine::store::NestId;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// What a server keeps of a token or of a link's secret. An id is a prefix of it.
pub(crate) fn hash_of_secret(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// What a token may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Discovers and pulls.
    Read,
    /// Pushes, and makes and revokes links.
    Write,
    /// Manages tokens and the trash.
    Admin,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

/// A server's record of a token. It does not hold the token.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenInfo {
    /// Names the token in listings, and for revoking it.
    pub id: String,
    /// What it may do.
    pub role: Role,
    /// The one Nest that it is good for, or `None` for all.
    pub nest: Option<NestId>,
    /// When it was made.
    pub created: Time,
    /// What its maker called it.
    pub name: Option<String>,
    /// To the minute, and only in listings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_used: Option<Time>,
}

/// A token that was just made.
#[derive(Serialize, Deserialize)]
pub struct NewToken {
    /// Its record.
    #[serde(flatten)]
    pub info: TokenInfo,
    /// Shown once. The server keeps only its hash.
    pub token: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TokenRequest {
    pub role: Role,
    /// A slug or an id.
    pub nest: Option<String>,
    pub name: Option<String>,
}

/// A server's record of a pair of links, which opens one snapshot to whoever has either.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinkInfo {
    /// Names the pair in listings, and for revoking it.
    pub id: String,
    pub(crate) nest: NestId,
    /// The snapshot that it opens.
    pub snapshot: Id,
    pub(crate) created: Time,
    /// When it stops working.
    pub expires: Time,
    /// Known only to whoever made the link. The server keeps only a hash.
    pub agent_link: Option<String>,
    pub(crate) human_link: Option<String>,
    /// What its maker called it.
    pub name: Option<String>,
    /// To the minute, and only in listings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_used: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LinkRequest {
    pub nest: NestId,
    pub snapshot: Id,
    pub expires_in_seconds: Option<u64>,
    /// Make the link although the snapshot holds a secret.
    #[serde(default)]
    pub with_secrets: bool,
    pub name: Option<String>,
    /// Link to a copy of the snapshot that has no memory.
    #[serde(default)]
    pub without_memory: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Items<T> {
    pub items: Vec<T>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub error: FailureDetail,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FailureDetail {
    pub code: String,
    pub message: String,
    pub hint: String,
}
