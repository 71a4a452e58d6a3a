"""A stand-in for a team's own model of ad clicks, for requests that bring no pCTR."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gemrec.models.ugr.features import user_embedding
from gemrec.models.ugr.requests import Requests


@dataclass(frozen=True)
class ClickCurve:
    """An ad's upstream click rate, from its text's cosine with the user embedding."""

    intercept: float = -2.2
    slope: float = 2.0

    def __call__(self, affinity: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-self.intercept - self.slope * affinity))

    @classmethod
    def fitted(cls, texts: Tensor, requests: Requests) -> "ClickCurve":
        """The curve nearest to the logged ads' pCTRs."""
        request, ad = requests.is_ad.nonzero(as_tuple=True)
        affinity = (
            texts[requests.row[request, ad]] * user_embedding(texts, requests.history)[request]
        ).sum(1)
        design = np.stack([np.ones(len(ad)), affinity.numpy()], 1)
        target = requests.pctr[request, ad].logit(1e-6).numpy()
        return cls(*np.linalg.lstsq(design, target)[0].tolist())
