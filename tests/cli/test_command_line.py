import socket
import subprocess
import sys
import tomllib

import psutil
import pytest

from gemrec.cli import main
from gemrec.runtime import home
from gemrec.settings import Settings, amend, resolve

HEAVY = {"duckdb", "great_expectations", "mlflow", "numpy", "pandas", "prefect", "torch"}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gemrec", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "gemrec.errors" in imported
    assert not imported & HEAVY


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --set train.epoch=3", "Did you mean train.epochs?"),
        ("run --set train.epochs=0", "Bad setting train.epochs"),
        ("run --data nowhere", "no such file or folder"),
        ("run --refit", "--refit needs --promote"),
        ("run --out .", "items.parquet is not a result of gemrec's"),
        ("run --out items.parquet/out", "not a writable folder"),
        ("deploy --preset tiny", "Unknown preset"),
        ("clean --days nan", "--days must be 0 or more"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.parquet").touch()
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (home.root() / "logs").exists()


def test_a_port_in_use_is_named(capsys):
    with socket.create_server((home.LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["ui", f"--prefect-port={port}"]) == 1
    assert f"Cannot listen on port {port}" in capsys.readouterr().err


def test_the_list_of_settings_reads_back_as_a_settings_file(capsys):
    main(["settings", "--preset", "paper"])
    assert amend(Settings(), [tomllib.loads(capsys.readouterr().out)]) == resolve("paper")


def test_a_tethered_program_ends_when_its_parent_is_killed():
    parent = """if True:
        import sys, time
        from gemrec.runtime.tether import tethered
        sleeper = "import time; print(flush=True); time.sleep(600)"
        with tethered("gemrec.runtime.tether", sys.executable, "-c", sleeper):
            time.sleep(600)
    """
    with psutil.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(process.children(recursive=True)) == 2
        process.kill()
        assert process.communicate(timeout=60)[0] == b""  # the pipe closes when the last one ends
