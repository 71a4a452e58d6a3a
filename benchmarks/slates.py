"""What one UGR request costs on one core, from 100 to 1,000 candidates, against full attention.

Each timing is the whole search: encoding, the beam, the list evaluator and the prices. Weights are
random, since the cost does not depend on them.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from gemrec.models.ugr.architecture import Architecture, Schema
from gemrec.models.ugr.config import GeneratorConfig, ScreenConfig
from gemrec.models.ugr.requests import AD, Candidates, arrange, recent, spread
from gemrec.models.ugr.search import generate
from gemrec.settings import resolve

ITEMS = 12_000
ROUNDS = 30
LARGEST_GROWTH = 10


def request(config: GeneratorConfig, count: int) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    items = SimpleNamespace(features=rng.normal(size=(ITEMS, 128)), popularity=np.ones(ITEMS))
    rules = ScreenConfig(alpha=1.0)
    architecture = Architecture(config, rules.length, Schema(("organic", "ad", "trending")), items)
    generator, evaluator = architecture.generator().eval(), architecture.evaluator().eval()
    rows, business = rng.choice(ITEMS, count, replace=False), rng.choice(3, count)
    pctr = 0.1 * (business == AD)
    offers = Candidates(np.zeros(count, int), rows, rows, business, rng.random(count), pctr)
    bids = rng.lognormal(size=count)

    def serve() -> object:
        history = recent([range(20)], config.history)
        requests, source = arrange(offers, history, torch.zeros(1, 0))
        return generate(generator, evaluator, requests, spread(bids, source), rules)

    return serve


def milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """Each call's median CPU time. The calls take turns, so that a busy spell slows them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            started = time.process_time()
            call()
            taken.append(1000 * (time.process_time() - started))
    return [statistics.median(taken) for taken in times]


def main() -> None:
    torch.set_num_threads(1)
    print("UGR, CPU ms a request    100   1,000   1,000, full attention   growth   share of full")
    for preset in ("default", "paper"):
        config = resolve(preset).slates.model
        cases = (config, 100), (config, 1000), (replace(config, summaries=None), 1000)
        few, many, full = milliseconds([request(*case) for case in cases])
        ratios = f"{many / few:>8.1f}×{many / full:>16.0%}"
        print(f"{preset:<20}{few:>8.1f}{many:>8.1f}{full:>25.1f}{ratios}")
        if many > LARGEST_GROWTH * few or many >= full:
            raise SystemExit("Low-rank attention does not scale as it should.")


if __name__ == "__main__":
    main()
