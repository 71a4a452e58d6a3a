"""The end of a scheduled run: judge the new model, refit it if it has won, and register it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp

from gemrec.files import read_json
from gemrec.promotion import gate, registry, scores
from gemrec.promotion.gate import Finding
from gemrec.promotion.registry import Challenger, Version
from gemrec.promotion.warm_start import Start
from gemrec.runtime import store
from gemrec.runtime.code import code_digest
from gemrec.settings import Settings
from gemrec.tasks import pipeline
from gemrec.tasks import promotion as steps
from gemrec.tasks.pipeline import LOG, MODEL
from gemrec.tasks.results import Folders, ready_to_serve
from gemrec.tasks.rival import Rival, find_rival
from gemrec.tasks.served import click_rates
from gemrec.tasks.tracked import Run, differences

Ads = dict[str, float]


@dataclass(frozen=True)
class Contest:
    made: Folders
    rival: Rival
    settings: Settings
    run: Run
    scratch: Path
    refit: bool = False
    accept_change: bool = False
    start: Start = field(default_factory=Start)

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))


def try_out(contest: Contest) -> str:
    """Say what the gate would do, and leave the registry alone."""
    findings = _findings(contest) + _on_ads(contest, contest.made)[0]
    verdict = gate.decide(findings, accept_change=False)
    outcome = "would be promoted" if verdict.promoted else "would not be promoted"
    return steps.announce(f"This trial {outcome}, and nothing was registered", verdict.reason)


def challenge(contest: Contest, model_uri: str) -> str:
    """Register the candidate unless it has been judged before, and move the alias if it wins."""
    made, settings, run = contest.made, contest.settings, contest.run
    with store.exclusively("promotion") as confirm:  # the champion stays put meanwhile
        champion = registry.champion()
        if champion != contest.rival.champion:  # another run has ended, or someone has rolled back
            rival = find_rival(made.prepared, settings.gate, run.data_docs, contest.folder())
            contest = replace(contest, rival=rival)
        marks = _fingerprints(contest)
        if earlier := registry.settled(*marks, champion):
            return steps.announce("Nothing has changed", _as_before(earlier, champion), earlier)

        findings = _findings(contest)
        refitted = contest.refit and _decide(contest, findings).promoted
        served = _refit(contest) if refitted else made
        if refitted:
            findings += [Finding(True, "It was then refitted on every event.")]
            findings += _on_audits(served, "Its refit")
        on_ads, ads, model = _on_ads(contest, served)
        verdict = _decide(contest, findings + on_ads)
        uri = steps.log_refit(model) if refitted else model_uri
        facts = contest.rival.data_check, _figures(made, ads) | contest.start.tags, refitted
        confirm()
        version = steps.register(Challenger(uri, run.id, *marks, *facts), verdict, made, settings)
    outcome = "is the new champion" if verdict.promoted else "was not promoted"
    return steps.announce(f"Version {version.number} {outcome}", verdict.reason, version)


def _decide(contest: Contest, findings: list[Finding]) -> gate.Verdict:
    return gate.decide(findings, accept_change=contest.accept_change)


def _findings(contest: Contest) -> list[Finding]:
    return [
        *_on_audits(contest.made, "The candidate"),
        *_on_rival(contest),
        steps.compare_with_baselines(contest.made, contest.settings.gate),
        contest.rival.finding,
        Finding(True, contest.start.words),
    ]


def _on_audits(made: Folders, who: str) -> list[Finding]:
    audit = read_json(made.audited / "audit.json")
    findings = [] if audit["passed"] else [f"{who} failed the audit. {audit['summary']}"]
    if made.screened:
        screens = read_json(made.screened / "screens.json")
        if not screens["audit"]["passed"]:
            findings.append(f"{who} failed the audit of its screens; the report says how.")
        elif screens["settings"]["ad_load"] and not screens["audit"]["tested"]:
            findings.append(f"{who} sold no ad in the audit of its screens, which are not tested.")
    return [Finding(False, words) for words in findings]


def _on_rival(contest: Contest) -> list[Finding]:
    """Like is compared with like.

    A refitted champion has learnt from the events that the candidate still holds out, and would
    beat a better recipe on that alone. So if the candidate is to be refitted too, the two meet
    as they were before their refits. Otherwise the candidate must match what is being served.
    """
    made, version, model = contest.made, contest.rival.version, contest.rival.held_out
    if not (version and model):
        return []
    as_served = version.refitted and not contest.refit
    name = f"version {version.number}"
    if version.refitted and contest.refit:
        name += " before its refit"
    fair, most, served = (
        contest.folder(),
        contest.settings.gate.users,
        made.evaluated / steps.SERVED,
    )
    users = scores.pick_fair_users(
        made.market / LOG, served, model / LOG, fair, refitted=as_served, most=most
    )
    if users < gate.FEWEST_USERS:
        return [gate.on_too_few(users, name)]
    if not scores.shares_items(fair / LOG, model / LOG):
        return [Finding(False, f"This data has no item in common with that of {name}.", True)]
    if as_served:
        model = steps.fetch_as_served(version, contest.folder())
    evaluated = pipeline.evaluate.with_options(task_run_name="evaluate champion")(model, fair)
    found = scores.against_champion(fair, served, evaluated / steps.SERVED)
    return [gate.on_champion(found, name)]


def _on_ads(contest: Contest, made: Folders) -> tuple[list[Finding], Ads, Path]:
    """The findings, what the candidate would deliver, and its folder as it would be served."""
    rival, model = contest.rival, ready_to_serve(made, contest.settings, contest.folder())
    ads = steps.measure_ads(model, made.market, contest.folder())
    if not (rival.version and rival.held_out):
        return [], ads, model
    theirs = steps.fetch_as_served(rival.version, contest.folder()) / MODEL
    old = steps.measure_ads(theirs, made.market, contest.folder())
    changes = differences(contest.settings, read_json(rival.held_out / "settings.json"))
    same_settings = all(key.startswith(("gate.", "warm_start.", "slates.")) for key in changes)
    name, config = f"version {rival.version.number}", contest.settings.gate
    findings = gate.on_ads(ads, old, name, config, same_settings=same_settings)
    if rival.data_check == "none":  # its export was the lesser one, so its ads are no yardstick
        findings = [replace(finding, holds=True) for finding in findings]
    return findings, ads, model


def _refit(contest: Contest) -> Folders:
    """The refit keeps the candidate's operating point and ad loads, and is audited under them."""
    made, settings = contest.made, contest.settings
    folders = (made.prepared, made.embedded, made.tokenized, made.market)
    trained = pipeline.refit(*folders, settings, made.trained)
    audit = pipeline.audit.with_options(task_run_name="audit refit")
    return replace(made, trained=trained, audited=audit(trained, made.market, settings, made.swept))


def _fingerprints(contest: Contest) -> tuple[str, str, str]:
    """Of the model, of what it was made from, and of what it is judged under."""
    made, champion, refit = contest.made, contest.rival.champion, contest.refit
    recipe = contest.settings.model_dump(exclude={"gate", "slates"})
    tables = [sorted(made.prepared.glob("*.parquet")), made.embedded / "embedder.json"]
    return (
        store.fingerprint([made.trained / MODEL, made.swept, made.screened, refit]),
        store.fingerprint(
            [tables, click_rates(made.served), recipe, refit, code_digest("gemrec.flows.run")]
        ),
        store.fingerprint(
            [champion and champion.number, contest.settings.gate, contest.accept_change]
        ),
    )


def _as_before(earlier: Version, champion: Version | None) -> str:
    reason = f"The same data and settings were judged before, as version {earlier.number}"
    if champion and champion.number == earlier.number:
        return (
            f"{reason}, which is the champion. If events have come in since, the export is stale."
        )
    if earlier.promoted:
        return f"{reason}. The alias was moved away from it by hand, and that holds."
    return f"{reason}, which was not promoted. {earlier.description}"


def _figures(made: Folders, ads: Ads) -> dict[str, str]:
    ndcg = read_json(made.evaluated / "accuracy.json")["served"]["gemrec"]["ndcg_at_10"] or 0
    shares = {str(name): f"{ads[name]:.1%}" for name in ("ad_load", "ad_rate") if name in ads}
    return {"ndcg_at_10": f"{ndcg:.4f}", **shares}
