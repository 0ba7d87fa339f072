"""The server beside a plain wrapper of each peer, under wrk on loopback with 32 connections."""

import json
import pickle
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from corpora import load
from measure import command, header, listening, main, row
from peers import tfidf

SCRATCH = tempfile.TemporaryDirectory()
HERE, MODEL = Path(SCRATCH.name), Path(SCRATCH.name, "model")
SERVE = [sys.executable, "-m", "sortal", "serve", MODEL, "--port"]
SCRIPT = """
local bodies, at = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  at = at %% #bodies + 1
  return wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, bodies[at])
end
done = function(all, latency)
  local e = all.errors
  print(string.format("%%f %%f %%f %%d %%d", all.requests / all.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, e.status,
    e.connect + e.read + e.write + e.timeout))
end
"""


def _good() -> list[bytes]:
    return [json.dumps({"inputs": text}).encode() for text in load("ag_news", "test").texts]


def _load(url: str, bodies: list[bytes], seconds: int) -> list[float]:
    """Requests per second, p50 and p99 in ms, refusals, and broken connections."""
    (HERE / "bodies").write_bytes(b"\n".join(bodies))
    (HERE / "load.lua").write_text(SCRIPT % (HERE / "bodies"))
    wrk = ["wrk", "-t1", "-c32", f"-d{seconds}", "--timeout", "30", "-s", HERE / "load.lua", url]
    return list(map(float, subprocess.check_output(wrk).splitlines()[-1].split()))


def _race(model: str, peer: str, source: Path) -> None:
    rates = []
    wrapper = [sys.executable, Path(__file__).with_name("wrapper.py"), source]
    for tool, start in {f"sortal, {model}": SERVE, peer: wrapper}.items():
        with listening(start) as server:
            _load(server.url, _good(), 1)
            rate, p50, p99, *faults = _load(server.url, _good(), 8)
        rates.append(rate)
        row(tool, rate, rates[0] / rate, p50, p99, int(sum(faults)))


def throughput() -> None:
    header("server", "requests per second", "sortal's lead", "p50 ms", "p99 ms", "faults")
    train = load("ag_news", "train")
    command("train", train.write(HERE / "a.csv"), "-o", MODEL)
    (HERE / "peer").write_bytes(pickle.dumps(tfidf("ag_news").fit(train.texts, train.labels)))
    _race("fast", "scikit-learn", HERE / "peer")
    valid = "--valid", train.sample(600, skip=2_400).write(HERE / "b.csv")
    data = train.sample(2_400).write(HERE / "a.csv")
    command("train", data, *valid, "--model", "transformer", "--epochs", "1", "-o", MODEL)
    command("export", MODEL, "--to", "transformers", "-o", HERE / "export")
    quantized = json.loads((MODEL / "sortal.json").read_text())["model"]["quantized"]
    _race("transformer" + ", int8" * quantized, "pipeline", HERE / "export")


def soak() -> None:
    command("train", load("ag_news", "train").write(HERE / "a.csv"), "-o", MODEL)
    bad = [b"{", b"\xff\xfe", b'{"inputs": 1}', b'{"inputs": "\\ud800"}', b"[" * 5_000, b"{}"]
    bad.append(json.dumps({"inputs": [["a"]] * 2_000}).encode())
    bodies = [own for n, good in enumerate(_good()) for own in (good, bad[n % len(bad)])]
    header("requests so far", "by status", "broken connections", "resident MB")
    with listening(SERVE) as server:
        statuses = Counter()
        while statuses.total() < 100_000:
            broken = _load(server.url, bodies, 10)[-1]
            metrics = server.ask("/metrics")
            found = re.findall(r'_total\{route="/predict",status="(\d+)"\} (\S+)', metrics)
            statuses = Counter({status: int(float(times)) for status, times in found})
            memory = float(re.search(r"\nprocess_resident_memory_bytes (\S+)", metrics)[1]) / 1e6
            row(f"{statuses.total():,}", dict(statuses), int(broken), memory)


if __name__ == "__main__":
    main(throughput, soak)
