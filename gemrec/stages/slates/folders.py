"""Refuse the wrong folders before a slates run starts."""

from pathlib import Path

from gemrec.errors import DataError, GemrecError
from gemrec.runtime.outputs import check_out


def check_folders(run: Path, log: Path | None, out: Path | None) -> None:
    if not ((run / "model").is_dir() and (run / "interactions.parquet").is_file()):
        raise DataError(f"{run} is not a finished run. Give the --out folder of `gemrec run`.")
    if log and not log.is_dir():
        raise DataError(f"{log} is not a folder. A slate log has requests, candidates, exposures.")
    if out is None:
        return
    if (out / "summary.json").exists():
        raise GemrecError(f"{out} holds another command's results. Choose another --out.")
    if log and (log.resolve().is_relative_to(out.resolve() / "log")):
        raise GemrecError(f"Results in {out} would replace the log {log}. Choose another --out.")
    check_out(out, ("slates.json", "report.html", "bids.csv"))
