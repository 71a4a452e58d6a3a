"""How long a fixed schedule will take on this machine, from a few examples."""

import time

import numpy as np

from gemrec.models.backbone import build_backbone
from gemrec.models.catalogue import LEVELS, Catalogue
from gemrec.models.config import ModelConfig
from gemrec.models.quantiser import number_collisions
from gemrec.models.sequences import Examples, Steps
from gemrec.models.training import backpropagate

_EXAMPLES = 8
_CODES = 256


def seconds_per_target(config: ModelConfig) -> float:
    """Training time on the CPU, for histories of full length."""
    rng, length = np.random.default_rng(0), config.history + _EXAMPLES
    ids = [str(row) for row in range(length)]
    codes = number_collisions(rng.integers(_CODES, size=(length, LEVELS)), np.arange(length))
    catalogue = Catalogue(
        ids, ids, codes, np.ones((length, 1), np.float32), np.ones(length), _CODES
    )
    backbone = build_backbone(config, catalogue)
    steps = Steps.of(np.arange(length), np.zeros(length))
    examples = Examples.cut(steps, np.array([length]), backbone.targets_per_example)
    loss, latest = (
        backbone.objective(examples, np.ones(length, bool), 0),
        np.arange(len(examples.end)),
    )
    backpropagate(backbone, loss, latest[-1:], 0)  # the first call sets things up
    timed, started = latest[-_EXAMPLES:], time.perf_counter()
    backpropagate(backbone, loss, timed, 0)
    return (time.perf_counter() - started) / int((examples.end - examples.start)[timed].sum())
