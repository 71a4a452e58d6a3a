"""LambdaMART, the strongest simple alternative. It needs the extra `lambdamart`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gemrec.models.ugr.evaluator import ListEvaluator
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.requests import Requests
from gemrec.models.ugr.shown import ShownItems, affordable

MOST_TREES, PATIENCE = 500, 40
PARAMETERS = {
    "objective": "lambdarank",
    "metric": "ndcg",
    "eval_at": [10],
    "label_gain": [0, 1, 2, 3],
    "learning_rate": 0.05,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.7,
    "max_bin": 63,
    "deterministic": True,
    "verbosity": -1,
}
LEAVES = (7, 31)  # chosen between on validation, as is the number of trees


def fit_lambdamart(
    evaluator: ListEvaluator, log: SlateLog, seed: int
) -> Callable[[Requests], Tensor]:
    """A scorer of [requests, candidates]. It reads the evaluator's inputs and none of its weights.

    LightGBM is told each item's position, and learns the position bias beside the trees.
    """
    import lightgbm

    def table(part: slice) -> Any:
        shown = ShownItems.of(evaluator, affordable(evaluator, log.pages[part]))
        return lightgbm.Dataset(
            shown.inputs.numpy(),
            (shown.engaged + 2 * shown.purchased).numpy(),
            group=shown.request.unique_consecutive(return_counts=True)[1].numpy(),
            position=shown.position.numpy(),
        )

    train, validation = table(log.parts[0]), table(log.parts[1])
    shared = PARAMETERS | {"seed": seed, "num_threads": torch.get_num_threads()}
    boosters = [
        lightgbm.train(
            shared | {"num_leaves": leaves},
            train,
            MOST_TREES,
            valid_sets=[validation],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        for leaves in LEAVES
    ]
    best = max(boosters, key=lambda booster: booster.best_score["valid_0"]["ndcg@10"])

    def score(requests: Requests) -> Tensor:
        parts = (evaluator.inputs(requests[chunk]).flatten(0, 1) for chunk in requests.chunks())
        scores = [torch.tensor(best.predict(part.numpy())) for part in parts]
        return torch.cat(scores).view(requests.item.shape)

    return score
