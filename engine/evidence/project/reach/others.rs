//! The configuration of RSpec, Rails, PHPUnit and Maven.

use super::{Pattern, Reach, words_of};
use crate::evidence::project::args::Args;
use crate::evidence::project::formats::words;
use crate::evidence::project::paths::{child, glob_in, join, parent};
use crate::evidence::project::{Call, Language, Project};

/// The words of a file of arguments.
fn words_in(project: &Project, path: Option<String>) -> Vec<String> {
    let text = path.and_then(|path| project.read(&path));
    words(&text.as_deref().unwrap_or_default().into())
}

fn only(pattern: &str) -> Option<Vec<Pattern>> {
    Some(Vec::from_iter(glob_in("", pattern).map(Pattern::Glob)))
}

pub(super) fn rspec(project: &Project, call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::Ruby);
    reach.include = only("**/spec/**/*_spec.rb");
    for name in [".rspec", ".rspec-local"] {
        reach
            .args
            .extend(words_in(project, project.first_in(call.folder, &[name])));
    }
    reach.args.extend(words_of(call, "SPEC_OPTS"));
    reach
}

/// Rails runs its system tests only when they are asked for.
pub(super) fn minitest(call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::Ruby);
    reach.include = only("**/*_test.rb");
    if !call.args().iter().any(|arg| arg.contains("system")) {
        reach
            .exclude
            .push(Pattern::Path(child(call.folder, "test/system")));
    }
    reach
}

pub(super) fn maven(project: &Project, call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::Jvm);
    reach.args = words_in(
        project,
        project.nearest(call.folder, &[".mvn/maven.config"]),
    );
    reach.args.extend(words_of(call, "MAVEN_ARGS"));
    reach
}

pub(super) fn phpunit(project: &Project, call: &Call) -> Reach {
    let mut reach = Reach::below(call.folder, Language::Php);
    let names = ["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];
    let path = match Args::all(call.args(), "-c --configuration").value("-c --configuration") {
        Some(named) => project.resolve(call.folder, named),
        None => project.first_in(call.folder, &names),
    };
    let Some(path) = path else {
        return reach;
    };
    let text = project.read(&path).unwrap_or_default();
    // The parser recurses, so this also bounds its stack.
    let options = roxmltree::ParsingOptions {
        nodes_limit: 1000,
        ..Default::default()
    };
    let Ok(config) = roxmltree::Document::parse_with_options(&text, options) else {
        reach.disarmed = Some(format!("{path} cannot be read"));
        return reach;
    };
    let default = config.root_element().attribute("defaultTestSuite");
    let mut suites = Vec::new();
    for suite in config
        .descendants()
        .filter(|it| it.has_tag_name("testsuite"))
    {
        let name = suite.attribute("name").unwrap_or_default();
        if default.is_some_and(|list| !list.split(',').any(|it| it == name)) {
            continue;
        }
        let mut own = Reach::below("", Language::Php);
        let mut include = Vec::new();
        for entry in suite.children().filter(|it| it.is_element()) {
            let place = entry.text().unwrap_or_default().trim();
            if entry.has_tag_name("exclude") {
                own.exclude
                    .extend(join(parent(&path), place).map(Pattern::Path));
            } else {
                include.extend(glob_in(parent(&path), place).map(Pattern::Glob));
            }
        }
        own.include = Some(include);
        suites.push(own);
    }
    reach.projects = Some(suites);
    let is_group = |node: &roxmltree::Node| node.has_tag_name("group") && node.has_children();
    for group in config.descendants().filter(is_group) {
        let is_excluded = group.parent().is_some_and(|it| it.has_tag_name("exclude"));
        let option = if is_excluded {
            "--exclude-group"
        } else {
            "--group"
        };
        reach
            .args
            .push(format!("{option}={}", group.text().unwrap_or_default()));
    }
    reach
}
