"""One request with its price: beside T5's `generate`, and on a catalogue of a million items."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

import gemrec
from benchmarks.measuring import cpu_seconds
from benchmarks.runs import LOG, generate, paper_t5, trained
from gemrec.columns import TRAIN
from gemrec.decoding.bids import Offers
from gemrec.decoding.frontier import Frontier
from gemrec.evaluation.log import Cases, Log
from gemrec.models.catalogue import Catalogue
from gemrec.models.quantiser import number_collisions
from gemrec.stages.evaluate import held_out_cases

REQUESTS, PEER_REQUESTS = 500, 40
ITEMS, BIDS, EVENTS, STEPS = 1_000_000, 200_000, 200_000, 30
# The offset makes every slot an ad, so that each request searches for one and prices it.
REQUEST = {"pricing": "critical", "slot_offset": 50.0, "seed": 0}


def main(run: Path) -> None:
    model = gemrec.load(run)
    cases = held_out_cases(run / LOG, model.catalogue).sample(REQUESTS, 0)
    t5, few = paper_t5(model.catalogue), cases.sample(PEER_REQUESTS, 0)
    theirs = [cpu_seconds(generate, t5, few[n : n + 1].histories(20)) for n in range(len(few))]
    print(f"T5 generate, 10 beams: {_percentiles(theirs)}")
    ours = _serve("The run's model", model, cases)
    print(f"  {np.median(theirs) / ours:.1f}× as fast as generate at the median")
    large = _serve("A generated catalogue", *_large(model))
    print(f"  {large / ours:.1f}× the time of the run's model at the median")


def _serve(name: str, model: gemrec.Recommender, cases: Cases) -> float:
    ids, bids, steps = model.catalogue.ids, model.bids, cases.steps.item.tolist()
    histories = [[ids[i] for i in steps[a:b]] for a, b in zip(cases.first, cases.end, strict=True)]
    book = model.bid_book(bids)
    seconds = [cpu_seconds(model.recommend, past, book, lam=1, **REQUEST) for past in histories]
    print(f"{name}, {len(ids):,} items and {len(bids):,} bids, λ = 1: {_percentiles(seconds)}")

    expand, expanded = Frontier.expand, []

    def counting(frontier: Frontier, offers: Offers | None = None) -> Frontier:
        expanded.append(len(frontier.node) * bool(offers))
        return expand(frontier, offers)

    for lam in (0, 1, 10):
        expanded.clear()
        with patch.object(Frontier, "expand", counting):
            for past in histories[::5]:
                model.recommend(past, book, lam=lam, **REQUEST)
        print(
            f"  nodes that the ad search expands at λ = {lam}: {5 * sum(expanded) / len(cases):.0f}"
        )
    some = dict(list(bids.items())[:1000])
    change, build = cpu_seconds(book.update, some) / len(some), cpu_seconds(model.bid_book, bids)
    print(f"  changing one bid takes {1e6 * change:.0f} µs, and a new book {1e3 * build:.0f} ms")
    return float(np.median(seconds))


def _large(model: gemrec.Recommender) -> tuple[gemrec.Recommender, Cases]:
    """Uniform codes, the widest trie there is. Users keep to one first code, on a Zipf law."""
    rng, ids = np.random.default_rng(0), [str(row) for row in range(ITEMS)]
    codes = rng.integers(256, size=(ITEMS, 3))
    codes = number_collisions(codes[codes[:, 0].argsort()], rng.random(ITEMS))
    features = rng.standard_normal((ITEMS, 16), np.float32) / 4
    catalogue = Catalogue(ids, ids, codes, features, np.zeros(ITEMS, int), 256)
    user, branch = np.arange(EVENTS) // 10, ITEMS // 256
    item = rng.integers(256, size=EVENTS)[user] * branch + rng.zipf(1.3, EVENTS) % branch
    names = pa.chunked_array([[TRAIN] * EVENTS])
    log = Log(names, names, user, item, np.zeros(EVENTS, bool), item)
    bids = np.zeros(ITEMS)
    bids[rng.permutation(ITEMS)[:BIDS]] = rng.choice(list(model.bids.values()), BIDS)
    backbone = trained(catalogue, log, f"train.steps={STEPS}")
    cases = log.cases(np.arange(EVENTS) % 10 == 9).sample(REQUESTS, 0)
    return gemrec.Recommender(replace(model.bundle, backbone=backbone, bids=bids)), cases


def _percentiles(seconds: list[float]) -> str:
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms"
