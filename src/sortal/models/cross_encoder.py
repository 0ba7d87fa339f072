"""`cross-encoder`: an encoder that reads a question and a candidate together."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sortal import extras
from sortal.data.examples import Task
from sortal.data.questions import Inputs, Questions
from sortal.data.texts import Texts
from sortal.encoders.cache import Converted, converted
from sortal.encoders.choice import RANKERS, ranker_for, small_encoder_for
from sortal.encoders.fetch import fetch, public_name
from sortal.errors import SortalError
from sortal.models.base import Lesson, Parts
from sortal.models.embed import Embed
from sortal.models.transformer import Transformer
from sortal.settings import Settings

SHORT = 60  # Bytes, in the median candidate.
CLOSENESS, TYPICAL_COSINE = 8.0, 0.4  # Logits per unit of cosine, and the cosine worth none.
MEANINGS = "meanings"


@dataclass(frozen=True)
class CrossEncoder(Transformer):
    name = "cross-encoder"
    tasks = frozenset({Task.QUESTION})
    options = Transformer.options - {"long"}

    meanings: Embed | None = None  # The sentence encoder that it started from, left as it was.

    @classmethod
    def choose_encoder(cls, inputs: Inputs) -> tuple[str, str]:
        assert isinstance(inputs, Questions)
        texts = inputs.texts + inputs.candidates
        if np.median(inputs.candidates.sizes) < SHORT:  # Rankers were trained on passages.
            return small_encoder_for(texts), "short candidates"
        return ranker_for(texts)

    @classmethod
    def prior(cls, lesson: Lesson, name: str, folder: Path) -> tuple[dict[str, Any], Any]:
        """A sentence encoder knows what is close in meaning, and reading pairs makes it forget."""
        if not (folder / "1_Pooling").is_dir():
            return {}, None
        lesson.watcher.progress("Embedding", 0)
        questions, settings = lesson.examples.inputs, lesson.settings
        meanings = Embed.frozen(name, folder, settings, questions.candidates)
        return {"meanings": meanings}, _closeness(meanings, questions, settings.thread_count)

    def score(self, inputs: Inputs, threads: int) -> np.ndarray:
        scores = super().score(inputs, threads)
        return scores + _closeness(self.meanings, inputs, threads) if self.meanings else scores

    def exported(self, form: str) -> dict[str, bytes]:
        if self.meanings:
            raise SortalError(
                "This model adds up two networks' scores, so it cannot be exported.",
                f"train with --encoder {RANKERS[True]}",
            )
        return super().exported(form)

    def to_parts(self) -> Parts:
        parts = super().to_parts()
        if not self.meanings:
            return parts
        own = self.meanings.to_parts()
        return Parts(parts.config | {MEANINGS: own.config}, parts.files | own.files_under(MEANINGS))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        model = super().from_parts(parts)
        if MEANINGS not in parts.config:
            return model
        return replace(
            model, meanings=Embed.from_parts(parts.inner(MEANINGS, parts.config[MEANINGS]))
        )

    @classmethod
    def untrained(cls, name: str, max_length: int | None) -> Self:
        """An encoder that was already trained to rank, as it is."""
        extras.require("transformer", "Ranking with a pretrained encoder")
        folder, settings = fetch(name), Settings(max_length=max_length)

        def convert() -> Converted:
            from sortal.neural import finetune, hardware, pretrained

            config = pretrained.config_of(folder)
            if not pretrained.ranks_already(config):
                raise SortalError(
                    f"{name} was not trained to rank.", "call fit, or name a cross-encoder"
                )
            with hardware.borrowed(settings):
                tokenizer = finetune.tokenizer_for(folder, config, settings, pairs=True)
                network = pretrained.network_of(folder, config, ["right"], None)
                pretrained.finish_with_first_token(network)
                parts = cls.of(public_name(name), network, tokenizer).to_parts()
            return parts.config, parts.files

        return cls.from_parts(Parts(*converted(folder, (cls.name, max_length), convert)))


def _closeness(meanings: Embed, questions: Any, threads: int) -> np.ndarray:
    """A logit per candidate, from the cosine of its vector and its question's."""
    candidates = [text for question in questions for text in question.spelled_out()]
    places = {text: place for place, text in enumerate(dict.fromkeys(candidates))}
    offered = meanings.score(Texts.of(places), threads)[[places[text] for text in candidates]]
    asked = meanings.score(Texts.of(f"{q.context} {q.text}" for q in questions), threads)
    cosines = np.einsum("ij,ij->i", offered, np.repeat(asked, questions.counts, axis=0))
    return questions.spread(CLOSENESS * (np.nan_to_num(cosines) - TYPICAL_COSINE))
