import pytest

from tests.ops.harness import small_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return small_shop(tmp_path_factory.mktemp("data") / "shop")
