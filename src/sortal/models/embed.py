"""`embed`: a frozen sentence encoder, and a linear model over its vectors."""

import logging
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from sortal import extras
from sortal.data.examples import Label, Task
from sortal.data.questions import Inputs
from sortal.data.texts import Texts
from sortal.encoders.cache import Converted, converted
from sortal.encoders.choice import small_encoder_for
from sortal.encoders.fetch import public_name
from sortal.encoders.tokenizer import Tokenizer
from sortal.errors import count
from sortal.models import logistic
from sortal.models.base import Fitted, Lesson, Parts
from sortal.models.network import GRAPH, Network, fetched
from sortal.settings import Settings

log = logging.getLogger(__name__)

QUANTIZE_FROM = 2_000  # Texts. With fewer, time is no object and every tenth of a point counts.
LEAST_COSINE = 0.97  # Between exact and quantized vectors, on average.
EMBEDDING_SHARE = 0.85  # Of the time left. The rest is for the linear model.
BALANCE_POWER, MOST_BALANCE = 0.5, 10
CHUNK = 128
HEAD = "head.safetensors"


@dataclass(frozen=True)
class Embed(Network):
    name = "embed"
    options = frozenset({"encoder", "max_length", "long"})
    cheap = True

    encoder: str
    quantized: bool = False
    head: tuple[np.ndarray, np.ndarray] | None = None  # A layer and a bias.

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        extras.require("transformer", f"Training an {cls.name} model")
        examples, plan, name = lesson.examples, lesson.plan, lesson.settings.encoder
        if name is None:
            name = small_encoder_for(examples.inputs)
            log.info("Embedding with the encoder %s.", name)
        lesson, folder = fetched(lesson, name)
        frozen = cls.frozen(public_name(name), folder, lesson.settings, examples.inputs)
        vectors, embedded = frozen._embed(lesson)
        several, truth = examples.task is Task.SEVERAL, examples.targets.dense(len(examples.labels))
        names = np.nan_to_num(frozen.score(_names(examples.labels), 1))
        own = np.eye(len(names), len(examples.labels), dtype=bool)

        def solve(rows: np.ndarray, to_come: int) -> tuple[np.ndarray, np.ndarray]:
            lesson.watcher.progress("Training", 1 - to_come / (len(plan.folds) + 1))
            weights = examples.balanced_weights(rows, BALANCE_POWER, MOST_BALANCE)[rows]
            deadline = time.monotonic() + (lesson.deadline - time.monotonic()) / to_come
            given = np.r_[vectors[rows], names], np.r_[truth[rows], own]
            return logistic.fit(*given, np.r_[weights, np.ones(len(names))], several, deadline)

        scores = []
        for index, fold in enumerate(plan.folds):
            layer, bias = solve(fold.train[embedded[fold.train]], len(plan.folds) + 1 - index)
            scores.append(vectors[fold.held[embedded[fold.held]]] @ layer + bias)
        learned, held = plan.train[embedded[plan.train]], plan.held[embedded[plan.held]]
        if len(learned) < len(plan.train):
            log.info("There was time to embed %s.", count(len(learned), "training text"))
        held_scores = np.concatenate(scores or [np.empty((0, truth.shape[1]), np.float32)])
        return Fitted(replace(frozen, head=solve(learned, 1)), held_scores, held, learned)

    @classmethod
    def frozen(cls, name: str, folder: Path, settings: Settings, texts: Texts) -> Self:
        """The encoder with no head, quantized if that suits these `texts`."""
        how, threads = (cls.name, settings.max_length, settings.long), settings.thread_count
        config, files = converted(folder, how, lambda: _convert(folder, settings))
        tokenizer = Tokenizer.restore(config["tokenizer"], files)
        exact = cls(tokenizer, files[GRAPH], config["outputs"], name)
        if len(texts) < QUANTIZE_FROM:
            return exact
        from sortal.encoders.quantize import quantize

        _, files = converted(folder, (how, "int8"), lambda: ({}, {GRAPH: quantize(exact.graph)}))
        small = replace(exact, graph=files[GRAPH], quantized=True)
        sample = texts.take(np.linspace(0, len(texts) - 1, 16, dtype=int))
        cosines = (exact.score(sample, threads) * small.score(sample, threads)).sum(axis=1)
        return small if np.nan_to_num(cosines, nan=1).mean() >= LEAST_COSINE else exact

    def _embed(self, lesson: Lesson) -> tuple[np.ndarray, np.ndarray]:
        """A vector per row, and which rows there was time for. Each text is embedded once."""
        examples, plan = lesson.examples, lesson.plan
        order = np.random.default_rng(lesson.settings.seed).permutation(
            np.union1d(plan.train, plan.held)
        )
        # However short the time, every label and every fold gets a row.
        targets = examples.targets.take(order)
        firsts = order[targets.rows[np.unique(targets.ids, return_index=True)[1]]]
        firsts = np.union1d(firsts, [fold.train[0] for fold in plan.folds]).astype(int)
        rest = order[~np.isin(order, firsts)]
        vectors = np.zeros((len(examples), self.outputs), np.float32)
        embedded, began = np.zeros(len(examples), bool), time.monotonic()
        for rows in [firsts, *np.array_split(rest, len(rest) // CHUNK + 1)]:
            texts = examples.inputs.take(rows)
            vectors[rows], embedded[rows] = self.score(texts, lesson.settings.thread_count), True
            clock = (time.monotonic() - began) / max(lesson.deadline - began, 1e-9)
            lesson.watcher.progress("Embedding", max(embedded.sum() / len(order), clock))
            if clock > EMBEDDING_SHARE:
                break
        return np.nan_to_num(vectors, copy=False), embedded

    def score(self, inputs: Inputs, threads: int) -> np.ndarray:
        """With no head yet, the texts' vectors."""
        vectors = super().score(inputs, threads)
        if self.head is None:
            return vectors
        # einsum adds up in one order, where BLAS would choose by the number of texts.
        return np.einsum("ij,jk->ik", vectors, self.head[0]) + self.head[1]

    def to_parts(self) -> Parts:
        config = {"encoder": self.encoder, "outputs": self.outputs, "quantized": self.quantized}
        files = {GRAPH: self.graph, **self.tokenizer.files}
        if self.head:
            files[HEAD] = safetensors.numpy.save({"layer": self.head[0], "bias": self.head[1]})
        return Parts({**config, "tokenizer": self.tokenizer.config()}, files)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        config, files = parts.config, parts.files
        extras.require("onnx", f"An {cls.name} model")
        tokenizer = Tokenizer.restore(config["tokenizer"], files)
        model = cls(
            tokenizer, files[GRAPH], config["outputs"], config["encoder"], config["quantized"]
        )
        if HEAD not in files:
            return model
        head = safetensors.numpy.load(files[HEAD])
        return replace(model, head=(head["layer"], head["bias"]))


def _names(labels: list[Label]) -> Texts:
    """Labels that are words, and not codes, each serve as one more example."""
    names = [str(label).replace("_", " ") for label in labels]
    worded = all(re.search(r"[^\W\d]{2}", name) and not re.search(r"\d", name) for name in names)
    return Texts.of(names if worded else [])


def _convert(folder: Path, settings: Settings) -> Converted:
    from sortal.neural import finetune, hardware, pretrained, to_onnx

    with hardware.borrowed(settings):
        config = pretrained.config_of(folder)
        tokenizer = finetune.tokenizer_for(folder, config, settings, pairs=False)
        graph = to_onnx.export(pretrained.sentence_encoder(folder, config), *tokenizer.probes())
    stored = {"tokenizer": tokenizer.config(), "outputs": config.hidden_size}
    return stored, {GRAPH: graph, **tokenizer.files}
