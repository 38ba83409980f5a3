"""Reading the books from a server that plays YuniKorn's recorded replies, or misbehaves."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from moorage.lab.audit.files import read_cluster
from moorage.lab.audit.looks import Look
from moorage.lab.audit.report import judge
from moorage.lab.rest_client import RestError, read_books

DUMP, OLD_DUMP = "/debug/fullstatedump", "/ws/v1/fullstatedump"
EMPTY = 200, b'{"queues": [{"queuename": "root"}]}'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = self.server.replies.get(self.path, (404, b""))
        self.send_response(status)
        if status == 301:
            self.send_header("Location", body.decode())
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_live_yunikorn_shows_its_users_and_groups_too(site, data):
    folder = data / "yunikorn-1.9"
    site.replies[DUMP] = 200, (folder / "healthy/statedump.json").read_bytes()
    for kind in ("users", "groups"):
        body = (folder / f"rest/partition__default__usage__{kind}.json").read_bytes()
        site.replies[f"/ws/v1/partition/default/usage/{kind}"] = 200, body
    cluster = read_cluster([str(folder / "healthy/cluster.json")], under_moorage=False)

    report = judge(Look(read_books(site.url), cluster), Look(read_books(site.url), cluster))

    assert {name for name, status in report.oracles.items() if status != "passed"} == {"O3", "O4"}


@pytest.mark.parametrize("tail", ["", "/", DUMP, "/ws/v1/partitions", "/#/dashboard"])
def test_any_address_of_the_scheduler_will_do_even_behind_a_prefix(site, tail):
    site.replies[f"/gateway{DUMP}"] = EMPTY

    assert list(read_books(f"{site.url.removeprefix('http://')}/gateway{tail}").queues) == ["root"]


def test_an_older_yunikorn_is_asked_at_the_old_path(site):
    site.replies[OLD_DUMP] = EMPTY

    books = read_books(site.url)

    assert (list(books.queues), books.users, books.metrics) == (["root"], None, None)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, b""), "serves no /debug/fullstatedump"),
        ((200, b"<!doctype html>"), "it is a web page"),
        ((200, b'{"queues": ['), "truncated"),
        ((503, b'{"message": "still reading"}'), "answered 503: still reading"),
        ((301, DUMP.encode()), "redirects more than 5 times"),
    ],
)
def test_a_reply_that_is_no_dump_is_named(site, reply, cause):
    site.replies[DUMP] = reply

    with pytest.raises(RestError, match=cause):
        read_books(site.url)


def test_a_redirect_to_another_name_is_not_followed(site):
    site.replies = {DUMP: (301, f"http://localhost:{site.server_port}/moved".encode()), "/moved": EMPTY}

    with pytest.raises(RestError, match="redirects to another address"):
        read_books(site.url)
    assert site.asked == [DUMP]


@pytest.mark.parametrize(("scheme", "cause"), [("ftp://", "must be like"), ("http://ann:pw@", "password")])
def test_an_address_that_will_not_do_is_refused_before_any_request(site, scheme, cause):
    with pytest.raises(RestError, match=cause):
        read_books(site.url.replace("http://", scheme))
    assert site.asked == []
