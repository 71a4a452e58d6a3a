"""The organic list, which every kind of request and the evaluation take from here."""

import numpy as np

from gemrec.bundles.recommender import Bundle
from gemrec.decoding.clicks import best_of
from gemrec.decoding.frontier import EncodedUsers, Ranking
from gemrec.decoding.organic import Pairs, search_organic
from gemrec.models.timelines import Timelines


def organic_lists(
    bundle: Bundle, past: Timelines, k: int, *exclusions: Pairs, encoded: EncodedUsers | None = None
) -> list[Ranking]:
    """Each user's k best available items, under each of the `exclusions`.

    A bundle of format 1 has no click model, so its backbone's rescored beam decides.
    """
    backbone, users = bundle.backbone, len(past)
    encoded = encoded or backbone.encode(past.latest(backbone.config.history))
    if bundle.clicks is None:
        gone = Pairs.for_all(users, np.flatnonzero(~bundle.is_available))
        return [search_organic(bundle.catalogue.trie, encoded, k, e + gone) for e in exclusions]
    clicks, rankings = bundle.clicks(past, encoded), []
    for excluded in exclusions:
        pairs = zip(clicks, excluded.by_user(users), strict=True)
        rankings.append(best_of([p.among(bundle.is_available, own) for p, own in pairs], k))
    return rankings
