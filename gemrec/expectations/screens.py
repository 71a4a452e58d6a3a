"""The rules for the frontier of screens."""

from gemrec.expectations.suites import Rule, between, filled, has_rows, unique


def screens() -> list[Rule]:
    """The real figures are empty where no test step says what the user wanted."""
    return [
        has_rows(),
        *filled("system", "ad_load", "expected_revenue_per_1000"),
        unique("system", "target_load"),
        *(between(share, 0, 1) for share in ("ad_load", "ndcg")),
        *(between(money, 0) for money in ("revenue_per_1000", "expected_revenue_per_1000")),
    ]
