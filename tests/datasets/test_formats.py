"""The same few events, as different tools save them."""

import gzip
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

ROWS = [("007", "b", 1700000200), ("7", "12345678901234567890123", 1700000300)]
ROWS += [("007", "é", 1700000100)]
HISTORIES = {"007": ["é", "b"], "7": ["12345678901234567890123"]}
NAMES = ("user_id", "item_id", "timestamp")
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def table(header=NAMES, separator=",", rows=ROWS, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in [header, *rows])


def lines(records, write=json.dumps):
    return "\n".join(map(write, records))


SAVED = {
    "csv": {"events.csv": table()},
    "gzip": {"events.csv.gz": gzip.compress(table().encode())},
    "tsv": {"events.tsv": table(separator="\t")},
    "excel": {"EVENTS.CSV": "\ufeffsep=;\r\n" + table(separator=";", end=";\r\n") + ";;;\r\n"},
    "spaced": {"log.txt": table(("Customer ID", "product-id", "Event Time (UTC)"), " , ")},
    "title rows": {"events.csv": "Sales by user, 2023\n\n" + table()},
    "joined with cat": {"e.csv": table(rows=ROWS[:1]) + "\ufeff" + table(rows=ROWS[1:])},
    "json lines": {"events.jsonl": lines(RECORDS).replace('"123', "123").replace('123"', "123")},
    "json array": {"events.json": json.dumps(RECORDS, indent=2)},
    "python literals": {"events.json": lines(RECORDS, repr)},
    "parquet": {"events.parquet": pa.Table.from_pylist(RECORDS)},
    "recbole": {"shop.inter": table(("user_id:token", "item_id:token", "timestamp:float"), "\t")},
    "movielens 1m": {"ratings.dat": "".join(f"{u}::{i}::5::{t}\n" for u, i, t in ROWS)},
    "movielens 100k": {"u.data": "".join(f"{u}\t{i}\t5\t{t}\n" for u, i, t in ROWS)},
    "daily parts": {
        "events/dt=1/part-0.csv": table(rows=ROWS[:2]),
        "events/dt=2/part-0.csv": table(rows=[]),
        "events/dt=3/part-0.jsonl": lines(RECORDS[2:]),
        "events/_SUCCESS": "",
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_events(read, form):
    result = read(SAVED[form])
    assert result.histories == HISTORIES
    assert [event["timestamp"] for event in result.events] == [1700000100, 1700000200, 1700000300]
    assert result.account["rows_read"] == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_a_setting(read, encoding):
    files = {"events.csv": table().encode(encoding)}
    assert read(files, f"encoding={encoding}").histories == HISTORIES


def test_other_column_names_are_a_setting(read):
    files = {"events.csv": table(("who", "what", "when")), "items.csv": "ref,label\nb,Bowl\n"}
    names = {"user": "who", "item": "what", "time": "when"}
    names |= {"catalogue_item": "ref", "title": "label"}
    result = read(files, *(f"columns.{field}={name}" for field, name in names.items()))
    assert result.histories == HISTORIES
    assert result.items["b"]["title"] == "Bowl"


def test_typed_parquet_columns_are_read_by_value(read):
    columns = {
        "user_id": pa.array([2**63 + 1] * 3, pa.uint64()),
        "item_id": [10.0, float("nan"), 11.0],
        "ts": [datetime(2024, 1, day, tzinfo=UTC) for day in (3, 2, 1)],
    }
    assert read({"e.parquet": pa.table(columns)}).histories == {str(2**63 + 1): ["11", "10"]}


def test_ids_that_pandas_made_floats_in_one_part_are_the_same_ids(read):
    parts = {"day-1.csv": "user,item\n1.0,10.0\n,11.0\n", "day-2.csv": "user,item\n1,11\n"}
    assert read(parts).histories == {"1": ["10", "11"]}


def test_ids_that_only_look_alike_stay_apart(read):
    ids = ["1.0", "1", "01", "1e3", "NA", "[1]"]
    text = "user,item\n" + "".join(f"u,{item}\n" for item in ids)
    assert read({"events.csv": text}).histories == {"u": ids}


def test_parts_without_times_are_taken_in_natural_order(read):
    result = read({f"day-{day}.csv": f"user,item\nu,{day}\n" for day in (10, 9, 1)})
    assert result.histories == {"u": ["1", "9", "10"]}


def test_steam_reviews_go_by_username_since_few_have_a_user_id(read):
    reviews = (
        "{u'username': u'Jo\\xeb', u'product_id': u'20', u'date': u'2017-12-17', u'user_id': 7}\n"
        "{u'username': u'Jo\\xeb', u'product_id': u'10', u'date': u'2016-01-02'}\n"
    )
    games = "{u'id': u'10', u'app_name': u'Go \\ud83d\\ude00', u'price': u'Free'}\n{u'price': 1}\n"
    result = read({"steam_reviews.json": reviews, "steam_games.json": games})
    assert result.histories == {"Joë": ["10", "20"]}
    assert result.items["10"]["text"] == "Go 😀. Price: Free"


@pytest.mark.parametrize("category", ["Baby_Products", "Movies_and_TV", "Books"])
def test_amazon_reviews_are_known_by_their_metadata(read, category):
    meta = '{"asin": "b", "title": "Bib"}'
    result = read({f"{category}_5.json": lines(RECORDS), f"meta_{category}.json": meta})
    assert (result.histories, result.items["b"]["title"]) == (HISTORIES, "Bib")


def test_files_that_were_passed_over_are_named(read):
    files = {"orders.csv": table(), "users.csv": "user_id\n7\n", "orders-2.xlsx": b"PK"}
    assert read(files).account["unused_files"] == ["orders-2.xlsx", "users.csv"]
