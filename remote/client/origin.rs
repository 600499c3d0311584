//! Bringing a handoff's branches up to date, since work may be committed or merged after its snapshot.

use nests_engine::Result;

use super::Client;

impl Client {
    /// Runs `first`, and then fetches the default branch and `line` from `origin`, unless what `first`
    /// heard shows them to be up to date. If `origin` cannot be asked, what is known here has to do.
    pub fn fetch_branches_after(
        &self,
        line: &str,
        first: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let checkout = &self.checkout;
        let mut names: Vec<_> = checkout
            .default_branch_name()?
            .into_iter()
            .chain([line.to_owned()])
            .collect();
        names.retain(|name| {
            name.chars()
                .all(|c| c.is_alphanumeric() || "-_./".contains(c))
                && !name.contains("..")
        });
        names.dedup();
        if names.is_empty()
            || checkout.is_shallow()
            || checkout
                .remotes()?
                .iter()
                .all(|remote| remote.name != "origin")
        {
            return first();
        }
        let origin = self.git_reader("origin");
        origin.watch_branches(&names);
        first()?;
        origin.watch_branches(&[]);
        if let Err(error) = origin.fetch_branches(&names) {
            (self.notify)(&format!("origin was not asked for newer commits: {error}"));
        }
        Ok(())
    }
}
