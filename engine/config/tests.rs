use super::Settings;
use crate::error::Result;
use crate::git::Checkout;
use crate::testing::{Machine, World, assert_fails};

fn read(machine: &Machine, text: &str) -> Result<Settings> {
    machine.write(".nests/config.json", text);
    Ok(Settings::read(&Checkout::find(&machine.root)?)?.unwrap())
}

#[test]
fn settings_may_come_from_windows() {
    let world = World::new();
    let a = world.clone("a");
    a.nest().write_settings().unwrap();
    let written = a.read(".nests/config.json");
    let from_windows = format!("\u{feff}{}", written.replace('\n', "\r\n"));
    assert_eq!(
        read(&a, &from_windows).unwrap(),
        read(&a, &written).unwrap()
    );
}

#[test]
fn a_limit_holds_however_its_number_is_spelled() {
    let world = World::new();
    let a = world.clone("a");
    a.write("eleven.txt", "x".repeat(11));
    for ten in ["10.0", "1e1", "\"10\""] {
        read(&a, &format!(r#"{{"limits": {{"file_bytes": {ten}}}}}"#)).unwrap();
        let skipped = a.snapshot("work").details.work.skipped;
        assert!(
            skipped[0].reason.contains("over the limit of 10 B"),
            "{ten}"
        );
    }
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let world = World::new();
    let a = world.clone("a");
    for (text, cause) in [
        (r#"{"limits": {"file_byte": 1}}"#, "file_byte"),
        (
            r#"{"limits": {"file_bytes": "5 MB"}}"#,
            "no unit, not \"5 MB\" at line 1",
        ),
        (r#"{"limits": {"work_files": -1}}"#, "whole number"),
        (r#"{"limits": {"work_bytes": 1.5}}"#, "whole number"),
        ("// Ours\n{}", "no comments"),
        ("", "empty"),
    ] {
        a.write(".nests/config.json", text);
        assert_fails(a.open(), cause);
    }
}
