import signal

import pytest

from tests.ops.harness import small_shop

# A background job ignores Ctrl-C and passes that on, which keeps Prefect's workers from stopping.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return small_shop(tmp_path_factory.mktemp("data") / "shop")
