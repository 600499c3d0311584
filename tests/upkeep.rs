//! Compaction, `gc`, `fsck` and `purge`. What they do on each kind of remote is in `remotes`.

use crate::remotes::{Kind, Site, damage, messages, publish, random_bytes, record, stored};
use crate::support::{Machine, NESTS, World, holders_of, noise};

fn packs(machine: &Machine) -> Vec<std::path::PathBuf> {
    stored(&machine.root.join(".git/nests"), "packs")
}

#[track_caller]
fn purge(machine: &Machine, text: &str) -> serde_json::Value {
    let ran = machine.feed(
        NESTS,
        &["--json", "purge", "--text-file", "-", "--force"],
        text,
    );
    assert_eq!(ran.code, 0, "{ran:?}");
    machine.ok(&["fsck"]);
    serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["purged"].clone()
}

fn assert_gone(machine: &Machine, text: &str) {
    for folder in [".git/nests", ".nests"] {
        assert_eq!(holders_of(text, &machine.root.join(folder)).first(), None);
    }
}

#[test]
fn packs_are_compacted_without_being_asked() {
    let world = World::new();
    let a = world.nest("a");
    (0..30).for_each(|number| record(&a, &format!("step{number}")));
    assert!(packs(&a).len() <= 18);
    assert_eq!(messages(&a).len(), 30);
    a.ok(&["fsck"]);
}

#[test]
fn a_snapshot_sweeps_up_what_a_killed_run_left_but_not_what_a_running_one_writes() {
    let world = World::new();
    let a = world.nest("a");
    record(&a, "one");
    let packs = a.at(".git/nests/store/packs");
    packs.sh("touch -t 200101010000 .tmp-nests-old; touch .tmp-nests-new");
    record(&a, "two");
    assert_eq!(packs.sh("ls -d .tmp-*"), ".tmp-nests-new\n");
}

/// What a power cut keeps is decided by this order.
#[test]
#[ignore = "needs strace"]
fn each_step_of_a_snapshot_is_synced_before_the_next() {
    let world = World::new();
    let a = world.nest("a");
    record(&a, "one");
    a.sh("echo new > new.txt
        strace -f -qq -y -o ../trace -e 'trace=/sync$|^rename|^unlink' nests snapshot -m two");
    let trace = a.read("../trace");
    let calls: Vec<_> = trace
        .lines()
        .filter(|line| line.contains("/.git/nests/"))
        .collect();
    let places = |call: &str, path: &str| -> Vec<usize> {
        (0..calls.len())
            .filter(|at| calls[*at].contains(call) && calls[*at].contains(path))
            .collect()
    };
    let steps = [
        (places("sync(", "/journal>"), 1),
        (places("sync(", "/.tmp-nests-"), 3),
        (places("rename", "/packs/"), 2),
        (places("sync(", "/packs>"), 1),
        (places("rename", "/heads/"), 1),
        (places("sync(", "/heads>"), 1),
        (places("unlink", "/heads/"), 1),
    ];
    assert!(
        steps.iter().all(|(places, count)| places.len() == *count),
        "{trace}"
    );
    assert!(
        steps.iter().flat_map(|(places, _)| places).is_sorted(),
        "{trace}"
    );
}

#[test]
fn gc_deletes_an_unreferenced_pack_only_after_the_grace_period() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    let stray = stored(&site.world.path("remote"), "packs")[0].with_file_name("ab".repeat(32));
    std::fs::write(&stray, "what a cut push left").unwrap();
    let gc_on = |day: &str| {
        a.with("NESTS_NOW", format!("2090-01-{day}T00:00:00Z"))
            .json(&["gc"])
    };
    assert_eq!(gc_on("01")["remote"]["packs_waiting"], 1);
    assert_eq!(gc_on("14")["remote"]["packs_waiting"], 1);
    assert!(stray.exists());
    assert_eq!(gc_on("16")["remote"]["packs_waiting"], 0);
    assert!(!stray.exists());
    a.ok(&["fsck", "--remote"]);
    assert_eq!(a.nests(&["gc", "--grace", "soon"]).code, 2);
}

#[test]
fn gc_with_nothing_to_do_writes_nothing() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    publish(&a, "second");
    let after_gc = || {
        a.ok(&["gc", "--grace", "0s"]);
        ["packs", "heads"].map(|sort| stored(&site.world.path(""), sort))
    };
    assert_eq!(after_gc(), after_gc());
}

#[test]
fn gc_beside_snapshots_in_the_same_checkout_loses_nothing() {
    let world = World::new();
    let a = world.nest("a");
    std::thread::scope(|scope| {
        let writing =
            scope.spawn(|| (0..12).for_each(|number| record(&a, &format!("step{number}"))));
        while !writing.is_finished() {
            a.ok(&["gc", "--grace", "0s"]);
        }
    });
    assert_eq!(messages(&a).len(), 12);
    a.ok(&["fsck"]);
}

#[test]
fn fsck_finds_damage_to_any_file_and_repairs_it_from_the_remote() {
    for (sort, index) in [
        ("packs", 0),
        ("packs", 1),
        ("packs", 2),
        ("packs", 3),
        ("heads", 0),
    ] {
        let site = Site::new(Kind::Directory);
        let a = site.founder("a");
        a.write("data.bin", random_bytes(1, 50_000));
        publish(&a, "second");
        let name = damage(&stored(&a.root.join(".git/nests"), sort)[index]);
        let found = a.nests(&["fsck"]);
        assert!(
            found.code == 1 && found.stdout.contains(&name[..12]),
            "{sort} {index}: {found:?}"
        );
        a.ok(&["fsck", "--repair"]);
        a.sh("rm -r ../remote data.bin first.txt second.txt");
        assert_eq!(a.json(&["fsck"])["promised"], 0);
        assert_eq!(messages(&a).len(), 2);
        a.ok(&["restore"]);
        assert!(std::fs::read(a.root.join("data.bin")).unwrap() == random_bytes(1, 50_000));
    }
}

#[test]
fn an_emptied_head_is_rebuilt_from_the_packs() {
    let world = World::new();
    let a = world.nest("a");
    ["one", "two"].into_iter().for_each(|name| record(&a, name));
    let head = &stored(&a.root.join(".git/nests"), "heads")[0];
    std::fs::remove_file(head).unwrap();
    std::fs::write(head, "").unwrap();
    a.fails(&["log"], 1, "fsck");
    a.ok(&["fsck", "--repair"]);
    assert_eq!(messages(&a).len(), 2);
}

#[test]
fn damage_that_no_remote_can_mend_is_still_reported() {
    let world = World::new();
    let a = world.nest("a");
    a.write("data.bin", random_bytes(2, 50_000));
    record(&a, "one");
    damage(&packs(&a)[0]);
    let ran = a.nests(&["fsck", "--repair"]);
    assert!(
        ran.code == 1 && ran.stdout.contains("missing objects"),
        "{ran:?}"
    );
}

#[test]
fn purge_wants_force_and_something_to_look_for() {
    let world = World::new();
    let a = world.nest("a");
    a.write("../text", "\n");
    a.fails(&["purge", "--text-file", "../text"], 1, "--force");
    a.fails(
        &["purge", "--text-file", "../text", "--force"],
        1,
        "shorter than",
    );
    a.fails(
        &["purge", "--text-file", "../absent", "--force"],
        1,
        "absent",
    );
    a.fails(
        &["purge", "--artifact", "absent", "--force"],
        1,
        "no artifact",
    );
}

#[test]
fn purge_finds_text_that_no_single_chunk_holds() {
    let world = World::new();
    let a = world.nest("a");
    // Content without features is cut at the largest size of a chunk.
    a.write(
        "table.txt",
        format!("{}left half, right half", "\n".repeat((1 << 20) - 10)),
    );
    record(&a, "one");
    let is_stored = |text| !holders_of(text, &a.root.join(".git/nests")).is_empty();
    assert!(is_stored("left half") && !is_stored("left half, right half"));
    assert_eq!(purge(&a, "left half, right half")["files"], 1);
    assert!(!is_stored("left half") && !is_stored("right half"));
}

#[test]
fn purge_reaches_every_kind_of_record() {
    let world = World::new();
    let a = world.nest("a");
    let text = format!("plum {} pudding", noise(3, 9));
    let say_it = |round: &str| {
        let line = format!("{round} {text}");
        a.ok(&["run", "--", "echo", &line]);
        a.ok(&["report", &line, "--check", &format!("echo '{line}'")]);
        a.ok(&["memory", "log", &line]);
        a.ok(&["memory", "save", &line, "--type", "fact"]);
        a.ok(&["memory", "save", &line, "--type", "fact", "--private"]);
        a.write("../artifact.txt", &line);
        a.ok(&["artifact", "add", "../artifact.txt", "--name", round]);
    };
    say_it("stored");
    a.write("staged.txt", &text);
    a.sh("git add staged.txt; echo harmless > staged.txt");
    a.bundle(&text);
    say_it("pending");
    purge(&a, &text);
    assert_gone(&a, &text);
    assert_eq!(
        a.items(&["events"])
            .iter()
            .filter(|event| event["kind"] == "command")
            .count(),
        2
    );
    a.sh("git reset -q");
    record(&a, "afterwards");
    assert_gone(&a, &text);
    a.ok(&["fsck"]);
}

#[test]
fn purge_reaches_the_unpushed_commits_of_a_snapshot() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    let text = format!("plum {} pudding", noise(4, 9));
    a.write("leak.txt", format!("{}{text}\n", "filler\n".repeat(200)));
    a.sh("git add leak.txt; git commit -qm leak");
    publish(&a, "committed");
    let commit = a.sh("git rev-parse HEAD");
    assert_eq!(purge(&a, &text)["files"], 1);
    let b = site.member("b");
    b.nests(&["restore"]);
    assert_ne!(
        b.feed("git", &["cat-file", "-e", commit.trim()], "").code,
        0
    );
}

#[test]
fn a_purged_file_is_not_captured_again() {
    let world = World::new();
    let a = world.nest("a");
    let text = format!("plum {} pudding", noise(5, 9));
    a.write("leak.txt", &text);
    record(&a, "one");
    purge(&a, &text);
    assert_eq!(
        a.json(&["snapshot", "-m", "two"])["work"]["skipped"][0]["path"],
        "leak.txt"
    );
    assert_gone(&a, &text);
    assert_eq!(a.read("leak.txt"), text);
}

#[test]
fn purging_an_artifact_erases_every_version_and_no_other() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    for (name, content) in [
        ("dump", "customer list 1"),
        ("dump", "customer list 2"),
        ("chart", "harmless"),
    ] {
        a.write("../file", content);
        a.ok(&["artifact", "add", "../file", "--name", name]);
        publish(&a, name);
    }
    assert_eq!(
        a.json(&["purge", "--artifact", "dump", "--force"])["purged"]["files"],
        2
    );
    assert_gone(&a, "customer list");
    assert_eq!(
        holders_of("customer list", &site.world.path("remote")).first(),
        None
    );
    let b = site.member("b");
    b.fails(&["artifact", "get", "dump", "-o", "dump"], 1, "purged");
    b.ok(&["artifact", "get", "chart", "-o", "chart"]);
    assert_eq!(b.read("chart"), "harmless");
}

#[test]
fn purge_does_nothing_while_the_remote_cannot_be_searched() {
    let site = Site::new(Kind::Directory);
    let a = site.founder("a");
    a.sh("mv ../remote ../away; echo 'the work of first' > ../text");
    a.fails(
        &["purge", "--text-file", "../text", "--force"],
        3,
        "does not exist",
    );
    assert!(!holders_of("the work of first", &a.root.join(".git/nests")).is_empty());
}

#[test]
fn purge_reaches_the_personal_nest_and_its_remote() {
    let world = World::new();
    let a = world.nest("a");
    a.sh(
        r#"mkdir ../mine; nests init --global --remote "$PWD/../mine"
        nests remember --global 'the door opens to plums'; nests push --global"#,
    );
    let holders =
        || ["a-home", "mine"].map(|place| holders_of("to plums", &world.path(place)).len());
    assert!(!holders().contains(&0));
    purge(&a, "to plums");
    assert_eq!(holders(), [0, 0]);
}
