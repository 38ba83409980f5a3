import gzip
import io
import json
import subprocess
import sys

import pytest
import yaml

from moorage.scheduler.config.encoding import MAX_BYTES
from moorage.scheduler.config.queuefile import read_queue_file
from moorage.web import queuefiles
from moorage.web.reader import verdict
from tests.scheduler.cluster import Cluster, queue, queue_file
from tests.web.described import check

VALIDATE = "/ws/v1/validate-conf"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 20)
)


@pytest.fixture
def site(serve):
    return serve(Cluster(queue("a")).run())


def post(site, body, **headers):
    reply = site.request(VALIDATE, "POST", io.BytesIO(body) if isinstance(body, bytes) else body, **headers)
    check(VALIDATE, reply, "post")
    return reply.status, json.loads(reply.text)


def test_the_config_as_yaml_loads_as_the_one_in_force_does(serve):
    limits = [{"limit": "each", "users": ["*"], "maxresources": {"example.com/Gpu": 1}}]
    first = queue("A", cpu=2, limits=limits, properties={"priority.offset": "5"}, adminacl=" ops")
    cluster = Cluster(first, preemption={"enabled": False}, settings={"kubernetes.qps": "50"}).run()
    config = cluster.process.controller.books.config

    reply = serve(cluster).request("/ws/v1/config")

    served = yaml.safe_load(reply.text)
    assert reply.headers["Content-Type"] == "application/x-yaml; charset=UTF-8"
    assert read_queue_file(yaml.dump({"partitions": served.pop("partitions")})).partition == config.partition
    assert served == {
        "checksum": config.checksum,
        "extra": {"kubernetes.qps": "50"},
        "deadlockdetectionenabled": False,
        "deadlocktimeoutseconds": 0,
    }


def test_a_long_file_is_laid_out_as_a_short_one_is_and_a_change_shows(serve):
    cluster = Cluster(queue("a", cpu=1)).run()
    site = serve(cluster)

    def partitions():
        as_json = json.loads(site.request("/ws/v1/config", Accept="application/json").text)
        assert site.get("/debug/fullstatedump")["config"] == as_json
        return as_json["Partitions"], yaml.safe_load(site.request("/ws/v1/config").text)["partitions"]

    short = partitions()
    cluster.configure(text=queue_file(queue("a", cpu=1)) + "# é\n" * 5000)
    cluster.run()
    assert partitions() == short
    cluster.configure(queue("b"))
    cluster.run()
    assert partitions()[1][0]["queues"][0]["queues"] == [{"name": "b"}]


def test_only_known_settings_show_their_values(serve):
    known = {
        "log.core.level": "INFO",
        "service.clusterId": "c",
        "admissionController.filtering.bypassNamespaces": "^x$",
    }
    unknown = dict.fromkeys(
        ["ldap.bindPassword", "service.token", "admissionController.webHook.key", "x"], "s3"
    )
    site = serve(Cluster(queue("a"), settings=known | unknown).run())

    extra = yaml.safe_load(site.request("/ws/v1/config").text)["extra"]

    assert extra == known | dict.fromkeys(unknown, "<redacted>")


def test_with_no_config_in_force_none_is_shown(serve):
    site = serve(Cluster(text="partitions: 3").run())

    assert (
        site.request("/ws/v1/config").text == "deadlockdetectionenabled: false\ndeadlocktimeoutseconds: 0\n"
    )


@pytest.mark.parametrize("content", [queue_file(queue("a")).encode(), b"", b"\n"])
def test_a_good_file_is_allowed_and_so_is_none_at_all(content):
    assert verdict(content) == {"allowed": True}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (queue_file(queue("a", cpu=1, guaranteed=2)).encode(), "queue root.a"),
        (queue_file(*(queue(f"a!{n}") for n in range(25))).encode(), "and 5 more"),
        (b"partitions: [", "not valid YAML"),
        (b"a: \xff", "0xFF is not valid UTF-8"),
        (b"[" * 10_000, "nested deeper"),
        (BOMB.encode(), "once its aliases are expanded"),
    ],
    ids=["limits", "many", "syntax", "bytes", "nesting", "aliases"],
)
def test_a_bad_file_is_refused_with_the_cause(content, reason):
    found = verdict(content)

    assert found["allowed"] is False
    assert reason in found["reason"]


def test_a_verdict_needs_no_cluster_and_changes_nothing(serve):
    cluster = Cluster(queue("a"))
    site = serve(cluster)

    assert post(site, queue_file(queue("b")).encode()) == (200, {"allowed": True})
    cluster.run()
    assert site.get("queues")["childNames"] == ["root.a"]


def test_a_body_over_the_limit_is_refused_however_it_comes(site):
    large = b"#" * (MAX_BYTES + 1)

    async def chunks():
        yield large

    zipped = post(site, gzip.compress(large, 1), **{"Content-Encoding": "gzip"})
    for status, found in (post(site, large), post(site, chunks()), zipped):
        assert (status, found["allowed"]) == (200, False)
        assert "larger than 16 MiB" in found["reason"]


def test_a_body_that_is_not_what_its_header_says_is_a_bad_request(site):
    assert site.request(VALIDATE, "POST", b"plain text", **{"Content-Encoding": "gzip"}).status == 400


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_file_that_would_exhaust_the_memory_is_refused():
    script = "from moorage.web import reader as r; r.MAX_MEMORY_BYTES = 48 * r.MIB; "
    script += "print(r._answer('verdict', b'[' + b'{},' * 10**6 + b']')['reason'])"

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert done.stdout == "reading the file takes more than 48 MiB of memory\n"


def test_a_reading_that_takes_too_long_is_stopped(site, monkeypatch):
    monkeypatch.setattr(queuefiles, "READING_SECONDS", 0)

    status, error = post(site, b"partitions: []")

    assert (status, error["message"]) == (503, "Reading the queue file took more than 0 s")
