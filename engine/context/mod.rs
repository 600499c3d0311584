//! The context: what the next agent should know. Markdown, JSON and the pages all show this one value.

mod activity;
mod current;
mod model;
mod render;

pub use model::Context;
pub use render::{Reader, is_objection, objection};
