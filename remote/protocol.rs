//! The JSON that a server and its clients exchange. `spec/http.md` has the routes.

use nests_engine::Time;
use nests_engine::object::Id;
use nests_engine::store::NestId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    Read,
    Write,
    Admin,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TokenInfo {
    pub id: String,
    pub role: Role,
    /// The one Nest that it is good for.
    pub nest: Option<NestId>,
    pub created: Time,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewToken {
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
}

#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkInfo {
    pub id: String,
    pub(crate) nest: NestId,
    pub snapshot: Id,
    pub(crate) created: Time,
    pub expires: Time,
    /// Known only to whoever made the link. The server keeps only a hash.
    pub agent_link: Option<String>,
    pub(crate) human_link: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LinkRequest {
    pub nest: NestId,
    pub snapshot: Id,
    pub expires_in_seconds: Option<u64>,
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
