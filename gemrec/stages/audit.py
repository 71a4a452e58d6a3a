"""Check the auction's guarantees on the trained model."""

from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from gemrec.bundles.recommender import Bundle
from gemrec.decoding.bids import BidTree
from gemrec.decoding.config import AuctionRules
from gemrec.evaluation.guarantees import CHECKS, replay
from gemrec.evaluation.metrics import K
from gemrec.evaluation.operating_point import at
from gemrec.files import write_json
from gemrec.models.log import HeldOut
from gemrec.progress import Progress, Watcher, unwatched
from gemrec.serving.slots import fill_slots
from gemrec.settings import Settings
from gemrec.stages.evaluate import held_out_steps
from gemrec.stages.sweep import rules_of

_LAMBDAS = (1.0, 0.5, 5.0, 2.0, 10.0)
_BATCH = 100


def audit(
    model: Path, log: Path, settings: Settings, out: Path, watch: Watcher = unwatched
) -> None:
    """Write `audit.json`. Batches take turns at several λ, and every other one has a reserve."""
    bundle = Bundle.load(model)
    held_out, rules = held_out_steps(log, bundle.catalogue), rules_of(bundle, settings)
    bids, rng = BidTree(bundle.catalogue.trie, bundle.bids), np.random.default_rng(settings.seed)
    wanted = settings.sweep.audit_trials if bundle.bids.any() else 0
    trials: Counter[str] = Counter()
    failures: Counter[str] = Counter()

    def count(checked: dict[str, np.ndarray]) -> None:
        trials.update({name: len(failed) for name, failed in checked.items()})
        failures.update({name: int(failed.sum()) for name, failed in checked.items()})

    batches = range(0, wanted, _BATCH)
    for done, lam, with_reserve in zip(batches, cycle(_LAMBDAS), cycle((False, True))):
        users = held_out[np.sort(rng.integers(len(held_out), size=min(_BATCH, wanted - done)))]
        point = at(_with_reserve(rules, bundle.bids) if with_reserve else rules, lam)
        count(replay(users.encoded_by(bundle.backbone), bids, point, rng))
        watch(Progress(done + len(users), wanted))
    count(
        {"organic_integrity": _organic_moves(bundle, held_out.sample(_BATCH, settings.seed), rules)}
    )

    facts = {
        "passed": not any(failures[name] for name in CHECKS),
        "checks": {
            name: {"description": text, "trials": trials[name], "failures": failures[name]}
            for name, text in CHECKS.items()
        },
        "beam": {
            "width": rules.beam,
            "trials": trials["beam_differs"],
            "differs": failures["beam_differs"],
            "not_monotone": failures["beam_not_monotone"],
        },
    }
    write_json(out / "audit.json", facts)


def _with_reserve(rules: AuctionRules, bids: np.ndarray) -> AuctionRules:
    """The settings' reserve, or else one that shuts out the lowest tenth of the bids."""
    tenth = float(np.quantile(bids[bids > 0].clip(max=rules.bid_cap or np.inf), 0.1))
    return replace(rules, reserve=rules.reserve or tenth)


def _organic_moves(bundle: Bundle, held_out: HeldOut, rules: AuctionRules) -> np.ndarray:
    """Whether each user's served organic list changes between no bids and the real ones."""
    backbone, draws = bundle.backbone, np.zeros((1, len(held_out)))
    histories = held_out.histories(backbone.config.history)

    def served(bids: np.ndarray, lam: float) -> np.ndarray:
        tree, point = BidTree(bundle.catalogue.trie, bids), at(rules, lam)
        slots = fill_slots(backbone, histories, tree, point, draws, k=K, excluded=held_out.seen)
        return next(slots).organic

    alone = served(np.zeros_like(bundle.bids), 0.0)
    return np.any([served(bundle.bids, lam) != alone for lam in (0.0, *_LAMBDAS)], axis=(0, 2))
