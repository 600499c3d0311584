"""Loads `nests serve` with concurrent clients, and checks that nothing fails or is lost.

Usage: python3 benches/load.py target/release/nests

It starts its own server on loopback, with its store in a temporary folder. First each
client, in its own clone, pushes a snapshot to one Nest at the same moment. Then each keeps
one connection busy with uploads, downloads, listings, agent links and pages.
"""

import argparse
import http.client
import json
import math
import os
import random
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

PATIENCE_SECONDS = 300
TOKEN = secrets.token_hex(32)


class LoadError(Exception):
    """Something failed or was lost."""


@dataclass
class Rig:
    binary: Path
    folder: Path
    url: str = ""

    def environment(self, machine: str) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "NESTS_HOME": str(self.folder / f"{machine}-home"),
            "NESTS_ADMIN_TOKEN": TOKEN,
            "NESTS_SERVER": self.url,
            "NESTS_TOKEN": TOKEN,
            "NESTS_TIMEOUT": str(PATIENCE_SECONDS),
        }

    def run(self, machine: str, *command: str) -> str:
        (self.folder / machine).mkdir(exist_ok=True)
        done = subprocess.run(
            command,
            cwd=self.folder / machine,
            env=self.environment(machine),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        if done.returncode != 0:
            raise LoadError(f"{machine}: {' '.join(command)}: {done.stderr}")
        return done.stdout

    def nests(self, machine: str, *args: str) -> str:
        return self.run(machine, str(self.binary), *args)

    def clone(self, machine: str) -> None:
        self.run(machine, "git", "clone", "../origin", ".")


def seed(rig: Rig) -> str:
    """Makes the repository and its Nest, and returns the path of an agent link."""
    (rig.folder / ".gitconfig").write_text("[user]\nname = L\nemail = l@example.com\n")
    rig.run("origin", "git", "init")
    rig.run("origin", "git", "commit", "--allow-empty", "-m", "First")
    rig.clone("seed")
    rig.nests("seed", "init", "--name", "load", "--remote", rig.url)
    (rig.folder / "seed/data.bin").write_bytes(random.Random(0).randbytes(64 << 10))
    rig.nests("seed", "snapshot", "-m", "The seed")
    link: str = json.loads(rig.nests("seed", "share", "--json"))["agent_link"]
    return urlsplit(link).path


def together(what: str, clients: int, client: Callable[[int], list[float]]) -> None:
    """Starts all clients at once, and reports the latencies that they return."""
    gate = threading.Barrier(clients)

    def start(number: int) -> list[float]:
        gate.wait()
        return client(number)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = sorted(t for some in pool.map(start, range(clients)) for t in some)
    rate = len(times) / (time.perf_counter() - began)
    p50, p99 = (times[math.ceil(len(times) * p) - 1] * 1000 for p in (0.5, 0.99))
    print(f"{what}: {len(times)}, {rate:.1f}/s, p50 {p50:.0f} ms, p99 {p99:.0f} ms")


def pushes(rig: Rig, clients: int) -> None:
    def prepare(number: int) -> str:
        machine = f"client-{number}"
        rig.clone(machine)
        rig.nests(machine, "pull", rig.url)
        (rig.folder / machine / "work.txt").write_text(f"The work of {machine}\n")
        snapshot = rig.nests(machine, "snapshot", "--json", "-m", machine)
        return str(json.loads(snapshot)["id"])

    def push(number: int) -> list[float]:
        began = time.perf_counter()
        rig.nests(f"client-{number}", "push")
        return [time.perf_counter() - began]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        made = set(pool.map(prepare, range(clients)))
    together("pushes", clients, push)
    rig.clone("reader")
    rig.nests("reader", "pull", "--all", rig.url)
    rig.nests("reader", "fsck")
    log = json.loads(rig.nests("reader", "log", "--json", "--limit", str(clients + 1)))
    if lost := made - {item["id"] for item in log["items"]}:
        raise LoadError(f"{len(lost)} snapshots were lost")


def requests(rig: Rig, clients: int, seconds: float, link: str, name: str, pack: bytes) -> None:
    until = time.perf_counter() + seconds

    def client(number: int) -> list[float]:
        connection = http.client.HTTPConnection(urlsplit(rig.url).netloc, timeout=PATIENCE_SECONDS)
        times: list[float] = []

        def ask(method: str, path: str, expected: bytes, body: bytes = b"") -> None:
            began = time.perf_counter()
            connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"})
            answer = connection.getresponse()
            content = answer.read()
            times.append(time.perf_counter() - began)
            if answer.status != 200 or expected not in content:
                raise LoadError(f"{method} {path}: {answer.status} {content[:200]!r}")

        for turn in range(200):
            # A pack's name is its hash, so each upload goes to a Nest of its own.
            folder = f"nests/{number:016x}{turn:016x}/packs/"
            ask("PUT", f"/v1/files/{folder}{name}", b"{}", pack)
            ask("GET", f"/v1/files?prefix={folder}", name.encode())
            ask("GET", f"/v1/files/{folder}{name}", pack)
            ask("GET", link, b"The seed")
            ask("GET", link.replace("/a/", "/h/"), b"The seed")
            if time.perf_counter() > until:
                break
        connection.close()
        return times

    together("requests", clients, client)


def load(rig: Rig, clients: int, seconds: float) -> None:
    store = rig.folder / "store"
    server = subprocess.Popen(
        [rig.binary, "serve", "--listen", "127.0.0.1:0", "--store", store],
        env=rig.environment("server"),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    try:
        greeting = server.stdout.readline() if server.stdout else ""
        if not greeting.startswith("Listening on "):
            raise LoadError("the server did not start")
        rig.url = greeting.split()[2].rstrip(",")
        link = seed(rig)
        largest = max(store.glob("nests/*/packs/*"), key=lambda p: p.stat().st_size)
        pack = largest.read_bytes()
        print(f"clients: {clients}")
        pushes(rig, clients)
        requests(rig, clients, seconds, link, largest.name, pack)
    finally:
        server.terminate()
        _, status, usage = os.wait4(server.pid, 0)
    if status != 0:
        raise LoadError(f"the server ended with the wait status {status}")
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(f"server's peak memory: {peak:.0f} MiB\nno error, nothing lost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the nests binary")
    parser.add_argument("--clients", type=int, default=100, help="1 to 500")
    parser.add_argument("--seconds", type=float, default=10, help="of requests")
    args = parser.parse_args()
    if not 1 <= args.clients <= 500:
        parser.error("--clients is from 1 to 500")
    with tempfile.TemporaryDirectory(prefix="nests-load-") as folder:
        try:
            load(Rig(args.binary.resolve(), Path(folder)), args.clients, args.seconds)
        except (LoadError, OSError, subprocess.TimeoutExpired) as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
