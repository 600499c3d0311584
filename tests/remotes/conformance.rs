//! What holds on every kind of remote.

use std::collections::BTreeSet;
use std::sync::Barrier;

use super::{Kind, Site, messages, publish, record, state};
use crate::support::{Machine, NESTS, holders_of, noise};

macro_rules! on_every_remote {
    ($($behaviour:ident),* $(,)?) => {$(
        mod $behaviour {
            use super::{Kind, Site};

            #[test]
            fn directory() {
                super::$behaviour(&Site::new(Kind::Directory));
            }

            #[test]
            fn git() {
                super::$behaviour(&Site::new(Kind::Git));
            }

            #[test]
            #[ignore = "takes a minute"]
            fn git_with_each_limit() {
                for limit in crate::remotes::hosts::LIMITS {
                    super::$behaviour(&Site::new(Kind::LimitedGit(limit)));
                }
            }

            #[test]
            fn server() {
                super::$behaviour(&Site::new(Kind::Server));
            }

            #[test]
            #[ignore = "needs SeaweedFS"]
            fn s3() {
                super::$behaviour(&Site::new(Kind::S3));
            }
        }
    )*};
}

on_every_remote!(
    work_goes_to_another_clone_and_back,
    encrypted_work_goes_to_another_clone_and_back,
    eight_machines_pushing_at_once_converge,
    two_clones_that_each_ran_init_keep_both_histories,
    two_first_pushes_at_once_leave_one_nest,
    gc_beside_a_writer_loses_nothing,
    purged_text_is_gone_and_stays_gone,
);

fn checkout(machine: &Machine) -> String {
    machine.sh("git rev-parse HEAD; git branch --show-current; git status --porcelain; git diff; git diff --cached; cat new-file.txt")
}

/// Returns what the remote would show to someone who reads its files.
fn handoff(site: &Site, encrypt: bool) -> Vec<&'static str> {
    let a = site.clone("a");
    let b = site.clone("b");
    a.ok(&[
        &["init", "--name", "demo", "--remote", &site.remote],
        &["--encrypt"][..usize::from(encrypt)],
    ]
    .concat());
    a.sh(
        "git checkout -qb feature; echo committed >> README.md; git commit -qam unpushed
        echo staged >> src/main.txt; git add src; echo unstaged >> src/main.txt; rm sub/file.txt
        echo 'an untracked line' > new-file.txt; echo measured > ../figures.csv",
    );
    a.ok(&["artifact", "add", "../figures.csv", "--name", "figures"]);
    a.ok(&["remember", "Tabs are banned here"]);
    a.ok(&["run", "--", "test", "-f", "new-file.txt"]);
    a.ok(&[
        "report",
        "The file exists",
        "--check",
        "test -f new-file.txt",
    ]);
    a.ok(&["snapshot", "-m", "Carry on with the parser"]);
    assert_eq!(state(&a), "ahead");
    assert_eq!(a.json(&["push"])["snapshots"], 1);
    assert_eq!(state(&a), "current");
    assert_eq!(a.json(&["push"])["changed"], false);

    if matches!(site.kind, Kind::Directory | Kind::S3) {
        assert_eq!(state(&b), "none");
        b.ok(&["remote", "add", "--user", "team", &site.remote]);
    }
    assert_eq!(state(&b), "discovered");
    if encrypt {
        b.fails(&["resume", &site.remote], 1, "key is missing");
        assert_eq!(
            b.feed(NESTS, &["key", "import"], a.ok(&["key", "export"]))
                .code,
            0
        );
    }
    let context = b.ok(&["resume"]);
    assert!(
        context.contains("Carry on with the parser") && context.contains("Tabs are banned"),
        "{context}"
    );
    assert_eq!(checkout(&b), checkout(&a));
    assert_eq!(
        b.items(&["claims"])[0]["verdict"],
        a.items(&["claims"])[0]["verdict"]
    );
    b.ok(&["artifact", "get", "figures", "-o", "../copy.csv"]);
    assert_eq!(b.read("../copy.csv"), "measured\n");

    publish(&b, "reply");
    assert_eq!(state(&a), "differs");
    a.ok(&["resume"]);
    assert_eq!(a.read("reply.txt"), "the work of reply\n");
    assert_eq!(state(&a), "current");
    a.ok(&["fsck", "--remote"]);
    let telling = [
        "an untracked line",
        "new-file.txt",
        "Carry on with",
        "Tabs are banned",
        "feature",
    ];
    telling
        .into_iter()
        .filter(|text| !site.holders_of(text).is_empty())
        .collect()
}

fn work_goes_to_another_clone_and_back(site: &Site) {
    assert_eq!(handoff(site, false).len(), 5);
}

fn encrypted_work_goes_to_another_clone_and_back(site: &Site) {
    assert_eq!(handoff(site, true), [""; 0]);
}

fn eight_machines_pushing_at_once_converge(site: &Site) {
    site.founder("founder");
    let machines: Vec<_> = (0..8)
        .map(|number| site.member(&format!("m{number}")))
        .collect();
    let mut expected = BTreeSet::from(["first".to_owned()]);
    // In the second round there are enough packs for each of them to start a merge.
    for round in 0..2 {
        let start = Barrier::new(machines.len());
        for (number, machine) in machines.iter().enumerate() {
            record(machine, &format!("m{number}-{round}"));
            expected.insert(format!("m{number}-{round}"));
        }
        std::thread::scope(|scope| {
            for machine in &machines {
                scope.spawn(|| {
                    start.wait();
                    machine.ok(&["push"]);
                });
            }
        });
    }
    for machine in &machines {
        machine.ok(&["pull", "--all"]);
        assert_eq!(messages(machine), expected);
        assert_eq!(state(machine), "current");
    }
    assert_eq!(machines[0].json(&["fsck", "--remote"])["promised"], 0);
}

fn two_clones_that_each_ran_init_keep_both_histories(site: &Site) {
    let machines = ["a", "b", "c"].map(|name| {
        let machine = site.clone(name);
        machine.ok(&["init", "--remote", &site.remote]);
        machine.ok(&["remember", &format!("Rule of {name}")]);
        record(&machine, name);
        machine
    });
    let [a, b, c] = &machines;
    a.ok(&["push"]);
    assert_eq!(state(b), "differs");
    // One meets the first by pulling, the other by pushing.
    b.ok(&["pull"]);
    b.ok(&["push"]);
    c.ok(&["push"]);
    let id = a.json(&["pull"])["nest"].clone();
    for machine in machines.iter().chain([&site.member("fresh")]) {
        assert_eq!(machine.json(&["pull"])["nest"], id);
        assert_eq!(messages(machine), ["a", "b", "c"].map(String::from).into());
        let context = machine.ok(&["context"]);
        assert!(
            ["a", "b", "c"]
                .iter()
                .all(|name| context.contains(&format!("Rule of {name}"))),
            "{context}"
        );
    }
}

fn two_first_pushes_at_once_leave_one_nest(site: &Site) {
    let machines = ["a", "b"].map(|name| {
        let machine = site.clone(name);
        machine.ok(&["init", "--remote", &site.remote]);
        record(&machine, name);
        machine
    });
    std::thread::scope(|scope| {
        for machine in &machines {
            scope.spawn(|| machine.ok(&["push"]));
        }
    });
    let fresh = site.member("fresh");
    let id = fresh.json(&["pull", "--all"])["nest"].clone();
    for machine in machines.iter().chain([&fresh]) {
        assert_eq!(machine.json(&["pull"])["nest"], id);
        assert_eq!(messages(machine), ["a", "b"].map(String::from).into());
    }
    fresh.ok(&["fsck", "--remote"]);
}

fn gc_beside_a_writer_loses_nothing(site: &Site) {
    let writer = site.founder("writer");
    let collector = site.member("collector");
    std::thread::scope(|scope| {
        let writing =
            scope.spawn(|| (0..10).for_each(|number| publish(&writer, &format!("step{number}"))));
        while !writing.is_finished() {
            collector.ok(&["gc", "--grace", "0s"]);
        }
    });
    let reader = site.member("reader");
    assert_eq!(messages(&reader).len(), 11);
    reader.ok(&["restore"]);
    assert_eq!(reader.sh("cat step*.txt"), writer.sh("cat step*.txt"));
    reader.ok(&["fsck", "--remote"]);
}

fn purged_text_is_gone_and_stays_gone(site: &Site) {
    let a = site.founder("a");
    let text = format!("plum {} pudding", noise(2, 9));
    a.write("leak.txt", format!("before\n{text}\nafter\n"));
    a.ok(&["run", "--", "cat", "leak.txt"]);
    a.ok(&["remember", &format!("The door opens to {text}")]);
    a.ok(&["snapshot", "-m", &format!("Mind {text}")]);
    a.ok(&["push"]);
    let stale = site.member("stale");
    stale.ok(&["pull", "--all"]);
    assert!(!site.holders_of(&text).is_empty());

    // This clone has fetched no file content yet.
    let purger = site.member("purger");
    purger.write("../text", format!("{text}\n"));
    let purged = purger.json(&["purge", "--text-file", "../text", "--force"]);
    assert_eq!(purged["purged"]["files"], 1);
    assert!(purged["cannot_reach"].to_string().contains("bundles"));
    assert_eq!(holders_of(&text, &purger.root).first(), None);
    assert!(site.holders_of(&text).is_empty());

    publish(&stale, "unaware");
    assert!(site.holders_of(&text).is_empty());
    stale.ok(&["pull"]);
    for command in ["context", "log", "events"] {
        assert!(!stale.ok(&["--json", command]).contains(&text), "{command}");
    }
    stale.ok(&["gc"]);
    assert_eq!(holders_of(&text, &stale.root).first(), None);

    let fresh = site.member("fresh");
    assert!(fresh.ok(&["context"]).contains("The door opens to"));
    let log = fresh.items(&["log"]);
    assert_eq!(log.len(), 3);
    fresh.ok(&["restore", log[1]["id"].as_str().unwrap()]);
    assert_eq!(fresh.read("first.txt"), "the work of first\n");
    assert!(!fresh.root.join("leak.txt").exists());
    fresh.ok(&["fsck", "--remote"]);
}
