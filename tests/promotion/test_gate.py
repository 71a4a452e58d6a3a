from math import log2

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gemrec.promotion.gate import Comparison, Entrant, compare, judge

LOG = pa.schema(
    dict.fromkeys(["user_id", "item_id", "intent_id", "split"], pa.string())
    | {"timestamp": pa.int64()}
)
RANKS = pa.schema({"user_id": pa.string(), "item_id": pa.string(), "rank": pa.int32()})


def history(user, items, *, since=0):
    """One event a tick, the last two held out. An upper-case item is a simulated ad's intent."""
    splits = ["train"] * (len(items) - 2) + ["validation", "test"]
    return [
        (user, "ad" if item.isupper() else item, item.lower(), split, time)
        for tick, (item, split) in enumerate(zip(items, splits, strict=True))
        for time in [None if since is None else since + tick]
    ]


@pytest.fixture
def entrant(tmp_path_factory):
    def make(log, lists=None):
        folder = tmp_path_factory.mktemp("entrant")
        ranks = [(u, i, r) for u, items in (lists or {}).items() for r, i in enumerate(items, 1)]
        for name, rows, schema in (("log", log, LOG), ("ranks", ranks, RANKS)):
            records = [dict(zip(schema.names, row, strict=True)) for row in rows]
            pq.write_table(pa.Table.from_pylist(records, schema), folder / name)
        return Entrant(folder / "log", folder / "ranks")

    return make


@pytest.mark.parametrize(
    ("champion", "refitted", "candidate", "fair"),
    [
        (history("u", "abcd"), False, history("u", "abcd"), 1),
        (history("u", "abcd"), True, history("u", "abcd"), 0),
        (history("u", "abcd"), True, history("u", "abcde"), 1),
        (history("u", "abcd"), True, history("v", "abcd"), 1),
        (history("u", "abcde"), False, history("u", "abcd"), 0),
        (history("u", "abcDef"), False, history("u", "abcd"), 0),
        (history("u", "abcd"), True, history("u", "bcd", since=1), 0),
        (history("u", "abcd"), True, history("u", "abcda"), 1),
        (history("u", "abcd", since=None), True, history("u", "abcda", since=None), 0),
        (history("u", "abcd"), False, [("u", "ad", None, "test", 9)], 0),
    ],
    ids=[
        "the same data",
        "the same data after a refit",
        "a new event after a refit",
        "a new user after a refit",
        "the champion validated on it",
        "the champion had it under an ad",
        "old events were dropped so positions moved",
        "a repeat at a later time",
        "a repeat that no time tells apart",
        "a real ad hides the intent",
    ],
)
def test_which_test_steps_are_fair(entrant, champion, refitted, candidate, fair):
    assert compare(entrant(candidate), entrant(champion), refitted=refitted).events == fair


def test_scores_are_ndcg_over_the_fair_steps_alone(entrant):
    grown = history("u", "abcde") + history("v", "abcdf") + history("w", "abcd")
    old = history("u", "abcd") + history("v", "abcd") + history("w", "abcd")
    candidate = entrant(grown, {"u": "e", "v": "abf", "w": "a"})
    champion = entrant(old, {"u": "ae", "v": "0123456789f", "w": "d"})

    scores = compare(candidate, champion, refitted=True)

    assert scores.events == 2
    assert scores.candidate == pytest.approx((1 + 1 / 2) / 2)
    assert scores.champion == pytest.approx((1 / log2(3) + 0) / 2)
    differences = (1 - 1 / log2(3), 1 / 2)
    assert scores.margin == pytest.approx(1.96 * abs(differences[0] - differences[1]) / 2)


def test_another_shops_model_does_not_take_the_alias(entrant):
    users = [str(user) for user in range(60)]
    log = [row for user in users for row in history(user, "wxyz")]
    other = entrant(log, dict.fromkeys(users, "z"))
    verdict = judge(compare(other, entrant(history("u", "abcd")), refitted=False), "version 1")
    assert not verdict.promoted
    assert "no item in common" in verdict.reason


@pytest.mark.parametrize(
    ("events", "candidate", "promoted", "words"),
    [
        (50, 0.21, True, "0.2100 against 0.2000"),
        (50, 0.2, True, "not worse"),
        (50, 0.199, False, "is worse"),
        (49, 0.9, False, "Only 49"),
    ],
)
def test_verdicts(events, candidate, promoted, words):
    verdict = judge(Comparison(events, candidate, 0.2, 0.05, shares_items=True), "version 1")
    assert verdict.promoted == promoted
    assert words in verdict.reason
