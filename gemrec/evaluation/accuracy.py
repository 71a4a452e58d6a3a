"""Organic lists for held-out steps, over the whole catalogue."""

from dataclasses import dataclass

import numpy as np

from gemrec.decoding.organic import FIRST_BEAM, search_organic
from gemrec.evaluation.metrics import K, ndcg, rank_of, ratio, recall
from gemrec.models.backbone import Backbone
from gemrec.models.log import HIDDEN, HeldOut
from gemrec.progress import Progress, Watcher, unwatched


@dataclass(frozen=True)
class Lists:
    """Each case's best items [cases, k], with seen items kept and with them removed."""

    kept: np.ndarray
    removed: np.ndarray

    def metrics(self, held_out: HeldOut) -> dict[str, float | None]:
        """Against the intent, wherever the log has it."""
        is_known, metrics = held_out.intent != HIDDEN, {}
        for lists, suffix in ((self.kept, ""), (self.removed, "_seen_removed")):
            ranks = rank_of(lists, held_out.intent)[is_known]
            metrics[f"organic_recall_at_10{suffix}"] = ratio(recall(ranks))
            metrics[f"organic_ndcg_at_10{suffix}"] = ratio(ndcg(ranks))
        return metrics


def organic_lists(
    backbone: Backbone, held_out: HeldOut, k: int, watch: Watcher = unwatched
) -> Lists:
    """Seen items are struck from a longer list. If too few are left, it is searched again."""
    trie, kept, removed = backbone.catalogue.trie, [], []
    for batch in held_out.batches():
        beams = search_organic(trie, batch.encoded_by(backbone), max(k, FIRST_BEAM)).item
        unseen = without_seen(beams, batch)
        if (short := batch[unseen[:, -1] < 0]) and len(trie) > FIRST_BEAM:
            again = search_organic(trie, short.encoded_by(backbone), K, short.seen)
            unseen[unseen[:, -1] < 0] = again.item
        kept.append(beams[:, :k])
        removed.append(unseen)
        watch(Progress(sum(map(len, kept)), len(held_out)))
    return Lists(np.concatenate(kept), np.concatenate(removed))


def organic_ndcg(backbone: Backbone, held_out: HeldOut) -> float:
    """NDCG@10 against the logged items, seen items kept."""
    trie = backbone.catalogue.trie
    lists = [
        search_organic(trie, batch.encoded_by(backbone), K).item for batch in held_out.batches()
    ]
    return float(ndcg(rank_of(np.concatenate(lists), held_out.item)).mean())


def without_seen(lists: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """The first K items of each list that are not in the case's history."""
    seen, users = held_out.seen, np.arange(len(held_out))[:, None]
    is_seen = np.isin(lists * len(held_out) + users, seen.item * len(held_out) + seen.user)
    return first_k(np.where(is_seen, -1, lists))


def first_k(lists: np.ndarray) -> np.ndarray:
    """The first K entries of each row that are not -1."""
    return np.take_along_axis(lists, np.argsort(lists < 0, axis=1, kind="stable")[:, :K], 1)
