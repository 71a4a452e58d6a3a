"""Everything that a training run needs in order to resume, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor


@dataclass
class Position:
    """How far training has come. The schedule and the random state are functions of `step`."""

    step: int = 0
    epoch: int = 0
    batch: int = 0
    best_score: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(
    path: Path, position: Position, weights: dict[str, list[Tensor]], optimiser: torch.optim.AdamW
) -> None:
    tensors = {f"{name}/{i}": w for name, group in weights.items() for i, w in enumerate(group)}
    for i, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{i}/{name}": value for name, value in moments.items()}
    partial = path.with_name(path.name + ".partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, partial, metadata={"position": json.dumps(asdict(position))})
    partial.replace(path)


def load_checkpoint(
    path: Path, weights: dict[str, list[Tensor]], optimiser: torch.optim.AdamW
) -> Position:
    """Restore `weights` and `optimiser` in place. A missing or cut-off file means a fresh start."""
    try:
        with safe_open(path, "pt") as stored:
            position = Position(**json.loads(stored.metadata()["position"]))
            tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError):
        return Position()
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        group, index, *moment = key.split("/")
        if moment:
            state.setdefault(int(index), {})[moment[0]] = value
        else:
            weights[group][int(index)].copy_(value)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return position
