//! A verdict on one claim, with its reason and its runs. Only a proof makes one that is `supported`
//! or `contradicted`.

use serde::Serialize;

use super::proof::{Own, Pass};
use crate::evidence::claims::Claim;
use crate::evidence::ledger::{OLD_RULES, Seen};
use crate::evidence::runs::Outcome;
use crate::text::one_line;

/// What the runs say of a claim. Ordered from worst to best: a report is as good as its worst part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// A run on this tree disagrees.
    Contradicted,
    /// A proof is missing.
    Unverified,
    /// The runs that bear on it were on another tree.
    Stale,
    /// Runs on this tree agree, and cover its scope.
    Supported,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Why a claim is neither supported nor contradicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gap {
    /// No run of such a check was observed on any tree.
    NoRun,
    /// Code has changed since the run.
    StaleCode,
    /// Only prose has changed since the run.
    StaleProse,
    /// Anything else.
    Other,
}

pub(super) struct Ruling<'a> {
    verdict: Verdict,
    pub reason: String,
    pub by: Vec<Seen<'a>>,
    pub caveats: Vec<String>,
    pub gap: Option<Gap>,
}

impl<'a> Ruling<'a> {
    pub(super) fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub(super) fn is_decided(&self) -> bool {
        self.verdict != Verdict::Unverified
    }

    /// The check passed, which is what the claim says or the opposite.
    pub(super) fn passed(claim: &Claim, pass: &Pass<'a>, what: &str) -> Self {
        let mut ruling = Self::decided(claim.passes, pass.runs(), what);
        if claim.passes {
            ruling
                .caveats
                .extend(pass.runs().iter().flat_map(|own| own.run().caveats()));
            ruling.caveats.extend(pass.caveat.clone());
            ruling.caveats.dedup();
        }
        ruling
    }

    /// A run went against a claim of a pass.
    pub(super) fn against(runs: &[Own<'a>], what: &str) -> Self {
        Self::decided(false, runs, what)
    }

    /// A run showed the failure that the claim speaks of.
    pub(super) fn admitted(failure: Own<'a>, what: &str) -> Self {
        if !failure.seen().has_current_rules() {
            return Self::doubted(failure.seen(), &format!("{what}, but {OLD_RULES}"));
        }
        Self::decided(true, &[failure], what)
    }

    fn decided(agrees: bool, runs: &[Own<'a>], what: &str) -> Self {
        let mut reasons: Vec<_> = runs.iter().map(|own| said_of(own.seen(), what)).collect();
        reasons.dedup();
        reasons.truncate(3);
        Self {
            verdict: if agrees {
                Verdict::Supported
            } else {
                Verdict::Contradicted
            },
            reason: reasons.join(", "),
            by: runs.iter().map(|own| own.seen()).collect(),
            caveats: Vec::new(),
            gap: None,
        }
    }

    pub(super) fn unverified(reason: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Unverified,
            reason: reason.into(),
            by: Vec::new(),
            caveats: Vec::new(),
            gap: Some(Gap::Other),
        }
    }

    pub(super) fn doubted(seen: Seen<'a>, what: &str) -> Self {
        Self {
            by: vec![seen],
            ..Self::unverified(said_of(seen, what))
        }
    }

    /// A run whose result cannot be used.
    pub(super) fn inconclusive(seen: Seen<'a>) -> Self {
        let mut ruling = Self::doubted(seen, "was inconclusive");
        let is_outdated = seen.run.outcome != Outcome::Inconclusive;
        let doubt = if is_outdated {
            OLD_RULES
        } else {
            &seen.run.doubt
        };
        ruling.reason = format!("{}: {doubt}", ruling.reason);
        ruling
    }

    /// This ruling was on another tree, which differs as `changes` says.
    pub(super) fn into_stale(self, changes: &str, gap: Gap) -> Self {
        Self {
            verdict: Verdict::Stale,
            reason: format!("on another tree, {}; {changes}", self.reason),
            by: self.by,
            caveats: Vec::new(),
            gap: Some(gap),
        }
    }
}

fn said_of(Seen { event, run }: Seen, what: &str) -> String {
    let folder = match run.folder.as_str() {
        "" => String::new(),
        folder => format!(" in {folder}/"),
    };
    let command = one_line(&run.command, 120);
    format!("`{command}`{folder} {what} (observed {})", event.machine)
}
