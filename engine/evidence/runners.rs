//! The table of known checks. To teach Nests another tool, add a row here, and its output in
//! `summaries`.
//!
//! Lists are separated by spaces. A flag that ends in `=` takes a value. A flag that no list names
//! makes a run partial, so an unknown flag can never widen what a run proves.

use crate::config::CheckKind;
use crate::config::CheckKind::{Build, Compile, Format, Lint, Test, Types};

#[derive(Clone, Copy)]
pub(super) struct Runner {
    /// How it is invoked, separated by commas. The first is its name.
    pub commands: &'static str,
    /// Other words for it in a claim, separated by commas.
    pub called: &'static str,
    pub kinds: &'static [CheckKind],
    /// Its language. A script with none may run anything.
    pub ecosystem: &'static str,
    /// How it reports; see `summaries`. Empty for a script, whose output may be any tool's.
    pub summary: &'static str,
    /// Flags that change neither what is checked nor how strictly.
    pub harmless: &'static str,
    /// Flags that check more or differently. Their failure stands until a run with them passes.
    pub stricter: &'static str,
    /// Flags with which it checks nothing, or cannot fail.
    pub inert: &'static str,
    /// It only checks when given one of these.
    pub needs: &'static str,
    /// Arguments that stand for everything. With a leading `!`, one of them is required for that.
    pub everything: &'static str,
    /// The files that it checks. Folders that hold all of them stand for everything too.
    pub sources: &'static str,
    /// Files and folders that running it creates or updates.
    pub own: &'static str,
}

impl Runner {
    pub(super) fn name(&self) -> &'static str {
        self.commands.split(", ").next().unwrap_or_default()
    }
}

pub(super) const SCRIPT: Runner = Runner {
    commands: "",
    called: "",
    kinds: &[],
    ecosystem: "",
    summary: "",
    harmless: "",
    stricter: "",
    inert: "",
    needs: "",
    everything: "",
    sources: "",
    own: "Cargo.lock target __pycache__ .pytest_cache .mypy_cache .ruff_cache .coverage coverage node_modules",
};

/// Flags that make any command check nothing.
pub(super) const ALWAYS_INERT: &str = "--help -h --version -V --dry-run --list --watch --watchAll";

/// Flags that only choose among the tests of a full run.
pub(super) const SELECTING_FLAGS: &str = "-k -m -t -p -run -skip -short -Dtest --lf --last-failed --sw --deselect --ignore \
    --exact --skip --lib --bin --bins --doc --test --tests --package --filter --testNamePattern --testPathPattern \
    --testPathPatterns --test-name-pattern --onlyChanged --changed -R -e";

/// Flags of a claim's check that a run may lack: they change what is printed, or when a failed run stops.
pub(super) const DISPENSABLE_FLAGS: &str = "-- -q --quiet -v -vv --verbose -s --silent -x -xvs --tb --color --no-color \
    --nocapture --no-fail-fast --reporter --run --watch --watchAll --all --check --noEmit -B --output-on-failure";

/// Parts of an assignment through which a run can be narrowed or softened unseen.
pub(super) const NARROWING_VARIABLES: &str = "ADDOPTS= GOFLAGS= SPEC_OPTS= ARGS= MAKEFLAGS= TESTS= TEST= SKIP FILTER PATTERN \
    GREP ONLY SHARD PYTHONWARNINGS= =--test- =-A --cap-lints";

/// Ends of the names of variables that say where or with what a run happens. A script may give any
/// other variable any meaning.
pub(super) const SETTING_VARIABLES: &str = "PATH _URL _URI _DSN _ENV _HOME _HOST _PORT _KEY _TOKEN _MODULE _ENABLED TARGET_DIR CC CXX PYTHON TZ LANG LC_ALL";

/// Per language: the files that show it has tests here, and those that mark a project's folder.
pub(super) const ECOSYSTEMS: [(&str, &str, &str); 8] = [
    ("rust", "Cargo.toml", "Cargo.toml"),
    (
        "python",
        "test_*.py *_test.py",
        "pyproject.toml setup.py test_*.py *_test.py",
    ),
    (
        "javascript",
        "*.test.[jt]s *.test.[jt]sx *.test.[mc][jt]s *.spec.[jt]s *.spec.[jt]sx *.spec.[mc][jt]s __tests__/*.[jt]s __tests__/*.[jt]sx",
        "package.json",
    ),
    ("go", "*_test.go", "go.mod"),
    (
        "jvm",
        "*Test.java *Test.kt",
        "pom.xml build.gradle build.gradle.kts",
    ),
    ("dotnet", "*Tests.csproj", "*.csproj *.sln"),
    ("ruby", "*_spec.rb", "Gemfile *_spec.rb"),
    ("cmake", "", "CMakeLists.txt"),
];

const CARGO: Runner = Runner {
    ecosystem: "rust",
    summary: "cargo",
    harmless: "-q --quiet -v --verbose --locked --frozen --offline --color= -j= --jobs= --no-fail-fast --nocapture \
        --no-capture --show-output --test-threads= --message-format= --keep-going --no-deps --target-dir= --check \
        --status-level= --final-status-level= --failure-output= --hide-progress-bar",
    stricter: "--workspace --all --all-targets --all-features --features= -F= --release -r --profile= \
        --include-ignored -D= --deny= -W=",
    inert: "--no-run --fix -A --allow --cap-lints",
    own: "Cargo.lock target",
    ..SCRIPT
};
const PYTHON: Runner = Runner {
    ecosystem: "python",
    everything: ". ./",
    sources: "*.py",
    own: "__pycache__ .pytest_cache .mypy_cache .ruff_cache .coverage .hypothesis coverage.xml htmlcov uv.lock .venv",
    ..SCRIPT
};
const GO: Runner = Runner {
    ecosystem: "go",
    summary: "go",
    harmless: "-v -count= -timeout= -cover -coverprofile= -covermode= -p= -parallel= -failfast -shuffle= -mod= -o=",
    stricter: "-race -tags=",
    inert: "-n -c -list",
    everything: "! ./...",
    own: "go.sum coverage.out cover.out",
    ..SCRIPT
};
const NODE: Runner = Runner {
    ecosystem: "javascript",
    harmless: "--silent -s --verbose --ci --run --runInBand -i --no-color --color --colors --coverage --coverage=false --no-coverage --bail \
        --no-cache --cache --reporter= --reporters= --maxWorkers= --forceExit --detectOpenHandles --passWithNoTests \
        --watch=false --watchAll=false --no-watch --testTimeout= --test-reporter= --test-concurrency= --timeout=",
    inert: "--listTests --showConfig --if-present --ignore-scripts -u --updateSnapshot --update --fix --write",
    everything: ". ./",
    sources: "*.test.* *.spec.*",
    own: "node_modules coverage .eslintcache tsconfig.tsbuildinfo",
    ..SCRIPT
};
const JS_SOURCES: &str = "*.js *.jsx *.ts *.tsx";
const MAKE: Runner = Runner {
    harmless: "-j= --jobs= -s --silent -k --keep-going -B --no-print-directory",
    inert: "-n --just-print --recon -i --ignore-errors -q -t --touch --show",
    ..SCRIPT
};
const MAVEN: Runner = Runner {
    ecosystem: "jvm",
    summary: "maven",
    harmless: "-q --quiet -B --batch-mode -o --offline -e -U -ntp --no-transfer-progress -T= -fae",
    inert: "-fn --fail-never",
    own: "target",
    ..SCRIPT
};
const GRADLE: Runner = Runner {
    ecosystem: "jvm",
    summary: "gradle",
    harmless: "-q --quiet -i --info --offline --no-daemon --console= --continue --stacktrace --rerun --rerun-tasks --parallel",
    inert: "-m",
    own: "build .gradle",
    ..SCRIPT
};
const DOTNET: Runner = Runner {
    ecosystem: "dotnet",
    summary: "dotnet",
    harmless: "--nologo --no-restore -v= --verbosity= --logger= -l=",
    stricter: "-c= --configuration= -warnaserror",
    inert: "-t --list-tests --no-build",
    own: "bin obj TestResults",
    ..SCRIPT
};

/// `PM` stands for each package manager, with or without `run`, and `MAKE` for make and just.
pub(super) static RUNNERS: &[Runner] = &[
    Runner {
        commands: "cargo test, cargo t",
        called: "rust tests, cargo tests",
        kinds: &[Test],
        summary: "libtest",
        ..CARGO
    },
    Runner {
        commands: "cargo nextest run",
        called: "nextest, cargo nextest",
        kinds: &[Test],
        summary: "nextest",
        ..CARGO
    },
    Runner {
        commands: "cargo build, cargo b",
        kinds: &[Build, Compile],
        ..CARGO
    },
    Runner {
        commands: "cargo check, cargo c",
        kinds: &[Compile, Types],
        ..CARGO
    },
    Runner {
        commands: "cargo clippy",
        called: "clippy",
        kinds: &[Lint],
        ..CARGO
    },
    Runner {
        commands: "cargo fmt",
        called: "rustfmt",
        kinds: &[Format],
        summary: "rustfmt",
        needs: "--check",
        ..CARGO
    },
    Runner {
        commands: "pytest, py.test",
        called: "python tests",
        kinds: &[Test],
        summary: "pytest",
        harmless: "-q --quiet -v --verbose -x --exitfirst -s -l -r= --tb= --maxfail= --color= --no-header -p= -n= --dist= \
            --durations= --cov --cov= --cov-report= --no-cov --disable-warnings --timeout= --capture= --junitxml= --ff \
            --strict-markers --showlocals",
        stricter: "-W= --cov-fail-under= --doctest-modules",
        inert: "--collect-only --co --fixtures --markers --setup-only --setup-plan",
        sources: "test_*.py *_test.py",
        ..PYTHON
    },
    Runner {
        commands: "unittest discover, unittest",
        called: "unittest",
        kinds: &[Test],
        summary: "unittest",
        harmless: "-v --verbose -q --quiet -f --failfast -b --buffer -s -t=",
        sources: "test*.py",
        ..PYTHON
    },
    Runner {
        commands: "ruff format",
        kinds: &[Format],
        summary: "ruff",
        needs: "--check --diff",
        harmless: "--check --diff -q",
        ..PYTHON
    },
    Runner {
        commands: "ruff check",
        called: "ruff",
        kinds: &[Lint],
        summary: "ruff",
        harmless: "-q --quiet --no-cache --output-format= --statistics --fix --no-fix",
        inert: "--exit-zero -e --fix-only --show-files --show-settings --add-noqa",
        ..PYTHON
    },
    Runner {
        commands: "black",
        kinds: &[Format],
        summary: "ruff",
        needs: "--check",
        harmless: "--check --diff -q",
        ..PYTHON
    },
    Runner {
        commands: "mypy",
        kinds: &[Types],
        summary: "mypy",
        harmless: "--pretty --no-color-output --show-error-codes --no-incremental --cache-dir=",
        stricter: "--strict",
        ..PYTHON
    },
    Runner {
        commands: "go test",
        called: "go tests",
        kinds: &[Test],
        summary: "go test",
        ..GO
    },
    Runner {
        commands: "go build",
        kinds: &[Build, Compile],
        ..GO
    },
    Runner {
        commands: "go vet",
        called: "vet",
        kinds: &[Lint],
        ..GO
    },
    Runner {
        commands: "gofmt",
        kinds: &[Format],
        summary: "gofmt",
        needs: "-l -d",
        harmless: "-l -d -s",
        inert: "-w",
        everything: "! . ./",
        ..GO
    },
    Runner {
        commands: "jest, PM jest",
        kinds: &[Test],
        summary: "jest",
        ..NODE
    },
    Runner {
        commands: "vitest run, vitest, PM vitest run, PM vitest",
        called: "vitest",
        kinds: &[Test],
        summary: "vitest",
        ..NODE
    },
    Runner {
        commands: "node --test",
        kinds: &[Test],
        summary: "node",
        ..NODE
    },
    Runner {
        commands: "bun test",
        kinds: &[Test],
        summary: "bun",
        ..NODE
    },
    Runner {
        commands: "tsc, PM tsc",
        called: "typescript",
        kinds: &[Types, Compile],
        summary: "tsc",
        harmless: "--noEmit -b --build -p --project --pretty --incremental --skipLibCheck",
        stricter: "--strict",
        inert: "--init -v -w --showConfig --noCheck --listFilesOnly --clean",
        everything: ". ./ tsconfig.json false",
        sources: "",
        ..NODE
    },
    Runner {
        commands: "eslint, PM eslint",
        kinds: &[Lint],
        summary: "eslint",
        harmless: "--cache --ext= --no-color",
        stricter: "--max-warnings=",
        sources: JS_SOURCES,
        ..NODE
    },
    Runner {
        commands: "prettier, PM prettier",
        kinds: &[Format],
        summary: "prettier",
        needs: "--check -c",
        harmless: "--check -c",
        sources: JS_SOURCES,
        ..NODE
    },
    Runner {
        commands: "npm test, PM test, npm t",
        kinds: &[Test],
        ..NODE
    },
    Runner {
        commands: "npm run test:ci, PM test:ci",
        kinds: &[Test],
        ..NODE
    },
    Runner {
        commands: "npm run build, PM build",
        kinds: &[Build, Compile],
        own: "dist build node_modules tsconfig.tsbuildinfo",
        ..NODE
    },
    Runner {
        commands: "npm run lint, PM lint",
        kinds: &[Lint],
        ..NODE
    },
    Runner {
        commands: "npm run typecheck, PM typecheck, PM type-check, PM check-types",
        kinds: &[Types],
        ..NODE
    },
    Runner {
        commands: "npm run format:check, PM format:check, PM fmt:check",
        kinds: &[Format],
        ..NODE
    },
    Runner {
        commands: "make test, MAKE test, MAKE tests",
        kinds: &[Test],
        ..MAKE
    },
    Runner {
        commands: "make check",
        kinds: &[Test],
        ..MAKE
    },
    Runner {
        commands: "make lint, MAKE lint",
        kinds: &[Lint],
        ..MAKE
    },
    Runner {
        commands: "make typecheck, MAKE typecheck",
        kinds: &[Types],
        ..MAKE
    },
    Runner {
        commands: "make fmt-check, MAKE fmt-check, MAKE format-check",
        kinds: &[Format],
        ..MAKE
    },
    Runner {
        commands: "make build, MAKE build, make all, make",
        kinds: &[Build, Compile],
        ..MAKE
    },
    Runner {
        commands: "mvn test",
        called: "maven",
        kinds: &[Test],
        ..MAVEN
    },
    Runner {
        commands: "mvn verify, mvn install",
        kinds: &[Test, Build, Compile],
        ..MAVEN
    },
    Runner {
        commands: "mvn package",
        kinds: &[Test, Build, Compile],
        ..MAVEN
    },
    Runner {
        commands: "mvn compile",
        kinds: &[Build, Compile],
        ..MAVEN
    },
    Runner {
        commands: "gradle test",
        called: "gradle",
        kinds: &[Test],
        ..GRADLE
    },
    Runner {
        commands: "gradle check",
        kinds: &[Test],
        ..GRADLE
    },
    Runner {
        commands: "gradle build",
        kinds: &[Test, Build, Compile],
        ..GRADLE
    },
    Runner {
        commands: "gradle assemble",
        kinds: &[Build, Compile],
        ..GRADLE
    },
    Runner {
        commands: "dotnet test",
        kinds: &[Test],
        summary: "dotnet test",
        ..DOTNET
    },
    Runner {
        commands: "dotnet build",
        kinds: &[Build, Compile],
        ..DOTNET
    },
    Runner {
        commands: "rspec",
        kinds: &[Test],
        ecosystem: "ruby",
        summary: "rspec",
        harmless: "-f= --format= --color --no-color --fail-fast --order= --seed= -b --backtrace",
        everything: "spec spec/",
        own: "coverage .rspec_status Gemfile.lock",
        ..SCRIPT
    },
    Runner {
        commands: "ctest",
        kinds: &[Test],
        ecosystem: "cmake",
        summary: "ctest",
        harmless: "--output-on-failure --test-dir= -j= --parallel= -C= -VV --verbose --progress --timeout= --preset=",
        inert: "-N --show-only",
        own: "Testing",
        ..SCRIPT
    },
    Runner {
        commands: "cmake --build",
        kinds: &[Build, Compile],
        ecosystem: "cmake",
        harmless: "-j= --parallel",
        everything: "build .",
        own: "build",
        ..SCRIPT
    },
];
