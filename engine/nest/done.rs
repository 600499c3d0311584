//! Closing a line of work.

use super::Nest;
use crate::error::{ErrorKind, Result};
use crate::object::line_of_slot;
use crate::store::Writer;

impl Nest {
    /// Closes a line's handoffs, by default the current line's. Returns the line and how many.
    pub fn done(&self, line: Option<&str>) -> Result<(String, usize)> {
        let line = line.map_or_else(|| self.checkout.line(), |line| Ok(line.to_owned()))?;
        if line == self.checkout.line()? && self.has_pending(&self.state()?)? {
            self.checkpoint(None)?;
        }
        let state = self.state_for_writing()?;
        let mut root = state.store().root().clone();
        let tips = root
            .lines
            .get_mut(&line)
            .into_iter()
            .flat_map(|tips| tips.values_mut())
            .map(|tip| &mut tip.closed);
        let slots = root
            .slots
            .iter_mut()
            .filter(|(name, slot)| {
                line_of_slot(name) == Some(line.as_str()) && slot.target.is_some()
            })
            .map(|(_, slot)| &mut slot.closed);
        let were_open: Vec<bool> = tips
            .chain(slots)
            .map(|closed| !std::mem::replace(closed, true))
            .collect();
        if were_open.is_empty() {
            return Err(ErrorKind::NotFound
                .error(format!("{line} has no handoff"))
                .with_hint("See the branches that do with: nests log"));
        }
        Writer::new(state.store(), self.now())?.commit(root)?;
        Ok((line, were_open.iter().filter(|open| **open).count()))
    }
}
