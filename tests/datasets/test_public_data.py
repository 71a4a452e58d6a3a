"""The published files, against counts that were computed independently."""

import ast
import gzip
import json

import pytest


@pytest.mark.parametrize(
    ("folder", "counts"),
    [
        ("beauty", (22_363, 12_101, 198_502)),
        ("sports", (35_598, 18_357, 296_337)),
        ("steam-sample", (10_369, 3_593, 126_824)),
        ("raw/amazon2014", (1_429, 900, 10_261)),
        ("raw/amazon2018", (454, 147, 2_949)),
        ("raw/movielens", (671, 3_496, 90_072)),
    ],
)
def test_counts_after_the_five_core(shared, prepared, folder, counts):
    account = prepared(data=shared / "data" / folder).account
    assert (account["users"], account["items"], account["interactions"]) == counts
    assert account["rows_read"] - sum(account["dropped"].values()) == counts[2]


def test_amazon_2023_joins_on_the_parent_and_counts_in_milliseconds(shared, prepared):
    folder = shared / "data/raw/amazon2023"
    reviews = map(json.loads, (folder / "Gift_Cards.head.jsonl").read_text("utf-8").splitlines())
    result = prepared("core=1", data=folder)
    assert {(e["item_id"], e["timestamp"]) for e in result.events} == {
        (review["parent_asin"], review["timestamp"] // 1000) for review in reviews
    }
    assert result.account["items_without_text"] == 0


@pytest.mark.parametrize(
    ("name", "key", "without_id"),
    [
        ("amazon2014/meta_four_lines.json", "asin", 0),
        ("amazon2014/meta_Amazon_Instant_Video.json.gz", "asin", 0),
        pytest.param("steam/steam_games.json.gz", "id", 2, marks=pytest.mark.slow),
    ],
)
def test_catalogues_of_python_literals(shared, prepared, saved, name, key, without_id):
    path = shared / "data/raw" / name
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        lines = list(file)
    first = ast.literal_eval(lines[0])
    events = saved({"events.csv": f"user,item\nu,{first[key]}\n"})
    result = prepared("core=1", interactions=events, items=path)
    rows = result.account["item_rows"]
    assert (rows["read"], rows["incomplete"]) == (len(lines), without_id)
    assert result.items[first[key]]["text"].startswith(first.get("title", "Categories: Amazon"))
