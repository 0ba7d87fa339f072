"""Setting a pretrained encoder up for one lesson, with defaults for its size and the machine."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sortal.data.examples import Task
from sortal.encoders.choice import device
from sortal.encoders.tokenizer import Tokenizer
from sortal.errors import SortalError, count
from sortal.models.base import Lesson
from sortal.neural import pretrained
from sortal.neural.exercise import Exercise
from sortal.neural.loop import Loop, Recipe

log = logging.getLogger(__name__)

ENOUGH_EXAMPLES = 20_000  # Small data is repeated until about this many have been seen.
MOST_EPOCHS = 10


def prepare(lesson: Lesson, folder: Path) -> tuple[Any, Tokenizer, Loop]:
    examples, settings, cpu = lesson.examples, lesson.settings, device() == "cpu"
    config = pretrained.config_of(folder)
    several = examples.task is Task.SEVERAL
    if several and settings.loss == "ce":
        raise SortalError("Several labels per text need binary cross-entropy.", "--loss bce")
    tokenizer = Tokenizer(
        *pretrained.tokenizer_of(folder, config, pairs=False),
        _max_length(config, settings.max_length),
        settings.long == "windows",
    )
    sequences = [tokenizer.read(examples.inputs, row) for row in range(len(examples))]

    config.problem_type = "multi_label_classification" if several else "single_label_classification"
    # On a CPU, dropout takes a third of the time, and more steps are worth more.
    dropout = 0.0 if settings.dropout is None and cpu else settings.dropout
    network = pretrained.network_of(folder, config, list(map(str, examples.labels)), dropout)
    if settings.freeze is not None or cpu:
        pretrained.freeze(network, settings.freeze or 0)
    pretrained.finish_with_first_token(network)
    binary = several or settings.loss == "bce"
    output = pretrained.output_layer(network)
    if binary:  # Else the first steps go on learning that most labels do not apply.
        shares = (examples.label_counts() + 0.5) / (len(examples) + 1)
        output.bias.data = torch.from_numpy(np.log(shares / (1 - shares))).float()

    exercise = Exercise(pretrained.Logits(network), tokenizer.batch, sequences, examples, binary)
    _note_long_texts(exercise, tokenizer)
    least_epochs = 1 if cpu and math.isinf(lesson.deadline) else 3
    recipe = Recipe(
        settings.epochs
        or min(max(round(ENOUGH_EXAMPLES / len(examples)), least_epochs), MOST_EPOCHS),
        settings.batch_size or (16 if cpu or len(examples) < 5_000 else 32),
        settings.learning_rate or _learning_rate(config),
        list(output.parameters()),
    )
    return network, tokenizer, Loop(exercise, lesson, recipe)


def _max_length(config: Any, wanted: int | None) -> int:
    longest = pretrained.longest_input(config)
    if wanted and wanted > longest:
        raise SortalError(f"This encoder reads at most {longest} tokens at once.", "--long windows")
    light = config.num_hidden_layers * config.hidden_size**2 < 1_000_000
    return wanted or min(longest, 512 if device() != "cpu" else 256 if light else 128)


def _learning_rate(config: Any) -> float:
    if config.hidden_size <= 512:
        return 1e-4 if config.hidden_size > 128 else 5e-4
    return 5e-5 if config.num_hidden_layers <= 6 else 3e-5 if config.hidden_size <= 768 else 1e-5


def _note_long_texts(exercise: Exercise, tokenizer: Tokenizer) -> None:
    if tokenizer.windows:
        long = count(sum(len(own) > 1 for own in exercise.sequences), "long text")
        log.info("Reading %s in windows of %d tokens.", long, tokenizer.max_length)
        return
    log.info(
        "Cut %s of %s to a head and tail of %d tokens in all.",
        f"{sum(own[0].cut for own in exercise.sequences):,}",
        count(len(exercise.sequences), "text"),
        tokenizer.max_length,
    )
