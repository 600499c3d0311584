//! The pages of a snapshot, as a reviewer uses them.

use serde_json::json;

use super::{Browser, DARK, LIGHT};
use crate::hooks::fire;
use crate::server::{Server, share, text};
use crate::support::{Machine, World, eventually};

/// Each part would change the title or add an element, if it were taken for HTML.
const HOSTILE: &str =
    "\"><img id=injected src=x onerror=document.title='ran'><script>document.title='ran'</script>";
const VIEWS: [&str; 4] = ["Handoff", "Timeline", "Diff", "Artifacts"];

#[test]
#[ignore = "needs chromium and chromedriver"]
fn every_view_opens_and_hostile_text_stays_text() {
    let world = World::new();
    let server = Server::start(&world);
    let name = "<img id=injected src=x>";
    let a = server.nest(&world, "shop").with("NESTS_ACTOR", "agent-a");
    a.sh("git checkout -qb '<iframe>'");
    a.write(format!("{name}.js"), format!("const a = 1; // {HOSTILE}\n"));
    a.write("check.sh", format!("cat <<'END'\n{HOSTILE}\nEND\nexit 1\n"));
    let check = format!("sh check.sh '{name}'");
    a.nests(&["run", "--shell", &check]);
    a.ok(&["report", HOSTILE, "--check", &check]);
    let markdown = format!(
        "**bold** {HOSTILE}\n\n[link](javascript:alert(1)) ![image](/healthz)\n\n<iframe></iframe>"
    );
    let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='40' height='40'><script>top.document.title='ran'</script></svg>";
    for (name, content) in [
        ("notes.md", markdown.as_str()),
        ("page.html", HOSTILE),
        ("chart.svg", svg),
        (name, "text"),
    ] {
        a.write("../artifact", content);
        a.ok(&["artifact", "add", "../artifact", "--name", name]);
    }
    a.ok(&["snapshot", "-m", &markdown]);
    let served = share(&a, &[]).1;
    let offline = share(&a, &["--bundle"]).1;
    let local = Server::run(&a, &["open"]);

    let browser = Browser::start(&world);
    for (url, width, scheme, background) in [
        (&served, 1100, "light", LIGHT),
        (&local.url, 360, "dark", DARK),
        (&offline, 360, "light", LIGHT),
    ] {
        browser.screen(width, scheme);
        browser.open(url);
        for view in VIEWS {
            let id = view.to_lowercase();
            browser.click(&format!("//nav/a[.='{view}']"));
            browser.find(&format!("//section[@id='{id}']"));
            browser.assert_sound(background);
            let words = text(&browser.eval(&format!("document.getElementById('{id}').innerText")));
            assert!(
                words.contains("<script>document.title='ran'</script>"),
                "{url} {view}: {words}"
            );
        }
        eventually("the image is drawn", || {
            browser.eval("document.images[0].naturalWidth") == 40
        });
        assert_eq!(
            browser.eval("document.querySelector('#artifacts strong').innerText"),
            "bold"
        );
    }

    browser.open(&served);
    let panel = |class: &str| {
        text(&browser.eval(&format!(
            "document.querySelector('.panel.{class}').innerText"
        )))
    };
    assert!(panel("said").contains("bold") && !panel("said").contains("sh check.sh"));
    assert!(panel("observed").contains("did not pass") && !panel("observed").contains("bold"));
    browser
        .find("//details[summary/span='contradicted']//details[@open]/pre[contains(., 'onerror')]");
}

/// A test script that prints what Python's unittest would, and fails once `broken` exists.
const TESTS: &str = "#!/bin/sh
[ -e broken ] || { printf 'Ran 2 tests in 0.001s\\n\\nOK\\n'; exit; }
printf 'FAIL: test_cents (test_prices.Prices.test_cents)\\nAssertionError: 1.0 != 1.01\\n'; seq -s ' ' 3000
printf 'Ran 2 tests in 0.001s\\n\\nFAILED (failures=1)\\n'; exit 1";

/// Pushes two lines, and returns a clone that has pulled them, with the handoff of `rounding` first.
fn reviewer(world: &World) -> Machine {
    let a = world
        .clone("shop")
        .with("NESTS_ACTOR", "claude")
        .with("NESTS_MACHINE", "laptop");
    a.write("../bin/python3", TESTS);
    let a = a.with(
        "PATH",
        a.sh("chmod +x ../bin/python3; echo \"$PWD/../bin:$PATH\"")
            .trim(),
    );
    a.sh("seq 200000 > long.txt; printf 'a\\nb\\n' > ends.txt; echo run > run.sh; git add -A; git commit -qm files; git push -q");
    a.ok(&[
        "init",
        "--name",
        "shop",
        "--remote",
        &world.folder("remote"),
        "--share-prompts",
    ]);
    a.sh("git switch -qc manual; echo more >> README.md; nests snapshot -m 'The manual is half done'; git checkout -q .; git switch -qc rounding main");
    fire(
        &a,
        "claude",
        "UserPromptSubmit",
        json!({"prompt": "Round prices to whole cents."}),
    );
    a.sh("echo first > ../report; nests artifact add ../report; nests run -- python3 -m unittest; nests snapshot -m Started
git mv sub/file.txt sub/moved.txt; git commit -qm 'Move the file'; chmod +x run.sh; printf 'a\\r\\nb\\r\\n' > ends.txt; touch broken
sed -i.old s/^150000$/changed/ long.txt; rm long.txt.old; echo other >> README.md; echo second > ../report; nests artifact add ../report");
    a.write("prices.py", "ok = '\u{202e}'\n");
    a.nests(&["run", "--shell", "python3 -m unittest 2>&1 | tail -8"]);
    let table = format!(
        "|{}\n|{}\n",
        " a_long_column_name |".repeat(8),
        "---|".repeat(8)
    );
    a.ok(&[
        "snapshot",
        "-m",
        &format!(
            "Edited __init__.py.\n\n{table}\n{}All tests pass.",
            "More on that follows.\n\n".repeat(60)
        ),
    ]);
    a.ok(&["push"]);
    let b = world.clone("reviewer");
    b.ok(&["pull", &world.folder("remote")]);
    b
}

#[test]
#[ignore = "needs chromium, chromedriver and axe-core"]
fn a_reviewer_sees_what_is_false_first_and_all_of_the_change() {
    let world = World::new();
    let b = reviewer(&world);
    let local = Server::run(&b, &["open"]);
    let browser = Browser::start(&world);
    let go = |view: &str| {
        browser.follow(&format!("//nav/a[.='{view}']"));
        browser.find(&format!("//section[@id='{}']", view.to_lowercase()));
    };

    b.sh("mv ../remote ../unmounted");
    browser.open(&local.url);
    browser.shows(&["could not be fetched", "All tests pass"]);
    go("Diff");
    browser.shows(&["could not be fetched", "prices.py"]);
    b.sh("mv ../unmounted ../remote");

    browser.screen(360, "light");
    browser.open(&local.url);
    assert!(
        browser
            .eval("document.querySelector('.brief').getBoundingClientRect().bottom")
            .as_f64()
            .unwrap()
            < 560.0
    );
    let brief = text(&browser.eval("document.querySelector('.brief').innerText"));
    for part in [
        "Round prices",
        "contradicted",
        "All tests pass",
        "failed",
        "nests restore",
    ] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
    browser.shows(&["__init__.py", "AssertionError: 1.0 != 1.01", " 1500 1501 "]);
    assert!(
        browser
            .eval("document.querySelector('blockquote th').offsetHeight")
            .as_f64()
            .unwrap()
            < 40.0
    );
    browser.assert_usable("handoff");

    go("Diff");
    browser.shows(&[
        "changed",
        "Move the file",
        "1 unpushed",
        "sub/file.txt → sub/moved.txt",
        "100644 → 100755",
        "LF → CRLF",
        "<U+202E>",
    ]);
    browser.find("//tr[@class='added']/td[.='changed']");
    browser.assert_usable("diff");

    go("Timeline");
    browser.find("//li[contains(., 'tail -8')]//span[.='went red: failed']");
    assert!(!browser.words().contains("half done"));
    browser.assert_usable("timeline");
    browser.follow("//li[contains(., 'Started')]//a");
    go("Artifacts");
    browser.assert_usable("artifacts");
    let command =
        text(&browser.eval("[...document.querySelectorAll('.artifact .copy')].pop().innerText"));
    assert_eq!(
        b.sh(&format!("{command} >/dev/null; cat PATH; rm PATH")),
        "first\n"
    );

    go("Agents");
    browser.shows(&["handed-over", "claude on laptop", "also changes README.md"]);
    browser.assert_usable("agents");
    browser.follow("//h3/a[.='manual']");
    browser.find("//blockquote[contains(., 'half done')]");

    b.sh("mkdir many; for n in $(seq 100 249); do echo $n > many/$n; done; seq 7000 > a.txt; nests snapshot -m 'A later one'");
    browser.open(&local.url);
    browser.shows(&["A later one"]);
    go("Diff");
    browser.follow("//a[.='Later files']");
    browser.find("//summary[contains(., 'many/249')]");
    browser.follow("//a[.='Earlier files']");
    browser.click("//summary[contains(., 'a.txt')]");
    for link in ["6000 more lines", "2000 more lines"] {
        browser.follow(&format!("//a[.='{link}']"));
    }
    browser.find("//tr[@class='added']/td[.='7000']");
}
