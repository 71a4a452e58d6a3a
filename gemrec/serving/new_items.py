"""Grow a saved model's catalogue, with no retraining and no change to any existing ID."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from gemrec.bundles.recommender import Bundle
from gemrec.errors import RequestError
from gemrec.models.backbone import restore_backbone, weights_of
from gemrec.models.devices import device_of
from gemrec.models.quantiser import number_collisions
from gemrec.models.text import embed_texts
from gemrec.serving.requests import item_id

Description = str | Sequence[float]  # an item's text, or its vector


def with_items(
    bundle: Bundle, items: Mapping[str, Description], titles: Mapping[str, str]
) -> Bundle:
    old, ids = bundle.catalogue, [item_id(key) for key in items]
    if taken := [name for name in ids if name in old.row_of]:
        raise RequestError(f"{taken[0]!r} is in the catalogue already.")
    if not ids:
        return bundle
    vectors = torch.from_numpy(_vectors(bundle, ids, list(items.values())))
    codes = np.concatenate([old.codes[:, :-1], bundle.quantiser(vectors).numpy()])
    order = np.append(old.codes[:, -1], len(old) + np.arange(len(ids)))  # new items count last
    catalogue = replace(
        old,
        ids=old.ids + ids,
        titles=old.titles + [titles.get(name, name) for name in ids],
        codes=number_collisions(codes, order),
        features=np.concatenate([old.features, bundle.projection(vectors).numpy()]),
        popularity=np.pad(old.popularity, (0, len(ids))),
    )
    backbone = restore_backbone(bundle.backbone.config, catalogue, weights_of(bundle.backbone))
    bids = np.pad(bundle.bids, (0, len(ids)))
    return replace(bundle, backbone=backbone.to(device_of(bundle.backbone)), bids=bids)


def _vectors(bundle: Bundle, ids: list[str], descriptions: list[Description]) -> np.ndarray:
    texts = [text for text in descriptions if isinstance(text, str)]
    if bundle.embedder and len(texts) == len(ids):
        return embed_texts(ids, texts, bundle.embedder)
    shape = len(ids), len(bundle.projection.mean)
    try:
        vectors = np.array(descriptions, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.shape != shape or not np.isfinite(vectors).all():
        text = "a text for each, or " if bundle.embedder else ""
        raise RequestError(f"New items need {text}a vector of {shape[1]} finite numbers each.")
    return vectors
