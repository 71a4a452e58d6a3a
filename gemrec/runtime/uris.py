"""Where a file or a folder is: on this machine, or in a bucket."""

import os
import re
from pathlib import Path

from gemrec.errors import GemrecError

SCHEMES = ("s3", "gs")


class Uri(str):
    """An object or a prefix, as in `s3://bucket/shop`. It is safe to print: it holds no secret."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]


def is_uri(place: str | os.PathLike[str]) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", os.fspath(place).lstrip()))


def located(place: str | os.PathLike[str]) -> Path | Uri:
    """A URI in its plain form, or else an absolute path."""
    if not is_uri(place):
        return Path(place).expanduser().absolute()
    scheme, _, rest = os.fspath(place).strip().partition("://")
    scheme = re.sub(r"^s3[an]$", "s3", scheme.lower())  # as Spark spells it
    if scheme not in SCHEMES:
        raise GemrecError(f"Cannot use {scheme}:// addresses. Give a path, s3:// or gs://.")
    names = [name for name in rest.split("/") if name]
    if "?" in rest or (names and {*names[0]} & {":", "@"}):
        raise GemrecError(
            f"Write the address as {scheme}://bucket/prefix, with no keys, host or options. "
            "Those come from the environment, as in AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    if not names or {*names} & {".", ".."}:
        raise GemrecError(f"Write {scheme}://{rest} as {scheme}://bucket/prefix.")
    return Uri(f"{scheme}://{'/'.join(names)}")


def store_location() -> Path | Uri | None:
    """`GEMREC_STORE`: where machines share their results."""
    given = os.environ.get("GEMREC_STORE", "").strip()
    return located(given) if given else None
