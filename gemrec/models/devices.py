"""Where tensors live, and this process's place in a data-parallel group."""

import os

import numpy as np
import torch
import torch.distributed as dist


def best_device() -> torch.device:
    """This process's GPU if there is one, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def device_of(module: torch.nn.Module) -> torch.device:
    return next(module.parameters()).device


def tensor(values: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(values).to(device)


def array(values: torch.Tensor) -> np.ndarray:
    """Searches add up their scores on the CPU, in double precision."""
    return values.cpu().numpy().astype(np.float64)


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
