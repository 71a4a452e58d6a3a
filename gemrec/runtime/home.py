"""Where state lives, and the environment that our libraries must find when they are imported."""

import os
import re
from pathlib import Path

LOOPBACK = "127.0.0.1"
PREFECT_PORT = 4200
MLFLOW_PORT = 5000

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}
_NO_NOISE = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "TOKENIZERS_PARALLELISM": "false",
    "TRANSFORMERS_VERBOSITY": "error",
}


def root() -> Path:
    """`GEMREC_HOME`, or `~/.gemrec`."""
    return Path(os.environ.get("GEMREC_HOME") or "~/.gemrec").expanduser().resolve()


def folder(name: str) -> Path:
    """A folder in the home, made if need be."""
    path = root() / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def downloads() -> Path:
    return folder("downloads")


def tracking_uri() -> str:
    """`MLFLOW_TRACKING_URI`, or the SQLite file in the home."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{folder('mlflow') / 'mlflow.db'}"


def artifact_root() -> Path:
    return folder("mlflow") / "artifacts"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def lock_file(name: str) -> Path:
    return folder("locks") / f"{name}.lock"


def quieten() -> None:
    """Switch telemetry and library noise off, here and in child processes, unless already set."""
    for name, value in (NO_TELEMETRY | _NO_NOISE).items():
        os.environ.setdefault(name, value)
