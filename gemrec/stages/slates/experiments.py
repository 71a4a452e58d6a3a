"""The last step: the five experiments and the audit on the test requests, and the bundle."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from gemrec import sql
from gemrec.bundles import ranker
from gemrec.bundles.recommender import Bundle
from gemrec.errors import GemrecError
from gemrec.evaluation.slates import abtest, auction, offline
from gemrec.evaluation.slates.auction import Policy
from gemrec.evaluation.slates.bias import bid_bias
from gemrec.files import write_json
from gemrec.market_sim.slates import marketplace
from gemrec.models.ugr.architecture import Architecture
from gemrec.models.ugr.click_curve import ClickCurve
from gemrec.models.ugr.log import SlateLog
from gemrec.settings.slates import SlatesConfig
from gemrec.stages.slates.logs import load_log
from gemrec.stages.slates.variants import ABLATIONS, Trained

SAMPLES = 4
SAMPLE_HISTORY = 3

Results = dict[str, Any]


def run_experiments(
    folder: Path, model: Path, trained: Path, config: SlatesConfig, seed: int, out: Path
) -> None:
    """Write `results.json` and the bundle `model`. A failed audit stops the run."""
    catalogue = Bundle.load(model).catalogue
    log = load_log(folder, catalogue, config)
    architecture = Architecture(config.model, config.screen.length, log.schema, catalogue)
    study = Study(folder, log, architecture, Trained(trained), config, seed)
    policy = study.policy()
    screens = policy(log.test)
    audit = auction.audit(policy, log.test, screens)
    if not audit["passed"]:
        raise GemrecError(f"The ranker's screens failed their audit: {audit}")

    is_simulated = marketplace.is_simulated(folder)
    results = {
        "simulated": is_simulated,
        "log": study.account(),
        "alpha": policy.rules.alpha,
        "offline": study.offline(),
        "bid_bias": study.bid_bias(),
        "misalignment": study.misalignment(),
        "alpha_sweep": study.alpha_sweep(policy),
        "organic_sweep": offline.organic_sweep(
            policy.generator, log.test, policy.rules, config.experiments.organic_counts
        ),
        "audit": audit | auction.describe(log.test, screens),
        "samples": study.samples(
            log.rows(screens), dict(zip(catalogue.ids, catalogue.titles, strict=True))
        ),
    }
    if is_simulated:
        results |= study.simulations(policy)
    write_json(out / "results.json", json.loads(json.dumps(results), parse_constant=lambda _: None))

    curve = (
        ClickCurve.fitted(architecture.features.texts, log.train.requests)
        if log.mean_ecpm
        else None
    )
    description = ranker.Description(
        model=config.model,
        screen=policy.rules,
        candidates=config.candidates,
        inputs=log.schema,
        click_curve=curve,
        simulated=is_simulated,
    )
    ranker.save(
        out / "model", description, nn.ModuleList([policy.generator, policy.evaluator]), model
    )


@dataclass(frozen=True)
class Study:
    folder: Path
    log: SlateLog
    architecture: Architecture
    trained: Trained
    config: SlatesConfig
    seed: int

    def policy(self, suffix: str = "") -> Policy:
        """The first seed's full model, at the α that it would be served with."""
        generator = self.trained.load(f"full{suffix}", self.architecture.generator)[0]
        (evaluator,) = self.trained.load(f"evaluator{suffix}", self.architecture.evaluator)
        return auction.calibrated(Policy(generator, evaluator, self.config.screen), self.log)

    def account(self) -> Results:
        test = self.log.test
        return {
            **{part: len(getattr(self.log, part)) for part in ("train", "validation", "test")},
            "candidates": float(test.requests.is_real.sum(1).double().mean()),
            "ad_load": auction.ad_load(test, test.shown),
            "engaged_requests": int(test.engaged.any(1).sum()),
            "purchasing_requests": int(test.purchased.any(1).sum()),
            "mean_ecpm": self.log.mean_ecpm,
        }

    def offline(self) -> Results:
        test, rules, load = self.log.test, self.config.screen, self.trained.load
        runs = {
            name: [
                offline.of_generator(g, test, rules)
                for g in load(name, self.architecture.generator)
            ]
            for name in ("full", *ABLATIONS)
        }
        rankers = load("pointwise", self.architecture.pointwise)
        runs["pointwise"] = [offline.of_pointwise(ranker, test, rules) for ranker in rankers]
        runs["upstream"] = [offline.of_upstream(test, rules)]
        return {name: offline.over_seeds(seeds) for name, seeds in runs.items() if seeds}

    def bid_bias(self) -> Results:
        return {
            name: bid_bias(generators, self.log.test, self.config.screen)
            for name in ("full", "no_tower")
            if self.log.test.requests.is_ad.any()
            and (generators := self.trained.load(name, self.architecture.generator))
        }

    def misalignment(self) -> Results:
        with sql.connect() as db:
            sql.attach(db, "exposures", self.folder / "exposures.parquet")
            return sql.row(db, "slates/misalignment")

    def alpha_sweep(self, policy: Policy) -> list[Results]:
        """The grid is in logits for an ad of mean eCPM, so it suits any currency."""
        test, unit = self.log.test, self.log.mean_ecpm
        return [
            {"boost": boost, "alpha": boost / unit}
            | auction.describe(test, policy.at(boost / unit)(test))
            for boost in sorted(set(self.config.experiments.alphas if unit else ()))
        ]

    def simulations(self, policy: Policy) -> Results:
        """What only the simulated user can tell. Without neighbour effects, UGR is trained anew."""
        worlds = {
            "neighbours_on": (policy, self.config.user),
            "neighbours_off": (
                self.policy("_no_neighbours"),
                marketplace.no_neighbours(self.config.user),
            ),
        }
        tests = {}
        with sql.connect(threads=1) as db:  # so that sums come out the same each time
            marketplace.open_log(db, self.folder, self.log.test_requests)
            for name, (trained, user) in worlds.items():
                screens = abtest.arms(db, self.log, trained, self.config.logging, self.seed)
                tests[name] = abtest.compare(db, screens, user, self.seed)
            return {"ab_test": tests, "true_bias": sql.row(db, "slates/true_correlations")}

    def samples(self, unified: pd.DataFrame, titles: dict[str, str]) -> list[Results]:
        """Evenly spaced test requests: the logged screen beside the unified one."""
        requests = self.log.test_requests
        requests = requests[:: max(1, len(requests) // SAMPLES)][:SAMPLES]
        logged = pd.read_parquet(self.folder / "exposures.parquet").sort_values("position")

        def screen(rows: pd.DataFrame, request_id: str) -> list[Results]:
            rows = rows[rows.request_id == request_id].filter(["item_id", "business", "price"])
            return rows.assign(title=[titles.get(i, i) for i in rows.item_id]).to_dict("records")

        return [
            {
                "history": [titles.get(item, item) for item in history[-SAMPLE_HISTORY:]],
                "blended": screen(logged, request_id),
                "unified": screen(unified, request_id),
            }
            for request_id, history in zip(requests.request_id, requests.history, strict=True)
        ]
