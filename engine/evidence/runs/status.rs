//! Which steps ran, and how each exited, from the line's exit status and from what was printed.

use super::plan::{Flow, OnFailure, Plan, Role};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Status {
    Zero,
    NonZero(i32),
    #[default]
    Unknown,
}

impl Status {
    pub(super) fn of(code: Option<i32>) -> Self {
        match code {
            Some(0) => Self::Zero,
            Some(code) => Self::NonZero(code),
            None => Self::Unknown,
        }
    }
}

/// What the output shows of one step.
#[derive(Clone, Copy, Default)]
pub(super) struct Sign {
    pub ran: bool,
    pub failed: bool,
    /// It is a task that ended without the words with which it announces a failure.
    pub succeeded: bool,
    /// It printed `$?`, the status of what came before it.
    pub echoed: Status,
}

/// What is certain of one step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fate {
    pub status: Status,
    pub started: bool,
    /// A failure before it kept it from starting.
    pub skipped: bool,
    /// It either succeeded, or a cache said that it would.
    pub cached: bool,
}

/// The fate of each step of the plan.
pub(super) fn settle(plan: &Plan, signs: &[Sign], status: Status) -> Vec<Fate> {
    let mut settler = Settler {
        plan,
        signs,
        fates: vec![Fate::default(); plan.steps.len()],
    };
    let whole = Fate {
        status,
        started: true,
        ..Fate::default()
    };
    settler.settle(&plan.flow, whole);
    settler.fates
}

struct Settler<'a> {
    plan: &'a Plan,
    signs: &'a [Sign],
    fates: Vec<Fate>,
}

impl Flow {
    fn any_step(&self, test: &impl Fn(usize) -> bool) -> bool {
        match self {
            Self::Step(at) => test(*at),
            Self::Task(at, body) => test(*at) || body.any_step(test),
            Self::List(items) => items.iter().any(|(flow, _)| flow.any_step(test)),
            Self::Either(first, second) => first.any_step(test) || second.any_step(test),
            Self::Pipe(flows, _) | Self::Together(flows) | Self::Unsure(flows) => {
                flows.iter().any(|it| it.any_step(test))
            }
            Self::Skippable(flow, _) => flow.any_step(test),
        }
    }

    /// The step that it is, if it is no more than that.
    fn only_step(&self) -> Option<usize> {
        match self {
            Self::Step(at) => Some(*at),
            Self::List(items) if items.len() == 1 => items[0].0.only_step(),
            _ => None,
        }
    }
}

impl Settler<'_> {
    fn ran(&self, flow: &Flow) -> bool {
        flow.any_step(&|at| self.signs[at].ran)
    }

    fn can_fail(&self, flow: &Flow) -> bool {
        match flow {
            Flow::List(items) => items.iter().any(|(flow, _)| self.can_fail(flow)),
            Flow::Pipe(stages, false) => stages.last().is_some_and(|last| self.can_fail(last)),
            _ => flow.any_step(&|at| {
                let step = &self.plan.steps[at];
                !matches!(step.role, Role::Trivial) || matches!(step.program(), "source" | ".")
            }),
        }
    }

    /// Whether its output shows a failure that its exit status would pass on.
    fn failed(&self, flow: &Flow) -> bool {
        match flow {
            Flow::Step(at) => self.signs[*at].failed,
            Flow::Task(at, body) => self.signs[*at].failed || self.failed(body),
            Flow::List(items) => items.iter().enumerate().any(|(at, (flow, on_failure))| {
                (*on_failure == OnFailure::Stops || at + 1 == items.len()) && self.failed(flow)
            }),
            Flow::Pipe(stages, true) | Flow::Together(stages) => {
                stages.iter().any(|stage| self.failed(stage))
            }
            Flow::Skippable(flow, _) => self.failed(flow),
            _ => false,
        }
    }

    fn settle(&mut self, flow: &Flow, mut fate: Fate) {
        fate.started |= fate.status != Status::Unknown || self.ran(flow);
        fate.skipped &= !fate.started;
        let unknown = Fate {
            status: Status::Unknown,
            cached: false,
            ..fate
        };
        let unsure = Fate {
            started: false,
            ..unknown
        };
        match flow {
            Flow::Step(at) => self.fates[*at] = fate,
            Flow::Task(at, body) => {
                if fate.status == Status::Unknown && self.signs[*at].succeeded {
                    fate.status = Status::Zero;
                }
                self.fates[*at] = fate;
                self.settle(body, fate);
            }
            Flow::List(items) => self.settle_list(items, fate),
            Flow::Either(first, second) => {
                self.settle(first, unknown);
                self.settle(second, unsure);
            }
            Flow::Pipe(stages, pipefail) => {
                let suspects = stages.iter().filter(|it| self.can_fail(it)).count();
                for (at, stage) in stages.iter().enumerate() {
                    let is_own = match fate.status {
                        _ if !pipefail => at + 1 == stages.len(),
                        Status::NonZero(_) => suspects == 1 && self.can_fail(stage),
                        _ => true,
                    };
                    self.settle(stage, if is_own { fate } else { unknown });
                }
            }
            Flow::Together(flows) if flows.len() == 1 => self.settle(&flows[0], fate),
            Flow::Together(flows) => {
                for flow in flows {
                    let is_own = fate.status == Status::Zero || self.failed(flow);
                    self.settle(flow, if is_own { fate } else { unsure });
                }
            }
            Flow::Unsure(flows) => flows.iter().for_each(|flow| self.settle(flow, unsure)),
            Flow::Skippable(flow, cached) if fate.status == Status::Zero && !self.ran(flow) => {
                self.settle(
                    flow,
                    Fate {
                        cached: *cached,
                        ..unsure
                    },
                );
            }
            Flow::Skippable(flow, _) => self.settle(
                flow,
                Fate {
                    started: false,
                    ..fate
                },
            ),
        }
    }

    fn settle_list(&mut self, items: &[(Flow, OnFailure)], whole: Fate) {
        let Some(last) = items.len().checked_sub(1) else {
            return;
        };
        let may_stop =
            |at: usize| items[at].1 != OnFailure::Continues && self.can_fail(&items[at].0);
        // The last item that certainly started.
        let mut reached = match whole.status {
            Status::Zero => Some(last),
            _ => items.iter().rposition(|(flow, _)| self.ran(flow)),
        }
        .or(whole.started.then_some(0));
        while let Some(at) = reached.filter(|at| *at < last && !may_stop(*at)) {
            reached = Some(at + 1);
        }
        let stopped = (reached.unwrap_or(0)..=last)
            .find(|at| items[*at].1 == OnFailure::Stops && self.failed(&items[*at].0))
            .filter(|_| whole.status != Status::Zero);
        let suspects: Vec<usize> = (reached.unwrap_or(0)..=last)
            .filter(|at| may_stop(*at) || (*at == last && self.can_fail(&items[last].0)))
            .collect();
        let culprit = match suspects[..] {
            [only] => Some(only),
            _ => stopped,
        };
        for (at, (flow, on_failure)) in items.iter().enumerate() {
            let next = items.get(at + 1).and_then(|(next, _)| next.only_step());
            let status = match whole.status {
                Status::Zero if at == last => Status::Zero,
                Status::NonZero(_) if culprit == Some(at) => whole.status,
                _ if Some(at) < reached && *on_failure == OnFailure::Stops => Status::Zero,
                _ => next.map_or(Status::Unknown, |next| self.signs[next].echoed),
            };
            let fate = Fate {
                status,
                started: Some(at) <= reached,
                cached: whole.cached && (at == last || *on_failure == OnFailure::Stops),
                skipped: whole.skipped || stopped.is_some_and(|stopped| at > stopped),
            };
            self.settle(flow, fate);
        }
    }
}
