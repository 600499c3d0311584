//! An entry keeps its heading, and gains no other.

use super::{RECENT, assert_holds, to_topic};
use crate::testing::{Machine, World};

fn heading(machine: &Machine, words: &str) -> String {
    machine.search(words).remove(0).heading.unwrap_or_default()
}

#[test]
fn every_way_to_write_a_heading_counts_and_a_new_entry_goes_above_it() {
    for form in [
        "## Never *do*",
        "Never do\n---",
        "**Never do**",
        "Never do:",
    ] {
        for line_end in ["\n", "\r\n"] {
            let world = World::new();
            let a = world.clone("a");
            a.write(
                RECENT,
                format!("# Git\n\n```\n# code\n```\n\n{form}\n\n- Force-push\n")
                    .replace('\n', line_end),
            );
            a.remember("Sign tags");
            assert_eq!(
                [heading(&a, "force"), heading(&a, "sign")],
                ["Git > Never do", "Git"],
                "{form}"
            );
            assert_holds(&a.context_text(), &["- [Git > Never do] Force-push"]);
        }
    }
}

#[test]
fn a_move_a_merge_a_distilling_and_a_second_import_keep_it() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.clone(name));
    a.remember("Shared start");
    a.exchange(&b);
    a.write(RECENT, a.read(RECENT) + "\n## Never\n\n- left\n");
    b.remember("plain");
    b.write(RECENT, b.read(RECENT) + "\n## Always\n\n- right\n");
    a.exchange(&b);
    assert_eq!(
        ["left", "right", "plain"].map(|word| heading(&a, word)),
        ["Never", "Always", ""]
    );

    a.update(&a.search("left")[0].id, &to_topic("git"));
    a.update(&a.search("plain")[0].id, &to_topic("git"));
    assert_eq!(
        ["left", "plain"].map(|word| heading(&a, word)),
        ["Never", ""]
    );

    a.write(
        ".nests/memory/agents/one.md",
        "# One\n\n## Avoid\n\n- rebasing\n",
    );
    a.memory(|memory| memory.distill(true));
    assert!(
        a.search("rebasing")
            .iter()
            .all(|entry| entry.heading.as_ref().unwrap().ends_with("Avoid"))
    );

    for more in ["", "- dropping\n\n### Except\n\n- locally\n"] {
        a.write(
            "../source/rules.md",
            format!("## Never\n\n- editing\n{more}\n## Always\n\n- linting\n"),
        );
        a.memory(|memory| memory.import(&world.path("source")));
    }
    assert_eq!(
        ["dropping", "locally", "linting"].map(|word| heading(&a, word)),
        ["Never", "Never > Except", "Always"]
    );
}
