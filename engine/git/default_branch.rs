//! The branch that work is headed for.

use bstr::ByteSlice as _;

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
        let git = checkout.git();
        let mut args = vec![
            "for-each-ref".to_owned(),
            "--format=%(refname) %(objectname) %(symref)".into(),
        ];
        for place in ["heads", "remotes/origin", "remotes/upstream"] {
            args.extend(
                ["HEAD", USUAL_NAMES[0], USUAL_NAMES[1]].map(|name| format!("refs/{place}/{name}")),
            );
        }
        let listing = git.run(&args)?;
        let listing = listing.to_str_lossy();
        let field = |name: &str, at: usize| {
            listing.lines().find_map(|line| {
                line.strip_prefix(name)?
                    .strip_prefix(' ')?
                    .split(' ')
                    .nth(at)
            })
        };
        let tip = |place: &str, name: &str| {
            field(&format!("refs/{place}/{name}"), 0).and_then(Oid::parse)
        };
        let named = field("refs/remotes/origin/HEAD", 1)
            .and_then(|target| target.strip_prefix("refs/remotes/origin/"));
        let usual = || {
            USUAL_NAMES
                .into_iter()
                .find(|name| tip("remotes/origin", name).or(tip("heads", name)).is_some())
        };
        let Some(name) = named.or_else(usual) else {
            return Ok(Self::default());
        };
        let local = match USUAL_NAMES.contains(&name) {
            true => tip("heads", name),
            false => git.resolve(&format!("refs/heads/{name}"))?,
        };
        Ok(Self {
            name: name.into(),
            local,
            on_origin: tip("remotes/origin", "HEAD").or(tip("remotes/origin", name)),
            on_upstream: tip("remotes/upstream", "HEAD").or(tip("remotes/upstream", name)),
        })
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
