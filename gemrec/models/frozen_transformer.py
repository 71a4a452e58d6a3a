"""The trained transformer in NumPy, for the one position that a request needs."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from gemrec.models.transformer import Transformer

Affine = tuple[np.ndarray, np.ndarray]  # x @ the first + the second
_EPSILON = 1e-5  # as in torch's LayerNorm


def frozen(values: Tensor) -> np.ndarray:
    return values.detach().float().cpu().numpy().copy()


def affine(linear: nn.Module, norm: nn.Module | None = None) -> Affine:
    """A linear layer, with the gain and shift of the layer norm before it folded in."""
    weight, bias = map(frozen, linear.parameters())
    if norm is not None:
        gain, shift = map(frozen, norm.parameters())
        weight, bias = weight * gain, bias + weight @ shift
    return np.ascontiguousarray(weight.T), bias


def feed_forward_weights(layers: nn.Module) -> tuple[Affine, Affine]:
    norm, up, _, down = layers.children()
    return affine(up, norm), affine(down)


def normalised(x: np.ndarray) -> np.ndarray:
    width = x.shape[-1]
    centred = x - x.sum(-1, keepdims=True) / width
    centred /= np.sqrt(np.vecdot(centred, centred) / width + _EPSILON)[..., None]
    return centred


def feed_forward(x: np.ndarray, up: Affine, down: Affine) -> np.ndarray:
    """With its residual."""
    hidden = normalised(x) @ up[0]
    hidden += up[1]
    out = np.maximum(hidden, 0, out=hidden) @ down[0]
    out += down[1]
    out += x
    return out


@dataclass(frozen=True)
class FrozenBlock:
    qkv: Affine
    mix: Affine
    feed: tuple[Affine, Affine]
    bias: np.ndarray  # [queries, heads, keys], with -inf for the future

    def __call__(self, x: np.ndarray, at: np.ndarray) -> np.ndarray:
        """From [users, positions, width] to the outputs at the positions `at` [users, any]."""
        users, positions, width = x.shape
        rows, heads = np.arange(users)[:, None], self.bias.shape[1]
        qkv = normalised(x.reshape(-1, width)) @ self.qkv[0] + self.qkv[1]
        qkv = qkv.reshape(users, positions, 3, heads, -1)
        q = qkv[rows, at, 0].transpose(0, 2, 1, 3) * qkv.shape[-1] ** -0.5
        scores = q @ qkv[:, :, 1].transpose(0, 2, 3, 1)
        scores += self.bias[at, :, :positions].transpose(0, 2, 1, 3)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        shares /= shares.sum(-1, keepdims=True)
        read = (shares @ qkv[:, :, 2].transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
        mixed = (
            read.reshape(at.size, -1) @ self.mix[0] + self.mix[1] + x[rows, at].reshape(-1, width)
        )
        return feed_forward(mixed, *self.feed).reshape(users, -1, width)


@dataclass(frozen=True)
class FrozenTransformer:
    blocks: list[FrozenBlock]
    norm: Affine  # a gain and a shift

    @classmethod
    def of(cls, transformer: Transformer) -> "FrozenTransformer":
        blocks = []
        for block in transformer.blocks:
            parts, recency = dict(block.named_children()), frozen(block.get_parameter("recency"))
            distance = np.subtract.outer(*[np.arange(len(recency))] * 2)
            bias = np.where(distance[..., None] < 0, -np.inf, recency[distance]).transpose(0, 2, 1)
            weights = affine(parts["qkv"], parts["attention_norm"]), affine(parts["mix"])
            blocks.append(FrozenBlock(*weights, feed_forward_weights(parts["feed_forward"]), bias))
        return cls(blocks, (frozen(transformer.norm.weight), frozen(transformer.norm.bias)))

    def state_at(self, x: np.ndarray, position: np.ndarray) -> np.ndarray:
        """[users, width]. The last layer works out nothing for the other positions."""
        for block in self.blocks[:-1]:
            x = block(x, np.broadcast_to(np.arange(x.shape[1]), x.shape[:2]))
        return normalised(self.blocks[-1](x, position[:, None])[:, 0]) * self.norm[0] + self.norm[1]
