//! Running the checks behind the claims again. Someone else may have written them, so a front end
//! shows the plan and asks before it runs it.

use nests_engine::evidence::Judged;
use nests_engine::text::plain;
use nests_engine::{ErrorKind, Nest, Result};

use crate::run::{Invocation, Output, observe};

/// The checks that stand behind some claims.
pub struct Verification {
    claims: Vec<String>,
    checks: Vec<String>,
}

impl Verification {
    /// For the claims whose ids begin with `claims`, or with none, for all. It runs nothing.
    pub fn plan(nest: &Nest, claims: &[String]) -> Result<Self> {
        let mut checks = Vec::new();
        for check in chosen(nest, claims)?.iter().flat_map(|claim| &claim.checks) {
            // Without hidden characters, so that what runs is exactly what is shown.
            let check = plain(check);
            if !checks.contains(&check) {
                checks.push(check);
            }
        }
        Ok(Self {
            claims: claims.into(),
            checks,
        })
    }

    /// The shell lines that [`Self::run`] runs, in order.
    pub fn checks(&self) -> &[String] {
        &self.checks
    }

    /// Runs each check from the root of the checkout, and judges the claims again.
    pub fn run(self, mut nest: Nest, output: Output) -> Result<Vec<Judged>> {
        nest.checkout.cwd = nest.checkout.root.clone();
        for check in &self.checks {
            let observed = observe(&nest, Invocation::shell(check), output);
            if let Some(failure) = observed.failure {
                nest.warn(failure);
            }
            if observed.interrupted {
                return Err(ErrorKind::Refused
                    .error("interrupted")
                    .with_hint("Run it again to finish."));
            }
        }
        chosen(&nest, &self.claims)
    }
}

fn chosen(nest: &Nest, prefixes: &[String]) -> Result<Vec<Judged>> {
    let mut claims = nest.reports().claims(None)?;
    for prefix in prefixes {
        let matching = claims.iter().filter(|claim| claim.id.starts_with(prefix));
        let (kind, problem) = match matching.count() {
            1 => continue,
            0 => (ErrorKind::NotFound, "no claim"),
            _ => (ErrorKind::Ambiguous, "more than one claim"),
        };
        let error = kind.error(format!("{problem} has an id that begins with {prefix:?}"));
        return Err(error.with_hint("Run: nests claims"));
    }
    if !prefixes.is_empty() {
        claims.retain(|claim| prefixes.iter().any(|prefix| claim.id.starts_with(prefix)));
    }
    Ok(claims)
}
