"""Clocks. CPU time holds up on a busy machine, and with OMP_NUM_THREADS=1 it is the wall time."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float


def cpu_seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.process_time()
    work(*arguments, **options)
    return time.process_time() - started


def alone(work: Callable[..., None], *arguments: object) -> Cost:
    """Run `work` in a fresh process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_cost, work, *arguments).result()


def _cost(work: Callable[..., None], *arguments: object) -> Cost:
    started = time.perf_counter()
    cpu = cpu_seconds(work, *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9
    return Cost(time.perf_counter() - started, cpu, gigabytes)
