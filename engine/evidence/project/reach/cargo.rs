//! The packages and targets that a cargo command selects.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Pattern, Reach};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::{items, strings};
use crate::evidence::project::paths::{child, fits, join, parent};
use crate::evidence::project::{Call, Language, Project};

const VALUED: &str = "-p --package --exclude --manifest-path -F --features --test --bin \
    --example --bench -j --jobs --target --target-dir --profile -P -E -Z";

pub(super) fn cargo(project: &Project, call: &Call) -> Reach {
    let args = Args::all(call.args(), VALUED);
    let manifest = match args.value("--manifest-path") {
        Some(path) => project.resolve(call.folder, path),
        None => project.nearest(call.folder, &["Cargo.toml"]),
    };
    let mut reach = Reach::below("", Language::Rust);
    let packages = match &manifest {
        Some(manifest) => selected(project, &args, parent(manifest)),
        None => BTreeSet::new(),
    };
    if let Some(manifest) = &manifest {
        let is_missing = |member: &&str| {
            let path = join(parent(manifest), &format!("{member}/Cargo.toml"));
            !member.contains(['*', '?', '[']) && path.is_some_and(|path| !project.is_file(&path))
        };
        let document = project.document(manifest);
        let members = strings(&document["workspace"]["members"]);
        if let Some(member) = members.iter().map(|it| &it[..]).find(is_missing) {
            reach.disarmed = Some(format!("{manifest} names {member}, which has no manifest"));
        }
    }
    for folder in &packages {
        leave_out_targets(project, &args, folder, &mut reach);
    }
    reach.packages = Some(packages);
    reach.only_doc_tests = args.has("--doc");
    reach.skips_doc_tests = args.has(
        "--lib --bins --bin --tests --test --examples --example --benches --bench --all-targets",
    );
    reach
}

pub(super) fn nextest(project: &Project, call: &Call) -> Reach {
    let mut reach = cargo(project, call);
    reach.skips_doc_tests = true;
    let args = Args::all(call.args(), VALUED);
    let profile = args
        .value("-P --profile")
        .or(call.variable("NEXTEST_PROFILE"));
    if let Some(path) = project.nearest(call.folder, &[".config/nextest.toml"])
        && !args.has("--ignore-default-filter")
    {
        let profiles = &project.document(&path)["profile"];
        let filter_of = |name: &str| profiles[name]["default-filter"].as_str();
        if let Some(filter) = profile.and_then(filter_of).or(filter_of("default"))
            && filter != "all()"
        {
            reach.args = vec!["-E".into(), filter.into()];
        }
    }
    reach
}

/// The folders of the packages that are chosen from the manifest in `folder`.
fn selected(project: &Project, args: &Args, folder: &str) -> BTreeSet<String> {
    let (root, mut members) = project.cargo_workspace(folder);
    let is_named = |member: &String, options: &str| {
        let manifest = project.document_in(member, "Cargo.toml");
        let name = manifest["package"]["name"].as_str().unwrap_or_default();
        let specs = args.values(options);
        specs
            .iter()
            .any(|spec| fits(spec.split('@').next().unwrap_or(spec), name))
    };
    let manifest = project.document_in(folder, "Cargo.toml");
    if args.has("--workspace --all") {
        members.retain(|member| !is_named(member, "--exclude"));
    } else if args.has("-p --package") {
        members.retain(|member| is_named(member, "-p --package"));
    } else if root == folder && manifest["workspace"]["default-members"].is_array() {
        return project.cargo_list(&root, "default-members");
    } else if manifest["package"].is_object() {
        members.retain(|member| member == folder);
    }
    members
}

/// Excludes the test files of the targets that the options or the manifest leave out.
fn leave_out_targets(project: &Project, args: &Args, folder: &str, reach: &mut Reach) {
    let manifest = project.document_in(folder, "Cargo.toml");
    let mut leave_out = |path: &str| reach.exclude.extend(join(folder, path).map(Pattern::Path));
    let has = |path: &str| project.is_file(&child(folder, path));
    let is_narrowed = args.has("--lib --bins --bin --test --examples --example --benches --bench")
        && !args.has("--tests --all-targets");

    let runs_library = if is_narrowed {
        args.has("--lib")
    } else {
        manifest["lib"]["test"] != false
    };
    let runs_binaries = !is_narrowed || args.has("--bins");
    // Without following `mod` lines, a module cannot be told to be the library's or a binary's.
    if !runs_library && (has("src/lib.rs") || !runs_binaries) {
        leave_out("src");
    } else if !runs_binaries {
        leave_out("src/main.rs");
        leave_out("src/bin");
    }

    let declared = items(&manifest["test"]);
    let is_undiscovered = manifest["package"]["autotests"] == false && declared.is_empty();
    if is_narrowed || is_undiscovered {
        let named = args.values("--test");
        let tests = child(folder, "tests");
        for path in project.files_in(&tests) {
            let inside = &path[tests.len() + 1..];
            let target = inside.split(['/', '.']).next().unwrap_or_default();
            if !named.iter().any(|name| fits(name, target)) {
                leave_out(&format!("tests/{inside}"));
            }
        }
    }
    let features = enabled_features(args, &manifest);
    for target in declared {
        let required = strings(&target["required-features"]);
        let lacks_feature =
            !args.has("--all-features") && required.iter().any(|it| !features.contains(it));
        if lacks_feature || (target["test"] == false && !is_narrowed) {
            let name = target["name"].as_str().unwrap_or_default();
            leave_out(&format!("tests/{name}"));
            leave_out(&format!("tests/{name}.rs"));
            if let Some(path) = target["path"].as_str() {
                leave_out(path);
            }
        }
    }
}

fn enabled_features<'a>(args: &Args<'a>, manifest: &'a Value) -> BTreeSet<&'a str> {
    let lists = args.values("-F --features");
    let mut waiting: Vec<&str> = lists.iter().flat_map(|it| it.split([',', ' '])).collect();
    if !args.has("--no-default-features") {
        waiting.push("default");
    }
    let mut enabled = BTreeSet::new();
    while let Some(feature) = waiting.pop() {
        if enabled.insert(feature) {
            waiting.extend(strings(&manifest["features"][feature]));
        }
    }
    enabled
}
