import secrets
from contextlib import closing

import pytest

from gemrec.server.state.database import State
from tests.e2e.topology import _postgres
from tests.harness import free_ports
from tests.server.databases import BOTH, new_database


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
