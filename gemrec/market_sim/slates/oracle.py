"""The simulated user as a list evaluator: what an oracle that knows the user model would use."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy.special import logit

from gemrec import sql
from gemrec.limits import MAX_POSITION
from gemrec.market_sim.slates.config import UserConfig
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.prediction import Prediction


def true_prediction(db: sql.Database, log: SlateLog, user: UserConfig) -> Prediction:
    """For the test requests, which `marketplace.open_log` has put into the database."""
    items, ids = log.test.requests.item, pd.Index(log.item_ids)
    tastes = db.table("tastes").df().set_index(["request_id", "item_id"]).fit
    pairs = np.repeat(log.test_requests.request_id, items.shape[1]), ids[items.flatten().numpy()]
    fits = tastes.reindex(pd.MultiIndex.from_arrays(pairs)).fillna(0).to_numpy()
    fit = torch.tensor(fits, dtype=torch.float32).view(items.shape)

    directions = db.table("directions").df().set_index("item_id").direction
    effects = torch.zeros(*items.shape, items.shape[1])
    if len(directions):
        table = torch.tensor(np.stack(directions.loc[ids]))
        for chunk in log.test.requests.chunks():
            offered = F.embedding(items[chunk].clamp(min=0), table)
            similarity = offered @ offered.mT
            effects[chunk][similarity >= user.complement_similarity] = user.complement
            effects[chunk][similarity >= user.duplicate_similarity] = -user.competition
    return Prediction(
        logits=logit(user.click_rate) + user.preference * fit,
        neighbours=effects,
        attention=torch.arange(1.0, MAX_POSITION + 1) ** -user.position_bias,
        clicks=torch.ones_like(fit),
        feedback=1 + 2 * (logit(user.purchase_rate) + user.intent * fit).sigmoid(),
    )
