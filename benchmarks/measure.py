"""Timing, and printing results as Markdown."""

import json
import logging
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

THREADS = 2
logging.getLogger("sortal").setLevel(logging.ERROR)


def timed(work: Callable, repeats: int = 1):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


# A child starts with its parent's peak memory, so a small process stands between.
_LAUNCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def command(*arguments, stdin: str = "") -> tuple[float, float, str]:
    """Run sortal. Give its seconds, its peak memory in MB and its output."""
    with tempfile.NamedTemporaryFile("r") as usage:
        launch = [sys.executable, "-S", "-c", _LAUNCH, usage.name, sys.executable, "-m", "sortal"]
        run = subprocess.run(
            launch + list(map(os.fspath, arguments)), input=stdin, capture_output=True, text=True
        )
        if run.returncode:
            raise RuntimeError(run.stderr)
        seconds, kilobytes = map(float, usage.read().split())
    return seconds, kilobytes / 1000, run.stdout


@dataclass
class Server:
    url: str

    def ask(self, path: str, body: dict | None = None) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + path, body and json.dumps(body).encode()) as answer:
            return answer.read().decode()


@contextmanager
def listening(start: list) -> Iterator[Server]:
    """Run a server whose command ends in its port, from when it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Server(f"http://127.0.0.1:{port}")
    process = subprocess.Popen([*start, str(port)], stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError):
                server.ask("/health")
                break
            time.sleep(0.2)
        yield server
    finally:
        process.kill()
        process.wait()


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / 1e6


def accuracy(truth, predicted) -> float:
    return 100 * float(np.mean(np.array(truth) == np.array(predicted)))


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells) -> None:
    def shown(cell) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"

    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def main(*parts: Callable) -> None:
    """Run the parts named on the command line, or all of them."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
