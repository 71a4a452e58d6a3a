"""The example in "Your own data", run as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gemrec.files import read_json

PAGE = (Path(__file__).parents[2] / "docs/your-own-data.md").read_text(encoding="utf-8")
WRITE_FILES, PREPARE, ACCOUNT, RUN = re.findall(r"(?ms)^```\w+\n(.*?)^```", PAGE)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_gives_the_account_shown(tmp_path):
    printed = shell(f"{WRITE_FILES}{PREPARE.strip()} --out tables", tmp_path)
    assert printed == f"{ACCOUNT}The tables are in {tmp_path / 'tables'}\n"
    data = read_json(tmp_path / "tables/summary.json")["data"]
    assert (data["users"], data["items"], data["interactions"]) == (3, 3, 9)


@pytest.mark.slow
def test_the_example_trains(tmp_path):
    shell(WRITE_FILES + RUN, tmp_path)
    assert "Teapot" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
