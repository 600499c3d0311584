//! Reading refs by their full names: in process, or through git if they are in a reftable.

use gix_ref::Target;
use gix_ref::file::Store;

use super::Checkout;
use crate::error::{ErrorKind, Result};
use crate::object::Oid;

/// Git's own limit on a chain of symbolic refs.
const MAX_HOPS: usize = 5;

pub(crate) struct Refs<'a> {
    checkout: &'a Checkout,
    files: Option<Store>,
}

/// Where a ref leads.
#[derive(Default)]
pub(crate) struct Followed {
    /// The ref that it stands for, if it is symbolic.
    pub name: Option<String>,
    /// `None` if there is no such ref.
    pub tip: Option<Oid>,
}

impl Checkout {
    pub(crate) fn refs(&self) -> Refs<'_> {
        let (git_dir, hash) = (self.git_dir.clone(), self.format.hash);
        let files = self.format.has_ref_files.then(|| match self.is_linked() {
            true => Store::for_linked_worktree(git_dir, self.common_dir.clone(), hash),
            false => Store::at(git_dir, hash),
        });
        Refs {
            checkout: self,
            files,
        }
    }
}

impl Refs<'_> {
    pub(crate) fn tip(&self, name: &str) -> Result<Option<Oid>> {
        match self.files {
            Some(_) => Ok(self.follow(name)?.tip),
            None => self.checkout.git().resolve(name),
        }
    }

    pub(crate) fn follow(&self, start: &str) -> Result<Followed> {
        let Some(files) = &self.files else {
            let git = self.checkout.git();
            return Ok(Followed {
                name: git.ask(&["symbolic-ref", "-q", start])?,
                tip: git.resolve(start)?,
            });
        };
        let mut followed = Followed::default();
        let Ok(mut name) = gix_ref::FullName::try_from(start) else {
            return Ok(followed);
        };
        for _ in 0..MAX_HOPS {
            let found = match files.try_find(name.as_ref().as_partial_name()) {
                Err(cause) if start == "HEAD" => {
                    let error = ErrorKind::Git.error(format!("cannot read {name}: {cause}"));
                    return Err(error.with_hint("Run: git fsck"));
                }
                // Git too passes over any other ref that is broken.
                found => found.unwrap_or_default(),
            };
            // The search also tries the name below `refs/heads` and the like.
            match found
                .filter(|found| found.name == name)
                .map(|found| found.target)
            {
                Some(Target::Symbolic(next)) => {
                    followed.name = Some(next.to_string());
                    name = next;
                }
                Some(Target::Object(id)) => {
                    return Ok(Followed {
                        tip: Some(Oid::from(&*id)),
                        ..followed
                    });
                }
                None => break,
            }
        }
        Ok(followed)
    }
}
