//! The branch that work is headed for.

use super::Checkout;
use crate::error::Result;
use crate::object::Oid;

const USUAL_NAMES: [&str; 2] = ["main", "master"];

/// With no tips, if the repository has no such branch.
#[derive(Default)]
pub(crate) struct DefaultBranch {
    pub name: String,
    local: Option<Oid>,
    pub on_origin: Option<Oid>,
    on_upstream: Option<Oid>,
}

impl DefaultBranch {
    /// The one that `origin` names, or else `main` or `master`.
    pub(crate) fn of(checkout: &Checkout) -> Result<Self> {
        let refs = checkout.refs();
        let tip = |place: &str, name: &str| refs.tip(&format!("refs/{place}/{name}"));
        let origin = refs.follow("refs/remotes/origin/HEAD")?;
        let named = origin.name.as_deref().filter(|_| origin.tip.is_some());
        let named = named.and_then(|target| target.strip_prefix("refs/remotes/origin/"));
        for name in named.into_iter().chain(USUAL_NAMES) {
            let (local, on_origin) = (tip("heads", name)?, tip("remotes/origin", name)?);
            if local.or(on_origin).is_some() {
                return Ok(Self {
                    name: name.into(),
                    local,
                    on_origin: origin.tip.or(on_origin),
                    on_upstream: tip("remotes/upstream", "HEAD")?
                        .or(tip("remotes/upstream", name)?),
                });
            }
        }
        Ok(Self::default())
    }

    /// Where the work of `line` has arrived once it is in one of these. On the default branch itself,
    /// that takes a push.
    pub(crate) fn tips_for(&self, line: &str) -> Vec<Oid> {
        let local = self.local.filter(|_| line != self.name);
        let mut tips: Vec<_> = [local, self.on_origin, self.on_upstream]
            .into_iter()
            .flatten()
            .collect();
        tips.dedup();
        tips
    }

    /// Its tip on `origin`, or else here.
    pub(crate) fn tip(&self) -> Option<Oid> {
        self.on_origin.or(self.local)
    }
}

impl Checkout {
    /// The name of the branch that work is headed for, if there is one.
    pub fn default_branch_name(&self) -> Result<Option<String>> {
        Ok(Some(DefaultBranch::of(self)?.name).filter(|name| !name.is_empty()))
    }
}
