//! What a tsconfig has the TypeScript compiler check.

use serde_json::Value;

use super::Reach;
use crate::evidence::project::args::{Args, listed};
use crate::evidence::project::formats::{is_on, items, strings};
use crate::evidence::project::paths::{child, join, parent};
use crate::evidence::project::{Call, Language, Project, is_within};

const MAX_EXTENDS: usize = 8;

pub(super) fn tsc(project: &Project, call: &Call) -> Reach {
    let args = Args::all(call.args(), "-p --project");
    let builds = args.has("-b --build");
    let mut named = args.value("-p --project");
    if builds {
        named = args.operands.first().copied();
    }
    let path = match named {
        Some(named) => project
            .resolve(call.folder, named)
            .map(|it| tsconfig_at(project, it)),
        None => project.nearest(call.folder, &["tsconfig.json"]),
    };
    let Some(path) = path else {
        return Reach::default();
    };
    let mut reach = Reach::configured(project, &path, parent(&path), Language::JavaScript);
    let setting = |pointer: &str| inherited(project, &path, pointer, MAX_EXTENDS);
    let is_empty = |list: &Value| items(list).is_empty();
    let files = setting("/files");
    let include = setting("/include");
    let lists_nothing =
        (files.is_array() || include.is_array()) && is_empty(&files) && is_empty(&include);
    let has_file = |word: &&str| listed("ts tsx mts cts", word.rsplit('.').next().unwrap_or(word));
    if is_on(&setting("/compilerOptions/noCheck")) {
        reach.disarmed = Some(format!("{path} sets noCheck"));
    } else if lists_nothing && !builds && !args.operands.iter().any(has_file) {
        // Only `--build` follows references, and project templates list no files of their own.
        reach.disarmed = Some(format!("{path} lists no files"));
    }
    if !include.is_null() || !files.is_null() {
        let mut folders = vec![parent(&path).to_owned()];
        folders.extend(packages_in_tsconfig(project, &path, &include, builds));
        reach.packages = Some(folders.into_iter().collect());
    }
    reach
}

/// The packages below a tsconfig that its `include` enters, or its references if they are built.
fn packages_in_tsconfig(
    project: &Project,
    path: &str,
    include: &Value,
    builds: bool,
) -> Vec<String> {
    let config = project.document(path);
    let mut entered = strings(include);
    if builds {
        let references = items(&config["references"]).iter();
        entered.extend(references.filter_map(|it| it["path"].as_str()));
    }
    let fixed_parts = entered
        .iter()
        .filter_map(|it| join(parent(path), it.split('*').next()?));
    let starts: Vec<String> = fixed_parts.collect();
    let is_entered = |folder: &&String| {
        starts
            .iter()
            .any(|start| is_within(folder, start) || is_within(start, folder))
    };
    let folders = project.packages().iter().map(|package| &package.folder);
    folders.filter(is_entered).cloned().collect()
}

fn tsconfig_at(project: &Project, path: String) -> String {
    if project.is_folder(&path) {
        child(&path, "tsconfig.json")
    } else if path.ends_with(".json") {
        path
    } else {
        path + ".json"
    }
}

/// A setting of a tsconfig, or else of the one that it extends.
fn inherited(project: &Project, path: &str, pointer: &str, depth: usize) -> Value {
    let config = project.document(path);
    if let Some(own) = config.pointer(pointer) {
        return own.clone();
    }
    let bases = strings(&config["extends"]);
    let Some(base) = bases.iter().rfind(|base| base.starts_with('.')) else {
        return Value::Null;
    };
    match join(parent(path), base) {
        Some(base) if depth > 0 => {
            inherited(project, &tsconfig_at(project, base), pointer, depth - 1)
        }
        _ => Value::Null,
    }
}
