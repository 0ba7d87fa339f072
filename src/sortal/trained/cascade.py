"""The model that `--time` builds: `fast` answers what it is sure of, and a blend does the rest."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from sortal.data.examples import Task
from sortal.data.texts import Texts
from sortal.decide.blend import Blend, evidence
from sortal.decide.deciders import DECIDERS, Decider, SeveralLabels
from sortal.models import model_class
from sortal.models.base import Fitted, Lesson, Model, Parts


@dataclass(frozen=True)
class Candidate:
    """How one model did in the climb. The scores are on its own held-out rows."""

    name: str
    rows: int
    accuracy: float | None
    megabytes: float
    texts_per_second: float
    seconds: float
    weight: float = 0.0


@dataclass(frozen=True)
class Member:
    model: Model
    decider: Decider

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        probabilities = self.decider.decide(scores).probabilities
        return evidence(probabilities, isinstance(self.decider, SeveralLabels))


@dataclass(frozen=True)
class Cascade(Model):
    name = "cascade"
    options = frozenset()

    members: list[Member]  # The first is `fast`.
    blend: Blend
    candidates: list[Candidate]
    spared: float  # The share of held-out rows that `fast` answered alone.

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        from sortal.trained.climb import climb

        return climb(lesson)

    @property
    def quick(self) -> bool:
        return all(member.model.quick for member in self.members)

    @property
    def fine_tuned(self) -> bool:
        return any(each.name == "transformer" for each in self.candidates)

    def _first(self, texts: Texts, threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first model's evidence, where it recognises nothing, and where it answers alone."""
        scores = self.members[0].model.score(texts, threads)
        first, unrecognised = self.members[0].evidence(scores), np.isnan(scores[:, 0])
        alone = self.blend.sure(first) & ~unrecognised | (len(self.members) == 1)
        return first, unrecognised, alone

    def score(self, inputs: Texts, threads: int) -> np.ndarray:
        scores, unrecognised, alone = self._first(inputs, threads)
        if len(rest := np.flatnonzero(~alone)):
            texts, planes = inputs.take(rest), [scores[rest]]
            for member in self.members[1:]:
                own = member.model.score(texts, threads)
                unrecognised[rest] &= np.isnan(own[:, 0])
                planes.append(member.evidence(own))
            scores[rest] = self.blend.mix(planes)
        scores[unrecognised] = np.nan
        return scores

    def attribute(self, text: Texts, mixes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        return self.linear.attribute(text, mixes) if self._first(text, 1)[2][0] else None

    @property
    def linear(self) -> Model:
        return self.members[0].model

    def to_parts(self) -> Parts:
        members, files = [], dict[str, bytes]()
        for number, member in enumerate(self.members):
            parts = member.model.to_parts()
            model = {"name": member.model.name, **parts.config}
            members.append({"model": model, "decider": asdict(member.decider)})
            files |= parts.files_under(str(number))
        climbed = {"candidates": list(map(asdict, self.candidates)), "spared": self.spared}
        return Parts({"members": members, "blend": asdict(self.blend), **climbed}, files)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        config, blend = parts.config, Blend(**parts.config["blend"])

        def member(prefix: str, model: dict[str, Any], decider: dict[str, Any]) -> Member:
            return Member(
                model_class(model["name"]).from_parts(parts.inner(prefix, model)),
                DECIDERS[Task.SEVERAL if blend.several else Task.ONE](**decider),
            )

        members = [member(str(n), **stored) for n, stored in enumerate(config["members"])]
        candidates = [Candidate(**each) for each in config["candidates"]]
        return cls(members, blend, candidates, config["spared"])
