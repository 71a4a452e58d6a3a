"""Judge a new ranker, alone and then against the champion, on its own log's test requests."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gemrec.bundles.ranker import describe
from gemrec.evaluation.slates.pages import page_losses
from gemrec.models.ugr.evaluator import ListEvaluator
from gemrec.promotion import ranker_gate
from gemrec.promotion.gate import Verdict
from gemrec.serving.ranker import Ranker
from gemrec.settings.slates import SlatesConfig
from gemrec.stages.slates.experiments import HELD_OUT
from gemrec.stages.slates.logs import load_log


def challenge(
    folder: Path, studied: Path, config: SlatesConfig, champion: Ranker | None, name: str
) -> Verdict:
    """`folder` is the candidate's log, and `studied` what `run_experiments` made of it."""
    held_out, is_simulated = (
        pd.read_parquet(studied / HELD_OUT),
        describe(studied / "model").simulated,
    )
    alone = ranker_gate.judge_alone(held_out)
    if champion is None or not alone.promoted:
        return alone
    saved = champion.description
    if is_simulated and not saved.simulated:
        return Verdict(False, f"It learnt from a simulated log, and {name} from a real one.")
    if saved.simulated != is_simulated or not isinstance(champion.evaluator, ListEvaluator):
        return Verdict(
            True, f"{alone.reason} It replaces {name}, which has no record on real pages."
        )
    log = load_log(folder, champion.items, replace(config, model=saved.model), schema=saved.inputs)
    losses = page_losses(champion.evaluator, log.pages[log.parts[2]])
    is_new = (log.test_requests.requested_at > (saved.trained_until or 0)).to_numpy()
    rival = pd.Series(losses.numpy(), log.test_requests.request_id)[is_new]
    return ranker_gate.judge(held_out.loss, rival, name)
