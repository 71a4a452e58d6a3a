"""Find a bundle's folder, on disk or in the MLflow registry."""

import os
from pathlib import Path

from gemrec.errors import BundleError
from gemrec.serving.manifest import MANIFEST


def bundle_folder(location: str | os.PathLike[str]) -> Path:
    """A bundle's folder, a run's `--out`, or an MLflow URI such as `models:/gemrec@champion`."""
    is_uri = str(location).startswith(("models:/", "runs:/"))
    folder = _download(str(location)) if is_uri else Path(location).expanduser()
    nested = [folder / "model", *sorted(folder.glob("artifacts/*"))]
    return next((path for path in (folder, *nested) if (path / MANIFEST).is_file()), folder)


def _download(uri: str) -> Path:
    from gemrec.runtime import home

    home.quieten()
    import mlflow  # seconds to import

    from gemrec.runtime.tracking import connected

    with connected():
        try:
            return Path(mlflow.artifacts.download_artifacts(uri))
        except mlflow.MlflowException as error:
            raise BundleError(f"Cannot fetch {uri}: {str(error).splitlines()[0]}") from error
