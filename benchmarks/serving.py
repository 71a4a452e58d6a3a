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
from gemrec.models.catalogue import Catalogue
from gemrec.models.log import HeldOut, Log
from gemrec.models.quantiser import number_collisions
from gemrec.serving.users import Users
from gemrec.stages.evaluate import held_out_steps

REQUESTS, _OURS_PER_PEER = 500, 10
ITEMS, BIDS, EVENTS, STEPS = 1_000_000, 200_000, 200_000, 30
# The offset makes every slot an ad, so that each request searches for one and prices it.
REQUEST = {"pricing": "critical", "slot_offset": 50.0, "seed": 0}


def main(run: Path) -> None:
    model = gemrec.load(run)
    held_out = held_out_steps(run / LOG, model.catalogue).sample(REQUESTS, 0)
    t5, span = paper_t5(model.catalogue), model.bundle.backbone.config.history
    real = _histories(model, held_out)
    full = [(history * span)[-span:] for history in real]
    book, medians = model.bid_book(model.bids), []
    for name, histories in (("Real histories", real), (f"Repeated to {span} steps", full)):
        ours, theirs = [], []
        for index, history in enumerate(histories):  # in turns, so that both meet the same noise
            ours.append(cpu_seconds(model.recommend, history, book, lam=1, **REQUEST))
            if index % _OURS_PER_PEER == 0:
                users = Users.of([history], model.catalogue, span)
                theirs.append(cpu_seconds(generate, t5, users.histories))
        medians.append(np.median(ours))
        print(f"{name}: {_percentiles(ours)}; T5 generate {_percentiles(theirs)}", end=": ")
        print(f"{np.median(theirs) / np.median(ours):.1f}× at the median")
    _describe_search(model, real)

    model, held_out = _large(model)
    book, histories = model.bid_book(model.bids), _histories(model, held_out)
    ours = [cpu_seconds(model.recommend, past, book, lam=1, **REQUEST) for past in histories]
    print(f"A generated catalogue: {_percentiles(ours)}: {np.median(ours) / medians[0]:.1f}× ours")
    _describe_search(model, histories)


def _histories(model: gemrec.Recommender, held_out: HeldOut) -> list[list[str]]:
    ids, steps = model.catalogue.ids, held_out.steps.item.tolist()
    return [[ids[i] for i in steps[a:b]] for a, b in zip(held_out.first, held_out.end, strict=True)]


def _describe_search(model: gemrec.Recommender, histories: list[list[str]]) -> None:
    bids, some = model.bids, histories[::5]
    book, expand, expanded = model.bid_book(bids), Frontier.expand, []

    def counting(frontier: Frontier, offers: Offers | None = None) -> Frontier:
        expanded.append(len(frontier.node) * bool(offers))
        return expand(frontier, offers)

    print(f"  {len(model.catalogue):,} items, {len(bids):,} bids")
    for lam in (0, 1, 10):
        expanded.clear()
        with patch.object(Frontier, "expand", counting):
            for past in some:
                model.recommend(past, book, lam=lam, **REQUEST)
        print(f"  nodes that the ad search expands at λ = {lam}: {sum(expanded) / len(some):.0f}")
    changes = dict(list(bids.items())[:1000])
    change, build = cpu_seconds(book.update, changes), cpu_seconds(model.bid_book, bids)
    print(
        f"  a changed bid: {1e6 * change / len(changes):.0f} µs; a new book: {1e3 * build:.0f} ms"
    )


def _large(model: gemrec.Recommender) -> tuple[gemrec.Recommender, HeldOut]:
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
    held_out = log.held_out(np.arange(EVENTS) % 10 == 9).sample(REQUESTS, 0)
    return gemrec.Recommender(replace(model.bundle, backbone=backbone, bids=bids)), held_out


def _percentiles(seconds: list[float]) -> str:
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms"
