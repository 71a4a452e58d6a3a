"""Types for the parameters of deployments, from which the Prefect UI makes its forms."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator

from gemrec.errors import GemrecError
from gemrec.presets import PRESETS
from gemrec.runtime.uris import Uri, is_uri, located


def _not_uri(given: Any) -> Any:
    if isinstance(given, str) and is_uri(given):
        raise ValueError("give a path on the worker: this one cannot be a URI")
    return given


def _absolute(path: Path) -> Path:
    if not (path := path.expanduser()).is_absolute():
        raise ValueError(f"give the whole path, since workers run in a temporary folder: {path}")
    return path


def _location(given: Any) -> Path | Uri:
    if not isinstance(given, str | Path):
        raise ValueError("give a whole path, or a URI such as s3://bucket/shop")
    try:
        return located(given) if is_uri(given) else _absolute(Path(given))
    except GemrecError as error:
        raise ValueError(str(error)) from None


AbsolutePath = Annotated[Path, BeforeValidator(_not_uri), AfterValidator(_absolute)]

if TYPE_CHECKING:
    Preset = str
    Location = Path | Uri
else:
    Preset = Literal[tuple(PRESETS)]
    Location = Annotated[
        str, PlainValidator(_location, json_schema_input_type=str), PlainSerializer(str)
    ]
