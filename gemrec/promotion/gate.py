"""Score a candidate and the champion on the same events, which neither has learnt from."""

from dataclasses import dataclass
from pathlib import Path

from gemrec import sql

FEWEST_EVENTS = 50
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Entrant:
    """The log that a model was trained on, and its predictions for the candidate's test steps."""

    log: Path
    predictions: Path


@dataclass(frozen=True)
class Comparison:
    events: int
    candidate: float  # organic NDCG@10
    champion: float
    margin: float  # half the width of the 95% interval of their difference
    shares_items: bool


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str


def compare(candidate: Entrant, champion: Entrant, *, refitted: bool) -> Comparison:
    """`refitted` says that the champion has learnt from its whole log, test steps included."""
    with sql.connect() as db:
        for name, entrant in (("candidate", candidate), ("champion", champion)):
            sql.attach(db, f"{name}_log", entrant.log)
            sql.attach(db, f"{name}_ranks", entrant.predictions)
        sql.build(db, "promotion/fair_steps", is_refitted=refitted)
        return Comparison(**sql.row(db, "promotion/comparison"))


def judge(scores: Comparison, champion: str) -> Verdict:
    """A tie goes to the candidate, and a lack of evidence to the champion, which is so named."""
    if not scores.shares_items:
        return Verdict(False, f"This data has no item in common with that of {champion}.")
    if scores.events < FEWEST_EVENTS:
        return Verdict(
            False,
            f"Only {scores.events} test events are new to both the candidate and {champion}, "
            f"and a comparison needs {FEWEST_EVENTS}.",
        )
    difference = scores.candidate - scores.champion
    promoted = difference >= -_ROUNDING
    return Verdict(
        promoted,
        f"The candidate is {'not worse' if promoted else 'worse'} than {champion}: organic "
        f"NDCG@10 is {scores.candidate:.4f} against {scores.champion:.4f} ({difference:+.4f} ± "
        f"{scores.margin:.4f}) on {scores.events:,} events that neither was trained on.",
    )
