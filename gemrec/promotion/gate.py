"""What the figures say of a candidate. Each finding is a sentence of the verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gemrec.promotion.exports import SMALL_AD_SHARE
from gemrec.promotion.scores import Comparison
from gemrec.settings.gate import GateConfig

FEWEST_USERS = 50
HOW_TO_ACCEPT = "If that is meant, run once with --accept-change (accept_change in the form)."
_ROUNDING = 1e-9
_NO_ADS = 0.001
_ADS = {  # each way of serving: its share of ads, its revenue, and what that is counted over
    "Screens": ("ad_load", "screen_revenue", "screens"),
    "Single slots": ("ad_rate", "slot_revenue", "slots"),
}


@dataclass(frozen=True)
class Finding:
    holds: bool
    words: str
    acceptable: bool = False  # whether --accept-change overrules it


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str


def decide(findings: Iterable[Finding], *, accept_change: bool) -> Verdict:
    """Objections come first in the reason."""
    findings = sorted(findings, key=lambda finding: finding.holds)
    words = [finding.words for finding in findings if finding.words]
    objections = [finding for finding in findings if not finding.holds]
    acceptable = all(finding.acceptable for finding in objections)
    if objections and acceptable:
        words.insert(len(objections), "That was accepted." if accept_change else HOW_TO_ACCEPT)
    return Verdict(not objections or (acceptable and accept_change), " ".join(words))


def on_baselines(scores: Mapping[str, Comparison]) -> Finding:
    """It must beat one of them, and lose to none by more than the interval."""
    if not scores:
        return Finding(False, "The log has no test event to judge the candidate on.")
    name, best = max(scores.items(), key=lambda entry: entry[1].rival)
    lost = [entry for entry in scores.items() if _is_worse(entry[1])]
    beats_one = any(found.candidate > found.rival + _ROUNDING for found in scores.values())
    if lost:
        name, best = max(lost, key=lambda entry: entry[1].rival)
    if lost or not beats_one:
        how = "is worse than" if lost else "beats no simple baseline, the best being"
        return Finding(False, f"The candidate {how} {_spelt(name)}: {_figures(best)}.")
    return Finding(True, f"Beside the best simple baseline, {_spelt(name)}, {_figures(best)}.")


def on_too_few(users: int, champion: str) -> Finding:
    return Finding(
        False,
        f"Only {users} test events are new to both the candidate and {champion}, counting a basket "
        f"as one, and a comparison needs {FEWEST_USERS}.",
        acceptable=True,
    )


def on_champion(scores: Comparison, champion: str) -> Finding:
    """A difference inside the interval goes to the candidate, which has the later data."""
    worse = _is_worse(scores)
    return Finding(
        not worse,
        f"The candidate is {'worse' if worse else 'not worse'} than {champion}: "
        f"{_figures(scores)}, at the latest events that neither was trained on.",
    )


def on_ads(
    new: Mapping[str, float],
    old: Mapping[str, float],
    champion: str,
    config: GateConfig,
    *,
    same_settings: bool = False,
) -> list[Finding]:
    """For each way of serving that both models have. Revenue may always rise.

    Under the champion's own settings the limits are doubled: chance then moves these figures, and a
    champion that drew high ones would otherwise block every later night.
    """
    findings, slack = [], 2 if same_settings else 1
    for label, (share, revenue, unit) in _ADS.items():
        if share not in new or share not in old or max(new[share], old[share]) < _NO_ADS:
            continue
        allowed = slack * max(SMALL_AD_SHARE, config.max_ad_load_change * old[share])
        faults = {
            "the ad load has changed": abs(new[share] - old[share]) > allowed,
            "revenue has fallen": new[revenue]
            < (1 - slack * config.max_revenue_loss) * old[revenue],
        }
        fault = " and ".join(words for words, is_so in faults.items() if is_so)
        change = f" ({new[revenue] / old[revenue] - 1:+.0%})" if old[revenue] else ""
        words = (
            f"{label}: {f'{fault} too far, with ' if fault else ''}{new[share]:.1%} ads against "
            f"{old[share]:.1%} for {champion}, and an expected revenue of {new[revenue]:,.2f} "
            f"against {old[revenue]:,.2f}{change} per 1,000 {unit}."
        )
        findings.append(Finding(not fault, words, acceptable=True))
    return findings


def _is_worse(scores: Comparison) -> bool:
    return scores.candidate < scores.rival - scores.margin - _ROUNDING


def _figures(scores: Comparison) -> str:
    difference = f"{scores.candidate - scores.rival:+.4f} ± {scores.margin:.4f}"
    return (
        f"NDCG@10 as served is {scores.candidate:.4f} against {scores.rival:.4f} ({difference}) "
        f"for {scores.users:,} users"
    )


def _spelt(baseline: str) -> str:
    return baseline.replace("_", " ").replace("knn", "kNN")
