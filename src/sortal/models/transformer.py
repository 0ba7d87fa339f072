"""`transformer`: a fine-tuned BERT-family encoder."""

import json
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from sortal import extras
from sortal.data.examples import Targets
from sortal.encoders.choice import device, encoder_for
from sortal.encoders.fetch import public_name
from sortal.encoders.quantize import quantize
from sortal.encoders.tokenizer import Tokenizer, Tokens
from sortal.models.base import Fitted, Lesson, Parts
from sortal.models.network import GRAPH, LEAST_HELD, Finish, Network, fetched

log = logging.getLogger(__name__)

WEIGHTS = ("config.json", "model.safetensors")
# Quantizing must be shown, on enough rows, to lose little accuracy and change few labels.
FIRST_COMPARED, MOST_LOSS, MOST_CHANGED = 600, 0.003, 0.02


@dataclass(frozen=True)
class Transformer(Network):
    name = "transformer"
    options = frozenset(
        "encoder epochs learning_rate batch_size max_length dropout freeze loss long".split()
    )

    encoder: str
    weights: dict[str, bytes]  # For GPUs and for export, as transformers saves them.
    quantized: bool = False

    @classmethod
    def choose_encoder(cls, inputs: Any) -> tuple[str, str]:
        return encoder_for(inputs)

    @classmethod
    def prior(cls, lesson: Lesson, name: str, folder: Path) -> tuple[dict[str, Any], Any]:
        """More fields for the model, and what they add to each example's logits, or None."""
        return {}, None

    @classmethod
    def fit(cls, lesson: Lesson) -> Fitted:
        extras.require("transformer", f"Training a {cls.name} model")
        name = lesson.settings.encoder
        if name is None:
            name, reason = cls.choose_encoder(lesson.examples.inputs)
            log.info("Using the encoder %s, for %s.", name, reason)
        lesson, folder = fetched(lesson, name)
        fields, offsets = cls.prior(lesson, public_name(name), folder)
        from sortal.neural import finetune, hardware, to_onnx

        with hardware.borrowed(lesson.settings):
            network, tokenizer, loop = finetune.prepare(lesson, folder, offsets)
            finish = Finish(lesson, loop.exercise.tokens, to_onnx.seconds_for(network))
            history = loop.run(finish.seconds)
            lesson.watcher.progress("Exporting", 1)
            model = replace(cls.of(public_name(name), network, tokenizer), **fields)
        held = finish.rows(loop.seconds_per_token)
        lesson.watcher.progress("Validating", 1)
        model, scores = model._shipped(lesson, held)
        return Fitted(model, scores, held, loop.rows, history)

    @classmethod
    def of(cls, encoder: str, network: Any, tokenizer: Tokenizer) -> Self:
        from sortal.neural import pretrained, to_onnx

        weights = pretrained.files_of(network.cpu())
        network.set_attn_implementation("eager")
        graph = to_onnx.export(pretrained.Logits(network), *tokenizer.probes())
        return cls(tokenizer, graph, network.config.num_labels, encoder, weights)

    def _shipped(self, lesson: Lesson, held: np.ndarray) -> tuple[Self, np.ndarray]:
        """The quantized model if it proves as good, else this one; and its held-out scores."""
        examples, threads = lesson.examples.take(held), lesson.settings.thread_count
        if len(held) < LEAST_HELD or device() != "cpu":
            return self, self.score(examples.inputs, threads)
        small = replace(self, graph=quantize(self.graph), quantized=True)
        scores = small.score(examples.inputs, threads)
        exact = np.full_like(scores, -np.inf)
        # A few hundred rows may settle it. The rest need exact scores anyway if they do not.
        for rows in filter(len, np.split(np.arange(len(held)), [FIRST_COMPARED])):
            found = self.score(examples.inputs.take(rows), threads)
            exact[rows, : found.shape[1]], done = found, rows[-1] + 1
            best = [
                Targets(np.arange(done + 1), own[:done].argmax(axis=1)) for own in (exact, scores)
            ]
            before, after = (examples.targets.holds(own).mean() for own in best)
            changed = (best[0].ids != best[1].ids).mean()
            if good := before - after < MOST_LOSS and changed <= MOST_CHANGED:
                break
        verdict = "Quantized" if good else "Not quantized"
        log.info(
            "%s: on %d held-out rows, that changes %.1f%% of labels, and accuracy by %+.1f points.",
            *(verdict, done, 100 * changed, 100 * (after - before)),
        )
        return (small, scores) if good else (self, exact)

    @cached_property
    def _gpu(self) -> Callable[[list[Tokens]], np.ndarray]:
        from sortal.neural.gpu import Batched

        return Batched.load(self.weights, self.tokenizer)

    def _run(self, sequences: Iterable[Tokens], threads: int) -> list[np.ndarray]:
        if device() == "cpu":
            return super()._run(sequences, threads)
        return list(self._gpu(listed)) if (listed := list(sequences)) else []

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
        own = config["encoder"], weights, config["quantized"]
        return cls(tokenizer, files[GRAPH], config["outputs"], *own)
