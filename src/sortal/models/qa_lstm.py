"""`qa-lstm`: a BiLSTM that attends to the candidate given the question."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sortal import extras
from sortal.data.examples import Task
from sortal.data.questions import Question, Questions
from sortal.encoders.choice import small_encoder_for
from sortal.encoders.tokenizer import Template, Tokenizer, Tokens
from sortal.errors import SortalError
from sortal.models.base import Attention, Fitted, Lesson, Parts
from sortal.models.network import GRAPH, Finish, Network, fetched

log = logging.getLogger(__name__)

TEMPLATE = Template([], [], [], 0, False)
MAX_LENGTH, EPOCHS, BATCH_SIZE, LEARNING_RATE, DROPOUT = 160, 6, 16, 2e-3, 0.3


@dataclass(frozen=True)
class QaLstm(Network):
    name = "qa-lstm"
    tasks = frozenset({Task.QUESTION})
    options = frozenset(
        "encoder vectors epochs learning_rate batch_size max_length dropout loss".split()
    )

    @staticmethod
    def batch(sequences: list[Tokens]) -> dict[str, np.ndarray]:
        """Each side on its own. Ids are one higher, so that 0 is padding, and none is empty."""

        def padded(rows: list[list[int]]) -> np.ndarray:
            matrix = np.zeros((len(rows), max(1, *map(len, rows))), np.int64)
            for line, ids in zip(matrix, rows, strict=True):
                line[: max(len(ids), 1)] = np.array(ids or [0]) + 1
            return matrix

        return {
            "question": padded([each.ids[: each.first] for each in sequences]),
            "candidate": padded([each.ids[each.first :] for each in sequences]),
        }

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        extras.require("transformer", f"Training a {cls.name} model")
        import torch

        from sortal.neural import hardware, to_onnx
        from sortal.neural.attentive import Attentive
        from sortal.neural.exercise import Exercise
        from sortal.neural.loop import Loop, Recipe

        examples, settings = lesson.examples, lesson.settings
        lesson, files, vectors, from_scratch = _starting_vectors(lesson)
        tokenizer = Tokenizer(files, TEMPLATE, settings.max_length or MAX_LENGTH)
        sequences = [tokenizer.read(examples.inputs, row) for row in range(len(examples))]
        frequency = np.zeros(len(vectors) + 1)
        for row in lesson.plan.train:
            tokens = {token + 1 for each in sequences[row] for token in each.ids}
            frequency[list(tokens)] += 1
        # A word of one row counts as unseen, so that the model does not record it.
        rarity = np.log((len(lesson.plan.train) + 3) / (frequency.clip(1) + 1))
        with hardware.borrowed(settings):
            network = Attentive(
                torch.from_numpy(np.pad(vectors - vectors.mean(axis=0), ((1, 0), (0, 0)))),
                torch.from_numpy(rarity / rarity.max()).float(),
                from_scratch,
                DROPOUT if settings.dropout is None else settings.dropout,
            )
            recipe = Recipe(
                settings.epochs or min(max(EPOCHS, 3_000 // len(examples)), 30),
                settings.batch_size or BATCH_SIZE,
                settings.learning_rate or LEARNING_RATE,
            )
            exercise = Exercise(network, cls.batch, sequences, examples, settings.loss == "bce")
            loop = Loop(exercise, lesson, recipe)
            finish = Finish(lesson, exercise.tokens, to_onnx.seconds_for(network) + 8)
            history = loop.run(finish.seconds)
            lesson.watcher.progress("Exporting", 1)
            example = cls.batch([Tokens([1, 2, 3, 2, 1, 3, 2], 3), Tokens([2, 1], 1)])
            check = cls.batch([Tokens([3, 2, 1] * 4, 5), Tokens([1, 1, 2], 2), Tokens([1], 0)])
            model = cls(tokenizer, to_onnx.export(network.cpu(), example, check), 1)
        held = finish.rows(loop.seconds_per_token)
        scores = model.score(examples.inputs.take(held), settings.thread_count)
        return Fitted(model, scores, held, loop.rows, history)

    def attention(self, question: Question, candidate: int) -> Attention:
        sides = question.text, question.candidates[candidate]
        found = [self.tokenizer.words(text, self.tokenizer.max_length) for text in sides]
        (asked, asked_ids, asked_words), (offered, offered_ids, offered_words) = found
        pieces = self._graph(self.batch([Tokens(asked_ids + offered_ids, len(asked_ids))]))[1][0]
        # A word's pieces are summed where they receive attention, and averaged where they give it.
        receiving = np.equal.outer(np.arange(len(asked)), asked_words)
        giving = np.equal.outer(offered_words, np.arange(len(offered)))
        weights = (
            receiving @ pieces[: len(offered_ids), : len(asked_ids)].T @ (giving / giving.sum(0))
        )
        return Attention(asked, offered, weights.tolist())

    def to_parts(self) -> Parts:
        files = {GRAPH: self.graph, **self.tokenizer.files}
        return Parts({"tokenizer": self.tokenizer.config()}, files)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        extras.require("onnx", f"A {cls.name} model")
        return cls(Tokenizer.restore(parts.config["tokenizer"], parts.files), parts.files[GRAPH], 1)


def _starting_vectors(lesson: Lesson) -> tuple[Lesson, dict[str, bytes], np.ndarray, bool]:
    """A tokenizer's files and a vector per token, and whether the vectors are random."""
    from sortal.encoders.vectors import from_words
    from sortal.neural.pretrained import embedding_table

    settings, inputs = lesson.settings, lesson.examples.inputs
    assert isinstance(inputs, Questions)
    if settings.encoder and settings.vectors:
        raise SortalError("--encoder and --vectors each give the word vectors. Give only one.")
    if settings.vectors is None:
        name = settings.encoder or small_encoder_for(inputs.texts + inputs.candidates)
        try:
            lesson, folder = fetched(lesson, name)
        except SortalError as error:
            if settings.encoder:
                raise
            log.warning("Word vectors start from scratch. %s", str(error).partition("\n")[0])
        else:
            log.info("Word vectors start from those of %s.", name)
            return lesson, *embedding_table(folder), False
    path = None if settings.vectors in (None, "none") else Path(str(settings.vectors))
    rows = (" ".join([q.text, q.context, *q.candidates]) for q in inputs.take(lesson.plan.train))
    return lesson, *from_words(rows, path, settings.seed), path is None
