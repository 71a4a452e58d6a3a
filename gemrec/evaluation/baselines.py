"""What to beat: popularity, a Markov chain, and a blender with its own ad ranker."""

from dataclasses import replace

import numpy as np

from gemrec.columns import TRAIN
from gemrec.decoding.bids import Offers
from gemrec.decoding.frontier import Frontier, Ranking
from gemrec.decoding.ragged import padded, places, top
from gemrec.evaluation.accuracy import Lists, first_k, without_seen
from gemrec.evaluation.metrics import K
from gemrec.evaluation.outcomes import Outcomes, Scoreboard
from gemrec.models.backbone import Backbone
from gemrec.models.log import HeldOut

INTERVALS = (50, 20, 10, 5, 3, 2, 1)  # the blender makes every n-th slot an ad
_SUCCESSORS, _POPULAR = 50, 300  # candidates, of which K must outlast the removal of seen items
_RANKER_BEAM = 40


def counting_baselines(held_out: HeldOut, items: int) -> dict[str, Lists]:
    """Popularity, and the last item's commonest successors followed by popularity."""
    log = held_out.log
    is_target = log.is_in(TRAIN) & ~log.is_ad & (log.item >= 0)
    popularity = np.bincount(log.item[is_target], minlength=items)
    popular = np.argsort(-popularity, kind="stable")[:_POPULAR]

    follows = is_target[1:] & (log.user[1:] == log.user[:-1]) & (log.item[:-1] >= 0)
    pairs, counts = np.unique((log.item[:-1] * items + log.item[1:])[follows], return_counts=True)
    before, after = np.divmod(pairs, items)
    after = after[np.lexsort((-popularity[after], -counts, before))]
    leading = places(before, items) < _SUCCESSORS
    successors = padded(before[leading], after[leading], items + 1, -1)  # the last row is empty

    found: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"popularity": [], "markov": []}
    for batch in held_out.batches():
        last = np.where(batch.end > batch.first, batch.steps.item.numpy()[batch.end - 1], items)
        chain, rest = successors[last], np.tile(popular, (len(batch), 1))
        is_repeat = (rest[:, :, None] == chain[:, None, :]).any(-1)
        markov = np.hstack([chain, np.where(is_repeat, -1, rest)])
        for name, lists in (("popularity", rest), ("markov", markov)):
            found[name].append((first_k(lists), without_seen(lists, batch)))
    return {
        name: Lists(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in found.items()
    }


def staged(
    backbone: Backbone, held_out: HeldOut, offers: Offers, board: Scoreboard
) -> list[dict[str, float | None]]:
    """An ad at fixed intervals, ranked by the organic model's probability × bid, at first price."""
    ads = np.concatenate([_ranked_ads(backbone, batch, offers) for batch in held_out.batches()])
    has_ad = ads[:, 0] >= 0
    bids = offers.of(np.arange(len(ads)), ads[:, 0]) * has_ad
    outcomes = Outcomes(has_ad * 1.0, ads, bids, np.full(len(ads), np.nan))
    return [
        {"interval": n, **board.row(replace(outcomes, ad_probability=has_ad / n), "first_price")}
        for n in INTERVALS
    ]


def _ranked_ads(backbone: Backbone, held_out: HeldOut, offers: Offers) -> np.ndarray:
    users = np.arange(len(held_out))
    frontier = Frontier.root(
        backbone.catalogue.trie, held_out.encoded_by(backbone), users, is_ad=False
    )
    while frontier.levels_left:
        frontier = frontier.expand()
        bids = offers.best(frontier.level, frontier.user, frontier.node)
        frontier, bids = frontier.keep(bids > 0), bids[bids > 0]
        scores = frontier.log_p + np.log(bids)
        best = top(frontier.user, scores, frontier.users, _RANKER_BEAM)
        frontier, scores = frontier.keep(best), scores[best]
    return Ranking.of(frontier, scores, K).item
