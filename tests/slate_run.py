"""One slate run on the tiny demo, by the plain steps: each fixture is a step's folder."""

import pytest

from gemrec.settings import resolve
from gemrec.stages.slates.experiments import run_experiments
from gemrec.stages.slates.simulate import retrieve, simulate
from gemrec.stages.slates.variants import train
from tests.models.ugr.toys import toy_architecture


@pytest.fixture
def architecture():
    return toy_architecture()


@pytest.fixture(scope="session")
def tiny_config():
    return resolve("smoke").slates


@pytest.fixture(scope="session")
def retrieved(tiny_run, tiny_config, tmp_path_factory):
    out, events = tmp_path_factory.mktemp("retrieved"), tiny_run.prepared / "interactions.parquet"
    retrieve(tiny_run.model, events, tiny_config.candidates, tiny_config.log.requests, out)
    return out


@pytest.fixture(scope="session")
def simulated(retrieved, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated")
    simulate(retrieved, tiny_config, 0, out)
    return out


@pytest.fixture(scope="session")
def trained(tiny_run, simulated, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    train(simulated, tiny_run.model, tiny_config, 0, out, tmp_path_factory.mktemp("checkpoint"))
    return out


@pytest.fixture(scope="session")
def studied(tiny_run, simulated, trained, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("studied")
    run_experiments(simulated, tiny_run.model, trained, tiny_config, 0, out)
    return out
