"""Which Prefect server a command uses, and how ours stands up to a busy database."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prefect import get_client
from prefect.settings import get_current_settings

from gemrec.runtime import home
from tests.harness import finish, start

pytestmark = pytest.mark.usefixtures("prefect_api")


def test_deploy_uses_the_server_of_a_prefect_profile_and_says_so(tmp_path):
    api = get_current_settings().api.url
    profile = f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{api}"\n'
    (tmp_path / "profiles.toml").write_text(profile)

    said = finish(start("deploy", home=home.root(), PREFECT_HOME=str(tmp_path)))

    assert f"using the Prefect server at {api}" in said
    assert not (home.root() / "prefect").exists()
    with get_client(sync_client=True) as client:
        assert client.read_deployment_by_name("retrain/retrain").schedules


def test_forms_that_are_sent_together_are_all_accepted():
    with get_client(sync_client=True) as client:
        deployment = client.create_deployment(client.create_flow_from_name("forms"), "forms")
    url = f"{get_current_settings().api.url}/deployments/{deployment}/create_flow_run"
    with ThreadPoolExecutor(4) as pool, httpx.Client(trust_env=False, timeout=60) as browser:
        answers = list(pool.map(lambda _: browser.post(url, json={}), range(12)))
    assert [answer.status_code for answer in answers] == [201] * 12
