"""A predictor as the routes see it: checked items in, an answer for each out."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sortal.data.examples import Task
from sortal.data.questions import Question, Questions
from sortal.data.texts import Texts
from sortal.decide.calibrate import logit
from sortal.errors import SortalError
from sortal.serve.batcher import Batcher
from sortal.trained.predictor import Predictor

EXPLAINED_SHARE = 32  # An encoder reads a text many times to explain it, so fewer are allowed.


@dataclass(frozen=True)
class Answer:
    prediction: Any
    confidence: float | None
    probabilities: np.ndarray  # Per label, or per candidate.


class Service:
    def __init__(self, predictor: Predictor, max_batch: int, threads: int) -> None:
        self.predictor, self.max_batch = predictor, max_batch
        self.asking = predictor.task is Task.QUESTION
        # A quick model's cost is per batch. An encoder's is per text, so each core has a lane.
        size, lanes = (256, 1) if predictor.model.quick else (4, threads)
        self.threads = threads if self.asking else 1
        self._answers = Batcher(self._answer, size, lanes)
        self._explanations = Batcher(self._explain, 1, 1)

    def warm(self) -> None:
        """Load kernels and sessions, through every path that a request can take."""
        text = "Warming <b>up</b>, 準備"
        items = [Question(text, [text, "up"]) if self.asking else text]
        self._answer(items)
        self._explain(items)

    def _answer(self, items: list[Any]) -> list[Answer]:
        made = self.predictor.predict((Questions if self.asking else Texts).of(items), self.threads)
        each = self.predictor.answers(made, items), made.confidence.tolist(), made.blank.tolist()
        return [
            Answer(prediction, None if blank else confidence, row[~np.isnan(row)])
            for prediction, confidence, blank, row in zip(*each, made.probabilities, strict=True)
        ]

    def _explain(self, items: list[Any]) -> list[dict[str, Any]]:
        found = (self.predictor.explain(item, self.threads) for item in items)
        return [
            {"spans": list(map(vars, each.spans))}
            | ({"attention": asdict(each.attention)} if each.attention else {})
            for each in found
        ]

    def _check(self, items: list[Any], most: int) -> None:
        if items and isinstance(items[0], Question) != self.asking:
            does = (
                "ranks a question's candidates" if self.asking else "sorts texts, and cannot rank"
            )
            raise SortalError(f"This model {does}.")
        size = sum(len(item.candidates) for item in items) if self.asking else len(items)
        if size > most:
            raise SortalError(f"The batch of {size:,} texts is past the limit of {most:,}.")

    async def answers(self, items: list[Any]) -> list[Answer]:
        self._check(items, self.max_batch)
        return await self._answers(items)

    async def explanations(self, items: list[Any]) -> list[dict[str, Any]]:
        fewer = 1 if self.predictor.model.quick else EXPLAINED_SHARE
        self._check(items, max(self.max_batch // fewer, 1))
        return await self._explanations(items)

    def ranked(self, answer: Answer, top: int | None, raw: bool = False) -> list[tuple[int, float]]:
        """Labels or candidates by number, best first. A `raw` score is the calibrated logit."""
        scores, order = answer.probabilities, np.argsort(-answer.probabilities, kind="stable")[:top]
        if raw:
            scores = (
                np.log(scores.clip(1e-300)) if self.predictor.task is Task.ONE else logit(scores)
            )
        return list(zip(order.tolist(), scores[order].tolist(), strict=True))
