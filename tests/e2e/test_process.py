import re
import signal
import socket
import time
from collections import Counter
from urllib.parse import urlsplit

from moorage.lab import device_manifests as devices
from moorage.lab import manifests
from moorage.lab import storage_manifests as storage
from moorage.lab.proxy import Hold, Refuse
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.model.storage import VOLUME
from tests.e2e import rbac
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue, user


def test_after_a_kill_the_books_are_equal_and_an_idle_scheduler_writes_nothing(cluster, kube, proxy, start):
    rules = [{"name": "provided", "create": True}]
    cluster.configure(queue("a", cpu=2), queue("leaving"), rules=rules)
    cluster.node("n1", cpu=6)
    cluster.pod("foreign", scheduler="default-scheduler", node="n1")
    cluster.app("limited", 3, annotations=user("ann", "staff"))
    cluster.pod("dynamic", queue="root.team.ml")
    cluster.pod("drained", queue="root.leaving")
    cluster.pod("huge", cpu=9, queue="root.team.ml")
    cluster.pod("done", queue="root.team.ml")
    first = start()
    becomes(lambda: Counter(cluster.states().values()), {"n1": 6, "QuotaExceeded": 1, "Unschedulable": 1})
    kube.patch(POD, "done", {"status": {"phase": "Succeeded"}}, subresource="status")
    saved = eventually(lambda: kube.get(CONFIG_MAP, rbac.SAVED, rbac.NAMESPACE))
    cluster.configure(queue("a", cpu=2), rules=rules)
    becomes(lambda: (first.get("queue/root.leaving")["status"], first.cores()), ("Draining", 4))
    eventually(lambda: kube.get(CONFIG_MAP, rbac.SAVED, rbac.NAMESPACE) != saved)
    books = first.books()

    first.kill()
    proxy.requests.clear()
    second = start()

    assert second.books() == books
    # Longer than the first backoff and the delay before a rejection.
    time.sleep(2.2)
    writes = [each for each in proxy.requests if each.method != "GET"]
    assert [each.path for each in writes if b'"ConfigLoaded"' not in each.body] == []
    assert len(writes) == 1


def test_binds_that_a_killed_scheduler_left_in_flight_lose_to_its_successors(cluster, proxy, start):
    cluster.configure(queue("a", cpu=4))
    cluster.node("n1", cpu=3)
    cluster.node("n2", cpu=3)
    cluster.app("job", 6)
    held = proxy.inject(Hold(), "POST", "/binding$")
    first = start()
    becomes(lambda: held.hits, 4)
    first.kill()
    proxy.heal()

    second = start()
    expected = {"n1": 2, "n2": 2, "QuotaExceeded": 2}
    becomes(lambda: Counter(cluster.states().values()), expected)

    assert proxy.release() == [409] * 4
    assert second.cores() == 4


def test_it_rides_out_a_restart_of_the_api_server(cluster, kube, plane, start):
    cluster.configure(queue("a", cpu=2))
    cluster.node("n1")
    cluster.app("job", 3)
    scheduler = start()
    becomes(cluster.states, {"job-0": "n1", "job-1": "n1", "job-2": "QuotaExceeded"})

    plane.stop_api_server()
    try:
        eventually(lambda: "WARNING" in scheduler.log)
        assert (scheduler.text("/healthz"), scheduler.text("/readyz")) == ("ok\n", "ok\n")
        assert scheduler.cores() == 2
    finally:
        plane.start_api_server()
    kube.delete(POD, "job-0")
    cluster.app("job", 1, first=3)

    becomes(cluster.states, {"job-1": "n1", "job-2": "n1", "job-3": "QuotaExceeded"})
    assert scheduler.cores() == 2


def test_sigterm_waits_for_the_binds_in_flight_and_starts_no_more(cluster, kube, proxy, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=100)
    kube.create_many(manifests.pod(f"job-{number}", app="job", queue="root.a") for number in range(70))
    proxy.inject(Hold(), "POST", "/binding$")
    scheduler = start()
    becomes(lambda: len(proxy.seen("POST", "/binding$")), 64)

    scheduler.signal(signal.SIGTERM)
    becomes(proxy.watches, 0)
    assert scheduler.text("/healthz") == "ok\n"
    assert proxy.release() == [201] * 64

    scheduler.wait_for_clean_exit()
    assert Counter(cluster.states().values()) == {"n1": 64, None: 6}
    assert "WARNING" not in scheduler.log


def test_nothing_is_scheduled_until_every_kind_is_listed_and_lab_is_never_imported(cluster, proxy, start):
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.pod("job")
    denied = proxy.inject(Refuse(403), "GET", "/v1/namespaces[?]")
    scheduler = start(ready=False, env={"PYTHONPROFILEIMPORTTIME": "1"})
    eventually(lambda: denied.hits >= 3)
    assert cluster.states() == {"job": None}

    proxy.heal()
    becomes(cluster.states, {"job": "n1"})
    scheduler.books()
    scheduler.signal(signal.SIGINT)
    scheduler.wait_for_clean_exit()
    packages = set(re.findall(r"^import time:.*\| +moorage\.(\w+)", scheduler.log, re.MULTILINE))
    # To explain Workloads and Spark resources from their statuses, every process reads those two APIs.
    assert packages == {"cli", "model", "runtime", "scheduler", "web", "kueue", "spark"}


def test_a_malformed_request_is_answered_400_and_kept_out_of_the_log(start):
    scheduler = start()
    log = scheduler.log

    with socket.create_connection(("127.0.0.1", urlsplit(scheduler.url).port), timeout=10) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nnot a header\r\n\r\n")
        assert connection.recv(1024).split()[1] == b"400"

    assert (scheduler.text("/healthz"), scheduler.log) == ("ok\n", log)


def permission(request):
    """Return the verb and resource that RBAC checks a request against."""
    url = urlsplit(request.path)
    match = re.fullmatch(r".*/v1/(?:namespaces/[^/]+/)?(\w+)(?:/[^/]+(/\w+)?)?", url.path)
    reading = "watch" if "watch=" in url.query else "list"
    verb = {"GET": reading, "POST": "create", "PATCH": "patch", "DELETE": "delete"}[request.method]
    return verb, match[1] + (match[2] or "")


def _use_every_kind_of_claim(cluster, kube):
    """The objects outlast the test, since no controller takes their finalizers off."""
    for each in (
        storage.storage_class("rbac-made"),
        storage.storage_class("rbac-local", provisioner=storage.NO_PROVISIONER),
        storage.claim("rbac-new", "rbac-made"),
        storage.claim("rbac-old", "rbac-local"),
        storage.local_volume("rbac", "rbac-local", "n1"),
        devices.device_class("rbac"),
        devices.resource_slice("rbac", devices.device("gpu"), node="n1"),
        devices.claim("rbac", devices.request(of="rbac")),
    ):
        kube.create(each)
    kube.patch(VOLUME, "rbac", {"status": {"phase": "Available"}}, subresource="status")
    cluster.pod("claimant", cpu=None, volumes=storage.mounts("rbac-new", "rbac-old"), **devices.using("rbac"))


def test_every_permission_of_the_service_account_is_used_and_none_is_missing(cluster, kube, proxy, start):
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.pod("unstamped", node="n1")
    cluster.pod("job")
    cluster.gang("large", 2, pods=1, cpu=5)
    proxy.inject(Refuse(400), "POST", "/binding$", times=2)
    _use_every_kind_of_claim(cluster, kube)
    scheduler = start()
    becomes(lambda: (cluster.state("job"), len(cluster.signals())), ("n1", 1))
    eventually(lambda: proxy.seen("PATCH", "/resourceclaims/rbac/status"))
    cluster.finish("large-0")
    becomes(cluster.signals, [])
    cluster.configure(queue("a", cpu=9))
    eventually(lambda: proxy.seen("PATCH", "/configmaps/"))
    # Stopping sends the repeat of the warning at once.
    scheduler.signal(signal.SIGTERM)
    scheduler.wait_for_clean_exit()

    rules = rbac.CLUSTER_RULES + rbac.NAMESPACE_RULES
    granted = {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}
    assert {permission(each) for each in proxy.requests if 200 <= each.status < 300} == granted
    assert [each.path for each in proxy.requests if each.status == 403] == []
