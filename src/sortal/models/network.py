"""What the models that predict on ONNX Runtime share."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sortal.data.questions import Inputs, Questions
from sortal.encoders.fetch import fetch
from sortal.encoders.runtime import Graph
from sortal.encoders.tokenizer import Tokenizer, Tokens
from sortal.models.base import Lesson, Model
from sortal.threads import in_order

GRAPH = "model.onnx"
LEAST_HELD = 200
# The time to score a token with the exact and the quantized graph, as shares of training on it.
EXACT_COST, QUANTIZED_COST = 0.3, 0.18
SCORING_SHARE = 0.1  # Of a time budget, for the held-out rows.


@dataclass(frozen=True)
class Network(Model):
    cheap = False

    tokenizer: Tokenizer
    graph: bytes
    outputs: int

    @property
    def quick(self) -> bool:
        return False

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.graph)

    def _run(self, sequences: Iterable[Tokens], threads: int) -> list[np.ndarray]:
        graph = self._graph

        def run(each: Tokens) -> np.ndarray:
            return graph(self.batch([each]))[0][0]

        return list(in_order(run, sequences, threads, ahead=16))

    def batch(self, sequences: list[Tokens]) -> dict[str, np.ndarray]:
        return self.tokenizer.batch(sequences)

    def score(self, inputs: Inputs, threads: int) -> np.ndarray:
        sizes, recognised = [], []

        def sequences() -> Iterator[Tokens]:
            """Tokenised on this thread while the others run the graph."""
            for row in range(len(inputs)):
                own = self.tokenizer.read(inputs, row)
                sizes.append(len(own))
                recognised.append(self.tokenizer.recognises(own))
                yield from own

        logits = np.array(self._run(sequences(), threads), np.float32).reshape(-1, self.outputs)
        if isinstance(inputs, Questions):
            return inputs.spread(logits[:, 0])
        windows = np.split(logits, np.cumsum(sizes, dtype=int))[:-1]
        scores = np.array([own.mean(axis=0) for own in windows], np.float32).reshape(
            -1, self.outputs
        )
        scores[~np.array(recognised, bool)] = np.nan
        return scores


def fetched(lesson: Lesson, name: str) -> tuple[Lesson, Path]:
    """The encoder's folder, and the lesson with any download's time given back to it."""
    lesson.watcher.progress("Loading the encoder", 0)
    began = time.monotonic()
    folder = fetch(name)
    return replace(lesson, deadline=lesson.deadline + time.monotonic() - began), folder


class Finish:
    """What follows training, and how long it takes, so that a time budget can leave room for it."""

    def __init__(self, lesson: Lesson, tokens: np.ndarray, exporting: float) -> None:
        self.held = np.random.default_rng(lesson.settings.seed).permutation(lesson.plan.first.held)
        self.tokens = np.cumsum(tokens[self.held])
        self.certifying = tokens[lesson.plan.certify].sum()
        self.exporting = exporting
        self.allowed = SCORING_SHARE * (lesson.deadline - time.monotonic())

    def rows(self, seconds_per_token: float) -> np.ndarray:
        costs = self.tokens * seconds_per_token * (EXACT_COST + QUANTIZED_COST)
        return self.held[: max(int((costs <= self.allowed).sum()), LEAST_HELD)]

    def seconds(self, seconds_per_token: float) -> float:
        held = self.tokens[: len(self.rows(seconds_per_token))].max(initial=0)
        tokens = held * (EXACT_COST + QUANTIZED_COST) + self.certifying * EXACT_COST
        return self.exporting + tokens * seconds_per_token
