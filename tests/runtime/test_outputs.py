import errno
import os
import shutil
from itertools import count
from types import SimpleNamespace

import pytest

from gemrec.bundles.locations import bundle_folder
from gemrec.errors import GemrecError
from gemrec.runtime.failures import full_disk_explained
from gemrec.runtime.outputs import delivering


def deliver(out, files, kind="run", then=None):
    with delivering(out, kind) as staged:
        for name, text in files.items():
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)
        if then:
            raise then


def contents(out):
    files = (path for path in out.rglob("*") if path.is_file() and path.name != ".gemrec.json")
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_a_new_folder_appears_only_when_it_is_whole(tmp_path):
    out = tmp_path / "results" / "today"
    with delivering(out) as staged:
        (staged / "summary.json").write_text("1")
        assert not out.exists()
    assert contents(out.parent) == {"today/summary.json": "1"}


def test_new_results_replace_ours_and_spare_all_else(tmp_path):
    out = tmp_path / "out"
    deliver(out, {"summary.json": "1", "model/old": "1"})
    deliver(out, {"slates.json": "s"}, kind="slates")
    (out / "notes.txt").write_text("mine")
    deliver(out, {"summary.json": "2", "model/new": "2"})
    expected = {"summary.json": "2", "model/new": "2", "slates.json": "s", "notes.txt": "mine"}
    assert contents(out) == expected


def model_of(night):
    return {"summary.json": night} | {f"model/{n}": night for n in ("a", "manifest.json", "z")}


def test_after_a_kill_at_any_rename_one_whole_model_is_found_and_the_next_run_mends_all(
    tmp_path, monkeypatch
):
    out, moments = tmp_path / "out", count()
    deliver(out, model_of("1"))
    (out / "model" / "notes.txt").write_text("mine")

    def photographed(rename):
        def call(*paths):  # a kill runs no handler, so it leaves the folder just as it is now
            rename(*paths)
            shutil.copytree(out, tmp_path / f"killed-{next(moments)}")

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, photographed(getattr(os, name)))
        deliver(out, model_of("2"))

    nights = set()
    for killed in tmp_path.glob("killed-*"):
        for location in (killed, killed / "model"):
            files = contents(bundle_folder(location))
            assert files["a"] == files["manifest.json"] == files["z"]
            nights.add(files["a"])
        deliver(killed, model_of("3"))
        left = {k: v for k, v in contents(killed).items() if "gemrec-partial" not in k}
        assert left == model_of("3") | {"model/notes.txt": "mine"}
    assert nights == {"1", "2"}


@pytest.mark.parametrize("theirs", ["items.parquet", "model"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, theirs):
    out = tmp_path / "out"
    out.mkdir()
    (out / theirs).write_text("mine")
    with pytest.raises(GemrecError, match="would be overwritten"):
        deliver(out, {"a": "1", "items.parquet": "1", "model/weights": "1"})
    assert contents(out) == {theirs: "mine"}


def test_a_full_disk_is_one_message_and_earlier_results_stay_whole(tmp_path):
    out = tmp_path / "out"
    deliver(out, {"summary.json": "1", "model/weights": "1"})
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with pytest.raises(GemrecError, match="The disk is full"), full_disk_explained():
        deliver(out, {"model/weights": "2"}, then=full)
    assert contents(out) == {"summary.json": "1", "model/weights": "1"}


def test_a_vague_failure_is_blamed_on_the_disk_only_when_that_is_full(monkeypatch):
    for free, expected in ((2**30, RuntimeError), (0, GemrecError)):
        monkeypatch.setattr("shutil.disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        with pytest.raises(expected), full_disk_explained():
            raise RuntimeError("disk I/O error")
