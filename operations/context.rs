//! The context, as a harness takes it.

use nests_engine::context::Context;
use nests_engine::{Nest, Result};
use serde::Serialize;

use crate::harness::Harness;

/// Which context, and for whom.
#[derive(Default)]
pub struct ContextOptions {
    /// The harness that will read it, if that is not the caller's.
    pub reader: Option<Harness>,
    /// By default 9,000. The reader's own limit applies too.
    pub max_chars: Option<usize>,
    /// A snapshot to show alone, instead of the checkout.
    pub at: Option<String>,
}

/// A context, as text and as a value.
#[derive(Serialize)]
pub struct Rendered {
    /// What fits the budget.
    pub markdown: String,
    /// All of it.
    #[serde(flatten)]
    pub context: Context,
}

/// Compiles and renders the context. A named reader becomes the caller, whom the context addresses.
pub fn render(nest: &mut Nest, options: &ContextOptions) -> Result<Rendered> {
    if let Some(reader) = options.reader.filter(|reader| *reader != Harness::Agent) {
        nest.caller.harness = Some(reader.name().into());
    }
    let context = nest.context(options.at.as_deref())?;
    let harness = nest.caller.harness.as_deref().and_then(Harness::named);
    let reader = harness.unwrap_or(Harness::Agent).reader();
    Ok(Rendered {
        markdown: context.render(reader, options.max_chars),
        context,
    })
}
