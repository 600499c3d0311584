//! Following shell text as a shell would, without running any of it: lists, pipes and blocks.

use std::collections::HashMap;
use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, Command, CompoundCommand, CompoundList, ForClauseCommand, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, Pipeline, RedirectList, SeparatorOperator,
};

use super::plan::{Flow, OnFailure, Plan, Role, Step, Surroundings};
use super::syntax::{Variables, parse};
use crate::config::CustomCheck;
use crate::evidence::project::Project;

/// The most commands that are followed for one line, with all its tasks.
const MAX_COMMANDS: usize = 5000;
/// Of tasks, functions and shells within each other.
const MAX_DEPTH: usize = 12;
/// Of `|` in a pipeline, `||` in a chain, and rounds of a loop.
const MAX_LINKS: usize = 24;

pub(super) struct Planner<'a> {
    pub project: Option<&'a Project>,
    pub custom: &'a [CustomCheck],
    pub steps: Vec<Step>,
    commands: usize,
}

/// The state of a shell that outlives one command.
#[derive(Clone, Default)]
pub(super) struct Shell {
    pub folder: Option<String>,
    pub earlier_folder: Option<String>,
    pub exported: Rc<Vec<(String, String)>>,
    pub variables: Rc<Variables>,
    pub functions: Rc<HashMap<String, Rc<CompoundCommand>>>,
    pub errexit: bool,
    pub pipefail: bool,
    /// It may have exited with 0 already, so its exit status says nothing of what follows.
    pub may_have_left: bool,
    /// It is the harness's own shell.
    pub is_outermost: bool,
    pub parent: Option<usize>,
    pub defined_in: String,
    pub depth: usize,
}

/// Where a command stands within its shell.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub around: Surroundings,
    /// Its status is tested, so `set -e` does not apply.
    pub tested: bool,
}

impl<'a> Planner<'a> {
    pub(super) fn new(project: Option<&'a Project>, custom: &'a [CustomCheck]) -> Self {
        Self {
            project,
            custom,
            steps: Vec::new(),
            commands: 0,
        }
    }

    pub(super) fn plan(mut self, line: &str, folder: &str) -> Option<Plan> {
        let mut shell = Shell {
            folder: Some(folder.into()),
            is_outermost: true,
            ..Shell::default()
        };
        let flow = self.list(&parse(line)?, &mut shell, &Place::default())?;
        Some(Plan {
            steps: self.steps,
            flow,
        })
    }

    /// Text that a shell runs in a command's stead. What cannot be followed is one unknown step.
    pub(super) fn script(&mut self, text: &str, shell: &mut Shell, place: &Place) -> Flow {
        let known = self.steps.len();
        shell.depth += 1;
        let parsed = parse(text).filter(|_| shell.depth <= MAX_DEPTH);
        let flow = parsed.and_then(|list| self.list(&list, shell, place));
        shell.depth -= 1;
        flow.unwrap_or_else(|| {
            self.steps.truncate(known);
            self.unknown(shell, place)
        })
    }

    pub(super) fn unknown(&mut self, shell: &Shell, place: &Place) -> Flow {
        self.push(shell.step(vec!["…".into()], place))
    }

    pub(super) fn push(&mut self, step: Step) -> Flow {
        self.steps.push(step);
        Flow::Step(self.steps.len() - 1)
    }

    fn list(&mut self, list: &CompoundList, shell: &mut Shell, place: &Place) -> Option<Flow> {
        let mut items = Vec::new();
        let mut unsure = Vec::new();
        for item in &list.0 {
            let may_have_left = shell.may_have_left;
            if matches!(item.1, SeparatorOperator::Async) {
                let (flow, _) = self.chain(&item.0, &mut shell.clone(), &place.masked())?;
                items.push((Flow::Unsure(vec![flow]), OnFailure::Continues));
                continue;
            }
            let (flow, on_failure) = self.chain(&item.0, shell, place)?;
            if may_have_left {
                unsure.push(flow);
            } else {
                items.push((flow, on_failure));
            }
        }
        if !unsure.is_empty() {
            items.push((Flow::Unsure(unsure), OnFailure::Continues));
        }
        Some(Flow::List(items))
    }

    /// Pipelines joined by `&&` and `||`, and what their failure does to the list around them.
    fn chain(
        &mut self,
        chain: &AndOrList,
        shell: &mut Shell,
        place: &Place,
    ) -> Option<(Flow, OnFailure)> {
        let mut links = vec![(false, &chain.first)];
        for link in &chain.additional {
            links.push(match link {
                AndOr::And(pipeline) => (false, pipeline),
                AndOr::Or(pipeline) => (true, pipeline),
            });
        }
        let bails_out = matches!(links[..], [.., (true, last)] if ends_in_failure(last));
        if bails_out {
            links.pop();
        }
        if links.iter().filter(|(is_or, _)| *is_or).count() > MAX_LINKS {
            return None;
        }
        let last_or = links.iter().rposition(|(is_or, _)| *is_or);
        let mut items = Vec::new();
        for (at, (is_or, pipeline)) in links.iter().enumerate() {
            let mut place = place.clone();
            place.tested |= bails_out || at + 1 < links.len();
            place.around.bails_out = bails_out;
            place.around.masked |= shell.parent.is_none() && Some(at) <= last_or;
            let may_have_left = at > 0 && shell.may_have_left;
            let mut flow = self.pipeline(pipeline, shell, &place)?;
            if may_have_left {
                flow = Flow::Unsure(vec![flow]);
            }
            if *is_or {
                let first = Flow::List(std::mem::take(&mut items));
                flow = Flow::Either(first.into(), flow.into());
            }
            items.push((flow, OnFailure::Stops));
        }
        // `set -e` passes over a failure on the left of `&&`, also from within a group.
        let is_plain = links.len() == 1 && !is_group(&chain.first);
        let on_failure = match shell.errexit && !place.tested {
            _ if bails_out => OnFailure::Stops,
            true if is_plain && !shell.is_outermost => OnFailure::Stops,
            true => OnFailure::MayStop,
            false => OnFailure::Continues,
        };
        Some((Flow::List(items), on_failure))
    }

    fn pipeline(&mut self, pipeline: &Pipeline, shell: &mut Shell, place: &Place) -> Option<Flow> {
        let place = &if pipeline.bang {
            place.masked()
        } else {
            place.clone()
        };
        let flow = match &pipeline.seq[..] {
            [only] => self.command(only, shell, place)?,
            stages if stages.len() > MAX_LINKS => return None,
            stages => {
                let read: Vec<_> = stages.iter().map(|stage| shell.filter(stage)).collect();
                let is_hidden = read.last().is_some_and(|(_, is_hidden)| *is_hidden);
                let mut flows = Vec::new();
                for (at, stage) in stages.iter().enumerate() {
                    let later = read[at + 1..].iter().map(|(words, _)| words);
                    let filters = later.chain(place.around.filters.iter()).cloned().collect();
                    let mut place = place.clone();
                    place.around.filters = Rc::new(filters);
                    place.around.is_filter |= at > 0;
                    place.around.stdout_hidden |= is_hidden;
                    flows.push(self.command(stage, &mut shell.clone(), &place)?);
                }
                Flow::Pipe(flows, shell.pipefail)
            }
        };
        Some(if pipeline.bang {
            Flow::Unsure(vec![flow])
        } else {
            flow
        })
    }

    fn command(&mut self, command: &Command, shell: &mut Shell, place: &Place) -> Option<Flow> {
        self.commands += 1;
        if self.commands > MAX_COMMANDS {
            return None;
        }
        match command {
            Command::Simple(simple) => self.simple(simple, shell, place),
            Command::Compound(block, redirects) => {
                let place = shell.redirected(place, redirects.as_ref());
                self.block(block, shell, &place)
            }
            Command::ExtendedTest(test, _) => {
                let text = format!("test {test}");
                let words = text.split_whitespace().map(Into::into).collect();
                Some(self.push(shell.step(words, place)))
            }
            Command::Function(function) if shell.functions.len() < MAX_LINKS => {
                let body = Rc::new(function.body.0.clone());
                Rc::make_mut(&mut shell.functions).insert(function.fname.value.clone(), body);
                Some(Flow::default())
            }
            Command::Function(_) => None,
        }
    }

    pub(super) fn block(
        &mut self,
        block: &CompoundCommand,
        shell: &mut Shell,
        place: &Place,
    ) -> Option<Flow> {
        let mut place = place.clone();
        let mut branches = Vec::new();
        match block {
            _ if shell.depth > MAX_DEPTH => return None,
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, shell, &place),
            CompoundCommand::Subshell(group) => {
                return self.list(&group.list, &mut shell.clone(), &place);
            }
            CompoundCommand::ForClause(clause) => match shell.rounds(clause) {
                Some(rounds) => return self.unroll(clause, &rounds, shell, &place),
                None => {
                    place.around.repeated = true;
                    branches.push(&clause.body.list);
                }
            },
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                place.around.repeated = true;
                branches.extend([&clause.0, &clause.1.list]);
            }
            CompoundCommand::IfClause(clause) => {
                branches.extend([&clause.condition, &clause.then]);
                for other in clause.elses.iter().flatten() {
                    branches.extend(&other.condition);
                    branches.push(&other.body);
                }
            }
            CompoundCommand::CaseClause(clause) => {
                branches.extend(clause.cases.iter().filter_map(|case| case.cmd.as_ref()));
            }
            _ => return Some(self.unknown(shell, &place)),
        }
        place.around.is_conditional = !place.around.repeated;
        let mut flows = Vec::new();
        let start = shell.clone();
        for branch in branches {
            let mut own = start.clone();
            flows.push(self.list(branch, &mut own, &place)?);
            shell.may_have_left |= own.may_have_left;
            if own.folder != start.folder {
                shell.folder = None;
            }
            Rc::make_mut(&mut shell.variables).keep_agreeing(&own.variables);
            // What a branch may have exported can narrow what follows.
            if own.exported != start.exported {
                shell.exported = own.exported;
            }
        }
        Some(Flow::Unsure(flows))
    }

    fn unroll(
        &mut self,
        clause: &ForClauseCommand,
        rounds: &[String],
        shell: &mut Shell,
        place: &Place,
    ) -> Option<Flow> {
        let mut items = Vec::new();
        for value in rounds {
            Rc::make_mut(&mut shell.variables).set(&clause.variable_name, value);
            if let Flow::List(round) = self.list(&clause.body.list, shell, place)? {
                items.extend(round);
            }
        }
        Some(Flow::List(items))
    }
}

fn is_group(pipeline: &Pipeline) -> bool {
    matches!(
        pipeline.seq[..],
        [Command::Compound(CompoundCommand::BraceGroup(_), _)]
    )
}

/// Whether it is `exit 1` or `{ …; exit 1; }`, which keep a failure a failure.
fn ends_in_failure(pipeline: &Pipeline) -> bool {
    match &pipeline.seq[..] {
        [Command::Compound(CompoundCommand::BraceGroup(group), _)] => {
            let last = group.list.0.last().map(|item| &item.0);
            last.is_some_and(|chain| chain.additional.is_empty() && ends_in_failure(&chain.first))
        }
        [command] => matches!(
            &Shell::default().filter(command).0[..],
            [exit, code] if exit == "exit" && is_failing_status(code)
        ),
        _ => false,
    }
}

pub(super) fn is_failing_status(word: &str) -> bool {
    word.parse::<u8>().is_ok_and(|status| status > 0)
}

impl Place {
    fn masked(&self) -> Self {
        let mut place = self.clone();
        place.around.masked = true;
        place
    }
}

impl Shell {
    pub(super) fn step(&self, words: Vec<String>, place: &Place) -> Step {
        Step {
            words,
            wrappers: Vec::new(),
            env: self.exported.clone(),
            folder: self.folder.clone(),
            target: self.folder.clone(),
            role: Role::Unknown,
            is_inferred: false,
            parent: self.parent,
            defined_in: self.defined_in.clone(),
            around: place.around.clone(),
        }
    }

    /// The words of a stage of a pipeline, and whether it sends its output away.
    fn filter(&self, stage: &Command) -> (Vec<String>, bool) {
        let Command::Simple(simple) = stage else {
            return (Vec::new(), false);
        };
        let (step, _) = self.read(simple, &Place::default());
        (step.words, step.around.stdout_hidden)
    }

    /// The values that a `for` loop takes, if they are spelled out.
    fn rounds(&self, clause: &ForClauseCommand) -> Option<Vec<String>> {
        let written = clause.values.as_ref()?.iter();
        let values: Vec<_> = written
            .flat_map(|word| self.variables.words(&word.value))
            .collect();
        let is_known = |value: &String| !value.contains(['$', '`', '*', '?', '{']);
        (values.len() <= MAX_LINKS && values.iter().all(is_known)).then_some(values)
    }

    fn redirected(&self, place: &Place, redirects: Option<&RedirectList>) -> Place {
        let mut place = place.clone();
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut place.around);
        }
        place
    }

    pub(super) fn redirect(&self, redirect: &IoRedirect, around: &mut Surroundings) {
        use IoFileRedirectKind::{Append, Clobber, DuplicateOutput, Write};
        let file = match redirect {
            IoRedirect::File(Some(2), DuplicateOutput, target) => {
                around.stderr_hidden = around.stdout_hidden || target.to_string() == "-";
                return;
            }
            IoRedirect::File(stream, Write | Append | Clobber, target) => {
                around.stderr_hidden |= *stream == Some(2);
                around.stdout_hidden |= *stream != Some(2);
                let IoFileRedirectTarget::Filename(file) = target else {
                    return;
                };
                file
            }
            IoRedirect::OutputAndError(file, _) => {
                around.stdout_hidden = true;
                around.stderr_hidden = true;
                file
            }
            _ => return,
        };
        Rc::make_mut(&mut around.writes).push(self.variables.word(&file.value));
    }
}
