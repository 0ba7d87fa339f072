"""`--time` alone: train `fast`, spend the rest on what should help, and keep what does."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sortal import extras
from sortal.data.examples import Task
from sortal.decide.blend import Trial
from sortal.decide.deciders import DECIDERS
from sortal.encoders.choice import device, encoder_for, small_encoder_for
from sortal.errors import SortalError
from sortal.models.bag import Bag
from sortal.models.base import Fitted, Lesson
from sortal.models.embed import Embed
from sortal.models.fast import Fast
from sortal.models.network import fetched
from sortal.models.transformer import Transformer
from sortal.trained.cascade import Candidate, Cascade, Member

log = logging.getLogger(__name__)

LEAST_TO_FINE_TUNE = 1_500  # Rows. With fewer, one held-out fold could not show a gain.
EMBEDDING_SHARE = 0.25  # Of the time, at most, when fine-tuning is to follow.
# Measured in the time of the same matrix products done by NumPy, per token.
EMBEDDING_COST, TRAINING_COST = 0.6, 2.5
FAST_VARIANTS: dict[str, dict[str, Any]] = {
    "fast, word pieces": {"pieces": range(3, 6)},
    "fast, looser fit": {"cost": 0.3},
    "fast, closer fit": {"cost": 4.0},
}


@dataclass(frozen=True)
class _Entry:
    fitted: Fitted
    member: Member
    candidate: Candidate


@dataclass(frozen=True)
class _Forecast:
    """Seconds that an encoder is expected to take on this machine, with these texts."""

    converting: float  # Loading, exporting and saving it.
    per_text: float  # At the speed of plain matrix products.

    @classmethod
    def of(cls, folder: Path, lesson: Lesson) -> "_Forecast":
        config = json.loads((folder / "config.json").read_bytes())
        layers, width = config.get("num_hidden_layers", 12), config.get("hidden_size", 768)
        left, right = np.ones((128, width), "f"), np.ones((width, 4 * width), "f")
        timings = []
        for _ in range(12):
            began = time.perf_counter()
            left @ right
            timings.append(time.perf_counter() - began)
        per_token = 3 * layers * float(np.median(timings)) / len(left)
        tokens = (lesson.examples.inputs.sizes / 4 + 2).clip(max=256 if layers <= 6 else 128)
        table = config.get("vocab_size", 0) * width
        return cls(8 + 1.5 * layers + table / 7e6, per_token * tokens.mean())


class _Climb:
    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.entries = lesson, list[_Entry]()

    @property
    def left(self) -> float:
        """Seconds, less those that combining and saving will take."""
        cells = len(self.lesson.plan.held) * len(self.lesson.examples.labels)
        return self.lesson.deadline - time.monotonic() - 1 - min(cells / 1e5, 6)

    def attempt(self, name: str, fit: Callable[[Lesson], Fitted], seconds: float) -> None:
        began, examples = time.monotonic(), self.lesson.examples
        fitted = fit(replace(self.lesson, deadline=began + seconds, stoppable=True))
        held, learned = (examples.targets.take(rows) for rows in (fitted.held, fitted.learned))
        even = np.ones(len(examples.labels))
        decider = DECIDERS[examples.task].fit(fitted.held_scores, held, learned, even)
        right = held.equals(decider.decide(fitted.held_scores).chosen)
        size = sum(map(len, fitted.model.to_parts().files.values()))
        speed = self._speed(fitted)
        accuracy = float(right.mean()) if len(held) else None
        found = Candidate(name, len(held), accuracy, size / 1e6, speed, time.monotonic() - began)
        self.entries.append(_Entry(fitted, Member(fitted.model, decider), found))
        if accuracy is not None:
            log.info("%s: %.1f%% of %s held-out rows.", name, 100 * accuracy, f"{len(held):,}")

    def _speed(self, fitted: Fitted) -> float:
        inputs, threads = self.lesson.examples.inputs, self.lesson.settings.thread_count
        rows = np.linspace(0, len(inputs) - 1, 2_000 if fitted.model.quick else 24, dtype=int)
        sample = inputs.take(rows[: max(2, np.searchsorted(inputs.sizes[rows].cumsum(), 2e6))])
        fitted.model.score(inputs.take(rows[:1]), threads)
        began = time.perf_counter()
        fitted.model.score(sample, threads)
        return len(sample) / (time.perf_counter() - began)

    def with_encoders(self) -> bool:
        """Embed and fine-tune as the time allows. False if no encoder could be tried."""
        inputs, rows = self.lesson.examples.inputs, len(self.lesson.plan.train)
        if not extras.has("transformer"):
            log.warning(
                "With the extra sortal[transformer], the time could also go to pretrained "
                'encoders, which usually gain a point or more: pip install ".[transformer]"'
            )
            return False
        if self.left < 15:
            log.info("With a minute or more, the time could also go to pretrained encoders.")
            return False
        small, (tuned, _) = small_encoder_for(inputs), encoder_for(inputs)
        try:
            self.lesson, folder = fetched(self.lesson, small)
            self.lesson, _ = fetched(self.lesson, tuned)
        except SortalError as error:
            fault = str(error).partition("\n")[0]
            log.warning("%s. An encoder usually gains a point or more.", fault.rstrip("."))
            return False
        forecast = _Forecast.of(folder, self.lesson)
        embedding = forecast.converting + rows * forecast.per_text * EMBEDDING_COST
        # Fine-tuning takes a few thousand examples to get anywhere.
        training = 0 if device() != "cpu" else 3_000 * forecast.per_text * TRAINING_COST
        tuning = 2 * forecast.converting + training if rows >= LEAST_TO_FINE_TUNE else np.inf
        if self.left < 1.25 * forecast.converting:
            log.info("An encoder for these texts would need a longer --time.")
            return False
        if self.left < 2 * tuning or embedding < EMBEDDING_SHARE * self.left:
            self.attempt("embed", Embed.fit, self.left)
        if self.left > tuning:
            self.attempt("transformer", Transformer.fit, self.left)
        return True

    def without_encoders(self) -> None:
        fits: dict[str, Any] = {
            name: partial(Fast.fit, **how) for name, how in FAST_VARIANTS.items()
        }
        if self.lesson.examples.inputs.sizes.sum() > 64e6:  # Pieces would take gigabytes.
            del fits["fast, word pieces"]
        for name, fit in {**fits, "bag": Bag.fit}.items():
            if self.left > 6 * self.entries[0].candidate.seconds + 2:
                self.attempt(name, fit, self.left)

    def combined(self) -> Fitted:
        examples, held = self.lesson.examples, self.lesson.plan.held
        planes = np.full((len(self.entries), len(held), len(examples.labels)), np.nan, np.float32)
        places = np.zeros(len(examples), int)
        places[held] = np.arange(len(held))
        for plane, entry in zip(planes, self.entries, strict=True):
            plane[places[entry.fitted.held]] = entry.member.evidence(entry.fitted.held_scores)
        truth = examples.targets.take(held).dense(len(examples.labels))
        slow = [not entry.fitted.model.quick for entry in self.entries]
        trial = Trial(planes, truth, examples.task is Task.SEVERAL, slow)
        blend = trial.stages()[-1]
        kept = [n for n, weight in enumerate(blend.weights) if weight or not n]
        rows = trial.covered(blend.weights)
        model = Cascade(
            [self.entries[n].member for n in kept],
            replace(blend, weights=[blend.weights[n] for n in kept]),
            [replace(e.candidate, weight=blend.weights[n]) for n, e in enumerate(self.entries)],
            float(blend.sure(planes[0]).sum() / max(len(held), 1)),
        )
        scores = trial.unbiased_scores(self.lesson.settings.seed)[rows]
        history = self.entries[kept[-1]].fitted.history
        return Fitted(model, scores, held[rows], self.lesson.plan.train, history)


def climb(lesson: Lesson) -> Fitted:
    run = _Climb(lesson)
    run.attempt("fast", Fast.fit, lesson.deadline - time.monotonic())
    try:
        if not run.with_encoders():
            run.without_encoders()
    except KeyboardInterrupt:
        log.warning("Stopped. The best model so far is kept.")
    except SortalError as error:  # Such as a diverged run. The earlier candidates stand.
        if lesson.resume:
            raise
        log.warning("A candidate failed: %s", str(error).partition("\n")[0])
    lesson.watcher.progress("Combining", 1)
    return run.combined()
