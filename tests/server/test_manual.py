"""The first commands of "The ad server", run by a shell as they are written, and a refusal."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gemrec.cli import main
from tests.harness import free_ports

PAGE = (Path(__file__).parents[2] / "docs/ad-server.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_five_commands_lead_to_a_billed_click(tiny_run, tmp_path):
    script = re.search(r"(?s)```sh\n(.*?)```", PAGE)[1]
    first, *others = re.split(r"\n(?=\S)", script.strip())
    assert (first, len(others)) == ("make run", 4)
    shutil.copytree(tiny_run.served, tmp_path / "out/model")  # in place of `make run`
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/bin").symlink_to(Path(sys.executable).parent)
    port = free_ports(1)[0]
    script = "\n".join(others).replace(":8000", f":{port}").replace(" &", f" --port {port} &")
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $!; wait' EXIT\n{script}"],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    answer = json.loads(done.stdout[done.stdout.rindex('{"accepted"') :])
    assert answer["accepted"] == 1
    assert 0 < answer["charged"] <= 5
    assert "Traceback" not in done.stderr


def test_the_command_refuses_before_it_opens_a_socket(monkeypatch, capsys):
    monkeypatch.setattr("gemrec.cli.serve._bind", lambda *_: pytest.fail("It went on to bind"))
    assert main(["serve", "--host", "0.0.0.0"]) == 1
    assert "0.0.0.0 is not a loopback address" in capsys.readouterr().err
