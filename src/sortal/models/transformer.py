"""`transformer`: a fine-tuned BERT-family encoder."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sortal import extras
from sortal.data.examples import Targets
from sortal.data.texts import Texts
from sortal.encoders.choice import device, encoder_for
from sortal.encoders.fetch import fetch, public_name
from sortal.encoders.runtime import Graph
from sortal.encoders.tokenizer import Tokenizer, Tokens
from sortal.models.base import Fitted, Lesson, Model, Parts
from sortal.threads import in_order

log = logging.getLogger(__name__)

GRAPH = "model.onnx"
WEIGHTS = ("config.json", "model.safetensors")
# Quantizing must be shown, on enough rows, to lose little accuracy and change few labels.
LEAST_COMPARED, MOST_COMPARED, MOST_LOSS, MOST_CHANGED = 200, 600, 0.003, 0.02
# The time to score a token with the exact and the quantized graph, as shares of training on it.
EXACT_COST, QUANTIZED_COST = 0.3, 0.18
SCORING_SHARE = 0.1  # Of a time budget, for the held-out rows.


@dataclass(frozen=True)
class Transformer(Model):
    name = "transformer"
    options = frozenset(
        "encoder epochs learning_rate batch_size max_length dropout freeze loss long".split()
    )
    cheap = False

    encoder: str
    tokenizer: Tokenizer
    graph: bytes
    weights: dict[str, bytes]  # For GPUs and for export, as transformers saves them.
    outputs: int
    quantized: bool = False

    @classmethod
    def choose_encoder(cls, inputs: Any) -> tuple[str, str]:
        return encoder_for(inputs)

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        extras.require("transformer", f"Training a {cls.name} model")
        name = lesson.settings.encoder
        if name is None:
            name, reason = cls.choose_encoder(lesson.examples.inputs)
            log.info("Using the encoder %s, for %s.", name, reason)
        lesson.watcher.progress("Loading the encoder", 0)
        began = time.monotonic()
        folder = fetch(name)
        lesson = replace(lesson, deadline=lesson.deadline + time.monotonic() - began)
        from sortal.neural import finetune, hardware, pretrained, to_onnx

        with hardware.borrowed(lesson.settings):
            network, tokenizer, loop = finetune.prepare(lesson, folder)
            finish = _Finish(lesson, loop.exercise.tokens, to_onnx.seconds_for(network))
            history = loop.run(finish.seconds)
            lesson.watcher.progress("Exporting", 1)
            weights = pretrained.files_of(network.cpu())
            network.set_attn_implementation("eager")
            graph = to_onnx.export(pretrained.Logits(network), *tokenizer.probes())
        name = public_name(name)
        model = cls(name, tokenizer, graph, weights, network.config.num_labels)
        held = finish.rows(loop.seconds_per_token)
        lesson.watcher.progress("Validating", 1)
        model, scores = model._shipped(lesson, held, to_onnx.quantize)
        return Fitted(model, scores, held, loop.rows, history)

    def _shipped(
        self, lesson: Lesson, held: np.ndarray, quantize: Callable[[bytes], bytes]
    ) -> tuple[Self, np.ndarray]:
        """The quantized model if it proves as good, else this one; and its held-out scores."""
        examples, threads = lesson.examples.take(held), lesson.settings.thread_count
        if len(held) < LEAST_COMPARED or device() != "cpu":
            return self, self.score(examples.inputs, threads)
        small = replace(self, graph=quantize(self.graph), quantized=True)
        compared = examples.take(np.arange(min(len(held), MOST_COMPARED)))
        scores, exact = small.score(examples.inputs, threads), self.score(compared.inputs, threads)
        rows = np.arange(len(compared) + 1)
        best = [Targets(rows, each[: len(compared)].argmax(axis=1)) for each in (exact, scores)]
        loss = compared.targets.holds(best[0]).mean() - compared.targets.holds(best[1]).mean()
        changed = (best[0].ids != best[1].ids).mean()
        good = loss < MOST_LOSS and changed <= MOST_CHANGED
        log.info(
            "%s: on %d held-out rows, that changes %.1f%% of labels, and accuracy by %+.1f points.",
            *("Quantized" if good else "Not quantized", len(compared), 100 * changed, -100 * loss),
        )
        if good:
            return small, scores
        scores[: len(compared), : exact.shape[1]] = exact
        rest = self.score(examples.inputs.take(np.arange(len(compared), len(held))), threads)
        scores[len(compared) :, : rest.shape[1]] = rest
        return self, scores

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.graph)

    @cached_property
    def _gpu(self) -> Callable[[list[Tokens]], np.ndarray]:
        from sortal.neural.gpu import Batched

        return Batched.load(self.weights, self.tokenizer)

    def _logits(self, inputs: Any, threads: int) -> list[np.ndarray]:
        """Per input, a row of logits for each of its sequences."""
        rows = range(len(inputs))
        if device() != "cpu" and rows:
            read = [self.tokenizer.read(inputs, row) for row in rows]
            logits = self._gpu([each for own in read for each in own])
            return np.split(logits, np.cumsum([len(own) for own in read])[:-1])
        graph, batch = self._graph, self.tokenizer.batch

        jobs = ((row, each) for row in rows for each in self.tokenizer.read(inputs, row))
        found: list[list[np.ndarray]] = [[] for _ in rows]
        for row, own in in_order(lambda job: (job[0], graph(batch([job[1]]))), jobs, threads, 16):
            found[row].append(own)
        return [np.concatenate(own) for own in found]

    def score(self, inputs: Texts, threads: int) -> np.ndarray:
        means = [own.mean(axis=0) for own in self._logits(inputs, threads)]
        return np.array(means, np.float32).reshape(len(inputs), self.outputs)

    def exported(self, form: str) -> dict[str, bytes]:
        if form not in ("onnx", "transformers"):
            return super().exported(form)
        files = {**self.tokenizer.files, **self.weights}
        stated = json.loads(files["tokenizer_config.json"])
        stated["model_max_length"] = self.tokenizer.max_length
        files["tokenizer_config.json"] = json.dumps(stated, indent=1).encode()
        if form == "onnx":
            del files["model.safetensors"]
            files[GRAPH] = self.graph
        return files

    def to_parts(self) -> Parts:
        config = {
            "encoder": self.encoder,
            "outputs": self.outputs,
            "quantized": self.quantized,
            "tokenizer": self.tokenizer.config(),
        }
        return Parts(config, {GRAPH: self.graph, **self.weights, **self.tokenizer.files})

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        config, files = parts.config, parts.files
        extras.require("onnx", f"A {cls.name} model")
        tokenizer = Tokenizer.restore(config["tokenizer"], files)
        weights = {name: files[name] for name in WEIGHTS}
        own = config["outputs"], config["quantized"]
        return cls(config["encoder"], tokenizer, files[GRAPH], weights, *own)


class _Finish:
    """What follows training, and how long it takes, so that a time budget can leave room for it."""

    def __init__(self, lesson: Lesson, tokens: np.ndarray, exporting: float) -> None:
        self.held = np.random.default_rng(lesson.settings.seed).permutation(lesson.plan.held)
        self.tokens = np.cumsum(tokens[self.held])
        self.certifying = tokens[lesson.plan.certify].sum()
        self.exporting = exporting
        self.allowed = SCORING_SHARE * (lesson.deadline - time.monotonic())

    def rows(self, seconds_per_token: float) -> np.ndarray:
        costs = self.tokens * seconds_per_token * (EXACT_COST + QUANTIZED_COST)
        return self.held[: max(int((costs <= self.allowed).sum()), LEAST_COMPARED)]

    def seconds(self, seconds_per_token: float) -> float:
        held = self.tokens[: len(self.rows(seconds_per_token))].max(initial=0)
        tokens = held * (EXACT_COST + QUANTIZED_COST) + self.certifying * EXACT_COST
        return self.exporting + tokens * seconds_per_token
