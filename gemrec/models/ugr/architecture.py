"""Everything that fixes the networks' shapes, so that training and serving build the same ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from gemrec.models.ugr.config import GeneratorConfig
from gemrec.models.ugr.evaluator import ListEvaluator, PointwiseRanker
from gemrec.models.ugr.features import Features
from gemrec.models.ugr.generator import Generator


class Items(Protocol):
    """What UGR reads of GEM-Rec's catalogue."""

    @property
    def features(self) -> np.ndarray: ...
    @property
    def popularity(self) -> np.ndarray: ...
    @property
    def row_of(self) -> dict[str, int]: ...


@dataclass(frozen=True)
class Schema:
    """What a log's requests hold."""

    businesses: tuple[str, ...]
    contexts: tuple[str, ...] = ()
    context_means: tuple[float, ...] = ()
    context_scales: tuple[float, ...] = ()

    def standardise(self, contexts: np.ndarray) -> Tensor:
        """[requests, contexts] in units of deviation. A missing value counts as the mean."""
        scaled = (contexts - self.context_means) / self.context_scales
        return torch.tensor(np.nan_to_num(scaled).clip(-5, 5), dtype=torch.float32)


@dataclass(frozen=True)
class Architecture:
    config: GeneratorConfig
    length: int
    schema: Schema
    items: Items

    @cached_property
    def features(self) -> Features:
        return Features(
            self.items.features,
            self.items.popularity,
            text_width=self.config.text_width,
            businesses=len(self.schema.businesses),
        )

    def generator(self) -> Generator:
        contexts = len(self.schema.contexts)
        return Generator(self.config, self.features, length=self.length, contexts=contexts)

    def evaluator(self) -> ListEvaluator:
        return ListEvaluator(self.features, length=self.length)

    def pointwise(self) -> PointwiseRanker:
        return PointwiseRanker(self.features)
