"""Small made-up exports in real layouts. Each `expected.json` says what its files must give."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

from gemrec.errors import DataError
from gemrec.files import read_json

CASES = sorted((Path(__file__).parent / "cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_export_is_read_as_it_was_meant(prepared, case):
    expected = read_json(case / "expected.json")
    overrides = [setting.removeprefix("data.") for setting in expected["args"][1::2]]
    if word := expected.get("refuses_naming"):
        with pytest.raises(DataError, match=f": .*{word}"):
            prepared(*overrides, data=case / "input")
        return
    result = prepared(*overrides, data=case / "input")
    assert result.histories == expected.get("sequences", result.histories)
    for item_id, words in expected.get("text_contains", {}).items():
        assert words in result.items[item_id]["text"]
    if "bids" in expected:
        bids = pq.read_table(result.folder / "bids.parquet").to_pylist()
        assert {row["item_id"]: row["bid"] for row in bids} == expected["bids"]
