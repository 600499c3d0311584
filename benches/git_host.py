"""Counts what nests asks of a git host with few and with 100,000 refs, and times it over a 100 ms round trip.

python3 benches/git_host.py target/release/nests
"""

import os
import queue
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROUND_TRIP = 0.1
RUNS = 5


class Host:
    """`git daemon` behind a line with a delay, on loopback."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.connections = 0
        self.bytes = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"git://127.0.0.1:{self.listener.getsockname()[1]}/origin.git"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            self.connections += 1
            threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        time.sleep(ROUND_TRIP)  # TCP's handshake
        ours, theirs = socket.socketpair()
        options = ["--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"]
        with theirs:
            subprocess.Popen(
                ["git", "daemon", *options, f"--base-path={self.root}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
            )
        threading.Thread(target=self.relay, args=(client, ours), daemon=True).start()
        self.relay(ours, client)

    def relay(self, source: socket.socket, target: socket.socket) -> None:
        under_way: queue.Queue[tuple[float, bytes]] = queue.Queue()
        threading.Thread(target=deliver, args=(under_way, target), daemon=True).start()
        data = b"start"
        while data:
            try:
                data = source.recv(1 << 16)
            except OSError:
                data = b""
            self.bytes += len(data)
            under_way.put((time.monotonic() + ROUND_TRIP / 2, data))


def deliver(under_way: queue.Queue[tuple[float, bytes]], target: socket.socket) -> None:
    try:
        while True:
            due, data = under_way.get()
            time.sleep(max(0.0, due - time.monotonic()))
            if not data:
                target.shutdown(socket.SHUT_WR)
                return
            target.sendall(data)
    except OSError:
        return


def measure(root: Path, nests: Path, refs: int) -> None:
    env = {"PATH": f"{nests.parent}:{os.environ['PATH']}", "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}

    def sh(script: str) -> str:
        done = subprocess.run(
            ["sh", "-ec", script], cwd=root, env=env, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"{script}: {done.stderr}")
        return done.stdout

    host = Host(root)
    commit = sh(f"""git config --global user.name Bench; git config --global user.email bench@example.com
        git init -q --bare -b main origin.git; git init -q -b main a; cd a; git remote add origin {host.url}
        git commit -q --allow-empty -m first; git push -qu origin main; git rev-parse HEAD
        nests init --remote origin --encrypt >/dev/null; echo work > work; nests snapshot -m work >/dev/null
        nests push >/dev/null""").strip()
    (root / "origin.git/packed-refs").write_text(
        "".join(f"{commit} refs/pull/{n}/head\n" for n in range(refs))
    )
    sh("git -C origin.git pack-refs --all")
    cases = {
        "nests status": (":", "cd a; nests status"),
        "nests push": ("cd a; echo more >> work; nests snapshot -m more", "cd a; nests push"),
        "cold nests resume": (f"rm -rf b; git clone -q {host.url} b", "cd b; nests resume"),
        "git push": ("cd a; git commit -q --allow-empty -m more", "cd a; git push -q"),
        "git fetch": ("cd a; git commit -q --allow-empty -m more; git push -q", "cd b; git fetch -q"),
    }
    for name, (before, timed) in cases.items():
        seconds = []
        for _ in range(RUNS):
            sh(before)
            host.connections = host.bytes = 0
            start = time.monotonic()
            sh(timed)
            seconds.append(time.monotonic() - start)
        median = statistics.median(seconds)
        print(
            f"{refs} refs, {name}: {median:.2f} s, {host.connections} connections, {host.bytes / 1000:.0f} kB"
        )


def main() -> None:
    for refs in (0, 100_000):
        with tempfile.TemporaryDirectory() as root:
            measure(Path(root), Path(sys.argv[1]).resolve(), refs)


if __name__ == "__main__":
    main()
