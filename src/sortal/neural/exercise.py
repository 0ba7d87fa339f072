"""A network with its tokenised examples: batches, scores and losses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sortal.data.examples import Examples
from sortal.encoders.choice import device
from sortal.encoders.tokenizer import Tokens
from sortal.neural.hardware import mixed_precision

MOST_PER_ROW = 16  # Windows of one text that a training step reads.
SORTED_BATCHES = 50  # Batches that are sorted by length together.


@dataclass(frozen=True)
class Exercise:
    network: nn.Module  # From padded sequences to a row of logits for each.
    batch: Callable[[list[Tokens]], dict[str, np.ndarray]]
    sequences: list[list[Tokens]]  # Per example: its windows.
    examples: Examples
    binary: bool  # Binary cross-entropy, in place of cross-entropy.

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

    def losses(self, rows: np.ndarray, random: np.random.Generator) -> tuple[torch.Tensor, int]:
        """Each row's loss, and how many rows have a right label as their best."""
        chosen = [self._sample(row, random) for row in rows]
        sequences = [self.sequences[r][n] for r, own in zip(rows, chosen, strict=True) for n in own]
        inputs = {k: torch.from_numpy(v).to(device()) for k, v in self.batch(sequences).items()}
        with mixed_precision():
            outputs = self.network(**inputs).float().split([len(own) for own in chosen])
        logits = torch.stack([own.mean(dim=0) for own in outputs])
        truth = torch.from_numpy(self.examples.targets.take(rows).dense(logits.shape[1])).to(logits)
        hits = int(truth.gather(1, logits.argmax(dim=1, keepdim=True)).sum())
        if self.binary:
            each = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
            return each.sum(dim=1), hits
        return functional.cross_entropy(logits, truth, reduction="none"), hits

    def _sample(self, row: int, random: np.random.Generator) -> np.ndarray:
        count = len(self.sequences[row])
        return (
            np.arange(count) if count <= MOST_PER_ROW else random.permutation(count)[:MOST_PER_ROW]
        )
