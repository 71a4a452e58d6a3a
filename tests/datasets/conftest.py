from itertools import count
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gemrec.datasets.prepare import prepare
from gemrec.datasets.source import locate
from gemrec.files import read_json
from gemrec.settings import resolve


@pytest.fixture
def prepared(tmp_path):
    """Prepare a source with `data.*` overrides, and return the tables as plain Python."""
    numbers = count()

    def run(*overrides, **source):
        out = tmp_path / f"out-{next(numbers)}"
        out.mkdir()
        config = resolve(overrides=[f"data.{override}" for override in overrides]).data
        prepare(locate(**source, downloads=tmp_path / "downloads"), config, out)
        events = pq.read_table(out / "interactions.parquet").to_pylist()
        histories = {}
        for event in events:
            histories.setdefault(event["user_id"], []).append(event["item_id"])
        items = pq.read_table(out / "items.parquet").to_pylist()
        traffic = out / "traffic.parquet"
        return SimpleNamespace(
            folder=out,
            events=events,
            traffic=pq.read_table(traffic).to_pylist() if traffic.exists() else None,
            histories=histories,
            items={item["item_id"]: item for item in items},
            account=read_json(out / "account.json"),
        )

    return run


@pytest.fixture
def saved(tmp_path):
    """A new folder of files, given by name as text, bytes or an Arrow table."""
    numbers = count()

    def save(files):
        folder = tmp_path / f"""it's "shop" [{next(numbers)}] 商店*"""
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pa.Table):
                pq.write_table(content, path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    return save


@pytest.fixture
def read(prepared, saved):
    """Prepare a folder of files, by default with no k-core."""
    return lambda files, *overrides: prepared("core=1", *overrides, data=saved(files))
