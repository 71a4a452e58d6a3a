"""Ad search. An ad scores the sum, over its codes, of log P(code) + λ · log(1 + B(prefix))."""

from collections.abc import Sequence

import numpy as np

from gemrec.decoding.bids import Offers, Overlay
from gemrec.decoding.frontier import Frontier, Reading
from gemrec.decoding.ragged import kth_largest, top

_SLACK = 1e-3  # a node scored in two batches differs in its last digits, and must pass both times
_PROBE_MARGIN = 4  # beams beyond k, which make the cut-off tighter


def exact_search(root: Frontier, offers: Offers, lambdas: Sequence[float], k: int) -> Frontier:
    """At each λ: every one of the k best ads, and every rival that could set the winner's price.

    A narrow beam finds some real ads. Their scores give a cut-off, and the second pass drops only
    the prefixes whose bound is under it at every λ, so one search serves a whole sweep.
    """
    frontier = root.expand(offers)
    cut_offs = _cut_offs(_probe(frontier, offers, lambdas, k), lambdas, k)
    while True:
        in_reach = np.zeros(len(frontier.node), bool)
        for lam, cut_off in zip(lambdas, cut_offs, strict=True):
            in_reach |= frontier.bound(lam) >= cut_off[frontier.user]
        frontier = frontier.keep(np.flatnonzero(in_reach))
        if not frontier.levels_left:
            return frontier
        frontier = frontier.expand(offers)


def beam_search(root: Frontier, offers: Offers, lam: float, width: int) -> Frontier:
    """The paper's search. A higher bid can lift a rival's branch into the beam, and so lose."""
    frontier = root
    while frontier.levels_left:
        frontier = frontier.expand(offers)
        frontier = frontier.keep(top(frontier.user, frontier.score(lam), frontier.users, width))
    return frontier


def above_floor(offers: Offers, reading: Reading) -> Offers:
    """Only the ads whose organic probability passes the relevance floor, whatever they bid."""
    trie, floor = offers.bids.trie, offers.rules.relevance_floor
    if not floor:
        return offers
    frontier = Frontier.root(trie, reading, np.arange(len(reading.ad_logit)), is_ad=False)
    while frontier.levels_left:
        frontier = frontier.expand()
        frontier = frontier.keep(frontier.log_p >= np.log(floor) - np.log(len(trie)))
        frontier = frontier.keep(offers.best(frontier.level, frontier.user, frontier.node) > 0)
    bids = offers.of(frontier.user, frontier.item)
    return Offers(Overlay(trie, None, frontier.user, frontier.item, bids), offers.rules)


def _probe(frontier: Frontier, offers: Offers, lambdas: Sequence[float], k: int) -> Frontier:
    """Some good ads for each user, from at least two first codes where there are two."""
    ordered = sorted(lambdas)
    while True:
        kept = np.zeros(len(frontier.node), bool)
        for lam in {ordered[0], ordered[len(ordered) * 2 // 3], ordered[-1]}:
            bound = frontier.bound(lam)
            kept[top(frontier.user, bound, frontier.users, k + _PROBE_MARGIN)] = True
        kept[top(frontier.user, _off_the_lead(frontier, bound), frontier.users, 1)] = True
        frontier = frontier.keep(np.flatnonzero(kept))
        if not frontier.levels_left:
            return frontier
        frontier = frontier.expand(offers)


def _cut_offs(found: Frontier, lambdas: Sequence[float], k: int) -> list[np.ndarray]:
    """For each λ and user, a score that k ads reach, and ads under two different first codes.

    The winner's bid cannot move an ad under another first code. So as that bid falls, the best of
    those overtakes it no later than any ad that now scores less, and such ads never set a price.
    """
    cut_offs = []
    for lam in lambdas:
        scores = found.score(lam)
        kth = kth_largest(found.user, scores, found.users, k)
        elsewhere = kth_largest(found.user, _off_the_lead(found, scores), found.users, 1)
        cut_offs.append(np.minimum(kth, elsewhere) - _SLACK)
    return cut_offs


def _off_the_lead(frontier: Frontier, scores: np.ndarray) -> np.ndarray:
    """`scores`, with -inf under the first code of each user's best prefix."""
    branch = frontier.trie.ancestors(frontier.level, frontier.node, 1)
    leaders = top(frontier.user, scores, frontier.users, 1)
    leading = np.zeros(frontier.users, np.int64)
    leading[frontier.user[leaders]] = branch[leaders]
    return np.where(branch == leading[frontier.user], -np.inf, scores)
