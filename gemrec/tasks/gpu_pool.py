"""Have a worker of the gpu pool build a step, though it may share no disk with this one."""

import os
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.runtime import flow_run, task_run
from pydantic_core import to_jsonable_python

from gemrec.errors import GemrecError
from gemrec.runtime import results, store
from gemrec.runtime.console import say
from gemrec.runtime.uris import store_location
from gemrec.tasks import pools
from gemrec.tasks.artifacts import show
from gemrec.tasks.pools import GPU

_WARNING = "warning"


def build(folder: Path, address: str, arguments: dict[str, Any]) -> None:
    """If an input or the result is damaged in the bucket, it is sent or built once more."""
    paths = {key: path for key, path in arguments.items() if isinstance(path, Path)}
    parameters = {"step": address, "arguments": to_jsonable_python(arguments)}
    for is_last in (not store_location(), True):
        # With no bucket too: the home is all that the workers need have in common.
        parameters["inputs"] = {key: store.share(path) for key, path in paths.items()}
        child = {f"{task_run.name} for {flow_run.name}": parameters}
        try:
            pools.run_children(pools.deployment("gpu-step"), child, resend=True)
        except GemrecError as error:
            if is_last or store.LOST not in str(error):
                raise
            continue
        if store.holds(folder):
            if warning := results.notes(folder).get(_WARNING):
                _warn(warning)
            return
        if is_last:
            break
    raise GemrecError(
        f"The {GPU} pool finished, but {folder.name} is not there. All workers need the same "
        "releases of gemrec and its libraries, and the same GEMREC_STORE or, without one, the "
        "same GEMREC_HOME at the same path."
    )


def arrived(arguments: dict[str, Any], inputs: dict[str, str]) -> dict[str, Any]:
    """The arguments, with paths on this machine."""
    here = {}
    for key, copy in store.receive(inputs).items():
        # A model records its embedder's folder, so one that this machine has too keeps its name.
        own = Path(arguments[key])
        is_same = (
            key == "weights" and own.exists() and store.fingerprint(own) == store.fingerprint(copy)
        )
        here[key] = str(own if is_same else copy)
    return arguments | here


def device_notes() -> dict[str, str]:
    """The device that a step is about to use. A gpu worker that has to do without says so."""
    from gemrec.models import devices

    device = devices.best_device()
    notes = {"device": devices.describe(device)}
    is_chosen = os.environ.get(devices.VARIABLE, "").strip().lower() == "cpu"
    if pools.current() == GPU and device.type == "cpu" and not is_chosen:
        notes[_WARNING] = (
            f"The {GPU} worker has no GPU, so {task_run.name} runs on its CPU. "
            f"{devices.why_no_gpu()} With `gemrec deploy --device cuda` it would fail instead."
        )
        _warn(notes[_WARNING])
    return notes


def _warn(warning: str) -> None:
    get_run_logger().warning("%s", warning)
    show("no-gpu", "No GPU was used", warning)
    say(warning, "yellow")
