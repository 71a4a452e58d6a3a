"""Types for the parameters of deployments, from which the Prefect UI makes its forms."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator

from gemrec.presets import PRESETS


def _absolute(path: Path) -> Path:
    if not (path := path.expanduser()).is_absolute():
        raise ValueError(f"give the whole path, since workers run in a temporary folder: {path}")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]

if TYPE_CHECKING:
    Preset = str
else:
    Preset = Literal[tuple(PRESETS)]
