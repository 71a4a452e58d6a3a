"""Downloads, from a server on the loopback interface."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gemrec.datasets import download, source
from gemrec.errors import DataError

REVIEWS = "".join(
    f"{{u'username': u'u{user}', u'product_id': u'{game}', u'date': u'2017-01-0{game}'}}\n"
    for user in range(8)
    for game in range(1, 6)
)
FILES = {
    "/steam_reviews.json.gz": gzip.compress(REVIEWS.encode()),
    "/steam_games.json.gz": gzip.compress(b"{u'id': u'1', u'title': u'Go'}\n"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            self.send_error(fault)
            return
        body = b"<html>Sign in</html>" if fault == "portal" else FILES[self.path]
        self.send_response(200)
        if fault != "cut with no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-9] if fault in ("cut", "cut with no length") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.faults = [], []
        urls = tuple(f"http://127.0.0.1:{http.server_port}{path}" for path in FILES)
        monkeypatch.setitem(source.BENCHMARKS, "steam", urls)
        monkeypatch.setattr(download, "_FIRST_PAUSE", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield http
        http.shutdown()


def kept(folder):
    return {f"/{p.name}": p.read_bytes() for p in (folder / "steam").iterdir() if p.name != ".lock"}


def test_steam_is_fetched_once_and_sampled_as_in_the_paper(server, prepared):
    assert list(prepared(dataset="steam").histories) == ["u0", "u7"]
    assert len(prepared("user_stride=1", dataset="steam").histories) == 8
    assert server.requests == list(FILES)


def test_failures_are_retried_and_progress_is_shown(server, tmp_path):
    server.faults, seen = [503, "cut", "cut with no length", None, "portal"], []
    source.locate(dataset="steam", downloads=tmp_path, watch=seen.append)
    assert kept(tmp_path) == FILES
    assert len(server.requests) == 6
    assert seen[-1].done == seen[-1].total == len(FILES["/steam_games.json.gz"])


@pytest.mark.parametrize("faults", [["cut"] * 4, [404]], ids=str)
def test_giving_up_keeps_no_half_file_and_says_what_to_put_where(server, tmp_path, faults):
    server.faults = [None, *faults]
    with pytest.raises(DataError) as raised:
        source.locate(dataset="steam", downloads=tmp_path)
    reviews, games = source.BENCHMARKS["steam"]
    assert f"Fetch {games} yourself, into {tmp_path / 'steam'}" in str(raised.value)
    assert list(kept(tmp_path)) == [f"/{reviews.rpartition('/')[2]}"]
    assert len(server.requests) == 1 + len(faults)


def test_an_interrupted_download_leaves_nothing(server, tmp_path):
    def interrupt(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        source.locate(dataset="steam", downloads=tmp_path, watch=interrupt)
    assert kept(tmp_path) == {}
