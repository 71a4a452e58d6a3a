"""Before any training: is tonight's export like the champion's, and who is to be beaten?"""

from dataclasses import dataclass
from pathlib import Path

from gemrec.errors import DataError
from gemrec.files import read_json
from gemrec.promotion import exports, registry
from gemrec.promotion.exports import Export, Measure
from gemrec.promotion.gate import HOW_TO_ACCEPT, Finding
from gemrec.promotion.registry import Version
from gemrec.settings.gate import GateConfig
from gemrec.tasks.artifacts import show
from gemrec.tasks.pipeline import LOG
from gemrec.tasks.step import plain_task

IDS = "ids"  # in a version's held-out folder
ACCOUNT = "account.json"


@dataclass(frozen=True)
class Rival:
    """The version to beat. It is the champion, unless that came of an export that was unlike."""

    champion: Version | None
    version: Version | None
    held_out: Path | None
    finding: Finding  # on the export
    data_check: str = "none"  # "passed" if the two exports are alike

    @property
    def ids(self) -> Path | None:
        return self.held_out / IDS if self.held_out and (self.held_out / IDS).is_dir() else None


@plain_task("check against the champion")
def find_rival(prepared: Path, config: GateConfig, docs: Path, scratch: Path) -> Rival:
    """A champion's export may itself have been damaged, if nothing vouched for it.

    Tonight's may then be like that of an earlier champion, or else simply no worse. Growth that
    would pass against any other champion is then a sign that this one's was cut short.
    """
    tonight = Export(prepared / "interactions.parquet", read_json(prepared / ACCOUNT))
    age = exports.age(tonight, config)
    if (champion := registry.champion()) is None:
        finding = _check(age, "the clock", docs) if age else Finding(True, "")
        words = f"{finding.words} It had no rival.".strip()
        return Rival(None, None, None, Finding(finding.holds, words, acceptable=True))

    def kept_by(version: Version) -> tuple[Path, Export]:
        folder = registry.fetch_held_out(version, scratch / version.number)
        account = read_json(folder / ACCOUNT) if (folder / ACCOUNT).exists() else None
        return folder, Export(folder / LOG, account)

    held_out, export = kept_by(champion)
    measures = age + exports.measure(tonight, export, config)
    gains = [] if champion.is_vouched_for else exports.gains(measures, config)
    if not (unlike := _broken(measures) or gains):
        return Rival(champion, champion, held_out, _check(measures, champion, docs), "passed")

    fresh = [measure for measure in measures if measure.name == exports.FRESHNESS]
    for version in list(registry.lineage(champion))[1:]:
        folder, earlier = kept_by(version)
        against = age + exports.measure(tonight, earlier, config)
        if not _broken(against) and not _broken(fresh):
            _check(against, version, docs)
            words = f"The export is like that of version {version.number}, unlike the champion's."
            return Rival(champion, version, folder, Finding(True, words), "passed")
    if not champion.is_vouched_for:
        lenient = age + exports.measure(tonight, export, config, damage_only=True)
        if not _broken(lenient):
            _check(lenient, champion, docs)
            words = f"The export differs from the champion's. {_listed(unlike)}"
            return Rival(champion, champion, held_out, Finding(True, words))
    return Rival(champion, champion, held_out, _check(measures, champion, docs), "accepted")


def stop_if_unlike(rival: Rival) -> None:
    if not rival.finding.holds:
        reason = f"{rival.finding.words} {HOW_TO_ACCEPT}"
        show("promotion", "Nothing was trained or promoted", reason)
        raise DataError(reason)


def _broken(measures: list[Measure], docs: Path | None = None) -> list[Measure]:
    from gemrec.expectations import runner, suites

    rules = [suites.within(m.name, m.low, m.high, str(m)) for m in measures]
    row = {measure.name: measure.value for measure in measures}
    held = runner.check_row("export", row, rules, docs) if rules else {}
    return [measure for measure in measures if not held[str(measure)]]


def _check(measures: list[Measure], against: Version | str, docs: Path) -> Finding:
    """The check that counts, for the Data Docs and the Prefect UI."""
    name = against if isinstance(against, str) else f"version {against.number}"
    broken = _broken(measures, docs)
    rows = [
        {"What": m.label, "Tonight": m.tonight, name.capitalize(): m.champion}
        | {"Result": "FAILS" if m in broken else "holds"}
        for m in measures
    ]
    title = f"Data check {'failed' if broken else 'passed'}: the export against {name}"
    show("check-export", title, table=rows)
    if broken:
        words = f"The export fails its check against {name}. {_listed(broken)}"
        return Finding(False, words, acceptable=True)
    return Finding(True, f"The export passed its check against {name}.")


def _listed(measures: list[Measure]) -> str:
    return " ".join(f"{measure}." for measure in measures)
