//! Reading a store back: the startup context, verdicts on a view, and history. Nothing here needs a
//! checkout, so a server shows the same as the command line.

mod compile;
mod court;
mod history;
mod render;
mod view;

pub use compile::{ChangedFile, Context, Handoff};
pub(crate) use compile::{Fit, Tried};
pub(crate) use court::{Court, differences, said};
pub(crate) use history::events;
pub use history::{
    ArtifactItem, Details, EventItem, LogItem, Moment, WorkItem, artifact_in, find_snapshot, log,
    timeline,
};
pub use render::Reader;
pub(crate) use render::without_context;
