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
from sortal.settings import Settings

log = logging.getLogger(__name__)

ENOUGH_EXAMPLES = 20_000  # Small data is repeated until about this many have been seen.
MOST_EPOCHS = 10
TINY = 128  # An encoder this narrow has nothing to spare, and is quick anyway.
_PROBLEMS = {
    Task.ONE: "single_label_classification",
    Task.SEVERAL: "multi_label_classification",
    Task.QUESTION: None,
}


def prepare(
    lesson: Lesson, folder: Path, offsets: np.ndarray | None
) -> tuple[Any, Tokenizer, Loop]:
    examples, settings, cpu = lesson.examples, lesson.settings, device() == "cpu"
    config = pretrained.config_of(folder)
    several = examples.task is Task.SEVERAL
    if several and settings.loss == "ce":
        raise SortalError("Several labels per text need binary cross-entropy.", "--loss bce")
    asking, ranks = examples.task is Task.QUESTION, pretrained.ranks_already(config)
    tokenizer = tokenizer_for(folder, config, settings, pairs=asking)
    sequences = [tokenizer.read(examples.inputs, row) for row in range(len(examples))]

    config.problem_type = _PROBLEMS[examples.task]
    # On a CPU, dropout takes a third of the time, and more steps are worth more.
    dropout = 0.0 if settings.dropout is None and cpu else settings.dropout
    network = pretrained.network_of(
        folder, config, list(map(str, examples.labels)) or ["right"], dropout
    )
    if settings.freeze is not None or (cpu and config.hidden_size > TINY):
        # The lower half changes little in fine-tuning, and skipping its gradients saves a third.
        half = config.num_hidden_layers // 2
        pretrained.freeze(network, half if settings.freeze is None else settings.freeze)
    pretrained.finish_with_first_token(network)
    binary = several or settings.loss == "bce"
    output = pretrained.output_layer(network)
    if binary and not asking:  # Else the first steps go on learning that most labels do not apply.
        shares = (examples.label_counts() + 0.5) / (len(examples) + 1)
        output.bias.data = torch.from_numpy(np.log(shares / (1 - shares))).float()

    exercise = Exercise(
        pretrained.Logits(network), tokenizer.batch, sequences, examples, binary, offsets
    )
    _note_long_texts(exercise, tokenizer)
    least_epochs = 1 if cpu and math.isinf(lesson.deadline) and not asking else 3
    epochs = round(ENOUGH_EXAMPLES / sum(map(len, sequences)))
    tuned = asking and ranks  # It has its head, and much to lose from large steps.
    recipe = Recipe(
        settings.epochs or min(max(epochs, least_epochs), MOST_EPOCHS),
        settings.batch_size or (8 if asking else 16) * (1 if cpu or len(examples) < 5_000 else 2),
        settings.learning_rate or _learning_rate(config) * (0.5 if tuned else 1),
        [] if tuned else list(output.parameters()),
        keep_start=asking,
    )
    return network, tokenizer, Loop(exercise, lesson, recipe)


def tokenizer_for(folder: Path, config: Any, settings: Settings, pairs: bool) -> Tokenizer:
    files, template = pretrained.tokenizer_of(folder, config, pairs)
    length = _max_length(config, settings.max_length)
    return Tokenizer(files, template, length, settings.long == "windows")


def _max_length(config: Any, wanted: int | None) -> int:
    longest = pretrained.longest_input(config)
    if wanted and wanted > longest:
        raise SortalError(f"This encoder reads at most {longest} tokens at once.", "--long windows")
    light = config.num_hidden_layers * config.hidden_size**2 < 1_000_000
    return wanted or min(longest, 512 if device() != "cpu" else 256 if light else 128)


def _learning_rate(config: Any) -> float:
    if config.hidden_size <= 512:
        return 1.5e-4 if config.hidden_size > TINY else 5e-4
    return 5e-5 if config.num_hidden_layers <= 6 else 3e-5 if config.hidden_size <= 768 else 1e-5


def _note_long_texts(exercise: Exercise, tokenizer: Tokenizer) -> None:
    if tokenizer.windows:
        long = count(sum(len(own) > 1 for own in exercise.sequences), "long text")
        log.info("Reading %s in windows of %d tokens.", long, tokenizer.max_length)
        return
    log.info(
        "Cut %s of %s to a head and tail of %d tokens in all.",
        f"{sum(any(each.cut for each in own) for own in exercise.sequences):,}",
        count(len(exercise.sequences), "text"),
        tokenizer.max_length,
    )
