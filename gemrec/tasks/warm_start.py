"""Choose between fine-tuning the version to beat and training from scratch."""

from pathlib import Path

from gemrec.files import read_json
from gemrec.promotion.warm_start import Start, novelty, start_from
from gemrec.settings import Settings
from gemrec.tasks.pipeline import LOG
from gemrec.tasks.rival import Rival
from gemrec.tasks.step import plain_task
from gemrec.tasks.tracked import differences

_AFTER_TRAINING = ("screens.", "auction.", "sweep.", "target.", "gate.", "warm_start.", "slates.")


@plain_task()
def choose_start(rival: Rival, tokenized: Path, market: Path, settings: Settings) -> Start:
    if not (rival.version and rival.held_out):
        return Start()
    name, held_out = f"version {rival.version.number}", rival.held_out
    if rival.data_check != "passed":
        return Start.from_scratch(f"the export is unlike that of {name}")
    changes = differences(settings, read_json(held_out / "settings.json"))
    if recipe := [change for change in changes if not change.startswith(_AFTER_TRAINING)]:
        return Start.from_scratch(f"{recipe[0].partition('=')[0]} has changed")
    if not rival.ids or _quantiser_fit(rival.ids) != _quantiser_fit(tokenized):
        return Start.from_scratch("the Semantic IDs are new")
    shares = novelty(market / LOG, held_out / LOG)
    return start_from(rival.version, held_out, *shares, settings.warm_start)


def _quantiser_fit(tokenized: Path) -> dict[str, object]:
    return read_json(tokenized / "quantiser.json")["fit"]
