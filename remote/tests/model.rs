//! Random pulls, resumes, shares and pushes among two projects and a fork, over plain and encrypted
//! remotes. Everyone has every key and can reach every place, so only the rules keep things apart.
//!
//! Each snapshot carries a mark. The model knows nothing of the rules: it only follows who has read
//! what, and who has named which place.

use std::collections::BTreeSet;

use nests_engine::ErrorKind;
use nests_engine::store::Key;

use super::support::{Machine, World, with_frames};

/// Every user takes one step in each.
const ROUNDS: usize = 3;
const PLACES: [&str; 5] = ["origin.git", "fork.git", "remote", "vault", "spare"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    text: String,
    project: &'static str,
    /// It was made in an encrypted Nest.
    is_sealed: bool,
}

struct User {
    name: &'static str,
    machine: Machine,
    project: &'static str,
    /// The place that is their checkout's `origin`, if it is one of [`PLACES`].
    origin: &'static str,
    /// Where they have said that their Nest may go.
    named: BTreeSet<&'static str>,
    /// What their store held after their last step.
    has: BTreeSet<Mark>,
}

struct Model {
    world: World,
    users: Vec<User>,
    marks: Vec<Mark>,
    links: Vec<String>,
    steps: Vec<String>,
}

impl Model {
    fn new() -> Self {
        let world = World::new();
        world.project("payroll");
        let user = |name, machine, project, origin| User {
            name,
            machine,
            project,
            origin,
            named: BTreeSet::new(),
            has: BTreeSet::new(),
        };
        let users = vec![
            user(
                "maintainer",
                world.clone("maintainer"),
                "shop",
                "origin.git",
            ),
            user("security", world.clone("security"), "shop", "origin.git"),
            user("loner", world.clone("loner"), "shop", "origin.git"),
            user("newcomer", world.clone("newcomer"), "shop", "origin.git"),
            user("fork", world.fork("fork"), "shop", "fork.git"),
            user(
                "payroll",
                world.clone_of("payroll", "payroll"),
                "payroll",
                "",
            ),
        ];
        let mut model = Self {
            world,
            users,
            marks: Vec::new(),
            links: Vec::new(),
            steps: Vec::new(),
        };
        for (user, place, encrypt) in [
            (0, "origin.git", false),
            (1, "vault", true),
            (5, "remote", false),
        ] {
            let remote = model.spelling(user, place);
            let user = &mut model.users[user];
            user.machine.init_new(user.name, &remote, encrypt);
            user.named.insert(place);
        }
        model.users[2]
            .machine
            .init(|options| options.new = true)
            .unwrap();
        let key: Key = model.users[1].machine.nest().key().unwrap().unwrap();
        for user in &model.users {
            user.machine.home.add_key(&key).unwrap();
        }
        for user in [0, 1, 2, 5] {
            model.work(user);
            model.share(user, false);
        }
        model
    }

    /// What `user` types for `place`.
    fn spelling(&self, user: usize, place: &str) -> String {
        match place {
            _ if place == self.users[user].origin => "origin".into(),
            "origin.git" | "fork.git" => format!("git+../{place}"),
            folder => self.world.folder(folder),
        }
    }

    fn marks_in(&self, readable: &str) -> BTreeSet<Mark> {
        self.marks
            .iter()
            .filter(|mark| readable.contains(&mark.text))
            .cloned()
            .collect()
    }

    fn work(&mut self, user: usize) {
        let User {
            name,
            machine,
            project,
            has,
            ..
        } = &mut self.users[user];
        let mark = Mark {
            text: format!("mark-{name}-{:02}", self.marks.len()),
            project,
            is_sealed: machine.config().key_check.is_some(),
        };
        machine.record(&mark.text);
        has.insert(mark.clone());
        self.marks.push(mark);
    }

    /// Runs a step that may be refused, and checks all that it changed.
    fn attempt<T>(
        &mut self,
        user: usize,
        what: String,
        step: impl FnOnce(&Machine) -> nests_engine::Result<T>,
    ) -> Option<T> {
        let before = PLACES.map(|place| self.files_of(place));
        let outcome = step(&self.users[user].machine);
        let said = outcome
            .as_ref()
            .map_or_else(ToString::to_string, |_| "ok".into());
        self.steps
            .push(format!("{} {what}: {said}", self.users[user].name));
        if let Err(error) = &outcome {
            use ErrorKind::{Ambiguous, Conflict, Key, NoNest, NotFound, Refused};
            assert!(
                matches!(
                    error.kind(),
                    Ambiguous | Conflict | Key | NoNest | NotFound | Refused
                ),
                "{:#?}",
                self.steps
            );
        }

        let has = self.marks_in(
            &self
                .world
                .readable_in(&format!("{}/.git/nests/store", self.users[user].name)),
        );
        let acting = &self.users[user];
        assert!(
            has.iter().all(|mark| mark.project == acting.project),
            "another project's mark was stored: {:#?}",
            self.steps
        );
        for (place, before) in PLACES.into_iter().zip(before) {
            if self.files_of(place) != before {
                assert!(
                    acting.named.contains(place),
                    "{place} was not named: {:#?}",
                    self.steps
                );
                self.assert_none_is_sealed(&self.world.readable_in(place));
            }
        }
        self.users[user].has = has;
        outcome.ok()
    }

    /// Any write changes them, since a file of a store is named by its content.
    fn files_of(&self, place: &str) -> Vec<std::path::PathBuf> {
        let folder = if place.ends_with(".git") {
            format!("{place}/refs/nests")
        } else {
            place.into()
        };
        super::support::files_in(&self.world.path(&folder))
            .into_keys()
            .collect()
    }

    fn assert_none_is_sealed(&self, readable: &str) {
        let sealed = self
            .marks_in(readable)
            .into_iter()
            .find(|mark| mark.is_sealed);
        assert_eq!(
            sealed, None,
            "it can be read without the key: {:#?}",
            self.steps
        );
    }

    fn share(&mut self, user: usize, bundle: bool) {
        let share = |machine: &Machine| machine.share_with(|options| options.bundle = bundle);
        if let Some(shared) = self.attempt(user, format!("shares, bundle {bundle}"), share) {
            if let Some(path) = shared.agent_link.strip_prefix("file://") {
                self.assert_none_is_sealed(&with_frames(&std::fs::read(path).unwrap()));
            }
            self.links.push(shared.agent_link);
        }
    }

    /// `place` is given if the source is a remote that the user types.
    fn read(&mut self, user: usize, source: String, place: Option<&'static str>, restore: bool) {
        let is_fresh = !self.users[user].machine.has_nest();
        let Some(pulled) = self.attempt(user, format!("pulls {source:?}"), |machine| {
            machine.pull(&source)
        }) else {
            return;
        };
        let acting = &mut self.users[user];
        if is_fresh {
            acting.named.extend(place);
            if pulled.source == "origin" {
                acting.named.insert(acting.origin);
            }
        }
        if restore {
            self.attempt(user, "restores".into(), Machine::restore);
        }
    }

    fn step(&mut self, user: usize, rng: &mut fastrand::Rng) {
        let place = PLACES[rng.usize(..PLACES.len())];
        let has_nest = self.users[user].machine.has_nest();
        match rng.u8(..10) {
            0..=3 => {
                let link = self.links[rng.usize(..self.links.len())].clone();
                self.read(user, link, None, rng.bool());
            }
            4 => self.read(user, self.spelling(user, place), Some(place), rng.bool()),
            5 if has_nest => {
                let remote = self.spelling(user, place);
                let name =
                    |machine: &Machine| machine.init(|options| options.remote = Some(remote));
                if self.attempt(user, format!("names {place}"), name).is_some() {
                    self.users[user].named.insert(place);
                }
            }
            6 | 7 if has_nest => {
                self.work(user);
                self.share(user, rng.u8(..3) == 0);
            }
            _ => self.read(user, String::new(), None, rng.bool()),
        }
        // As with automatic pushes, whatever was read is sent on at once, and a newcomer's work too.
        if self.users[user].machine.has_nest() {
            if !has_nest {
                self.work(user);
            }
            self.attempt(user, "pushes".into(), Machine::push);
        }
    }
}

#[test]
fn no_mark_reaches_another_project_or_a_place_that_nobody_who_had_it_named() {
    let seeds = 2 * std::env::var("NESTS_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let mut handed_over = 0;
    for seed in 0..seeds {
        let mut model = Model::new();
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..ROUNDS {
            let mut order = Vec::from_iter(0..model.users.len());
            rng.shuffle(&mut order);
            for user in order {
                model.step(user, &mut rng);
            }
        }
        for user in &model.users {
            handed_over += user
                .has
                .iter()
                .filter(|mark| !mark.text.contains(user.name))
                .count();
        }
    }
    // Refusing everything would pass the checks too.
    assert!(handed_over as u64 >= 3 * seeds, "{handed_over}");
}
