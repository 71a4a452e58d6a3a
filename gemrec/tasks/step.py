'''Turn a plain function that fills a folder into a cached Prefect task that returns the folder.

    @step("gemrec.stages.embed", pool=GPU, reads={"prepared": "items.parquet"})
    def embed(job: Job, prepared: Path, config: EmbeddingConfig) -> None:
        """Embed each item's text."""
        from gemrec.stages.embed import embed

        embed(prepared / "items.parquet", config, job.out, job.watch)

    embedded = embed(prepared, settings.embedding)  # in a flow

The result is reused until an argument changes (a path counts by what it holds), or the function
does, or any of our code or any library that the named module imports.
'''

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints
from uuid import UUID

from prefect import State, Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from pydantic import BaseModel, TypeAdapter

from gemrec.errors import GemrecError
from gemrec.runtime import results, store
from gemrec.runtime.code import code_digest
from gemrec.runtime.console import duration, say
from gemrec.runtime.failures import full_disk_explained, is_transient
from gemrec.runtime.store import Job
from gemrec.settings.declared import only
from gemrec.tasks import gpu_pool, pools
from gemrec.tasks.artifacts import watching
from gemrec.tasks.pools import CPU, GPU

__all__ = ["CPU", "GPU", "Job", "plain_task", "step"]

P = ParamSpec("P")
R = TypeVar("R")
Stages = dict[str, dict[str, Any]]

_RETRY_SECONDS = [2.0, 10.0]
_steps: dict[str, Any] = {}
_stages: ContextVar[Stages] = ContextVar("stages")
last_ended: list[UUID] = []  # the task run that this process finished last, if any


def plain_task(
    name: str | None = None, *, retry: bool = False
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that always runs. With `retry`, a network failure gets it two more tries.

    `name` is what the UI shows, and may quote arguments, as in `check {table}`.
    """

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        return Task(
            function,
            name=function.__name__.replace("_", "-"),
            task_run_name=name or function.__name__.replace("_", " "),
            cache_policy=NO_CACHE,
            retries=len(_RETRY_SECONDS) if retry else 0,
            retry_delay_seconds=_RETRY_SECONDS,
            retry_condition_fn=_worth_retrying,
            on_completion=[_note_end],
            on_failure=[_note_end],
        )

    return decorate


def step(
    code: str,
    *,
    pool: str = CPU,
    reads: Mapping[str, str | tuple[str, ...]] | None = None,
    resumes: str | None = None,
) -> Callable[[Callable[Concatenate[Job, P], None]], Task[P, Path]]:
    """See the top of this module. `code` names the module that does the work.

    `reads` narrows an argument, and the rest of it does not count: a folder to the files that match
    some patterns, and settings to some sections or dotted keys. Reading another setting raises.

    `resumes` names an argument that takes an earlier result. Given its own result there, and
    nothing else new, the step is not built again.
    """

    def decorate(build: Callable[Concatenate[Job, P], None]) -> Task[P, Path]:
        name = build.__name__
        address = f"{build.__module__}.{name}"
        signature = inspect.signature(build)
        signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        source = inspect.getsource(build)

        parts = {key: (p,) if isinstance(p, str) else p for key, p in (reads or {}).items()}

        def declared(arguments: dict[str, Any]) -> dict[str, Any]:
            return {
                key: only(value, *parts[key]) if key in parts and _is_settings(value) else value
                for key, value in arguments.items()
            }

        def place(arguments: dict[str, Any]) -> Path:
            files = {
                key: [sorted(folder.glob(pattern)) for pattern in parts[key]]
                for key, folder in arguments.items()
                if key in parts and isinstance(folder, Path)
            }
            return store.entry(name, [source, code_digest(code), declared(arguments) | files])

        @wraps(build)
        def run(*args: P.args, **kwargs: P.kwargs) -> Path:
            started = time.monotonic()
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            folder = place(bound.arguments)

            def fill(job: Job) -> None:
                if pool == GPU:
                    job.notes.update(gpu_pool.device_notes())
                build(job, **declared(bound.arguments))  # type: ignore[call-arg]
                if place(bound.arguments) != folder:
                    raise GemrecError(f"A file changed while {name} was reading it. Run again.")

            if store.holds(folder):
                built = False
            elif pool == GPU and pools.current() == CPU:
                gpu_pool.build(folder, address, bound.arguments)
                built = True
            else:
                with full_disk_explained(), watching(task_run.name) as watch:
                    built = store.fill(folder, fill, watch)
            if resumes and built:
                store.duplicate(folder, place(bound.arguments | {resumes: folder}))
            _record(task_run.name, time.monotonic() - started, folder, cached=not built)
            return folder

        run.__signature__ = signature  # type: ignore[attr-defined]
        _steps[address] = plain_task(name, retry=True)(run)
        return _steps[address]

    return decorate


@contextmanager
def recording() -> Iterator[Stages]:
    """Collect how long each step in the block took, whether it was cached, and on what device."""
    token = _stages.set({})
    try:
        yield _stages.get()
    finally:
        _stages.reset(token)


def run_by_address(address: str, arguments: dict[str, Any]) -> Path:
    """Run one of our steps from the JSON that another worker has sent."""
    if address.startswith(f"{__package__}."):
        import_module(address.rpartition(".")[0])
    if address not in _steps:
        raise GemrecError(f"There is no step called {address!r}.")
    types = get_type_hints(_steps[address].fn)
    typed = {name: TypeAdapter(types[name]).validate_python(v) for name, v in arguments.items()}
    return _steps[address](**typed)


def _is_settings(value: Any) -> bool:
    return isinstance(value, BaseModel) or is_dataclass(value)


def _note_end(_task: Any, run: Any, _state: State) -> None:
    last_ended[:] = [run.id]


def _record(name: str, seconds: float, folder: Path, *, cached: bool) -> None:
    notes = results.notes(folder)
    _stages.get({})[name] = {"seconds": round(seconds, 3), "cached": cached, **notes}
    if notes and _stages.get({}):
        import mlflow  # a worker that only builds steps is spared this

        if mlflow.active_run():
            mlflow.set_tags({f"{key}.{name}": value for key, value in notes.items()})
    say(f"✓ {name:<12} {'cached' if cached else duration(seconds)}", "dim" if cached else None)
    get_run_logger().info("%s %s", "Reused" if cached else "Built", folder)


def _worth_retrying(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, Exception) and is_transient(state.data)
