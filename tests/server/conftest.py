import secrets
import time
from contextlib import ExitStack, closing

import pytest
from starlette.testclient import TestClient

from gemrec.server.app import create_app
from gemrec.server.service import Options, Service
from gemrec.server.state.database import State
from tests.e2e.topology import _postgres
from tests.harness import free_ports
from tests.server.databases import BOTH, new_database
from tests.server.shop import Shop


@pytest.fixture(scope="session")
def postgres():
    (port,), password = free_ports(1), secrets.token_hex()
    with _postgres(port, password):
        yield f"postgresql://gemrec:{password}@127.0.0.1:{port}"


@pytest.fixture(params=BOTH)
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "state")
    return new_database(request.getfixturevalue("postgres"))


@pytest.fixture
def state(location):
    with closing(State(location)) as opened:
        yield opened


@pytest.fixture
def serving(tiny_run, tmp_path):
    """Starts the application in this process. Each call is a replica of the same state."""
    with ExitStack() as stack:

        def start(keys=None, clock=time.time, state=tmp_path / "state", **options):
            opened = stack.enter_context(closing(State(state)))
            service = Service(opened, Options(**{"model": str(tiny_run.served)} | options), clock)
            client = TestClient(create_app(service, keys), "http://127.0.0.1")
            return Shop(stack.enter_context(client), service)

        yield start


@pytest.fixture
def server(serving):
    return serving()
