"""The one training loop: AdamW, warm-up and decay, validation, early stopping and checkpoints."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace

import numpy as np
import torch

from sortal.encoders.choice import device
from sortal.errors import SortalError
from sortal.models.base import Lesson, Step, diverged
from sortal.neural import hardware
from sortal.neural.checkpoint import Checkpoint
from sortal.neural.exercise import Exercise
from sortal.neural.interrupt import deferred_interrupt
from sortal.neural.team import ALONE, Team

log = logging.getLogger(__name__)

WARM_UP = 0.1
WEIGHT_DECAY = 0.01
CLIP = 1.0
BALANCE_POWER, MOST_BALANCE = 0.3, 4
LEAST_CHECKS, PATIENCE = 4, 3
CHECKPOINT_SECONDS = 60.0  # And at each validation, unless those come very quickly.
MOST_TOKENS = {"cpu": 2_048}  # In one forward pass. More would leave a CPU's cache.


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    head: list[torch.nn.Parameter] = field(default_factory=list)  # New, so learning faster.
    head_boost: float = 10.0
    keep_start: bool = False  # The starting weights are a candidate too.


@dataclass
class _State:
    """What a checkpoint holds beside the weights and the optimizer."""

    steps: int = 0
    seconds: float = 0.0  # Of the clock, since the run began.
    working: float = 0.0  # Of those, spent on steps.
    tokens: int = 0
    done: float = 0.0
    checks: int = 0
    stale_checks: int = 0
    best_accuracy: float = -1.0
    best_step: int = 0
    best: dict[str, torch.Tensor] = field(default_factory=dict)
    history: list[tuple] = field(default_factory=list)


class Loop:
    def __init__(
        self, exercise: Exercise, lesson: Lesson, recipe: Recipe, team: Team = ALONE
    ) -> None:
        self.exercise, self.lesson, self.recipe = exercise, lesson, recipe
        self.network = exercise.network.to(device())
        self.learning = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        self.optimizer = torch.optim.AdamW(self._groups(), fused=True)
        scaled = hardware.half_precision() == torch.float16
        self.scaler = torch.amp.GradScaler(device(), enabled=scaled)
        self.most_tokens = MOST_TOKENS.get(device(), 65_536)
        self.rows = lesson.plan.first.train
        self.weights = lesson.examples.balanced_weights(self.rows, BALANCE_POWER, MOST_BALANCE)
        self.answerable = lesson.examples.targets.sizes > 0
        self.state, self.team = _State(), team

    def _groups(self) -> list[dict]:
        groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
        for parameter in self.learning.values():
            new = any(parameter is own for own in self.recipe.head)
            decay = WEIGHT_DECAY if parameter.ndim > 1 else 0.0  # None on biases and norms.
            groups.setdefault((self.recipe.head_boost if new else 1.0, decay), []).append(parameter)
        return [{"params": own, "boost": b, "weight_decay": d} for (b, d), own in groups.items()]

    @property
    def seconds_per_token(self) -> float:
        return self.state.working / max(self.state.tokens, 1)

    def run(self, reserve: Callable[[float], float]) -> list[Step]:
        """Train, leaving the best weights. `reserve` maps seconds per token to the time that the
        caller needs afterwards."""
        checkpoint = Checkpoint(self.lesson)
        if snapshot := checkpoint.load():
            self.restore(snapshot)
            log.info("Resuming after step %d.", self.state.steps)
        (self.lesson.runner or Loop.train)(self, reserve, checkpoint.save)
        return self._finish()

    def train(self, reserve: Callable[[float], float], save: Callable[[dict], None]) -> None:
        """Take the steps that remain. Every member of the team runs this in step."""
        state, recipe, seed = self.state, self.recipe, self.lesson.settings.seed
        began = time.monotonic() - state.seconds
        # A resumed run shares the first one's span.
        span = self.team.agree(self.lesson.deadline - time.monotonic())
        epochs = (np.random.default_rng([seed, epoch]) for epoch in range(recipe.epochs))
        batches = [
            b for r in epochs for b in self.exercise.batches(self.rows, recipe.batch_size, r)
        ]
        checks, saved = max(LEAST_CHECKS, recipe.epochs), time.monotonic()
        if recipe.keep_start and not state.steps and len(self._watched(span)):
            self._keep_if_best(self._validate(self._watched(span))[1], 0)
        with deferred_interrupt() as interrupted:
            while state.done < 1 and state.stale_checks < PATIENCE:
                soon = state.seconds + state.seconds / max(state.steps, 1)
                clock = soon / max(span - reserve(self.seconds_per_token), 1e-9)
                finishing = interrupted.is_set() and self.lesson.stoppable
                clock = 1 if finishing else self.team.agree(clock)
                done = min(max(state.done, (state.steps + 0.5) / len(batches), clock), 1)
                self._step(
                    batches[state.steps], done, (state.steps + 1) * recipe.epochs / len(batches)
                )
                state.done = 1 if state.steps == len(batches) else done
                if checking := state.done * checks >= state.checks + 1:
                    state.checks = int(state.done * checks)
                    self._check(self._watched(span))
                state.seconds = time.monotonic() - began
                self.lesson.watcher.progress("Training", state.done)
                due = saved + CHECKPOINT_SECONDS / (30 if checking else 1)
                stopping = interrupted.is_set() and not self.lesson.stoppable
                if stopping or time.monotonic() > due:
                    save(self.snapshot())
                    saved = time.monotonic()
                if stopping:
                    if self.lesson.checkpoint:
                        log.warning("Stopped. The same command with --resume goes on from here.")
                    raise KeyboardInterrupt
        if interrupted.is_set():
            log.warning("Stopped. Finishing the best model so far; Ctrl-C again skips this one.")

    def _step(self, rows: np.ndarray, done: float, epoch: float) -> None:
        state, began = self.state, time.monotonic()
        rate = self.recipe.learning_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["boost"]
        self.network.train()
        loss, accuracy = self._measure(rows, learn=True)
        if not math.isfinite(loss):
            raise diverged()
        self.team.add_gradients(self.learning.values())
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.learning.values(), CLIP, foreach=device() != "mps")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        seconds = time.monotonic() - began
        state.steps += 1
        state.working += seconds
        state.history.append(astuple(Step(epoch, seconds, loss, accuracy)))

    def _measure(self, rows: np.ndarray, learn: bool) -> tuple[float, float]:
        """Mean loss and accuracy. Out of memory, it starts again in smaller parts."""
        own = rows[self.team.rank :: self.team.size]
        while True:
            try:
                total, hits = self.team.total(*self._accumulate(own, learn))
                return total / len(rows), hits / max(int(self.answerable[rows].sum()), 1)
            except RuntimeError as error:
                if not hardware.out_of_memory(error):
                    raise
            if self.most_tokens <= self.exercise.lengths[own].min():
                raise SortalError("One example does not fit in memory.", "a lower --max-length")
            self.most_tokens = min(self.most_tokens, int(self.exercise.tokens[own].sum())) // 2
            log.info("Out of memory: adding up gradients, %d tokens at a time.", self.most_tokens)

    def _accumulate(self, rows: np.ndarray, learn: bool) -> tuple[float, float]:
        self.optimizer.zero_grad()
        # Seeded by step, so that a resumed run draws what an unbroken one would.
        seeds = self.lesson.settings.seed, self.state.steps * learn, 1 + self.team.rank
        random = np.random.default_rng(seeds)
        hardware.reseed(int(random.integers(2**62)))
        total, hits = 0.0, 0
        for part in self.exercise.parts(rows, self.most_tokens) if len(rows) else ():
            with torch.set_grad_enabled(learn):
                losses, right, tokens = self.exercise.losses(part, random)
            if learn:
                self.state.tokens += tokens
                weighted = losses * losses.new_tensor(self.weights[part].tolist())
                self.scaler.scale(weighted.sum() / self.recipe.batch_size).backward()
            total, hits = total + float(losses.detach().sum()), hits + right
        return total, hits

    def _watched(self, span: float) -> np.ndarray:
        """The held-out rows to check on. There are few enough to cost a few per cent of the run."""
        held = np.random.default_rng(self.lesson.settings.seed).permutation(
            self.lesson.plan.first.held
        )
        held = held[self.answerable[held]]
        hurried = math.isfinite(span) and device() == "cpu"
        most = max(200, 0 if hurried else len(self.rows) // 20)
        most = min(most, max(32, int(span * 40 / self.exercise.tokens.mean()))) if hurried else most
        return held[:most][np.argsort(self.exercise.lengths[held[:most]], kind="stable")]

    def _validate(self, rows: np.ndarray) -> tuple[float, float]:
        self.network.eval()
        return self._measure(rows, learn=False)

    def _check(self, rows: np.ndarray) -> None:
        state, history = self.state, self.history
        since = max(
            (n + 1 for n, step in enumerate(history) if step.valid_loss is not None), default=0
        )
        recent = np.array([(step.seconds, step.loss, step.accuracy) for step in history[since:]])
        if len(rows):
            loss, accuracy = self._validate(rows)
            if not math.isfinite(loss):
                raise diverged()
            history[-1] = replace(history[-1], valid_loss=loss, valid_accuracy=accuracy)
            state.history[-1] = astuple(history[-1])
            # Only once the training rows are learned by heart is a plateau the end.
            stale = accuracy <= state.best_accuracy and recent[:, 2].mean() > max(accuracy, 0.98)
            state.stale_checks = state.stale_checks + 1 if stale else 0
            noise = math.sqrt(accuracy * (1 - accuracy) / len(rows))
            self._keep_if_best(accuracy, noise if state.best_step else 0)
        seconds, (loss, accuracy) = recent[:, 0].sum(), recent[:, 1:].mean(axis=0)
        self.lesson.watcher.step(
            replace(history[-1], seconds=seconds, loss=loss, accuracy=accuracy)
        )

    def _keep_if_best(self, accuracy: float, noise: float) -> None:
        """Later weights have seen more, so they win unless they are worse by more than `noise`."""
        state = self.state
        if accuracy > state.best_accuracy - noise or (
            accuracy == state.best_accuracy and state.best_step
        ):
            state.best = {
                name: own.detach().to("cpu", copy=True) for name, own in self.learning.items()
            }
            state.best_step = state.steps
        state.best_accuracy = max(accuracy, state.best_accuracy)

    @property
    def history(self) -> list[Step]:
        return [Step(*values) for values in self.state.history]

    def _finish(self) -> list[Step]:
        state, history = self.state, self.history
        first, *later = (step.loss for step in history)
        shares = self.lesson.examples.label_counts() / len(self.lesson.examples)
        blew_up = np.median(sorted(later)[-5:] or [0]) > 3 * first + 1
        if blew_up and state.best_accuracy < shares.max(initial=0) + 0.1:
            raise diverged()
        if state.best and state.best_step != state.steps:
            self.network.load_state_dict(state.best, strict=False)
            if state.best_step:
                log.info(
                    "Kept the best weights, from epoch %.3g.", history[state.best_step - 1].epoch
                )
            else:
                log.warning("Training did not beat the starting weights, so those are kept.")
        self.network.zero_grad()
        self.network.eval()
        return history

    def snapshot(self) -> dict:
        weights = {name: own.detach() for name, own in self.learning.items()}
        tools = {"optimizer": self.optimizer.state_dict(), "scaler": self.scaler.state_dict()}
        return {"state": vars(self.state), "weights": weights, **tools}

    def restore(self, snapshot: dict) -> None:
        self.state = _State(**snapshot["state"])
        self.network.load_state_dict(snapshot["weights"], strict=False)
        self.optimizer.load_state_dict(snapshot["optimizer"])
        if snapshot["scaler"]:
            self.scaler.load_state_dict(snapshot["scaler"])
