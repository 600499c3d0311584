//! Keyrings on folders, with age keys.

use std::path::PathBuf;
use std::sync::Arc;

use age::secrecy::ExposeSecret as _;

use super::{Keyring, PublicKey};
use crate::config::Home;
use crate::error::Result;
use crate::store::{Directory, Key, Place};
use crate::testing::{assert_fails, files_in};

struct Team {
    folder: tempfile::TempDir,
    founding: Key,
}

struct Person {
    name: &'static str,
    home: Home,
    public_key: String,
    founding: String,
}

impl Team {
    /// The first founds it on the store `remote`, and adds the others.
    fn of<const N: usize>(names: [&'static str; N]) -> (Self, [Person; N]) {
        let team = Self {
            folder: tempfile::tempdir().unwrap(),
            founding: Key::generate(),
        };
        let people = names.map(|name| team.person(name));
        people[0].home.add_key(&team.founding).unwrap();
        for person in &people {
            people[0].add(&team.store("remote"), person);
        }
        for person in &people {
            person.open(&team.store("remote")).unwrap();
        }
        (team, people)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn person(&self, name: &'static str) -> Person {
        let identity = age::pq::Identity::generate();
        let file = self.path(&format!("{name}.key"));
        std::fs::write(
            &file,
            format!(
                "\u{feff}# a comment\r\n\r\n{}\r\n",
                identity.to_string().expose_secret()
            ),
        )
        .unwrap();
        let mut home = Home::at(self.path(name));
        home.identity = Some(file);
        Person {
            name,
            home,
            public_key: identity.to_public().to_string(),
            founding: self.founding.check(),
        }
    }

    fn store(&self, name: &str) -> Place {
        Place::new(Arc::new(Directory::new(self.path(name))), "")
    }

    /// Adds the files of one store to another, as whoever runs a remote can.
    fn copy(&self, from: &str, to: &str) {
        std::fs::create_dir_all(self.path(to).join("keyring")).unwrap();
        for (path, bytes) in files_in(&self.path(from)) {
            std::fs::write(
                self.path(to)
                    .join("keyring")
                    .join(path.file_name().unwrap()),
                bytes,
            )
            .unwrap();
        }
    }
}

impl Person {
    fn open(&self, place: &Place) -> Result<Keyring> {
        Keyring::open(&self.home, &self.founding, Some(place))
    }

    fn change(&self, place: &Place, change: impl FnOnce(&mut Keyring) -> Result<()>) -> Keyring {
        let mut keyring = self.open(place).unwrap();
        change(&mut keyring).unwrap();
        keyring.send_to(place).unwrap();
        keyring
    }

    fn add(&self, place: &Place, other: &Self) {
        self.change(place, |keyring| {
            keyring
                .add(other.name, &PublicKey::all_in(&other.public_key)?)
                .map(drop)
        });
    }

    fn remove(&self, place: &Place, other: &Self) {
        self.change(place, |keyring| keyring.remove(other.name));
    }

    /// The key that they would write with, and the members.
    fn writes(&self, place: &Place) -> (String, String) {
        let keyring = self.change(place, Keyring::settle);
        let names: Vec<_> = keyring
            .members()
            .into_iter()
            .map(|member| member.name)
            .collect();
        (keyring.keys().current().check(), names.join(" "))
    }

    fn has_key(&self, place: &Place, check: &str) -> bool {
        self.open(place)
            .is_ok_and(|keyring| keyring.keys.contains_key(check))
    }
}

#[test]
fn a_removal_starts_a_key_that_the_others_get_and_that_opens_the_earlier_ones() {
    let (team, [a, b, c]) = Team::of(["a", "b", "c"]);
    let remote = team.store("remote");
    assert_eq!(b.writes(&remote), (team.founding.check(), "a b c".into()));
    b.remove(&remote, &c);
    let (key, members) = a.writes(&remote);
    assert!(key != team.founding.check() && members == "a b");
    assert_fails(c.open(&remote), "was replaced");
    let d = team.person("d");
    assert_fails(
        d.open(&remote),
        "no private key on this machine is a member's",
    );
    a.add(&remote, &d);
    assert!(d.has_key(&remote, &key) && d.has_key(&remote, &team.founding.check()));
    assert_eq!(
        d.open(&remote).unwrap().fingerprint(),
        b.open(&remote).unwrap().fingerprint()
    );
    assert_fails(a.open(&remote).unwrap().remove("A"), "that is you");
    assert_fails(a.open(&remote).unwrap().remove("c"), "a, b, d");
}

#[test]
fn two_changes_at_once_join_and_the_next_writer_starts_a_key() {
    let (team, [a, b, c, d]) = Team::of(["a", "b", "c", "d"]);
    let [remote, beside] = ["remote", "beside"].map(|name| team.store(name));
    let e = team.person("e");
    a.remove(&remote, &c);
    b.add(&beside, &e);
    b.remove(&beside, &d);
    let crossed = [a.writes(&remote).0, b.writes(&beside).0];
    team.copy("beside", "remote");
    assert_fails(e.open(&remote).unwrap().settle(), "have crossed");
    let (key, members) = b.writes(&remote);
    assert!(members == "a b e" && !crossed.contains(&key));
    assert_eq!(a.writes(&remote).0, key);
    assert!(!c.has_key(&remote, &key) && !d.has_key(&remote, &key));
    assert!(e.has_key(&remote, &crossed[1]) && a.has_key(&remote, &crossed[1]));
    assert!(e.has_key(&remote, &crossed[0]));
}

#[test]
fn two_additions_at_once_keep_the_key() {
    let (team, [a, b]) = Team::of(["a", "b"]);
    a.add(&team.store("remote"), &team.person("c"));
    b.add(&team.store("beside"), &team.person("d"));
    team.copy("beside", "remote");
    assert_eq!(
        a.writes(&team.store("remote")),
        (team.founding.check(), "a b c d".into())
    );
}

#[test]
fn a_remote_cannot_roll_a_removal_back() {
    let (team, [a, b]) = Team::of(["a", "b"]);
    team.copy("remote", "older");
    a.remove(&team.store("remote"), &b);
    assert_eq!(
        a.writes(&team.store("older")),
        a.writes(&team.store("remote"))
    );
    assert_fails(b.open(&team.store("older")), "was replaced");
}

#[test]
fn whoever_was_removed_cannot_come_back_on_top_of_the_old_entries() {
    for signs_as_member in [true, false] {
        let (team, [a, mut b]) = Team::of(["a", "b"]);
        let [remote, fork] = ["remote", "fork"].map(|name| team.store(name));
        a.remove(&remote, &b);
        if !signs_as_member {
            b.home.identity = team.person("nobody").home.identity;
        }
        let [alias, friend] = ["alias", "friend"].map(|name| team.person(name));
        b.add(&fork, &alias);
        alias.add(&fork, &friend);
        team.copy("fork", "remote");
        let (key, members) = a.writes(&remote);
        assert_eq!(members, "a");
        assert_eq!(a.open(&remote).unwrap().dropped(), ["alias", "friend"]);
        assert!(
            [b, alias, friend]
                .iter()
                .all(|other| !other.has_key(&remote, &key))
        );
    }
}

#[test]
fn forged_and_damaged_entries_are_passed_over() {
    let (team, [a, b]) = Team::of(["a", "b"]);
    let remote = team.store("remote");
    let before = a.writes(&remote);
    let genuine = a.open(&remote).unwrap().graph.entries.pop().unwrap();
    let forger = Key::generate();
    for parents in [Vec::new(), vec![genuine.id]] {
        let mut change = genuine.change.clone();
        change.parents = parents;
        change.signer = super::signer_of(&forger);
        change.holder = change.signer;
        change.check = forger.check();
        change.added[0].name = "forger".into();
        change.wrapped = [&a, &b]
            .map(|member| super::people::wrap(&forger, &member.public_key).unwrap())
            .into();
        let entry = super::Entry::sign(change, &forger);
        remote
            .backend
            .put(&super::name_in(&remote, entry.id), entry.bytes)
            .unwrap();
    }
    let mut rng = fastrand::Rng::with_seed(21);
    for _ in 0..crate::fuzz_rounds(20) {
        let mut bytes = genuine.bytes.to_vec();
        let at = rng.usize(..bytes.len());
        bytes[at] ^= rng.u8(1..);
        remote
            .backend
            .put(
                &super::name_in(&remote, crate::object::Id::of(&bytes)),
                bytes.into(),
            )
            .unwrap();
    }
    std::fs::remove_dir_all(team.path("b")).unwrap();
    assert_eq!(
        [a.writes(&remote), b.writes(&remote)],
        [before.clone(), before]
    );
}

#[test]
fn a_file_of_public_keys_is_read_as_people_save_it() {
    #[expect(deprecated, reason = "most age keys are of this kind")]
    let key = age::x25519::Identity::generate().to_public().to_string();
    let text = format!(
        "# mine\r\n\r\n  {}  \r\necdsa-sha2-nistp256 AAAA\r\n",
        key.to_uppercase()
    );
    assert_eq!(PublicKey::all_in(&text).unwrap()[0].text, key);
    assert_fails(PublicKey::all_in("ssh-ed25519"), "no public key");
    assert_fails(PublicKey::all_in("AGE-SECRET-KEY-1"), "private key");
}

#[test]
fn a_removal_reaches_a_key_that_was_added_under_that_name_at_the_same_time() {
    let (team, [a, b, c]) = Team::of(["a", "b", "c"]);
    let second = Person {
        name: "C",
        ..team.person("second")
    };
    a.add(&team.store("beside"), &second);
    b.remove(&team.store("remote"), &c);
    team.copy("beside", "remote");
    let (key, members) = a.writes(&team.store("remote"));
    assert!(members == "a b" && !second.has_key(&team.store("remote"), &key));
}

#[test]
fn two_who_remove_each_other_are_told_the_way_out() {
    let (team, [a, b]) = Team::of(["a", "b"]);
    a.remove(&team.store("remote"), &b);
    b.remove(&team.store("beside"), &a);
    team.copy("beside", "remote");
    assert_fails(
        a.open(&team.store("remote")).unwrap().settle(),
        "left no member",
    );
    assert_fails(
        a.open(&team.store("remote")).unwrap().key(),
        "left no member",
    );
}
