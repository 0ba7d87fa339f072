"""Joining a Ray cluster, or starting one that nothing outside this machine hears of."""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortal.errors import SortalError, excerpt
from sortal.threads import cores


@dataclass(frozen=True)
class Cluster:
    workers: int
    threads: int  # For each worker.
    gpus: bool  # Whether each worker can have one.

    def predict(self, *job: Any) -> Iterator[Any]:
        from sortal.cluster.predict import predict

        return predict(self, *job)

    def train(self, *job: Any) -> None:
        from sortal.cluster.train import train

        train(self, *job)


def private_environment(home: Path) -> dict[str, str]:
    """For starting Ray on loopback, behind a new token, with no usage statistics.

    Even with those off, a head node asks cloud metadata addresses which cloud it is in, unless
    its home folder holds a launcher's file. So it gets a home of its own, with one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "RAY_AUTH_MODE": "token",  # Other users of this machine cannot run code through it.
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
        "GLOO_SOCKET_IFNAME": "lo" if Path("/sys/class/net/lo").exists() else "lo0",
    }


@contextmanager
def _setting(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables.keys() & os.environ.keys()}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[Cluster]:
    with ExitStack() as stack:
        environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
        home, own = {}, dict[str, Any]()
        if address == "local":
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            environment |= private_environment(scratch)
            home = {"HOME": environment.pop("HOME")}  # Only for Ray's processes.
            own = {"include_dashboard": False, "num_cpus": cores()}
        stack.enter_context(_setting(environment))
        import ray  # It reads the environment.

        try:
            with _setting(home):
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
        except (OSError, ValueError, RuntimeError) as error:
            raise SortalError(f"Cannot join Ray at {address}: {excerpt(error, 400)}") from None
        stack.callback(ray.shutdown)
        yield _divided([node["Resources"] for node in ray.nodes() if node["Alive"]], workers)


def _divided(nodes: list[dict[str, float]], workers: int | None) -> Cluster:
    """By default, a worker per GPU, or else per CPU. Workers share the CPUs out evenly."""
    cpus = [int(node.get("CPU", 0)) for node in nodes]
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    workers = workers or max(gpus or sum(cpus), 1)
    fitting = [n for n in range(1, max(cpus) + 1) if sum(own // n for own in cpus) >= workers]
    if not fitting:
        raise SortalError(f"The cluster has {sum(cpus)} CPUs, too few for {workers} workers.")
    return Cluster(workers, 1 if gpus >= workers else fitting[-1], gpus >= workers)
