"""A small causal transformer, whose attention knows how far back each step lies."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gemrec.models.config import ModelConfig


class Transformer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x: Tensor) -> Tensor:  # [users, positions, width]
        positions = torch.arange(x.shape[1], device=x.device)
        distance = positions[:, None] - positions
        x = self.dropout(x)
        for block in self.blocks:
            x = block(x, distance)
        return self.norm(x)


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        inner = config.heads * config.head_width
        self.attention_norm = nn.LayerNorm(config.width)
        self.qkv = nn.Linear(config.width, 3 * inner)
        self.mix = nn.Linear(inner, config.width)
        self.feed_forward = feed_forward(config.width, config.feed_forward)
        self.dropout = Dropout(config.dropout)
        # Each head starts with its own preference for recent steps; the last has none.
        slopes = torch.linspace(1, 0, config.heads)
        self.recency = nn.Parameter(-torch.arange(config.history + 1.0).log1p()[:, None] * slopes)

    def forward(self, x: Tensor, distance: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.config.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each [users, heads, positions, head_width]
        bias = F.embedding(distance.abs(), self.recency).permute(2, 0, 1)
        scores = q @ k.mT * self.config.head_width**-0.5 + bias.masked_fill(
            distance < 0, -torch.inf
        )
        attended = (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
        x = x + self.dropout(self.mix(attended))
        return x + self.dropout(self.feed_forward(x))


class Dropout(nn.Module):
    """Spends one random byte on a value. torch's own takes a fifth of a training step on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = int(rate * 256)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.long, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        return x * draws.float().ge_(self.dropped).mul_(256 / (256 - self.dropped))


def feed_forward(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(True), nn.Linear(hidden, width)
    )
