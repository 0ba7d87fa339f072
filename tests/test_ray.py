"""A real Ray cluster of two nodes, on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
from samples import SAVED, table, topics

import sortal
from sortal import SortalError
from sortal.cluster.connect import Cluster, _divided, private_environment

START = """
import sys
from ray.cluster_utils import Cluster
small = {"num_cpus": 1, "object_store_memory": 200_000_000}
cluster = Cluster(True, head_node_args={**small, "include_dashboard": False})
cluster.add_node(**small)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    environment = os.environ | private_environment(tmp_path_factory.mktemp("home"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", START], env=environment, **pipes) as process:
        process.address, process.environment = process.stdout.readline().strip(), environment
        assert process.address.startswith("127.0.0.1:")
        yield process


def on(cluster, *arguments):
    command = [sys.executable, "-m", "sortal", *map(str, arguments), "--ray", cluster.address]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=cluster.environment)


def kill_one(cluster, title):
    """Only among this cluster's own processes."""
    for process in psutil.Process(cluster.pid).children(recursive=True):
        if title in " ".join(process.cmdline()):
            return os.kill(process.pid, signal.SIGKILL)
    raise AssertionError(f"no {title} is running")


def test_prediction_matches_a_local_run_though_a_worker_is_killed(cli, cluster):
    Path("parts").mkdir()
    for number in range(6):
        rows = {"id": range(number * 6_000, (number + 1) * 6_000), "text": topics(6_000, number)[0]}
        pl.DataFrame(rows).write_parquet(f"parts/{number}.parquet")
    job = "predict", SAVED / "1-transformer", "parts", "--top", 2, "-o"
    run = on(cluster, *job, "ray.jsonl")
    while not any(draft.stat().st_size for draft in Path().glob(".sortal-*")):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.02)
    kill_one(cluster, "MapWorker")
    assert run.poll() is None and run.wait() == 0, run.stderr.read()
    cli(*job, "local.jsonl")
    assert Path("ray.jsonl").read_bytes() == Path("local.jsonl").read_bytes()
    for process in psutil.Process(cluster.pid).children(recursive=True):
        listening = [own.laddr.ip for own in process.net_connections() if own.status == "LISTEN"]
        assert all(address.endswith("127.0.0.1") for address in listening), process.cmdline()


def test_training_recovers_from_a_lost_worker_and_matches_one_process(cli, write, cluster, encoder):
    data, new = write("a.csv", table(*topics(400, noise=0.1))), topics(500, seed=1)
    job = "train", data, "--encoder", encoder, "--epochs", 8, "--learning-rate", 3e-3, "-o"
    run = on(cluster, *job, "ray", "--workers", 2)
    while not Path("ray.checkpoint").exists():
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.02)
    kill_one(cluster, "RayTrainWorker")
    notes = run.stderr.read()
    assert run.wait() == 0 and "A worker was lost" in notes, notes
    cli(*job, "local")
    shared, alone = sortal.load("ray"), sortal.load("local")
    assert shared.score(*new) == pytest.approx(alone.score(*new), abs=0.01)
    losses = [[step["loss"] for step in model.history_] for model in (shared, alone)]
    assert len(losses[0]) == len(losses[1]) and losses[0][:9] == pytest.approx(
        losses[1][:9], abs=0.02
    )


def test_bad_input_on_a_local_cluster_is_the_usual_error(write, tickets_model):
    data = write("a.csv", b"text\n" + b"my refund is late\n" * 400_000 + b"caf\xe9\n")
    command = [sys.executable, "-m", "sortal", "predict", tickets_model, data, "-o", "out.csv"]
    run = subprocess.run([*command, "--ray", "local"], capture_output=True, text=True)
    assert run.returncode == 2 and "line 400,002" in run.stderr and "Traceback" not in run.stderr
    assert not Path("out.csv").exists()


def test_workers_share_the_cluster_out():
    nodes = [{"CPU": 8}, {"CPU": 8}]
    assert _divided(nodes, None) == Cluster(16, 1, False) and _divided(nodes, 3).threads == 4
    assert _divided([{"CPU": 8, "GPU": 2}], None) == Cluster(2, 1, True)
    with pytest.raises(SortalError, match="too few"):
        _divided(nodes, 17)


def test_what_does_not_apply(cli, tickets_model):
    assert "every node" in cli("predict", tickets_model, "--ray", "local", status=2).err
    assert "add --ray" in cli("predict", tickets_model, "--workers", 2, status=2).err
