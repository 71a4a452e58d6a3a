"""The package works outside the checkout. The new environment borrows this one's dependencies."""

import subprocess
import sys
import sysconfig
import venv

import mlflow
import pytest

import gemrec
from gemrec.files import read_json
from gemrec.runtime import tracking
from gemrec.serving.pyfunc import log_model


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed(source, tmp_path, pytestconfig, monkeypatch):
    def call(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "environment"
    venv.create(environment)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin" / "python"

    package = f"git+{pytestconfig.rootpath.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", pytestconfig.rootpath)
        (package,) = tmp_path.glob("gemrec-*.whl")
    call(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", package)

    assert str(packages) in call(python, "-c", "import gemrec; print(gemrec.__file__)").stdout
    call(environment / "bin" / "gemrec", "run", "--preset=smoke", "--out=out")
    assert read_json(tmp_path / "out" / "summary.json")["data"]["synthetic"]
    assert "data:image/" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.slow
def test_a_logged_model_installs_from_its_own_wheel(tiny_run, tmp_path, monkeypatch):
    with tracking.open_run("served", {}, {}):
        model = mlflow.artifacts.download_artifacts(log_model(tiny_run.served), dst_path=tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(environment := tmp_path / "environment")
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin" / "python"

    pip = [python, "-m", "pip", "install", "--no-index", "--requirement=requirements.txt"]
    subprocess.run(pip, cwd=model, check=True)
    script = (
        "import gemrec, mlflow; print(gemrec.__file__);"
        "print(mlflow.pyfunc.load_model('.').predict([{'history': ['P0001']}]))"
    )
    said = subprocess.run([python, "-c", script], cwd=model, capture_output=True, text=True)
    assert str(packages) in said.stdout, said.stderr
    assert gemrec.load(tiny_run.served).recommend(["P0001"]).item_id in said.stdout, said.stderr
