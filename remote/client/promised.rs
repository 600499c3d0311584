//! File content that a pull left on its source, to be fetched when it is needed.

use nests_engine::object::ChunkId;
use nests_engine::sync::{Transfer, fetch_chunks};
use nests_engine::{ErrorKind, Nest, Result, State, Time, Workspace};

use super::{Client, with_sandbox_advice};

/// Fetches every chunk that the local store refers to and does not hold.
pub(super) fn fetch_all_promised(nest: &Nest) -> Result<()> {
    let mut state = nest.state()?;
    let promised = Transfer::plan(state.store(), state.store(), true, &[]).chunks();
    state.fetch(nest, promised)
}

impl Client {
    /// Asks each store that this Nest was pulled from, until all of `chunks` are here.
    pub(super) fn fetch_promised(&self, workspace: &Workspace, chunks: &[ChunkId]) -> Result<()> {
        let mut wanted = chunks.to_vec();
        let mut failure = None;
        for link in &workspace.config().sources {
            if wanted.is_empty() {
                break;
            }
            match self.fetch_from(workspace, link, &wanted) {
                Ok(absent) => wanted = absent,
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if State::load(workspace)?.promised(wanted).is_empty() {
            return Ok(());
        }
        let gone = ErrorKind::NotFound
            .error("some content is on no remote any more")
            .with_hint("Run `nests push` on a machine that has it, then: nests pull --all");
        Err(with_sandbox_advice(workspace, failure.unwrap_or(gone)))
    }

    /// Returns the chunks that the source at `link` does not have either.
    fn fetch_from(
        &self,
        workspace: &Workspace,
        link: &str,
        chunks: &[ChunkId],
    ) -> Result<Vec<ChunkId>> {
        let found = self.at_link(link)?;
        // Only the Nest's own copy is pinned to its key. An earlier, plain Nest may be a source too.
        let config = Some(workspace.config()).filter(|config| config.nest == found.id);
        let (_, store) = self.open_at(self.place(&found.remote, &found.id), config, &found)?;
        let absent = fetch_chunks(&store, State::load(workspace)?.store(), chunks, Time::now())?;
        match store.damage() {
            Some(damage) if !absent.is_empty() => Err(damage.clone()),
            _ => Ok(absent),
        }
    }
}
