"""Each fault gets one line that names the file and the cause."""

import gzip

import pyarrow as pa
import pytest

from gemrec.datasets import limits
from gemrec.errors import DataError

EVENTS = "user_id,item_id,timestamp\nu,a,1\nu,b,2\n"
MANY = (EVENTS + "".join(f"u,{n},{n}\n" for n in range(2_000))).encode()
RECORD = '{"user_id": 1, "item_id": 2}\n'
DEEP = limits.NESTING_LEVELS + 1

# The file at fault, its content and the cause. Faulty items or bids get sound events beside them.
FAULTS = [
    ("events.csv.gz", gzip.compress(MANY)[:-40], "cut off"),
    ("items.csv.gz", gzip.compress(b"item_id\na\n")[:-4], "cut off"),
    ("events.csv", "", "is empty"),
    ("events.csv", "user_id,item_id\n", "no rows"),
    ("events.csv", ",,,\n", "no 'user_id' column"),
    ("events.csv", "id,user_id,book\n1,u,a\n", "no 'item_id' column.*data.columns.item="),
    ("events.csv", "User ID,user-id,item\n1,2,3\n", "2 columns are named like"),
    ("events.csv", "user,item\nu,\n", "no row has a value"),
    ("events.csv", "user,item\né,a\n".encode("cp1252"), "not utf-8.*data.encoding="),
    ("events.csv", EVENTS.encode("utf-16-le"), "not utf-8.*data.encoding="),
    ("events.csv", b"PK\x03\x04", "a workbook"),
    ("events.csv", "user,item\nu,1.23457E+18\n", "rounded to a float"),
    ("events.csv", "user,item,position\nu,a,inf\n", "position is not a number"),
    ("events.csv", "user,item,position,time\nu,a,1,5\nu,b,1,6\n", "data.columns.position="),
    ("events.csv", "user,item,is_ad\nu,a,maybe\n", "is_ad must be.*'maybe'"),
    ("events.csv", "user,item,is_ad\nu,a,1\n", "need a bids file"),
    ("events.parquet", b"PAR1 and no more", "end of the file"),
    ("events.parquet", pa.table({"user": [1], "item": [2.0**60]}), "rounded to a float"),
    ("events.parquet", pa.table({"user": [1], "item": [[1, 2]]}), "lists or objects"),
    ("events.jsonl", RECORD + "\n" + RECORD[:9], "line 3 is not one whole JSON record"),
    ("events.jsonl", "// exported\n" + RECORD, "line 1 is not the start of a JSON record"),
    ("events.json", "{'user': 1, 'item': __import__('os').getpid()}", "not a plain Python literal"),
    ("items.csv", "item_id,title\nx,Axe\n", r"none of its item ids \('x'\).*\('a', 'b'\)"),
    ("items.csv", "item_id,title\na,Pan, large\n", "line 2.*Columns: 2 Found: 3"),
    ("items.csv", 'item_id,title\na,"Pan\nb,Mug\n', "line 2.*unterminated quote"),
    ("items.csv", "item_id,embedding\na,1 2\nb,3\n", "item 'b' has an embedding of 1"),
    ("items.csv", "item_id,embedding\na,1 nan\n", "not a list of finite numbers"),
    ("bids.csv", "item_id,bid\nx,1\n", "none of its item ids"),
    ("bids.csv", "item_id,bid\na,0\n", "no bid above 0"),
    (
        "events.csv.gz",
        gzip.compress(b"x" * (limits.LINE_CHARACTERS + 1)),
        "line 1 is past the limit",
    ),
    ("events.csv", "user,item" + ",c" * limits.COLUMNS, "past the limit of 5,000 columns"),
    ("events.csv", "user,item\nu," + "x" * (limits.ID_CHARACTERS + 1), "id is past the limit"),
    ("events.jsonl", RECORD + '{"x": ' + "[" * DEEP + "]" * DEEP + "}", "line 2 is nested past"),
    ("events.json", "[\n" * DEEP + "]\n" * DEEP, f"line {DEEP} is nested past"),
    ("items.csv", "item_id,title\na," + "x" * (limits.ITEM_TEXT_CHARACTERS + 1), "past the limit"),
]


@pytest.mark.parametrize(
    ("name", "content", "cause"), FAULTS, ids=[f"{name}: {cause}" for name, _, cause in FAULTS]
)
def test_a_fault_is_one_line_with_the_file_and_the_cause(read, name, content, cause):
    beside = {} if name.startswith("events") else {"events.csv": EVENTS}
    with pytest.raises(DataError, match=f"/{name}: .*{cause}") as raised:
        read(beside | {name: content})
    assert "\n" not in str(raised.value)


def test_the_faulty_part_is_the_one_named(read):
    with pytest.raises(DataError, match=r"day-2\.csv: .*has a time column"):
        read({"day-1.csv": EVENTS, "day-2.csv": "user_id,item_id\nu,c\n"})


def test_brackets_in_text_are_not_nesting(read):
    record = '{"user": 1, "item": 2, "note": "' + "[" * 2 * DEEP + '"}'
    assert read({"events.jsonl": record}).histories == {"1": ["2"]}
