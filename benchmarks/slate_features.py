"""The saved ranker beside LambdaMART and logistic regression, on generated logs with features.

Each learns from the same log, and is scored by the true clicks of its screens on new searches.
The rivals read the raw columns through their own libraries, and both are told the positions.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegressionCV

import gemrec
from benchmarks import hotel_logs as hotels
from gemrec.datasets.slate_log import read_log
from gemrec.settings import resolve
from gemrec.stages.slates.experiments import run_experiments
from gemrec.stages.slates.variants import train

CASES = ((300, False, 5), (300, True, 5), (5000, True, 2))  # requests, personal, logs
NEW_SEARCHES = 500
ONE_VARIANT = ("slates.experiments.seeds=1", "slates.experiments.ablations=false")
COLUMNS = hotels.ASKED + hotels.OFFERED


def ugr(rows: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    settings = resolve(overrides=[*ONE_VARIANT, *(a for a in sys.argv[1:] if "=" in a)])
    with TemporaryDirectory() as scratch:
        log, trained, studied = (Path(scratch, name) for name in ("log", "trained", "studied"))
        for folder in (log, trained, studied):
            folder.mkdir()
        source = hotels.write(hotels.tables(rows), Path(scratch, "source"))
        read_log(source, settings.data, log, requests=settings.slates.log.requests)
        train(log, None, settings.slates, 0, trained, Path(scratch, "checkpoint"))
        run_experiments(log, None, trained, settings.slates, 0, studied)
        ranker = gemrec.load_ranker(studied / "model")
    places = {
        placed.item_id: -placed.position
        for _, search in new.groupby("request_id")
        for placed in ranker.rank(
            [],
            search[["item_id", *hotels.OFFERED]].to_dict("records"),
            context=search[hotels.ASKED].iloc[0].to_dict(),
        )
    }
    return new.item_id.map(places).fillna(-np.inf).to_numpy()


def lambdamart(rows: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    def typed(table: pd.DataFrame) -> pd.DataFrame:
        return table[COLUMNS].astype(
            dict.fromkeys(["segment", "home", "kind", "country"], "category")
        )

    def dataset(part: pd.DataFrame) -> lightgbm.Dataset:
        sizes, labels = part.groupby("request_id").size(), part.is_clicked.astype(int)
        return lightgbm.Dataset(typed(part), labels, group=sizes, position=part.position)

    is_late = rows.requested_at > rows.requested_at.quantile(0.85)
    shared = {"objective": "lambdarank", "learning_rate": 0.05, "verbosity": -1, "eval_at": [10]}
    boosters = [
        lightgbm.train(
            shared | {"num_leaves": leaves, "num_threads": 1},
            dataset(rows[~is_late]),
            600,
            valid_sets=[dataset(rows[is_late])],
            callbacks=[lightgbm.early_stopping(60, verbose=False)],
        )
        for leaves in (7, 31)
    ]
    return max(boosters, key=lambda b: b.best_score["valid_0"]["ndcg@10"]).predict(typed(new))


def logistic(rows: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    both = pd.concat([rows, new.assign(position=1)], ignore_index=True)
    logged = {name: np.log(both[name]) for name in ("price", "budget", "position")}
    inputs = pd.get_dummies(both[COLUMNS].assign(**logged)).astype(float)
    inputs = ((inputs - inputs[: len(rows)].mean()) / inputs[: len(rows)].std()).fillna(0)
    model = LogisticRegressionCV(
        scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False
    )
    return model.fit(inputs[: len(rows)], rows.is_clicked).decision_function(inputs[len(rows) :])


def main() -> None:
    torch.set_num_threads(1)
    print("True clicks a screen, simulated          UGR  LambdaMART  Logistic    Oracle")
    for requests, personal, logs in CASES:
        found = []
        for seed in range(logs):
            rows = hotels.searches(requests, seed, personal=personal)
            new = hotels.searches(NEW_SEARCHES, 1000 + seed, personal=personal)
            scores = [rival(rows, new) for rival in (ugr, lambdamart, logistic)]
            found.append([hotels.true_clicks(new, x) for x in (*scores, new.truth.to_numpy())])
        label = f"{requests:,} requests, {'personal' if personal else 'linear'}, {logs} logs"
        print(f"{label:<36}" + "".join(f"{x:>10.4f}" for x in np.mean(found, 0)), flush=True)


if __name__ == "__main__":
    main()
