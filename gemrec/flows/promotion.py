"""The end of a scheduled run: judge the new model, refit it if it has won, and register it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from gemrec.files import read_json
from gemrec.promotion import registry
from gemrec.promotion.gate import Verdict
from gemrec.promotion.registry import Challenger
from gemrec.runtime import home, store
from gemrec.settings import Settings, amend
from gemrec.tasks import pipeline
from gemrec.tasks.promotion import announce, compare, fetch_champion, log_refit, register
from gemrec.tasks.results import Folders
from gemrec.tasks.tracked import Run


def challenge(made: Folders, model_uri: str, settings: Settings, run: Run, *, refit: bool) -> None:
    """Register the candidate unless it has been judged before, and move the alias if it wins."""
    fingerprint = store.fingerprint([made.trained / pipeline.MODEL, made.swept, refit])
    with FileLock(home.lock_file("promotion")):  # the champion stays put while it is challenged
        if earlier := registry.find(fingerprint):
            reason = f"This very model was judged before, as version {earlier.number}."
            return announce(earlier, "Nothing has changed", reason)

        candidate, verdict = Challenger(model_uri, run.id, fingerprint), _judge(made, refit=refit)
        if verdict.promoted and refit:
            refitted, verdict = _refit(made, settings, verdict)
            uri = log_refit(refitted, made.swept, settings)
            candidate = Challenger(uri, run.id, fingerprint, refitted=True)
        version = register(candidate, verdict, made, settings)
    outcome = "is the new champion" if verdict.promoted else "was not promoted"
    announce(version, f"Version {version.number} {outcome}", verdict.reason)


def _judge(made: Folders, *, refit: bool) -> Verdict:
    """Like is compared with like.

    A refitted champion has learnt from the events that the candidate still holds out, and would
    beat a better recipe on that alone. So if the candidate is to be refitted too, the two meet
    as they were before their refits. Otherwise the candidate must match what is being served.
    """
    if not _passed(made.audited):
        return Verdict(False, "The candidate failed the audit; the report says how.")
    champion = registry.champion()
    if champion is None:
        return Verdict(True, "It passed the data checks and the audit, and had no rival.")

    as_served = champion.refitted and not refit
    name = f"version {champion.number}"
    if champion.refitted and refit:
        name += " before its refit"
    with TemporaryDirectory() as scratch:
        fetched = fetch_champion(champion, Path(scratch), as_served=as_served)
        evaluate = pipeline.evaluate.with_options(task_run_name="evaluate champion")
        return compare(made, fetched, evaluate(fetched, made.market), name, refitted=as_served)


def _refit(made: Folders, settings: Settings, verdict: Verdict) -> tuple[Path, Verdict]:
    folders = (made.prepared, made.embedded, made.tokenized, made.market)
    # A refit has no validation steps, so it takes over the weights that were fitted on them.
    fitted = {"model": read_json(made.trained / pipeline.MODEL / "model.json")["model"]}
    refitted = pipeline.refit(*folders, amend(settings, [fitted]))
    audit = pipeline.audit.with_options(task_run_name="audit refit")
    if _passed(audit(refitted, made.market, settings)):
        return refitted, Verdict(True, f"{verdict.reason} It was then refitted on every event.")
    return refitted, Verdict(False, f"{verdict.reason} But its refit failed the audit.")


def _passed(audited: Path) -> bool:
    return read_json(audited / "audit.json")["passed"]
