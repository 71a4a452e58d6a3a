"""Semantic IDs that items keep while the catalogue changes around them."""

import numpy as np
import torch
from torch import Tensor

from gemrec.models.quantiser import Quantiser, number_collisions

_MISFIT = 2.0  # an item moves when its old codes leave this many times the error of fresh ones


@torch.no_grad()
def quantisation_errors(quantiser: Quantiser, latents: Tensor, codes: np.ndarray) -> np.ndarray:
    """The squared length of what each item's codes leave of its latent."""
    chosen = torch.from_numpy(codes).to(latents.device).T
    rebuilt = sum(book[chosen[level]] for level, book in enumerate(quantiser.codebooks))
    return (latents - rebuilt).square().sum(1).cpu().numpy()


def carried_over(
    quantiser: Quantiser, latents: Tensor, old: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Each item's `old` ID, unless that is a row of -1 or its text has come to mean another thing.

    The others are numbered, by `order`, after the items that have their codes already.
    """
    fresh = quantiser.quantise(latents).cpu().numpy()
    old_error, error = (quantisation_errors(quantiser, latents, c) for c in (old.clip(0), fresh))
    stays = (old[:, 0] >= 0) & (old_error <= _MISFIT * error)
    codes = old.copy()
    codes[~stays] = numbered_after(old[stays], fresh[~stays], order[~stays])
    return codes


def numbered_after(taken: np.ndarray, codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`codes` with a counter that goes on from the `taken` IDs that share them."""
    if not len(codes):
        return taken[:0]
    _, group = np.unique(np.concatenate([taken[:, :-1], codes]), axis=0, return_inverse=True)
    first_free = np.zeros(group.max() + 1, np.int64)
    np.maximum.at(first_free, group[: len(taken)], taken[:, -1] + 1)
    numbered = number_collisions(codes, order)
    numbered[:, -1] += first_free[group[len(taken) :]]
    return numbered
