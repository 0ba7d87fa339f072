"""A network with its tokenised examples: batches, scores and losses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sortal.data.examples import Examples, Targets, Task
from sortal.encoders.choice import device
from sortal.encoders.tokenizer import Tokens
from sortal.neural.hardware import mixed_precision

MOST_PER_ROW = 16  # Windows of one text that a training step reads.
WRONG_PER_QUESTION, WRONG_IF_NONE_RIGHT = 7, 2
FILLER = -1e4  # The logit of a candidate that is not there.
SORTED_BATCHES = 50  # Batches that are sorted by length together.


@dataclass(frozen=True)
class Exercise:
    network: nn.Module  # From padded sequences to a tuple, first a row of logits for each.
    batch: Callable[[list[Tokens]], dict[str, np.ndarray]]
    sequences: list[list[Tokens]]  # Per example: its windows, or its candidates.
    examples: Examples
    binary: bool  # Binary cross-entropy, in place of cross-entropy.
    offsets: np.ndarray | None = None  # Added to the logits of each question's candidates.

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([max(len(each.ids) for each in own) for own in self.sequences])

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.array([sum(len(each.ids) for each in own) for own in self.sequences])

    def batches(self, rows: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
        """One epoch in random order, with like lengths together so that little is padding."""
        shuffled, span = random.permutation(rows), size * SORTED_BATCHES
        batches = []
        for start in range(0, len(rows), span):
            group = shuffled[start : start + span]
            group = group[np.argsort(self.lengths[group], kind="stable")]
            batches += np.array_split(group, -(-len(group) // size))
        return [batches[index] for index in random.permutation(len(batches))]

    def parts(self, rows: np.ndarray, most_tokens: int) -> Iterator[np.ndarray]:
        """`rows` in runs small enough for memory."""
        tokens = np.minimum(self.tokens[rows], MOST_PER_ROW * self.lengths[rows]).sum()
        yield from np.array_split(rows, min(-(-tokens // most_tokens), len(rows)))

    def losses(
        self, rows: np.ndarray, random: np.random.Generator
    ) -> tuple[torch.Tensor, int, int]:
        """Each row's loss, how many rows have a right label as their best, and the tokens read."""
        chosen = [self._sample(row, random) for row in rows]
        sequences = [self.sequences[r][n] for r, own in zip(rows, chosen, strict=True) for n in own]
        outputs = list(self._outputs(sequences).split([len(own) for own in chosen]))
        if self.offsets is not None:
            added = (self.offsets[row, own, None] for row, own in zip(rows, chosen, strict=True))
            outputs = [own + own.new_tensor(more) for own, more in zip(outputs, added, strict=True)]
        targets = self.examples.targets.take(rows)
        if self.examples.task is Task.QUESTION:
            logits = nn.utils.rnn.pad_sequence([own[:, 0] for own in outputs], True, FILLER)
            right = map(np.isin, chosen, targets.lists())
            targets = Targets.of([np.flatnonzero(own).tolist() for own in right])
        else:
            logits = torch.stack([own.mean(dim=0) for own in outputs])
        truth = torch.from_numpy(targets.dense(logits.shape[1])).to(logits)
        hits = int(truth.gather(1, logits.argmax(dim=1, keepdim=True)).sum())
        return self._loss(logits, truth), hits, sum(len(each.ids) for each in sequences)

    def _outputs(self, sequences: list[Tokens]) -> torch.Tensor:
        """A question's candidates differ in length, so on a CPU like ones are run together."""
        order = np.argsort([len(each.ids) for each in sequences], kind="stable")
        padded = len(order) * len(sequences[order[-1]].ids)
        tokens = sum(len(each.ids) for each in sequences)
        wasteful = device() == "cpu" and padded > 500 + 1.2 * tokens
        outputs = []
        for part in np.array_split(order, min(3, len(order)) if wasteful else 1):
            batch = self.batch([sequences[at] for at in part])
            with mixed_precision():
                inputs = {name: torch.from_numpy(own).to(device()) for name, own in batch.items()}
                outputs.append(self.network(**inputs)[0].float())
        return torch.cat(outputs)[np.argsort(order)]

    def _loss(self, logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        each = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(1)
        if self.binary:
            return each
        if self.examples.task is not Task.QUESTION:
            return functional.cross_entropy(logits, truth, reduction="none")
        # Ranking puts the right candidates first. The binary part learns whether there are any.
        ranking = functional.cross_entropy(logits, truth, reduction="none")
        return ranking / truth.sum(dim=1).clamp(min=1) + each / (logits > FILLER).sum(dim=1)

    def _sample(self, row: int, random: np.random.Generator) -> np.ndarray:
        """Which of a row's sequences to read. Validation reads every candidate."""
        count, most, right = len(self.sequences[row]), MOST_PER_ROW, np.empty(0, int)
        if self.examples.task is Task.QUESTION:
            right = self.examples.targets.ids[slice(*self.examples.targets.starts[row : row + 2])]
            most = len(right) + WRONG_PER_QUESTION if len(right) else WRONG_IF_NONE_RIGHT
            most = most if self.network.training else count
        if count <= most:
            return np.arange(count)
        return np.r_[right, random.permutation(np.setdiff1d(np.arange(count), right))][:most]
