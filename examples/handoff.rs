// A whole handoff between two clones, as if on two machines: `cargo run --example handoff`.

use std::error::Error;
use std::path::Path;
use std::process::Command;

use nests::engine::Caller;
use nests::engine::config::Home;
use nests::engine::evidence::Verdict;
use nests::engine::git::Checkout;
use nests::engine::history::SnapshotOptions;
use nests::init::SetUp;
use nests::remote::Client;
use nests::remote::client::InitOptions;
use nests::restore::ResumeOptions;
use nests::run::{Invocation, Output};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let temp = tempfile::tempdir()?;
    let folder = temp.path();
    make_two_clones(folder)?;

    // The first agent leaves a failing test, and says that it passes.
    let first = client(folder, "a")?;
    let set_up = SetUp {
        nest: InitOptions {
            remote: Some("origin".into()),
            ..InitOptions::default()
        },
        ..SetUp::default()
    };
    let mut nest = nests::init::init(&first, &set_up)?.nest;
    std::fs::write(folder.join("a/test.sh"), "echo 'FAIL: dates'; exit 1\n")?;
    nests::run::observe(&nest, Invocation::shell("sh test.sh"), Output::AsItIs);
    nest.reports().add("the tests pass", Some("sh test.sh"))?;
    nests::handoff::snapshot(
        &nest,
        "Added a test for dates.",
        &SnapshotOptions::default(),
    )?;
    first.push(&mut nest, None, false)?;

    // The second has a fresh clone, and has been told nothing.
    let resumed = nests::restore::resume(&client(folder, "b")?, ResumeOptions::default())?;
    print!("{}", resumed.context.markdown);
    assert!(folder.join("b/test.sh").exists());
    let claims = resumed.context.context.claims;
    let claim = claims.iter().find(|claim| claim.text == "the tests pass");
    assert_eq!(
        claim.map(|claim| claim.verdict),
        Some(Verdict::Contradicted)
    );
    Ok(())
}

/// Each clone has a user-level folder of its own, and so is a machine of its own.
fn client(folder: &Path, clone: &str) -> Result<Client> {
    let checkout = Checkout::find(&folder.join(clone))?;
    let home = Home::at(folder.join(format!("home-{clone}")));
    Ok(Client::new(checkout, home, Caller::default()))
}

fn make_two_clones(folder: &Path) -> Result {
    let steps = [
        "init -q --bare -b main origin.git",
        "init -q -b main a",
        "-C a remote add origin ../origin.git",
        "-C a -c user.name=Demo -c user.email=demo@example.com commit -q --allow-empty -m Start",
        "-C a push -q origin main",
        "clone -q origin.git b",
    ];
    for step in steps {
        let mut git = Command::new("git");
        git.args(step.split(' '))
            .current_dir(folder)
            .env("GIT_CONFIG_GLOBAL", folder.join("gitconfig"));
        if !git.status()?.success() {
            return Err(format!("git {step} failed").into());
        }
    }
    Ok(())
}

#[test]
fn the_handoff_arrives_with_its_false_claim_contradicted() -> Result {
    main()
}
