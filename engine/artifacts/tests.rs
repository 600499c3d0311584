use std::path::Path;
use std::time::Duration;

use crate::testing::{Machine, World, assert_fails};

fn get(machine: &Machine, name: &str) -> Vec<u8> {
    let nest = machine.nest();
    let artifact = nest.history().artifact(name, None).unwrap();
    nest.artifacts()
        .write(&artifact, Path::new("../copy"))
        .unwrap();
    std::fs::read(machine.root.join("../copy")).unwrap()
}

#[test]
fn an_artifact_longer_than_one_read_is_exact() {
    let world = World::new();
    let a = world.clone("a");
    let mut bytes = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    a.write("../large", &bytes);
    a.nest()
        .artifacts()
        .add(Path::new("../large"), None, &[])
        .unwrap();
    assert!(get(&a, "large") == bytes);
}

#[test]
fn an_artifact_that_is_missing_special_or_too_large_is_refused() {
    let world = World::new();
    let a = world.clone("a");
    a.write(
        ".nests/config.json",
        r#"{"limits": {"artifact_bytes": 10}}"#,
    );
    a.sh("mkfifo pipe");
    let nest = a.nest();
    for (path, cause) in [
        ("missing", "missing does not exist"),
        ("pipe", "not a regular file"),
        ("src", "over the limit"),
    ] {
        assert_fails(nest.artifacts().add(Path::new(path), None, &[]), cause);
    }
    assert!(nest.history().artifacts(None).unwrap().is_empty());
}

#[test]
fn gc_keeps_an_artifact_that_no_snapshot_holds_yet() {
    let world = World::new();
    let a = world.clone("a");
    a.write("../result.txt", "42\n");
    a.nest()
        .artifacts()
        .add(Path::new("../result.txt"), Some("result"), &[])
        .unwrap();
    a.nest().upkeep().gc(Duration::ZERO).unwrap();
    assert_eq!(get(&a, "result"), b"42\n");
}
