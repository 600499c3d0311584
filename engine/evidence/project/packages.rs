//! The packages and test files of a repository, by language.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Project;
use super::args::listed;
use super::paths::{ancestors, below, child, name_of, parent};

/// Folders whose code is another project's, or a test's input.
const FOREIGN: &str = "node_modules vendor third_party third-party .venv venv site-packages Pods \
    fixtures __fixtures__ test-fixtures testdata";
/// Folders of code to copy from, which a project's own test run seldom enters.
const EXAMPLES: &str = "example examples template templates";

/// A family of languages that share their test runners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    Rust,
    Python,
    JavaScript,
    Go,
    Jvm,
    Dotnet,
    Ruby,
    Swift,
    Elixir,
    Php,
}

impl Language {
    /// The name to show.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rust => "Rust",
            Self::Python => "Python",
            Self::JavaScript => "JavaScript",
            Self::Go => "Go",
            Self::Jvm => "JVM",
            Self::Dotnet => ".NET",
            Self::Ruby => "Ruby",
            Self::Swift => "Swift",
            Self::Elixir => "Elixir",
            Self::Php => "PHP",
        }
    }
}

/// A folder with a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Package {
    pub language: Language,
    pub folder: String,
    pub name: Option<String>,
}

/// A file that holds tests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TestFile {
    pub path: String,
    pub language: Language,
    /// The folder of the nearest package in its language, or else the root.
    pub package: String,
    /// The entry stands for a Rust file's doc tests, which cargo runs apart from its other tests.
    pub doc_tests: bool,
}

impl Project {
    /// The project's own packages: none that is vendored, a fixture or an example.
    pub(crate) fn packages(&self) -> &[Package] {
        self.packages.get_or_init(|| self.find_packages())
    }

    /// The project's own test files.
    pub(crate) fn tests(&self) -> &[TestFile] {
        self.tests.get_or_init(|| self.find_tests())
    }

    fn find_packages(&self) -> Vec<Package> {
        let mut seen = HashSet::new();
        let mut packages = Vec::new();
        for path in self.files() {
            let Some((language, folder)) = manifest_of(path) else {
                continue;
            };
            if !is_own(path) || !self.is_file(path) {
                continue;
            }
            let name = self.package_name(path);
            let is_only_workspace = language == Language::Rust
                && name.is_none()
                && self.document(path).get("workspace").is_some();
            if !is_only_workspace && seen.insert((language, folder)) {
                packages.push(Package {
                    language,
                    folder: folder.into(),
                    name,
                });
            }
        }
        packages
    }

    fn package_name(&self, manifest: &str) -> Option<String> {
        let pointer = match name_of(manifest) {
            "Cargo.toml" => "/package/name",
            "pyproject.toml" => "/project/name",
            "package.json" | "deno.json" | "deno.jsonc" | "composer.json" => "/name",
            "go.mod" => {
                let text = self.read(manifest)?;
                let line = text.lines().find_map(|line| line.strip_prefix("module "))?;
                return line.split_whitespace().next().map(str::to_owned);
            }
            _ => return None,
        };
        Some(self.document(manifest).pointer(pointer)?.as_str()?.into())
    }

    fn find_tests(&self) -> Vec<TestFile> {
        let packages = self.packages().iter();
        let folders: HashSet<_> = packages.map(|it| (it.language, &*it.folder)).collect();
        let mut tests = Vec::new();
        for path in self.files() {
            let Some(language) = tested_language(path) else {
                continue;
            };
            if !is_own(path) || !self.is_file(path) {
                continue;
            }
            let package = ancestors(parent(path)).find(|it| folders.contains(&(language, *it)));
            let mut test = TestFile {
                path: path.clone(),
                language,
                package: package.unwrap_or_default().into(),
                doc_tests: false,
            };
            if language != Language::Rust {
                tests.push(test);
            } else if package.is_some() {
                let bytes = self.source.read(path).unwrap_or_default();
                let source = crate::disk::decode(&bytes);
                if source.lines().any(is_test_attribute) {
                    tests.push(test.clone());
                }
                if has_doc_test(&source) && self.is_in_documented_library(&test) {
                    test.doc_tests = true;
                    tests.push(test);
                }
            }
        }
        tests
    }

    /// Only a library's doc tests are ever run.
    fn is_in_documented_library(&self, file: &TestFile) -> bool {
        let manifest = self.document_in(&file.package, "Cargo.toml");
        let root = manifest["lib"]["path"].as_str().unwrap_or("src/lib.rs");
        let root = child(&file.package, root);
        let Some(module) = below(&file.path, parent(&root)) else {
            return false;
        };
        let top = module.split('/').next().unwrap_or_default();
        manifest["lib"]["doctest"] != false
            && !listed("main.rs build.rs bin tests", top)
            && self.is_file(&root)
    }
}

fn is_own(path: &str) -> bool {
    // `com/example/` is a Java package, and no folder of examples.
    let before_sources = path.split("src/").next().unwrap_or(path);
    !parent(path).split('/').any(|part| listed(FOREIGN, part))
        && !before_sources.split('/').any(|part| listed(EXAMPLES, part))
}

/// The language and folder of the package that a file declares.
fn manifest_of(path: &str) -> Option<(Language, &str)> {
    let language = match name_of(path) {
        "Cargo.toml" => Language::Rust,
        "pyproject.toml" | "setup.py" => Language::Python,
        "package.json" | "deno.json" | "deno.jsonc" => Language::JavaScript,
        "go.mod" => Language::Go,
        "pom.xml" | "build.gradle" | "build.gradle.kts" => Language::Jvm,
        "Gemfile" => Language::Ruby,
        "Package.swift" => Language::Swift,
        "project.pbxproj" => return Some((Language::Swift, parent(parent(path)))),
        "mix.exs" => Language::Elixir,
        "composer.json" => Language::Php,
        name if name.ends_with(".csproj") || name.ends_with(".fsproj") => Language::Dotnet,
        _ => return None,
    };
    Some((language, parent(path)))
}

/// The language of a file whose name says that it holds tests. Any Rust file may.
fn tested_language(path: &str) -> Option<Language> {
    let (stem, extension) = name_of(path).rsplit_once('.')?;
    let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    let is_in = |folders: &str| parent(path).split('/').any(|part| listed(folders, part));
    let (language, is_test) = match extension {
        "rs" => (Language::Rust, !is_in("benches")),
        "py" => (
            Language::Python,
            stem.starts_with("test_") || ends(&["_test"]),
        ),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => (
            Language::JavaScript,
            ends(&[".test", ".spec", "_test", ".e2e-spec"]) || name_of(parent(path)) == "__tests__",
        ),
        "go" => (Language::Go, ends(&["_test"])),
        "java" | "kt" | "scala" => (
            Language::Jvm,
            ends(&["Test", "Tests", "Spec"]) && !is_in("main"),
        ),
        "cs" | "fs" => (Language::Dotnet, ends(&["Test", "Tests"])),
        "rb" => (Language::Ruby, ends(&["_spec", "_test"])),
        "swift" => (Language::Swift, ends(&["Test", "Tests"])),
        "exs" => (Language::Elixir, ends(&["_test"])),
        "php" => (Language::Php, ends(&["Test"])),
        _ => return None,
    };
    is_test.then_some(language)
}

/// `#[test]`, `#[tokio::test(…)]`, `#[rstest]`, `#[test_case(…)]` and the like.
fn is_test_attribute(line: &str) -> bool {
    let Some(attribute) = line.trim_start().strip_prefix("#[") else {
        return false;
    };
    let path = attribute.split(['(', ']']).next().unwrap_or_default();
    let name = path.rsplit("::").next().unwrap_or_default();
    listed("test rstest test_case quickcheck proptest", name)
}

fn has_doc_test(source: &str) -> bool {
    let is_compiled = |tag: &str| {
        tag.is_empty()
            || tag.starts_with("edition")
            || listed("rust should_panic no_run compile_fail", tag)
    };
    let comments = source.lines().filter_map(|line| {
        let line = line.trim_start();
        line.strip_prefix("///").or(line.strip_prefix("//!"))
    });
    let fences = comments.filter_map(|text| text.trim_start().strip_prefix("```"));
    let mut openings = fences.step_by(2);
    openings.any(|tags| tags.trim_matches('`').split([',', ' ']).all(is_compiled))
}
