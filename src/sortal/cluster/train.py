"""The training loop on Ray Train. Each step's batch is shared out, and its gradients added up.

The caller prepares the network and exports it. Checkpoints come back to it through an actor on its
own node, so the workers need no shared disk.
"""

import io
import logging
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ray
import torch
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sortal.cluster.connect import Cluster
from sortal.errors import SortalError, count, excerpt
from sortal.models.base import Watcher
from sortal.neural import hardware
from sortal.neural.loop import Loop
from sortal.neural.team import Team

log = logging.getLogger(__name__)

MOST_FAILURES = 3


class _Desk:
    """Holds the latest checkpoint for workers that restart, and their news for the caller."""

    def __init__(self, snapshot: bytes, deadline: float) -> None:
        self.snapshot, self.deadline = snapshot, deadline
        self.span: float | None = None
        self.news: list[tuple[str, tuple]] = []

    def start(self, leading: bool) -> tuple[bytes, float]:
        if leading and self.span is not None:
            self.news.append(("restart", ()))
        if leading and self.span is None:
            self.span = self.deadline - time.monotonic()
        return self.snapshot, self.span or 0

    def tell(self, kind: str, *values: Any) -> None:
        self.snapshot = values[0] if kind == "save" else self.snapshot
        self.news.append((kind, values))

    def collect(self) -> list[tuple[str, tuple]]:
        news, self.news = self.news, []
        return news


def _dumped(snapshot: dict) -> bytes:
    torch.save(snapshot, buffer := io.BytesIO())
    return buffer.getvalue()


def _loaded(snapshot: bytes) -> dict:
    return torch.load(io.BytesIO(snapshot), map_location="cpu", weights_only=True)


def _work(given: dict[str, Any]) -> None:
    (exercise, lesson, recipe, reserve), desk = ray.get(given["job"]), given["desk"]
    team = Team(torch.distributed.get_rank(), torch.distributed.get_world_size())

    def tell(kind: str, *values: Any) -> Any:
        return [] if team.rank else desk.tell.remote(kind, *values)

    def save(snapshot: dict) -> None:
        if not team.rank:
            ray.get(tell("save", _dumped(snapshot)))

    snapshot, span = ray.get(desk.start.remote(not team.rank))
    watcher = Watcher(lambda *now: tell("progress", *now), lambda step: tell("step", step))
    with hardware.borrowed(lesson.settings):
        lesson = replace(lesson, watcher=watcher, deadline=time.monotonic() + span)
        loop = Loop(exercise, lesson, recipe, team)
        loop.restore(_loaded(snapshot))
        try:
            loop.train(reserve, save)
            save(loop.snapshot())
        except SortalError as error:  # Trying again would not help.
            ray.get(desk.tell.remote("fault", error))


def train(
    cluster: Cluster, loop: Loop, reserve: Callable[[float], float], save: Callable[[dict], None]
) -> None:
    """Stands in for `Loop.train`."""
    from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.torch import TorchTrainer

    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    watcher, faults = loop.lesson.watcher, list[Exception]()
    settings = replace(loop.lesson.settings, threads=cluster.threads)
    lesson = replace(loop.lesson, settings=settings, watcher=Watcher(), runner=None)
    loop.network.cpu()
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    desk: Any = ray.remote(_Desk).options(num_cpus=0, scheduling_strategy=here)
    desk = desk.remote(_dumped(loop.snapshot()), lesson.deadline)

    def keep(snapshot: bytes) -> None:
        loop.restore(_loaded(snapshot))
        save(loop.snapshot())

    hear: dict[str, Callable[..., None]] = {
        "progress": watcher.progress,
        "step": watcher.step,
        "save": keep,
        "fault": faults.append,
        "restart": lambda: log.warning("A worker was lost. Going on from the last checkpoint."),
    }

    def listen() -> None:
        last = False
        while not last:
            last = ended.wait(0.3)
            try:
                for kind, values in ray.get(desk.collect.remote()):
                    hear[kind](*values)
            except Exception as error:  # Such as a full disk.
                faults.append(error)

    log.info("Training on %s.", count(cluster.workers, "Ray worker"))
    ended, listener = threading.Event(), threading.Thread(target=listen, daemon=True)
    listener.start()
    usual = signal.getsignal(signal.SIGINT)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            job = ray.put((loop.exercise, lesson, loop.recipe, reserve))
            TorchTrainer(
                _work,
                train_loop_config={"job": job, "desk": desk},
                scaling_config=ScalingConfig(
                    num_workers=cluster.workers,
                    use_gpu=cluster.gpus,
                    resources_per_worker={"CPU": cluster.threads},
                ),
                run_config=RunConfig(
                    storage_path=scratch, failure_config=FailureConfig(MOST_FAILURES)
                ),
            ).fit()
    except TrainingFailedError as error:
        cause = excerpt(str(error).strip().splitlines()[-1], 300)
        raise ChildProcessError(f"Training on Ray failed again and again: {cause}") from None
    except SystemExit:  # Ray Train takes Ctrl-C over, and would exit as if all were well.
        log.warning("The same command with --resume goes on from the last checkpoint.")
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, usual)
        ended.set()
        listener.join()
    if faults:
        raise faults[0]
