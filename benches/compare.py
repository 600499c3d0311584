"""Times nests beside git, jj and restic: whole processes, interleaved, with medians and peak memory.

python3 benches/compare.py [PART]...

The parts are small, linux, static, untracked, tenfold, checkpoints, history, memory, agents, pages and bulk.

It builds the release binary and its inputs, which it keeps in target/bench. For Debian, as root, it
installs what is missing: linux-source, restic and sqlite3 with apt-get, and jj with micromamba.
NESTS_BENCH_DIR names another folder for the inputs, and NESTS_BENCH_BINARIES one that already holds `nests`.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("NESTS_BENCH_DIR", ROOT / "target/bench"))
BINARIES = os.environ.get("NESTS_BENCH_BINARIES")
GIB = 1 << 30
STATUS = "git status --porcelain -uall"
READS = "grep -rn parse src | head -5"
WRITES = "./tidy.sh"
REV_PARSE = "git rev-parse HEAD"
ENV = {
    "PATH": f"{BINARIES or ROOT / 'target/release'}:{WORK}/jj/bin:{os.environ['PATH']}",
    "HOME": f"{WORK}/home",
    "GIT_CONFIG_NOSYSTEM": "1",
    "RESTIC_PASSWORD": "benchmark",
    "RESTIC_REPOSITORY": f"{WORK}/restic",
}


def sh(script: str, folder: Path = WORK) -> str:
    return subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=ENV, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@dataclass
class Job:
    line: str
    folder: Path
    before: Callable[[], object] = lambda: None
    stdin: str = os.devnull
    name: str = ""
    seconds: list[float] = field(default_factory=list)
    peak_kib: int = 0

    def run(self) -> None:
        self.before()
        words = ["sh", "-c", self.line] if set("|;") & set(self.line) else self.line.split()
        program = shutil.which(words[0], path=ENV["PATH"]) or words[0]
        os.chdir(self.folder)
        streams = [(0, self.stdin, os.O_RDONLY), (1, os.devnull, os.O_WRONLY), (2, os.devnull, os.O_WRONLY)]
        actions = [(os.POSIX_SPAWN_OPEN, fd, path, flags, 0) for fd, path, flags in streams]
        started = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(program, words, ENV, file_actions=actions), 0)
        self.seconds.append(time.perf_counter() - started)
        self.peak_kib = max(self.peak_kib, usage.ru_maxrss)
        if status != 0:
            sys.exit(f"`{self.line}` failed in {self.folder}")

    def median(self) -> float:
        return statistics.median(self.seconds[1:] or self.seconds)


def race(title: str, rounds: int, baseline: Job, *others: Job) -> None:
    """The first of several rounds only warms the caches."""
    for _ in range(rounds):
        for job in (baseline, *others):
            job.run()
    print(f"\n{title}")
    for job in (baseline, *others):
        ratio = job.median() / baseline.median()
        print(
            f"  {job.name or job.line:<56} {job.median() * 1000:9.1f} ms {ratio:6.2f}x {job.peak_kib / 1024:6.0f} MiB",
            flush=True,
        )


def editor(repo: Path, pattern: str) -> Callable[[], None]:
    """Edits the same 20 files and 5 new ones, differently each time."""
    tracked = random.Random(1).sample(sh(f"git ls-files '{pattern}'", repo).split(), 20)
    files = [repo / name for name in tracked]
    files += [file.with_name(f"new-{number}.txt") for number, file in enumerate(files[:5])]

    def edit() -> None:
        for file in files:
            with file.open("a") as out:
                out.write(f"/* {random.random()} */\n")

    return edit


def small_repo(name: str) -> Path:
    sh(f"rm -rf {name} {name}.git; git init -q --bare {name}.git; git init -q {name}; mkdir {name}/src")
    for number in range(100):
        (WORK / name / f"src/{number}.c").write_text(f"int f{number}(void) {{ return {number}; }}\n" * 50)
    sh(
        f"git add -A; git commit -qm first; git remote add origin ../{name}.git; git push -q origin main; nests init",
        WORK / name,
    )
    return WORK / name


def hook(repo: Path, event: str = "PostToolUse", line: str = READS) -> Job:
    payload = {
        "hook_event_name": event,
        "session_id": "bench",
        "cwd": str(repo),
        "tool_name": "Bash",
        "tool_use_id": "call",
        "tool_input": {"command": line},
        "tool_response": {"stdout": "src/1.c:1: parse", "stderr": ""},
    }
    file = WORK / f"{repo.name}-{event}-{line.split()[0].strip('./')}.payload"
    file.write_text(json.dumps(payload))
    name = f"hook {event}" if event == "Stop" else f"hook {event} of `{line}`"
    return Job("nests hook claude", repo, stdin=str(file), name=name)


def race_recording(repo: Path) -> None:
    race(
        f"Recording, {repo.name}", 101, Job(REV_PARSE, repo), hook(repo), Job("nests report refactored", repo)
    )
    sh("nests snapshot -m drained", repo)


def race_checkpoints(repo: Path, edit: Callable[[], None], rounds: int) -> None:
    jobs = [Job("nests snapshot -m work", repo), hook(repo, "PreToolUse", WRITES), hook(repo, "Stop")]
    for job in jobs:
        job.before = edit
    unchanged = hook(repo, "PreToolUse", WRITES)
    unchanged.name += ", with nothing new"
    race(f"Checkpoints, {repo.name}", rounds, *jobs, unchanged, hook(repo, "PreToolUse"))


def small() -> None:
    repo = small_repo("small")
    race_recording(repo)
    edit = editor(repo, "*.c")
    lines = [STATUS, "nests snapshot -m work", "nests context", "nests status"]
    race("Small repository", 41, *(Job(line, repo, edit) for line in lines))
    race_checkpoints(repo, edit, 41)


def linux() -> None:
    repo = WORK / "linux"
    if not (repo / ".git/refs/remotes/origin/main").exists():
        # Debian's .gitignore would ignore the whole tree.
        sh("""rm -rf linux; mkdir linux; cd linux; tar xf /usr/src/linux-source-*.tar.xz --strip-components=1
              sed -i '/^\\/\\*$/d' .gitignore; git init -q; git add -Af; git commit -qm first
              git remote add origin .; git fetch -q origin""")
    sh("rm -rf .git/nests .nests .jj; git reset -q --hard; git clean -qfd; git status", repo)
    edit = editor(repo, "*.c")

    def forget() -> None:
        sh("rm -rf .git/nests .nests", repo)
        edit()

    race(
        "First use, Linux",
        6,
        Job(STATUS, repo, edit),
        Job("nests init | cat && nests snapshot -m first", repo, forget),
    )
    print(f"  the store takes {sh('du -sk .git/nests/store', repo).split()[0]} KiB")
    race_recording(repo)
    lines = [STATUS, "nests snapshot -m work", "nests context", "git stash create"]
    check = hook(repo, "PreToolUse", "cargo test")
    check.before = edit
    race("Linux", 21, *(Job(line, repo, edit) for line in lines), check)
    race_checkpoints(repo, edit, 11)

    sh("git stash push -qu; git stash apply -q --index; nests snapshot -m work", repo)
    clean = "git reset -q --hard; git clean -qfd"
    lines = ["git stash apply --index", "nests restore"]
    race("Restore, Linux", 6, *(Job(line, repo, lambda: sh(clean, repo)) for line in lines))

    sh("git stash clear; rm -rf ../restic ../jj-repo; restic init -q", repo)
    sh("git clone -q --bare . ../jj-repo; jj git init --quiet --git-repo ../jj-repo 2>/dev/null", repo)
    lines = ["nests snapshot -m work", "jj util snapshot", "restic backup -q --exclude .git --exclude .jj ."]
    race("Peers, Linux", 4, *(Job(line, repo, edit) for line in lines))
    sh("rm -rf .jj", repo)


def untracked() -> None:
    """Neither is touched between two checkpoints; 25 other files are."""
    scripts = {
        "20,000 untracked files": "for d in $(seq 200); do mkdir d$d; for f in $(seq 100); do echo $d $f > d$d/$f; done; done",
        "An untracked file of 90 MiB": "head -c 94371840 /dev/urandom > large.bin",
    }
    for title, script in scripts.items():
        repo = small_repo("untracked")
        sh(f"{script}; sleep 3", repo)
        keep, unchanged = (hook(repo, "PreToolUse", "rm -f old") for _ in range(2))
        keep.before = editor(repo, "*.c")
        unchanged.name += ", with nothing new"
        race(title, 11, Job(STATUS, repo), keep)
        time.sleep(3)
        race(title, 21, Job(STATUS, repo), unchanged)


def grown(count: int) -> Path:
    """With as many commits as changed files, runs, claims and memory entries."""
    repo = small_repo(f"tenfold-{count}")
    sh(
        f"""git switch -qc work
        for n in $(seq {count}); do
            echo $n >> src/1.c; git commit -qm "step $n" src/1.c; seq $n 500 > new-$n.txt
            nests run -- test $n 2>&1; nests report "Step $n is done."; nests memory save --type fact "Fact $n"
        done; nests snapshot -m work 2>&1""",
        repo,
    )
    return repo


def tenfold() -> None:
    """Every job has 256 MiB for its data, which the shell that starts it sets."""
    repos = [grown(30), grown(300)]
    lines = ["snapshot -m work", "context", "status", "claims", "checks", "events", "log", "show", "diff"]
    lines += ["task", "agents", "summary", "checkpoints", "recall fact", "memory search fact", "run -- true"]
    lines += ["report done", "restore --dry-run --exact", "rewind --dry-run", "share --bundle", "fsck", "gc"]
    groups = [[Job(f"nests {line}", repo, name=line) for repo in repos] for line in lines]
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]
    groups[:0] = [[hook(repo, event, WRITES) for repo in repos] for event in events]
    print("\n30 of everything, then 300")
    for jobs in groups:
        for job in jobs:
            job.line = f"ulimit -d 262144; exec {job.line}"
            job.before = editor(job.folder, "*.c")
        for job in jobs * 6:
            job.run()
        few, many = jobs
        ratio = many.median() / few.median()
        print(f"  {few.name:<44} {many.median() * 1000:7.1f} ms {ratio:5.1f}x {many.peak_kib >> 10:4} MiB")


def page_seconds(repo: Path, view: str) -> float:
    with subprocess.Popen(
        ["nests", "open", "--no-browser", "--json"], cwd=repo, env=ENV, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        text = ""
        while not text.rstrip().endswith("}"):
            text += server.stdout.readline() or sys.exit("`nests open` failed")
        seconds = []
        for _ in range(21):
            started = time.perf_counter()
            with urllib.request.urlopen(f"{json.loads(text)['url']}/{view}") as page:
                page.read()
            seconds.append(time.perf_counter() - started)
        server.terminate()
    return statistics.median(seconds)


def pages() -> None:
    diffs = [small_repo(f"diff-{files}") for files in (100, 1000)]
    for repo, files in zip(diffs, (100, 1000), strict=True):
        sh(
            f"for n in $(seq {files}); do seq $n $((n + 30)) > $n.txt; done; nests snapshot -m work 2>&1",
            repo,
        )
    for view, repos in [("diff", diffs), ("timeline", [with_history(1000), with_history(10_000)])]:
        few, many = (page_seconds(repo, view) for repo in repos)
        print(f"The {view} page: {few * 1000:.1f} ms, and at ten times the size {many / few:.2f}x")


def static() -> None:
    """Beside the build that NESTS_BENCH_STATIC names. It uses the Linux tree that `linux` leaves."""
    other = os.environ.get("NESTS_BENCH_STATIC")
    for repo, rounds in [(small_repo("static"), 61), (WORK / "linux", 11)] if other else []:
        for words in ["hook claude", "context", "snapshot -m work"]:
            payload = hook(repo).stdin
            jobs = [
                Job(f"{program} {words}", repo, editor(repo, "*.c"), payload) for program in ("nests", other)
            ]
            race(f"Native and static, {repo.name}", rounds, *jobs)


def private_kib(repo: Path) -> int:
    return int(sh("du -sk .git/nests/private", repo).split()[0])


def with_checkpoints(count: int) -> Path:
    """Each follows an edit of one line, in any of 100 files of 1,000 lines."""
    rng = random.Random(1)
    repo = small_repo(f"checkpoints-{count}")
    files = {repo / f"src/{n}.c": [f"int f{rng.getrandbits(64)};\n" for _ in range(1000)] for n in range(100)}
    for file, lines in files.items():
        file.write_text("".join(lines))
    sh("git commit -qam longer; git push -q origin main", repo)
    keep = hook(repo, "PreToolUse", WRITES)
    for _ in range(count):
        file, lines = rng.choice(list(files.items()))
        lines[rng.randrange(len(lines))] = f"int f{rng.getrandbits(64)};\n"
        file.write_text("".join(lines))
        keep.run()
    print(f"{len(sh('nests checkpoints', repo).splitlines())} checkpoints take {private_kib(repo)} KiB")
    return repo


def checkpoints() -> None:
    few, many = with_checkpoints(100), with_checkpoints(1000)
    race("100 checkpoints, then 1,000", 101, *(Job("nests checkpoints -n 20", repo) for repo in (few, many)))
    before = private_kib(many)
    hook(many, "PreToolUse", WRITES).run()
    print(f"  one with nothing new stores {private_kib(many) - before} KiB")
    sh("NESTS_NOW=$(date -ud '+10 days' +%FT%TZ) nests gc", many)
    left = len(sh("nests checkpoints", many).splitlines())
    print(f"  ten days later, gc leaves {left} in {private_kib(many)} KiB")


def with_history(snapshots: int) -> Path:
    """Made by the real commands, an event to a snapshot, and kept for the next run."""
    repo = WORK / f"history-{snapshots}"
    if not (repo / ".git/complete").exists():
        record, snapshot = hook(small_repo(repo.name)), Job("nests snapshot -m work", repo)
        for number in range(snapshots):
            (repo / "src/0.c").write_text(f"int n = {number};\n")
            for job in (record, snapshot):
                job.run()
        (repo / ".git/complete").touch()
    return repo


def history() -> None:
    repos = [with_history(1000), with_history(10_000)]
    for line in ["nests snapshot -m work", "nests context", "nests status", "nests log --limit 20"]:
        race("1,000 snapshots, then 10,000", 41, *(Job(line, repo, editor(repo, "*.c")) for repo in repos))


def memory() -> None:
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(3, 9))) for _ in range(3000)]
    repos = [small_repo(f"memory-{entries}") for entries in (1000, 10_000)]
    for repo, entries in zip(repos, (1000, 10_000), strict=True):
        for number in range(entries):
            file = repo / f".nests/memory/knowledge/topic{number % 50}.md"
            file.parent.mkdir(exist_ok=True)
            with file.open("a") as out:
                out.write(
                    f"- {' '.join(rng.choices(words, k=12))} <!-- id={number:012x} type=fact by=bench -->\n"
                )
        print(f"{entries} entries: the context has {len(sh('nests context', repo))} characters")
    time.sleep(3)
    race("1,000 entries, then 10,000", 41, *(Job("nests context", repo) for repo in repos))
    text = WORK / "entry.txt"
    for repo in repos:
        save = Job(
            f"nests memory save --type fact --file {text}",
            repo,
            lambda: text.write_text(" ".join(rng.choices(words, k=12))),
        )
        race(repo.name, 41, Job(REV_PARSE, repo), save, Job(f"nests memory search {words[0]}", repo))


def agents() -> None:
    """Each line has a commit, an edit, a run and a claim, and the default branch has moved since."""
    repo = small_repo("agents")
    for n in range(50):
        sh(
            f"""git switch -qc line-{n} main; echo {n} >> src/{n}.c; git commit -qam work; echo >> src/{n + 1}.c
            nests run -- true 2>&1; nests snapshot -m 'All tests pass.' 2>&1; git checkout -q .""",
            repo,
        )
    sh("git switch -q main; echo >> src/99.c; git commit -qam later; git push -q origin main", repo)
    race("50 open lines", 41, Job("nests context", repo), Job("nests agents", repo))


def bulk() -> None:
    repo, file = small_repo("bulk"), WORK / "big.bin"
    sh(f"head -c {GIB} /dev/urandom > {file}")
    race(
        "A file of 1 GiB",
        4,
        Job(f"restic backup -q {file.name}", WORK, lambda: sh("rm -rf restic; restic init -q")),
        Job("nests artifact add ../big.bin", repo, lambda: sh("rm -rf .git/nests .nests; nests init", repo)),
    )
    before = int(sh("du -sk .git/nests", repo).split()[0])
    sh(f"(head -c {GIB // 2} big.bin; head -c 1024 /dev/urandom; tail -c {GIB // 2} big.bin) > bigger.bin")
    sh("nests artifact add ../bigger.bin", repo)
    print(
        f"  1 KiB inserted in the middle stores {int(sh('du -sk .git/nests', repo).split()[0]) - before} KiB more"
    )
    race("Printing 1 GiB", 8, Job("cat ../big.bin | cat", repo), Job("nests run -- cat ../big.bin", repo))
    sh("rm -rf big.bin bigger.bin bulk restic")


def run_parts(*all_parts: Callable[[], None]) -> None:
    """Those that the arguments name, or all."""
    parts = {part.__name__: part for part in all_parts}
    if not BINARIES:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    (WORK / "home").mkdir(parents=True, exist_ok=True)
    settings = (
        "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    )
    (WORK / "home/.gitconfig").write_text(settings)
    has_linux = list(Path("/usr/src").glob("linux-source-*.tar.xz"))
    if not (shutil.which("restic") and shutil.which("sqlite3") and has_linux):
        install = "apt-get update && apt-get install -y linux-source restic sqlite3"
        subprocess.run(install, shell=True, check=True)
    if not (WORK / "jj").exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", WORK / "jj", "-c", "conda-forge", "jujutsu"], check=True
        )
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    run_parts(small, linux, static, untracked, tenfold, checkpoints, history, memory, agents, pages, bulk)
