"""The processes that share a training run. Alone, there is nothing to share."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import distributed

from sortal.encoders.choice import device


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def total(self, *values: float) -> list[float]:
        """Each value, added up over the team."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64, device=device())
        distributed.all_reduce(tensor)
        return tensor.tolist()

    def agree(self, value: float) -> float:
        """The leader's value, since clocks differ."""
        return self.total(0 if self.rank else value)[0]

    def add_gradients(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        if self.size == 1:
            return
        each = [(p, torch.zeros_like(p) if p.grad is None else p.grad) for p in parameters]
        flat = torch.cat([gradient.flatten() for _, gradient in each])
        distributed.all_reduce(flat)
        for (parameter, _), total in zip(
            each, flat.split([p.numel() for p, _ in each]), strict=True
        ):
            parameter.grad = total.view_as(parameter)


ALONE = Team()
