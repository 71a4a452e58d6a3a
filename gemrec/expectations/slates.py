"""The rules for each table of a slate log, simulated or a team's own."""

import great_expectations.expectations as gxe
from great_expectations.expectations.row_conditions import Column

from gemrec.expectations.suites import Rule, Suite, between, filled, has_rows, unique
from gemrec.limits import MAX_AMOUNT, MAX_POSITION, MAX_SCORE


def requests() -> list[Rule]:
    return [has_rows(), *filled("request_id", "requested_at", "history"), unique("request_id")]


def candidates() -> list[Rule]:
    ads_have = [
        gxe.ExpectColumnValuesToNotBeNull(
            column=name,
            row_condition=Column("business") == "ad",
            description=f"every ad has a {name}",
        )
        for name in ("pctr", "bid")
    ]
    return [
        has_rows(),
        *filled("request_id", "item_id", "business"),
        unique("request_id", "item_id", "business"),
        between("score", -MAX_SCORE, MAX_SCORE),
        between("pctr", 0, 1),
        between("bid", 0, MAX_AMOUNT),
        *ads_have,
    ]


def exposures() -> list[Rule]:
    return [
        has_rows(),
        *filled("request_id", "position", "item_id", "business", "is_clicked", "is_purchased"),
        between("position", 1, MAX_POSITION),
        between("dwell_seconds", 0),
        unique("request_id", "position"),
        unique("request_id", "item_id"),
    ]


def items() -> list[Rule]:
    return [has_rows(), *filled("item_id"), unique("item_id")]


SUITES: dict[str, Suite] = {
    suite.__name__: suite for suite in (requests, candidates, exposures, items)
}
