"""The ad server's events and items, added to a team's own files."""

from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gemrec.datasets.config import DataConfig
from gemrec.datasets.prepare import prepare
from gemrec.datasets.source import locate
from gemrec.files import read_json
from tests.datasets.logs import NOON, column

EVENTS = {
    "user_id": ["u"] * 3,
    "item_id": ["new", "a", "b"],
    "timestamp": [datetime.fromtimestamp(NOON + 7 + n // 2, UTC) for n in range(3)],
    "kind": ["purchase", "purchase", "return"],
    "is_ad": [True, False, False],
    "order_id": ["1", "1", None],
}
ITEMS = {"item_id": ["new", "unsold"], "title": ["Mug", "Jug"], "text": ["Mug. Red", "Jug"]}
DAYS = "user,item,day\nu,a,2023-01-01\nu,b,2023-01-01\n"
ORDERS = "user,item,time,order_id,event\nu,a,1690000001,1,buy\nu,b,1690000001,1,buy\n"


@pytest.mark.parametrize(
    ("own", "history", "baskets"),
    [
        (DAYS, "a b new a", [None] * 4),
        ("user,item,position\nu,b,9\nu,a,8\n", "a b new a", [None] * 4),
        (ORDERS, "a b new a b", [0, 0, 1, 1, 2]),
    ],
    ids=["days", "positions", "orders"],
)
def test_served_events_come_last_and_keep_the_logs_meaning(saved, tmp_path, own, history, baskets):
    served = saved({"events.parquet": pa.table(EVENTS), "items.parquet": pa.table(ITEMS)})
    source = locate(data=saved({"events.csv": own}), downloads=tmp_path)
    prepare(replace(source, served=served), DataConfig(core=1), tmp_path)
    events = pq.read_table(tmp_path / "interactions.parquet").to_pylist()
    assert (column(events, "item_id"), column(events, "basket")) == (history.split(), baskets)
    texts = pq.read_table(tmp_path / "items.parquet")["text"].to_pylist()
    assert texts == ["", "", "Mug. Red", "Jug"]
    assert read_json(tmp_path / "account.json")["served_events"] == 3
