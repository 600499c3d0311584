//! The stored format, as another program reads it.

use crate::support::{World, noise, tool};

#[test]
#[ignore = "needs Python with cbor2, blake3, zstandard and PyNaCl"]
fn an_independent_reader_opens_plain_and_encrypted_bundles() {
    for init in [&["init"][..], &["init", "--encrypt"]] {
        let world = World::new();
        let a = world.clone("a");
        let text = noise(1, 1_500_000);
        a.ok(init);
        a.write("large.txt", &text);
        let link = a.bundle("For the reader");
        let a = a.with("NESTS_KEY", a.nests(&["key", "export"]).stdout.trim());
        let args = [
            concat!(env!("CARGO_MANIFEST_DIR"), "/spec/reader.py"),
            link.strip_prefix("file://").unwrap(),
            "large.txt",
        ];
        let listed = a.feed(tool("venv/bin/python"), &args[..2], "");
        assert_eq!(
            listed.stdout,
            format!(
                "{} main For the reader\n",
                a.json(&["show"])["id"].as_str().unwrap()
            ),
            "{listed:?}"
        );
        assert!(a.feed(tool("venv/bin/python"), &args, "").stdout == text);
    }
}
