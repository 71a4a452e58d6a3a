"""Refuse the wrong folders before a slates run or an estimate starts."""

from pathlib import Path

from gemrec.errors import DataError, GemrecError
from gemrec.files import read_json
from gemrec.runtime.outputs import check_out

ESTIMATE = "off-policy estimate"  # the `kind` in a file of estimates


def check_folders(
    run: Path | None, log: Path | None, out: Path | None, likes: Path | None = None
) -> None:
    if not (run or log or likes):
        raise GemrecError("Give --log with your own slate log, or --from a run to simulate one on.")
    if likes and (run or log):
        raise GemrecError("--likes makes a log of its own, so it takes neither --from nor --log.")
    if run and not ((run / "model").is_dir() and (run / "interactions.parquet").is_file()):
        raise DataError(f"{run} is not a finished run. Give the --out folder of `gemrec run`.")
    if likes and not likes.is_file():
        raise DataError(f"{likes} is not a file. Give one with a row for each user and liked item.")
    if log:
        _check_log(log)
    if out is None:
        return
    if (out / "summary.json").exists():
        raise GemrecError(f"{out} holds another command's results. Choose another --out.")
    if log and (log.resolve().is_relative_to(out.resolve() / "log")):
        raise GemrecError(f"Results in {out} would replace the log {log}. Choose another --out.")
    check_out(out, ("slates.json", "report.html", "bids.csv"))


def check_estimate(log: Path, model: str | None, screens: Path | None, out: Path | None) -> None:
    _check_log(log)
    if (model is None) == (screens is None):
        raise GemrecError("Give the policy as a model or as a file of screens, and not as both.")
    if out and out.exists() and not _is_estimate(out):
        raise GemrecError(f"{out} is not an earlier estimate, and would be overwritten.")


def _check_log(log: Path) -> None:
    if not log.is_dir():
        raise DataError(f"{log} is not a folder. A slate log has requests, candidates, exposures.")


def _is_estimate(path: Path) -> bool:
    try:
        return read_json(path)["kind"] == ESTIMATE
    except (OSError, ValueError, KeyError, TypeError):
        return False
