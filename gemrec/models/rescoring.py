"""Fit, on validation steps, how much each extra signal adds to a finished organic beam.

Their worth differs between shops: text may say little, and people may buy the same thing weekly.
The training steps cannot tell, because the network and the co-occurrence counts have seen them.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gemrec.decoding.organic import BEAM, FIRST_BEAM, organic_beam
from gemrec.decoding.ragged import padded
from gemrec.models.compact import Compact
from gemrec.models.compact_decoder import SIGNALS
from gemrec.models.config import ModelConfig
from gemrec.models.log import HeldOut

_PRIOR_SPREAD = (2.0, 6.0, 6.0)  # around each signal's setting, which holds where hits are few
_PADDING = -1e4


def fitted_rescoring(backbone: Compact, held_out: HeldOut) -> ModelConfig:
    """The backbone's settings, with the weights under which the logged items are most likely."""
    config = backbone.config
    parts = zip(*(_beams(backbone, batch) for batch in held_out.batches()), strict=True)
    base, signals, is_hit = (torch.from_numpy(np.concatenate(part)) for part in parts)
    start = torch.tensor([getattr(config, name) for name in SIGNALS], dtype=torch.float64)
    found = is_hit.any(1)
    weights = fit_weights(base[found], signals[found], is_hit.nonzero()[:, 1], start)
    return replace(config, **dict(zip(SIGNALS, weights.round(decimals=2).tolist(), strict=True)))


def fit_weights(base: Tensor, signals: Tensor, hit: Tensor, start: Tensor) -> Tensor:
    """A softmax over each beam of `base + signals @ weights`, at a temperature of its own."""
    shift = torch.zeros_like(start, requires_grad=True)
    log_scale = start.new_full((), -1.0, requires_grad=True)
    spread = start.new_tensor(_PRIOR_SPREAD)
    optimiser = torch.optim.LBFGS([shift, log_scale], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = log_scale.exp() * (base + signals @ (start + spread * shift))
        prior = (shift.square().sum() + log_scale.square()) / 2
        total = (F.cross_entropy(logits, hit, reduction="sum") + prior) / max(len(hit), 1)
        total.backward()
        return total.detach()

    optimiser.step(loss)
    return start + spread * shift.detach()


def _beams(backbone: Compact, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each finished beam's score without the signals, its signals, and whether it is the hit."""
    encoded = backbone.encode(held_out.histories(backbone.config.history))
    leaves = organic_beam(backbone.catalogue.trie, encoded, BEAM, first_width=FIRST_BEAM)
    user, item = leaves.user, leaves.item

    def rows(values: np.ndarray, fill: float = 0) -> np.ndarray:
        return padded(user, values, len(held_out), fill, BEAM)

    base = leaves.log_p + backbone.config.rescoring * encoded.item_scores(user, item)
    signals = np.stack([rows(signal) for signal in encoded.signals(user, item)], -1)
    return rows(base, _PADDING), signals, rows(item == held_out.item[user])
