import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import hf_hub_download

from gemrec.runtime.failures import is_transient
from tests.harness import free_ports


def hub_failure(port, tmp_path):
    with pytest.raises(OSError, match=r"\w") as failure:
        hf_hub_download("a/b", "c", endpoint=f"http://127.0.0.1:{port}", cache_dir=tmp_path)
    return failure.value


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)


def test_a_hub_that_is_down_is_worth_another_try(tmp_path):
    assert is_transient(hub_failure(free_ports(1)[0], tmp_path))


@pytest.mark.parametrize(("status", "transient"), [(503, True), (404, False)])
def test_a_busy_hub_is_too_and_a_missing_model_is_not(tmp_path, status, transient):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            assert is_transient(hub_failure(hub.server_port, tmp_path)) == transient
        finally:
            hub.shutdown()
