"""The flow that carries one step to the gpu pool."""

from typing import Any

from prefect import flow

from gemrec.tasks.step import run_by_address


@flow(name="gpu-step")
def gpu_step(step: str, arguments: dict[str, Any]) -> None:
    """Build one step for a run on the cpu pool. Those runs start this; people need not.

    Args:
        step: The step's module and name.
        arguments: The step's arguments.
    """
    run_by_address(step, arguments)
