import csv

import pytest

from gemrec.datasets.bids import read_bids, read_click_bids, write_bids
from gemrec.datasets.config import DataConfig
from gemrec.errors import DataError


@pytest.fixture
def bids(saved):
    def read(*amounts, **config):
        rows = "".join(f"{number:03};{amount}\n" for number, amount in enumerate(amounts))
        return read_bids(saved({"bids.csv": "Item ID;Max Bid\n" + rows}), DataConfig(**config))

    return read


@pytest.mark.parametrize(
    "amounts", [("0.5", "1.25e3"), ("0,5", "1.250"), ("$0.50", "$1,250"), ("0,50 EUR", "1 250 EUR")]
)
def test_amounts_as_people_write_them(bids, amounts):
    assert bids(*amounts) == {"000": 0.5, "001": 1250}


def test_an_unclear_comma_is_a_setting(bids):
    with pytest.raises(DataError, match=r"bids\.csv: .*1,250.*data\.decimal"):
        bids("1,250")
    assert bids("1,250", decimal=",") == {"000": 1.25}
    assert bids("1,250", decimal=".") == {"000": 1250}


@pytest.mark.parametrize("amount", ["-1", "nan", "1e999", "1e200", "about 2", "0,5"])
def test_a_bad_amount_names_its_item(bids, amount):
    with pytest.raises(DataError, match="the bid for item '001'"):
        bids("0.25", amount)


def test_currencies_do_not_mix(bids):
    with pytest.raises(DataError, match="one currency"):
        bids("$1", "€1")


def test_one_currency_may_be_typed_in_several_ways(saved):
    text = "item,bid,currency\na,1,USD\nb,2,usd.\nc,3,\n"
    assert read_bids(saved({"bids.csv": text})) == {"a": 1, "b": 2, "c": 3}


def test_an_item_has_one_bid(saved):
    with pytest.raises(DataError, match="'a' has two bids"):
        read_bids(saved({"bids.csv": "item,bid\na,1\na,2\n"}))


def test_written_bids_come_back_the_same_and_hold_no_formula(tmp_path):
    ids = ["007", "-7", "=SUM(A1)", "'=x", "@a", "+1", 'a,"b"', "x\ny", "NULL", "商品"]
    written = {item_id: 1 / (number + 3) for number, item_id in enumerate(ids)}
    write_bids(written, tmp_path / "bids.csv")
    assert read_bids(tmp_path / "bids.csv") == written
    with (tmp_path / "bids.csv").open(encoding="utf-8", newline="") as file:
        assert not any(row[0].startswith(("=", "+", "@")) for row in csv.reader(file))


def test_every_row_of_the_bids_is_accounted_for(read):
    files = {"events.csv": "user,item\nu,a\nu,b\n", "bids.csv": "item,bid\na,2\na,2\nb,0\nz,1\n"}
    rows = {"read": 4, "duplicate": 1, "zero": 1, "outside_catalogue": 1}
    assert read(files).account["bid_rows"] == rows


def test_advertisers_may_share_an_item(saved):
    text = "item,bid,Advertiser\na,1,Acme\na,2,Bolt\nb,3,\n"
    folder = saved({"bids.csv": text})
    assert read_click_bids(folder) == [("a", 1, "Acme"), ("a", 2, "Bolt"), ("b", 3, None)]
    assert read_bids(folder) == {"a": 2, "b": 3}


@pytest.mark.parametrize(
    ("column", "first", "second", "live"),
    [
        ("Campaign status", "Eligible", "CAMPAIGN_PAUSED", {"a": 1}),
        ("is_active", "1", "0", {"a": 1}),
        ("paused", "TRUE", "", {"b": 2}),
        ("State", "Ohio", "Texas", {"a": 1, "b": 2}),
    ],
)
def test_only_live_bids_count(saved, column, first, second, live):
    assert read_bids(saved({"bids.csv": f"item,bid,{column}\na,1,{first}\nb,2,{second}\n"})) == live


def test_an_unknown_state_is_not_guessed(saved):
    with pytest.raises(DataError, match="the status 'limited' means a live bid"):
        read_bids(saved({"bids.csv": "item,bid,status\na,1,enabled\nb,2,limited\n"}))


def test_bids_join_on_the_column_that_holds_the_events_ids(read):
    files = {"events.csv": "user,product_id\nu,44\n", "bids.csv": "ID,SKU,bid\n44,pot,2\n45,pan,\n"}
    rows = {"read": 2, "blank": 1, "duplicate": 0, "zero": 0, "outside_catalogue": 0}
    assert read(files).account["bid_rows"] == rows
