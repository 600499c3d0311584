"""Measures `nests recall` beside SQLite's FTS5, and memory in a team that lasts for years.

python3 benches/recall.py [questions] [speed] [team]

It uses the folders and the binary of compare.py. `speed` needs the sqlite3 command, and `team` takes
NESTS_BENCH_DAYS, which is 1,000 by default.
"""

import json
import os
import random
import re
import shlex
import sqlite3
import statistics
import time
from pathlib import Path

from compare import WORK, Job, race, run_parts, sh, small_repo

LIMIT = 10
FTS5 = "create virtual table entries using fts5(text, tokenize='porter')"


def any_word(question: str) -> str:
    return " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question.lower()))


def questions() -> None:
    data = json.loads(Path(__file__).with_name("recall_questions.json").read_text())
    repo = small_repo("questions")
    texts: list[str] = list(data["handoffs"])
    for name, text in data["memory"].items():
        file = repo / ".nests/memory" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        texts += [line[2:] for line in text.splitlines() if line.startswith("- ")]
    for handoff in data["handoffs"]:
        sh(f"nests snapshot -m {shlex.quote(handoff)} 2>&1", repo)
    index = sqlite3.connect(":memory:")
    index.execute(FTS5)
    index.executemany("insert into entries values (?)", [(text,) for text in texts])
    places: dict[str, list[int]] = {"nests recall": [], "FTS5": []}
    for case in data["questions"]:
        answer = json.loads(sh(f"nests recall --json -- {shlex.quote(case['question'])}", repo))
        query = "select text from entries where entries match ? order by bm25(entries) limit ?"
        rows = index.execute(query, (any_word(case["question"]), LIMIT))
        lists = [[item["text"] for item in answer["items"]], [text for (text,) in rows]]
        for own, found in zip(places.values(), lists, strict=True):
            own.append(next((at for at, text in enumerate(found) if text in case["answers"]), LIMIT))
    for name, own in places.items():
        hits = ", ".join(f"{sum(at < n for at in own)} in the first {n}" for n in (1, 3, LIMIT))
        print(f"{name}: of {len(own)} answers, {hits}")


def speed() -> None:
    """100,000 entries of 14 words, which are as unevenly common as those of a language."""
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(3, 9))) for _ in range(30_000)]
    drawn = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_400_000)
    texts = [" ".join(drawn[at : at + 14]) for at in range(0, len(drawn), 14)]
    repo = small_repo("recall")
    (repo / ".nests/memory/knowledge").mkdir()
    for at in range(0, len(texts), 200):
        items = "".join(f"- {text}\n" for text in texts[at : at + 200])
        (repo / f".nests/memory/knowledge/topic{at}.md").write_text(items)
    with sqlite3.connect(repo / ".git/fts5.sqlite") as index:
        index.execute(FTS5)
        index.executemany("insert into entries values (?)", [(text,) for text in texts])
    del drawn, texts
    race("The first question, which builds the index", 1, Job("nests recall first", repo))
    time.sleep(3)
    for ranks in [(3, 20, 150, 900, 4000), (60, 400, 2500)]:
        question = " ".join(words[rank] for rank in ranks)
        query = WORK / "query.sql"
        match = f"entries match '{any_word(question)}'"
        query.write_text(f"select text from entries where {match} order by bm25(entries) limit {LIMIT};")
        peer = Job("sqlite3 .git/fts5.sqlite", repo, stdin=str(query))
        race(f"Words of rank {ranks}", 21, peer, Job(f"nests recall {question}", repo, name="nests recall"))


def team() -> None:
    """Each day ten machines save a fact, then all push, then all pull."""
    days = int(os.environ.get("NESTS_BENCH_DAYS", "1000"))
    sh("rm -rf team team-*; mkdir team")
    machines = [small_repo("team-0")]
    sh("nests init --remote ../team 2>&1; nests remember first; nests push", machines[0])
    for number in range(1, 10):
        sh(f"git clone -q team-0.git team-{number}; cd team-{number}; nests pull ../team 2>&1")
        machines.append(WORK / f"team-{number}")
    costs = []
    for day in range(days):
        for number, machine in enumerate(machines):
            Job(f"nests memory save --type fact day{day}machine{number}", machine).run()
        for machine in machines:
            Job("nests push", machine).run()
        pulls = [Job("nests pull", machine) for machine in machines]
        for pull in pulls:
            pull.run()
        costs.append(statistics.median(pull.seconds[0] for pull in pulls))
    early, late = statistics.median(costs[7:12]), statistics.median(costs[-5:])
    print(f"A pull takes {early * 1000:.1f} ms around day 10, and {late / early:.2f}x that around day {days}")
    print(f"The remote holds {sh('du -sk team').split()[0]} KiB")


if __name__ == "__main__":
    run_parts(questions, speed, team)
