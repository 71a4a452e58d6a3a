"""Tell which of a log's columns hold a bid or an outcome, by their names and by their values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

BID, OUTCOME = "it follows the bids", "it is an outcome of serving"
FEWEST = 20  # rows on each side, before a column's values can count against it
SURE = 0.98  # a correlation, an AUC's distance from 0 or 1, or a share, that chance does not reach
FOLLOWS_BIDS = 0.9  # the correlation that is enough for a column that varies with the request

_BID_WORDS = {"bid", "bids", "maxbid", "ecpm", "ecpc", "cpm", "cpc", "cpa", "rpm", "pacing"}
_BID_NAMES = "adrank adprice adcost adspend advalue clickprice costperclick priceperclick".split()  # noqa: SIM905
_AFFIXES = "is was has did bool flag usd eur seconds ms at time logged display displayed final"
_OUTCOMES = (
    "click clicked book booked booking grossbookings purchase purchased bought ordered conversion "
    "converted dwell revenue gmv label target reward outcome engaged addtocart addedtocart "
    "position pos slot shown seen exposed impression propensity"
)


def leak_by_name(name: str) -> str | None:
    words = name.split("_")
    if _BID_WORDS & {*words} or "".join(words) in _BID_NAMES:
        return BID
    stem = "".join(word for word in words if word not in _AFFIXES.split())
    return OUTCOME if stem in _OUTCOMES.split() else None


@dataclass(frozen=True)
class Evidence:
    rows: pd.DataFrame  # by candidate: request, is_ad, bid, pctr, position, engaged, purchased

    def of_candidates(self, values: pd.Series, *, is_fixed: bool, is_score: bool) -> str | None:
        """`is_fixed` values belong to the item, whose bid may well go with its price."""
        shown = values[self._is_shown]
        unshown = values[~self._is_shown]
        if not (is_fixed or is_score) and len(unshown) >= FEWEST and unshown.isna().all():
            return OUTCOME
        if any(_tells(shown, self._shown[name]) for name in ("engaged", "purchased")):
            return OUTCOME
        if values.dtype != float:
            return None
        offsets = (self._shown.position - shown).value_counts(normalize=True, dropna=False)
        if shown.nunique() > 2 and len(shown) >= FEWEST and offsets.reindex([0, 1]).max() >= SURE:
            return "it is the logged position"
        return BID if self._follows_bids(values, SURE if is_fixed else FOLLOWS_BIDS) else None

    def of_requests(self, values: pd.Series) -> str | None:
        totals = self._totals
        if any(_tells(values, totals[name] > 0) for name in ("engaged", "purchased")):
            return OUTCOME
        if values.dtype != float or values.count() < FEWEST or values.nunique() < 2:
            return None
        links = totals.loc[:, totals.nunique() > 1].corrwith(values, method="spearman").abs()
        if not (links >= SURE).any():
            return None
        return OUTCOME if links.idxmax() in ("engaged", "purchased") else BID

    def _follows_bids(self, values: pd.Series, limit: float) -> bool:
        """A column that follows eCPM only because it follows pCTR does not."""
        ads, ranks = self._ads.loc[:, self._ads.nunique() > 1], values[self._ads.index].rank()
        if "bid" not in ads or ranks.count() < FEWEST or ranks.nunique() < 2:
            return False
        links = ads.corrwith(ranks).abs()
        return links.max() >= limit and links.max() > links.get("pctr", 0)

    @cached_property
    def _is_shown(self) -> pd.Series:
        return self.rows.position.notna()

    @cached_property
    def _shown(self) -> pd.DataFrame:
        return self.rows[self._is_shown]

    @cached_property
    def _ads(self) -> pd.DataFrame:
        """The ranks of the ads' bids, pCTRs and eCPMs."""
        ads = self.rows.loc[self.rows.is_ad, ["bid", "pctr"]]
        return ads.assign(ecpm=ads.bid * ads.pctr).rank()

    @cached_property
    def _totals(self) -> pd.DataFrame:
        return self.rows.groupby("request").agg(
            engaged=("engaged", "sum"),
            purchased=("purchased", "sum"),
            highest_bid=("bid", "max"),
            mean_bid=("bid", "mean"),
        )


def _tells(values: pd.Series, outcome: pd.Series) -> bool:
    """Whether any but the commonest value means the outcome, or the values' order gives it away."""
    happened = outcome.to_numpy(bool)
    codes, _ = pd.factorize(values, use_na_sentinel=False)
    is_rare = codes != np.bincount(codes).argmax()
    rate = happened.mean()
    if 0 < rate < 0.9 and rate ** is_rare.sum() < 1e-6 and happened[is_rare].mean() >= SURE:
        return True
    is_known = values.notna().to_numpy()
    hits, misses = (happened & is_known).sum(), (~happened & is_known).sum()
    if values.dtype != float or min(hits, misses) < FEWEST:
        return False
    auc = (values.rank()[happened].sum() - hits * (hits + 1) / 2) / (hits * misses)
    return abs(2 * auc - 1) >= SURE
