"""A slate log as tensors, split by time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gemrec.models.ugr.architecture import Schema
from gemrec.models.ugr.requests import EMPTY, LoggedScreens
from gemrec.models.ugr.search import Screens


@dataclass(frozen=True)
class SlateLog:
    schema: Schema
    train: LoggedScreens
    validation: LoggedScreens
    test: LoggedScreens
    test_requests: pd.DataFrame  # the rows of requests.parquet behind `test`
    item_ids: np.ndarray  # the id of each number in `Requests.item`

    @property
    def mean_ecpm(self) -> float:
        """Over the training requests' ads; 0 where there are none."""
        return float(self.train.ecpm[self.train.requests.is_ad].mean().nan_to_num())

    def rows(self, screens: Screens) -> pd.DataFrame:
        """The test requests' `screens` as a table: one row per request and position."""
        request, step = (screens.lists != EMPTY).numpy().nonzero()
        listed = self.test.requests.pick(screens.lists)
        return pd.DataFrame(
            {
                "request_id": self.test_requests.request_id.to_numpy()[request],
                "position": step + 1,
                "item_id": self.item_ids[listed.item.numpy()[request, step]],
                "business": np.array(self.schema.businesses)[
                    listed.business.numpy()[request, step]
                ],
                "price": screens.prices.numpy()[request, step],
            }
        )
