"""Fit the list evaluator to logged pages: regression, then networks, then regression again."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gemrec.models.config import TrainConfig
from gemrec.models.devices import best_device, to_cpu
from gemrec.models.training import Loss, fit
from gemrec.models.ugr.architecture import Architecture
from gemrec.models.ugr.config import EvaluatorConfig
from gemrec.models.ugr.evaluator import ListEvaluator, position_inputs
from gemrec.models.ugr.log import LoggedScreens
from gemrec.models.ugr.regression import Regression, regress
from gemrec.models.ugr.shown import ShownItems, affordable
from gemrec.progress import Watcher, unwatched

VALIDATIONS = 12
VALIDATION_ROWS = 50_000


def fit_evaluator(
    architecture: Architecture,
    pages: LoggedScreens,
    config: EvaluatorConfig,
    seed: int,
    checkpoint: Path | None = None,
    watch: Watcher = unwatched,
) -> tuple[ListEvaluator, list[dict[str, float]]]:
    """The evaluator and its networks' training curve."""
    torch.manual_seed(seed)
    model = architecture.evaluator(config)
    shown = ShownItems.of(model, affordable(model, pages))
    model.scale_to(shown.inputs)
    inputs = model.standardised(shown.inputs)
    labels, width = shown.engaged.numpy(), inputs.shape[1]
    positions = position_inputs(pages.shown.shape[1])[shown.position].numpy()
    design, groups = torch.cat([inputs, shown.pairs], 1).numpy(), model.groups + model.pair_groups

    engaged = regress(design, labels, groups, positions)
    residuals, curve = _fit_residuals(
        model, inputs, shown, engaged, config, seed, checkpoint, watch
    )
    # The second regression weighs what the networks say of requests that they did not learn from.
    stacked = regress(np.hstack([design, residuals[:, None]]), labels, (*groups, 1), positions)
    if stacked.weights[-2] > 0:
        engaged, model.residual_weight = stacked, torch.tensor(stacked.weights[-2]).float()

    once = shown.engaged
    heads = [
        regress(inputs[once].numpy(), outcome[once].numpy(), model.groups).weights
        for outcome in (shown.clicked, shown.purchased)
    ]
    own = np.append(engaged.weights[:width], engaged.weights[-1])
    effects = engaged.effects(labels, shown.row.numpy(), len(model.item_effects))
    effects[0] = 0  # of the items outside the catalogue
    for buffer, values in (
        (model.weights, np.stack([own, *heads])),
        (model.pair_weights, engaged.weights[width : design.shape[1]]),
        (model.decays, engaged.decays),
        (model.item_effects, effects),
    ):
        buffer.copy_(torch.from_numpy(values))
    return model.eval().requires_grad_(False), curve


def _fit_residuals(
    model: ListEvaluator,
    inputs: Tensor,
    shown: ShownItems,
    start: Regression,
    config: EvaluatorConfig,
    seed: int,
    checkpoint: Path | None,
    watch: Watcher,
) -> tuple[np.ndarray, list[dict[str, float]]]:
    """Each row's residual from the one network that never saw its request, and the curve."""
    device, count = best_device(), len(inputs)
    networks = model.residuals.to(device)
    folds = torch.from_numpy(np.random.default_rng(seed).permutation(int(shown.request[-1]) + 1))
    is_held_out = folds[shown.request] % config.members == torch.arange(config.members)[:, None]
    logits, attention = (torch.tensor(x).float() for x in (start.logits, start.attention))

    def errors(rows: Tensor) -> Tensor:
        """[members, rows]: −log P(what the user did)."""
        relevance = (logits[rows].to(device) + networks(inputs[rows].to(device))).sigmoid()
        chances = (attention[rows].to(device) * relevance).clamp(1e-6, 1 - 1e-6)
        return -chances.where(shown.engaged[rows].to(device), 1 - chances).log()

    def loss(batch: np.ndarray, _: int) -> Loss:
        rows = torch.from_numpy(batch)
        learnt = errors(rows) * ~is_held_out[:, rows].to(device)
        return Loss({"engagement": learnt.sum() / (config.members - 1)}, len(rows))

    latest = torch.arange(count)[-VALIDATION_ROWS:]
    steps_per_epoch = math.ceil(count / config.batch_size)
    curve = fit(
        networks,
        batches=lambda epoch: np.array_split(
            np.random.default_rng([seed, epoch]).permutation(count), steps_per_epoch
        ),
        loss=loss,
        validate=lambda: -float(errors(latest).cpu()[is_held_out[:, latest]].mean()),
        config=TrainConfig(
            steps=max(config.epochs * steps_per_epoch, config.min_steps),
            learning_rate=config.learning_rate,
            weight_decay=config.weight_decay,
            validations=VALIDATIONS,
        ),
        seed=seed,
        checkpoint=checkpoint,
        watch=watch,
    )
    to_cpu(networks)
    with torch.no_grad():
        outputs = torch.cat([networks(part) for part in inputs.split(VALIDATION_ROWS)], 1)
    return (outputs * is_held_out).sum(0).numpy(), curve
