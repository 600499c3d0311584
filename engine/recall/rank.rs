//! Ranking: BM25 over several indexes, with weight for neighbours and for what is recent.

use super::Kind;
use super::index::{Index, Row, kind_of};
use crate::clock::{DAY, Time};
use crate::error::Result;

/// A heading's words against an entry's own.
const CONTEXT: f64 = 0.5;
/// What an entry gains of the scores of those one and two places away.
const NEIGHBOURS: [f64; 2] = [0.4, 0.2];
/// What is new gains this much, and half of it after `HALF_LIFE`.
const RECENCY: f64 = 0.15;
const HALF_LIFE: i64 = 90 * DAY;
/// Beyond those that are asked for, this many more compete by their age.
const RUNNERS_UP: usize = 30;

pub(super) struct Ranked {
    /// Which of the indexes has it.
    pub index: usize,
    pub row: Row,
    pub score: f64,
    /// How many of the terms it holds itself.
    pub terms: usize,
}

#[derive(Clone, Copy)]
struct Match {
    index: usize,
    row: i64,
    score: f64,
    terms: usize,
}

/// The best `limit` items of `kind`, and some more, best first.
pub(super) fn rank(
    indexes: &[&Index],
    terms: &[String],
    kind: Option<Kind>,
    limit: usize,
) -> Result<Vec<Ranked>> {
    let mut matches = matches(indexes, terms)?;
    matches.retain(|found| kind.is_none_or(|kind| kind_of(found.row) == Some(kind)));
    let mut matches = with_neighbours(&matches);
    let best_first = |a: &Match, b: &Match| b.score.total_cmp(&a.score).then(b.row.cmp(&a.row));
    let wanted = limit.saturating_add(RUNNERS_UP);
    if matches.len() > wanted {
        matches.select_nth_unstable_by(wanted, best_first);
        matches.truncate(wanted);
    }
    matches.sort_by(best_first);
    let now = Time::now();
    let mut ranked = Vec::new();
    for Match {
        index,
        row,
        score,
        terms,
    } in matches
    {
        if let Some(row) = indexes[index].row(row)? {
            let freshness = row.time.map_or(0.5, |time| {
                0.5_f64.powf(now.since(time).max(0) as f64 / HALF_LIFE as f64)
            });
            ranked.push(Ranked {
                index,
                row,
                score: score * (1.0 + RECENCY * freshness),
                terms,
            });
        }
    }
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(ranked)
}

/// In the order of their rows.
fn matches(indexes: &[&Index], terms: &[String]) -> Result<Vec<Match>> {
    let sizes = indexes
        .iter()
        .map(|index| index.len())
        .collect::<Result<Vec<_>>>()?;
    let odds = |size: f64, holders: usize| (size - holders as f64 + 0.5) / (holders as f64 + 0.5);
    let mut all = Vec::new();
    for term in terms {
        let found = indexes
            .iter()
            .map(|index| index.holding(term, CONTEXT))
            .collect::<Result<Vec<_>>>()?;
        let rarity = odds(sizes.iter().sum(), found.iter().map(Vec::len).sum()).ln_1p();
        for (index, rows) in found.into_iter().enumerate() {
            // SQLite's rarity is that within one index, and nothing for a term that half of a small one holds.
            let own_rarity = Some(odds(sizes[index], rows.len()).ln())
                .filter(|rarity| *rarity > 0.0)
                .unwrap_or(1e-6);
            all.extend(rows.into_iter().map(|(row, score)| Match {
                index,
                row,
                score: score / own_rarity * rarity,
                terms: 1,
            }));
        }
    }
    all.sort_by_key(|found| (found.index, found.row));
    all.dedup_by(|later, first| {
        let is_same = (later.index, later.row) == (first.index, first.row);
        if is_same {
            first.score += later.score;
            first.terms += 1;
        }
        is_same
    });
    Ok(all)
}

fn with_neighbours(matches: &[Match]) -> Vec<Match> {
    let reach = NEIGHBOURS.len();
    let raised = |(at, own): (usize, &Match)| {
        let near = &matches[at.saturating_sub(reach)..matches.len().min(at + reach + 1)];
        let share = |other: &Match| {
            let distance = own.row.abs_diff(other.row) as usize;
            Some(NEIGHBOURS.get(distance.checked_sub(1)?)? * other.score)
                .filter(|_| other.index == own.index)
        };
        Match {
            score: own.score + near.iter().filter_map(share).sum::<f64>(),
            ..*own
        }
    };
    matches.iter().enumerate().map(raised).collect()
}
