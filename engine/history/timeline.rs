//! Snapshots, events and claims in one order of time.

use super::events::{EventItem, batches, events};
use super::log::log_of_lines;
use super::summary::LogItem;
use super::view::said;
use crate::clock::Time;
use crate::error::Result;
use crate::object::{Node, Snapshot};
use crate::store::Objects;

/// One row of a timeline.
pub enum Moment {
    /// A snapshot was taken.
    Snapshot(LogItem),
    /// Something was observed.
    Event(EventItem),
    /// An agent said something.
    Claim {
        /// As it was recorded.
        text: String,
        /// Who said it.
        actor: String,
        /// When they said it.
        time: Time,
    },
}

impl Moment {
    /// When it happened.
    pub fn time(&self) -> Time {
        match self {
            Self::Snapshot(LogItem { time, .. })
            | Self::Event(EventItem { time, .. })
            | Self::Claim { time, .. } => *time,
        }
    }
}

/// The newest `limit` moments of one snapshot and its view, or `with_history`, of its whole line.
pub fn timeline(
    objects: &Objects,
    snapshot: &Node<Snapshot>,
    with_history: bool,
    limit: usize,
) -> Result<Vec<Moment>> {
    let only = (!with_history).then_some(snapshot);
    let snapshots: Vec<_> = match only {
        Some(only) => vec![only.clone()],
        None => log_of_lines(objects, |line| line == snapshot.line)
            .take(limit)
            .collect::<Result<_>>()?,
    };
    let view = only.map(|only| objects.get(only.view)).transpose()?;
    let older = view
        .map(|view| [&view.runs[..], &view.recent].concat())
        .unwrap_or_default();
    let mut moments = Vec::new();
    for event in events(
        objects,
        snapshots.iter().cloned().map(Ok),
        &older,
        &[],
        limit,
    )? {
        moments.push(Moment::Event(EventItem::of(objects, &event, None, false)?));
    }
    for snapshot in &snapshots {
        moments.push(Moment::Snapshot(LogItem::of(objects, snapshot)?));
        for batch in batches(objects, snapshot).take(limit) {
            for claim in &batch?.claims {
                let said = said(objects, *claim)?;
                moments.push(Moment::Claim {
                    text: said.text,
                    actor: said.author.actor,
                    time: said.author.time,
                });
            }
        }
    }
    moments.sort_by_key(|moment| std::cmp::Reverse(moment.time()));
    moments.truncate(limit);
    Ok(moments)
}
