//! The gate: an agent that stops with a claim which does not hold is sent back, once.

use nests_engine::context::objection;
use nests_engine::evidence::{Gap, Judged, Verdict};
use nests_engine::{Nest, Result};

use crate::harness::TurnEnd;

/// Why the agent has to go on. `None` lets the agent stop, as any error does.
pub(super) fn objection_to(nest: &Nest, end: &TurnEnd) -> Result<Option<String>> {
    let Some(message) = end.last_message.as_deref() else {
        return Ok(None);
    };
    if !nest.config().gate || end.was_sent_back {
        return Ok(None);
    }
    let mut claims = nest.reports().judge_message(message)?;
    claims.retain(stops_the_agent);
    if claims.is_empty() {
        return Ok(None);
    }
    Ok(Some(objection(&claims)))
}

/// A claim that Nests merely cannot judge is often true, and the agent could do nothing about it.
fn stops_the_agent(claim: &Judged) -> bool {
    claim.verdict == Verdict::Contradicted || matches!(claim.gap, Some(Gap::NoRun | Gap::StaleCode))
}
