"""One Prefect server for every test that calls a flow in the test's own process."""

from contextlib import ExitStack

import pytest


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    from gemrec.flows.session import session

    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GEMREC_HOME", str(tmp_path_factory.mktemp("prefect")))
            patch.delenv("PREFECT_API_URL", raising=False)
            stack.enter_context(session())
        yield
