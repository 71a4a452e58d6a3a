"""Whether a new ranker replaces the champion.

The list evaluator decides the screens, and any log can tell how well it predicts feedback. So the
two meet on the log loss of logged pages that neither has learnt from.
"""

import pandas as pd

from gemrec.promotion.gate import Verdict

FEWEST_REQUESTS = 30
_ROUNDING = 1e-6


def judge_alone(held_out: pd.DataFrame) -> Verdict:
    """A ranker must predict its test requests better than their positions alone do."""
    loss, blind = held_out.loss.mean(), held_out.position_loss.mean()
    promoted = bool(loss < blind)
    return Verdict(
        promoted,
        f"Its log loss on {len(held_out):,} test requests is {loss:.4f}, "
        f"{'under' if promoted else 'no better than'} the {blind:.4f} of position alone.",
    )


def judge(candidate: pd.Series, champion: pd.Series, name: str) -> Verdict:
    """Each has a loss by request. A tie goes to the candidate, and no evidence to the champion."""
    both = pd.concat({"candidate": candidate, "champion": champion}, axis=1, join="inner")
    if len(both) < FEWEST_REQUESTS:
        return Verdict(
            False,
            f"Only {len(both)} test requests are new to both the candidate and {name}, and a "
            f"comparison needs {FEWEST_REQUESTS}.",
        )
    difference = both.candidate - both.champion
    promoted = bool(difference.mean() <= _ROUNDING)
    return Verdict(
        promoted,
        f"The candidate is {'not worse' if promoted else 'worse'} than {name}: its log loss is "
        f"{both.candidate.mean():.4f} against {both.champion.mean():.4f} ({difference.mean():+.4f} "
        f"± {1.96 * difference.sem():.4f}) on {len(both):,} requests that neither has learnt from.",
    )
