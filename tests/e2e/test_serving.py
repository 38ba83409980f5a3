"""Every route of a process that runs every component, on a cluster whose objects are full of secrets."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.lab import kueue_manifests, manifests, spark_manifests
from moorage.model.kinds import CONFIG_MAP, EVENT, NODE, POD
from moorage.runtime.client import ApiClient
from moorage.runtime.counters import Counters
from moorage.runtime.credentials import load_credentials
from moorage.scheduler.controller import Scheduler
from moorage.web.explain import route as explain
from moorage.web.scheduler import face_of
from moorage.web.server import build_app
from moorage.web.statuses.source import Statuses
from tests.e2e.harness import Cluster, SchedulerProcess, becomes
from tests.e2e.rbac import NAMESPACE
from tests.fixtures import eventually, kueue_crds, spark_crds
from tests.monitoring.files import BOARD, RULES, filled, panel_queries
from tests.scheduler.cluster import queue, queue_file, user
from tests.web.described import address, check, whole

SECRET = "hunter2"
GETS = [path for path, item in whole()["paths"].items() if "get" in item]
# A pod that runs, one that waits, a Workload that waits, and a Spark application that waits for its own.
NAMES = ("runs", "waits", "queued", "pi")


def with_secrets(pod_spec):
    (container,) = pod_spec["containers"]
    container |= {"env": [{"name": "PASSWORD", "value": SECRET}], "args": [f"--password={SECRET}"]}


def submit(kube):
    cluster = Cluster(kube)
    for name, cpu in (("runs", 1), ("waits", 3)):
        annotations = user("runs", "runs") | {"kubectl.kubernetes.io/last-applied-configuration": SECRET}
        pod = manifests.pod(name, app=name, queue="root.a", cpu=cpu, annotations=annotations)
        with_secrets(pod["spec"])
        kube.create(pod)
    pod_set = kueue_manifests.pod_set(requests={"cpu": 9})
    with_secrets(pod_set["template"]["spec"])
    kube.ensure(kueue_manifests.flavor())
    kube.create(kueue_manifests.cluster_queue("queued", cpu=1))
    kube.create(kueue_manifests.local_queue("queued"))
    kube.create(kueue_manifests.workload("queued", "queued", pod_set))
    conf = {"spark.kubernetes.driverEnv.PASSWORD": SECRET, "spark.hadoop.fs.s3a.secret.key": SECRET}
    kube.create(spark_manifests.application("pi", conf, queue="queued", driverArgs=[SECRET]))
    becomes(cluster.states, {"runs": "runs", "waits": "QuotaExceeded"})


@pytest.fixture(scope="module")
def process(plane, tmp_path_factory):
    log = tmp_path_factory.mktemp("serving") / "log"
    with plane.client() as kube, kueue_crds(kube), spark_crds(kube):
        kube.ensure(manifests.namespace(NAMESPACE))
        limits = [{"limit": "team", "groups": ["runs"], "maxresources": {"vcore": 2}}]
        settings = {"ldap.bindPassword": SECRET, "service.token": SECRET, "other.yaml": SECRET}
        Cluster(kube).configure(queue("a", cpu=2, guaranteed=1, limits=limits), settings=settings)
        Cluster(kube).node("runs")
        process = SchedulerProcess(plane.kubeconfig, log, {"PASSWORD": SECRET}, ("kueue", "spark"))
        try:
            process.wait_until_serving()
            process.wait_until_ready()
            submit(kube)
            eventually(
                lambda: re.search(r'kueue_pending_workloads{.*"inadmissible"} 2', process.text("/metrics"))
            )
            yield process
        finally:
            process.kill()
            for kind in (POD, NODE):
                kube.delete_many(kind, kube.list(kind))
            kube.delete_many(CONFIG_MAP, kube.list(CONFIG_MAP, fields=f"metadata.namespace={NAMESPACE}"))
    assert "Traceback" not in process.log


def fetch(process, path, method="GET", body=None, **headers):
    with closing(HTTPConnection(urlsplit(process.url).netloc, timeout=30)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        if path.endswith("/stream"):
            return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.readline().decode())
        return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())


def test_every_route_is_described_and_nothing_else_is(plane):
    scheduler, statuses = Scheduler(NAMESPACE), Statuses(ApiClient(load_credentials(plane.kubeconfig)))
    app = build_app(
        SimpleNamespace(counters=Counters()), [face_of(scheduler), explain.face_of(statuses, scheduler)]
    )

    registered = {(each.resource.canonical, each.method.lower()) for each in app.router.routes()}

    described = {(path, method) for path, item in whole()["paths"].items() for method in item}
    assert {each for each in registered if each[1] != "head"} == described


def test_the_process_serves_the_whole_description(process):
    assert json.loads(process.text("/openapi.json")) == whole()


@pytest.mark.parametrize("pattern", GETS)
def test_a_route_answers_as_described_and_with_no_environment_or_credential(process, plane, pattern):
    fixed = {"partition": "default", "namespace": "default", "queue": "root.a", "state": "active"}
    names = (*NAMES, "root.a", "index.html")
    paths = {address(pattern, **fixed, node=name, id=name, name=name) for name in names}

    replies = [
        fetch(process, path, Accept=accept) for path in paths for accept in ("*/*", "application/json")
    ]

    assert {reply.status for reply in replies} & {200, 301}
    for reply in replies:
        check(pattern, reply)
        assert SECRET not in f"{reply.headers}{reply.text}"
        assert plane.token not in f"{reply.headers}{reply.text}"


def test_a_queue_file_is_judged(process):
    files = queue_file(queue("b")), queue_file(queue("b", cpu="lots"))

    good, bad = (json.loads(fetch(process, "/ws/v1/validate-conf", "POST", each).text) for each in files)

    assert (good, bad["allowed"]) == ({"allowed": True}, False)
    assert "lots" in bad["reason"]


def test_a_node_that_joins_gets_yunikorns_event(process, plane):
    with plane.client() as kube:
        uid = Cluster(kube).node("late")["metadata"]["uid"]

        (event,) = eventually(lambda: kube.list(EVENT, fields=f"regarding.uid={uid}"))

    assert (event["reason"], event["reportingController"]) == ("NodeAccepted", "yunikorn")


def test_every_series_and_label_that_the_alerts_and_the_grafana_dashboard_use_is_served(process):
    served = [
        each for family in text_string_to_metric_families(process.text("/metrics")) for each in family.samples
    ]
    variables = [
        (filled(each["query"]), "") for each in BOARD["templating"]["list"] if each["type"] == "query"
    ]
    alerts = [
        (rule["expr"], rule["annotations"]["summary"]) for rule in RULES if not rule["expr"].startswith("up{")
    ]

    for query, legend in (*panel_queries(), *variables, *alerts):
        selectors = re.findall(r"\b([a-z]+_[a-z_]+)\b(?:{(.*?)})?(?!\()", re.sub(r"by \(.*?\)", "", query))
        assert selectors, query
        used = re.findall(r"(?:{{|\$labels\.)(\w+)", legend) + re.findall(
            r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))
        )
        for name, matchers in selectors:
            # Prometheus adds these two.
            series = [
                each.labels | {"job": "moorage", "instance": ""} for each in served if each.name == name
            ]
            found = [labels for labels in series if selects(matchers, labels)]
            assert found, f"nothing is served for {name}{{{matchers}}}"
            assert set(used) <= found[0].keys(), query


def selects(matchers, labels):
    return all(
        name in labels and bool(re.fullmatch(value, labels[name])) != operator.startswith("!")
        for name, operator, value in re.findall(r'(\w+)(=~|!=|=)"(.*?)"', matchers)
    )
