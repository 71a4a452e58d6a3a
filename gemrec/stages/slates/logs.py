"""Load a checked slate log as tensors, split by time."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gemrec.errors import DataError
from gemrec.models.ugr.architecture import Items, Schema
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.requests import (
    EMPTY,
    FIRST_BUSINESSES,
    Candidates,
    LoggedScreens,
    arrange,
    recent,
    spread,
)
from gemrec.settings.slates import SlatesConfig

LONG_DWELL_SECONDS = 3
MAX_CELLS = 50_000_000  # requests × candidates held at once; a cell takes about 60 bytes


def load_log(
    folder: Path, items: Items, config: SlatesConfig, exposures: Path | None = None
) -> SlateLog:
    """The log in `folder`, whose requests are in time order; `exposures` replaces its feedback."""
    shown = pd.read_parquet(exposures or folder / "exposures.parquet")
    requests = pd.read_parquet(folder / "requests.parquet")
    requests = requests[requests.request_id.isin(shown.request_id)].reset_index(drop=True)
    candidates = pd.read_parquet(folder / "candidates.parquet")
    candidates = candidates[candidates.request_id.isin(requests.request_id)]
    train, validation, test = _split(len(requests), config)
    schema = _schema(requests[train], candidates)

    request_ids = pd.Index(requests.request_id)
    item, item_ids = pd.factorize(candidates.item_id, sort=True)
    flat = Candidates(
        request=request_ids.get_indexer(candidates.request_id),
        item=item,
        row=np.array([items.row_of.get(item_id, -1) for item_id in item_ids])[item],
        business=pd.Index(schema.businesses).get_indexer(candidates.business),
        score=candidates.score.to_numpy(),
        pctr=candidates.pctr.fillna(0).to_numpy(),
    )
    check_size(len(requests), int(np.bincount(flat.request).max()))
    histories = [[items.row_of[i] for i in past if i in items.row_of] for past in requests.history]
    _expect_known("candidate", item_ids, bool((flat.row >= 0).any()))
    _expect_known("history item", requests.history.explode().dropna(), any(histories))
    context = schema.standardise(requests[list(schema.contexts)].to_numpy(float))
    arranged, source = arrange(flat, recent(histories, config.model.history), context)

    request = request_ids.get_indexer(shown.request_id)

    def by_position(values: np.ndarray, fill: int = 0) -> Tensor:
        table = np.full((len(requests), config.screen.length), fill, values.dtype)
        table[request, shown.position - 1] = values
        return torch.from_numpy(table)

    shown_item = by_position(item_ids.get_indexer(shown.item_id), EMPTY)
    shown_business = by_position(pd.Index(schema.businesses).get_indexer(shown.business))
    is_match = (arranged.item[:, None] == shown_item[..., None]) & (
        arranged.business[:, None] == shown_business[..., None]
    )
    is_engaged = shown.is_clicked | (shown.dwell_seconds > LONG_DWELL_SECONDS)
    screens = LoggedScreens(
        requests=arranged,
        bids=spread(candidates.bid.fillna(0).to_numpy(), source) * arranged.is_ad,
        shown=is_match.byte().argmax(2).masked_fill(shown_item == EMPTY, EMPTY),
        engaged=by_position(is_engaged.to_numpy()),
        purchased=by_position(shown.is_purchased.to_numpy()),
    )
    parts = screens[train], screens[validation], screens[test]
    return SlateLog(schema, *parts, requests[test], item_ids.to_numpy())


def check_size(requests: int, candidates: int) -> None:
    if requests * candidates > MAX_CELLS:
        raise DataError(
            f"{requests:,} requests of up to {candidates:,} candidates are too many to hold. "
            f"Set slates.log.requests={MAX_CELLS // candidates} or fewer."
        )


def _expect_known(kind: str, ids: Collection[str], is_any_known: bool) -> None:
    if len(ids) and not is_any_known:
        raise DataError(
            f"No {kind} of the slate log, such as {next(iter(ids))[:40]!r}, is in the run's "
            "catalogue. Use the ids of the run's items.parquet."
        )


def _split(count: int, config: SlatesConfig) -> tuple[slice, slice, slice]:
    test = count - round(count * config.log.test_share)
    validation = test - round(count * config.log.validation_share)
    if not 0 < validation < test < count:
        raise DataError(
            f"The slate log has {count} requests with a screen: too few to train, validate and "
            "test on."
        )
    return slice(validation), slice(validation, test), slice(test, count)


def _schema(train: pd.DataFrame, candidates: pd.DataFrame) -> Schema:
    others = sorted(set(candidates.business.unique()) - set(FIRST_BUSINESSES))
    contexts = train.loc[:, train.columns.str.startswith("context_")].astype(float)
    scales = contexts.std()
    return Schema(
        businesses=(*FIRST_BUSINESSES, *others),
        contexts=tuple(contexts.columns),
        context_means=tuple(contexts.mean().fillna(0)),
        context_scales=tuple(scales.where(scales > 0, 1.0)),
    )
