"""A bundle's `manifest.json`: what kind it is, its format, and a digest of each of its files."""

import shutil
from importlib.metadata import version
from pathlib import Path

from gemrec.errors import BundleError
from gemrec.files import digest, read_json, write_json

MANIFEST = "manifest.json"


def seal(folder: Path, kind: str, format_version: int) -> None:
    files = sorted(path for path in folder.iterdir() if path.is_file() and path.name != MANIFEST)
    manifest = {
        "kind": kind,
        "format_version": format_version,
        "written_by": f"gemrec {version('gemrec')}",
        "files": {path.name: digest(path) for path in files},
    }
    write_json(folder / MANIFEST, manifest)
    for path in files:  # safetensors lets only the owner read, which shuts out a server's user
        shutil.copymode(folder / MANIFEST, path)


def verify(folder: Path, kind: str, newest: int) -> list[str]:
    """The names of the bundle's files, if it is of this kind, whole, and not too new to read."""
    if not (folder / MANIFEST).is_file():
        raise BundleError(f"{folder} is not a saved model: it has no {MANIFEST}.")
    try:
        manifest = read_json(folder / MANIFEST)
        if manifest["kind"] != kind:
            raise BundleError(f"{folder} holds a {manifest['kind']} model, not a {kind} model.")
        if manifest["format_version"] > newest:
            raise BundleError(
                f"{folder} has format version {manifest['format_version']}, and this release reads "
                f"up to {newest}. Upgrade gemrec."
            )
        files = dict(manifest["files"])
    except (ValueError, KeyError, TypeError):
        raise BundleError(f"{folder} is damaged: {MANIFEST} cannot be read.") from None
    present = {path.name: path for path in folder.iterdir() if path.is_file()}
    for name, expected in files.items():
        if name not in present:
            raise BundleError(f"{folder} is damaged: {name} is missing.")
        if digest(present[name]) != expected:
            raise BundleError(f"{folder} is damaged: {name} has changed since it was saved.")
    return list(files)
