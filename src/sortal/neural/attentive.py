"""The network of `qa-lstm`: BiLSTMs, with each candidate word attending over the question."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HIDDEN = 96, 48


class _BiLstm(nn.Module):
    """Two plain LSTMs. Padding follows the words in both directions, so it never reaches them."""

    def __init__(self) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(WIDTH, HIDDEN, batch_first=True) for _ in range(2))

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        mirror = (mask.sum(dim=1, keepdim=True) - mask.cumsum(dim=1)).long()[..., None]
        backward, _ = self.backward(words.gather(1, mirror.expand(-1, -1, WIDTH)))
        return torch.cat(
            [self.onward(words)[0], backward.gather(1, mirror.expand(-1, -1, HIDDEN))], -1
        )


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    total = weights.sum(dim=1, keepdim=True).clamp(min=1e-6)
    return (values * weights[..., None]).sum(dim=1) / total


class Attentive(nn.Module):
    """Token 0 is padding. Beside its vector, a word carries how well the other side matches it."""

    def __init__(
        self, vectors: Tensor, rarity: Tensor, learn_vectors: bool, dropout: float
    ) -> None:
        super().__init__()
        self.vectors = nn.Embedding.from_pretrained(vectors, freeze=not learn_vectors)
        self.rarity = nn.Embedding.from_pretrained(rarity[:, None])
        self.meaning, self.match = nn.Linear(vectors.shape[1], WIDTH), nn.Linear(4, WIDTH)
        self.lstm = _BiLstm()
        self.join = nn.Linear(4 * HIDDEN, 2 * HIDDEN)
        self.judge = nn.Sequential(
            nn.LayerNorm(8 * HIDDEN), nn.Linear(8 * HIDDEN, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, 1)
        )
        self.overlap = nn.Linear(9, 1)
        self.dropout = nn.Dropout(dropout)
        with torch.no_grad():  # Start from the share of the question's rare words that is matched.
            self.overlap.weight.copy_(torch.tensor([[2.0, 2, 0, 0, 0, 0, 0, 0, 0]]))
            self.overlap.bias.fill_(-3)

    def forward(self, question: Tensor, candidate: Tensor) -> tuple[Tensor, Tensor]:
        """A logit per pair, and each candidate word's attention over the question's words."""
        sides = question, candidate
        masks = [(ids > 0).float() for ids in sides]
        vectors = [functional.normalize(self.vectors(ids), dim=-1) for ids in sides]
        real = masks[0][:, :, None] * masks[1][:, None, :]
        alike = vectors[0] @ vectors[1].transpose(1, 2) * real
        same = (question[:, :, None] == candidate[:, None, :]).float() * real
        states, overlaps = [], []
        for side, (ids, mask) in enumerate(zip(sides, masks, strict=True)):
            rarity = self.rarity(ids)[..., 0]
            exact, near = same.amax(dim=2 - side), alike.amax(dim=2 - side).clamp(min=0)
            match = torch.stack([exact, near, exact * rarity, rarity], dim=-1)
            words = self.meaning(self.dropout(vectors[side] * 12)) + self.match(match)
            states.append(self.dropout(self.lstm(words, mask)))
            overlaps.append(_mean(match, mask * rarity))
        asked, offered = states
        products = offered @ asked.transpose(1, 2) + (masks[0][:, None, :] - 1) * 1e4
        attention = products.softmax(dim=-1)
        offered = torch.tanh(self.join(torch.cat([offered, attention @ asked], dim=-1)))
        left, right = _mean(asked, masks[0]), _mean(offered, masks[1])
        compared = torch.cat([left, right, left - right, left * right], dim=-1)
        length = masks[1].sum(dim=1, keepdim=True).log()
        overlap = self.overlap(torch.cat([*overlaps, length], dim=-1))
        return self.judge(self.dropout(compared)) + overlap, attention
