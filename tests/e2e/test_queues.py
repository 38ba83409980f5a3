import json

from moorage.lab import manifests
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, POD
from tests.e2e import rbac
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler import operators
from tests.scheduler.cluster import Y, queue, user
from tests.web.recordings import ROUTES, comparable, healthy_cluster, recorded, without

BROKEN = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: not legal\n"


def test_queues_come_from_both_configmaps_and_reload_live(cluster, kube, start):
    cluster.configure(queue("a", cpu=1), name="yunikorn-defaults", settings={"service.clusterId": "east"})
    cluster.node("n1")
    cluster.app("job", 3)
    scheduler = start()
    becomes(cluster.states, {"job-0": "n1", "job-1": "QuotaExceeded", "job-2": "QuotaExceeded"})

    configs = cluster.configure(queue("a", cpu=2))
    becomes(cluster.states, {"job-0": "n1", "job-1": "n1", "job-2": "QuotaExceeded"})
    eventually(lambda: "limited to 2 vcore" in cluster.message("job-2"))
    assert cluster.event(configs, "ConfigLoaded")[0] == "Normal"
    assert json.loads(scheduler.text("/ws/v1/partitions"))[0]["clusterId"] == "east"

    kube.delete(CONFIG_MAP, "yunikorn-configs", rbac.NAMESPACE)
    becomes(lambda: scheduler.cores("root.a", "maxResource"), 1)
    assert scheduler.cores("root.a") == 2


def test_a_bad_reload_is_reported_and_the_last_good_config_outlasts_a_restart(cluster, kube, start):
    cluster.configure(queue("a", cpu=2))
    cluster.node("n1")
    scheduler = start()
    eventually(lambda: kube.get(CONFIG_MAP, rbac.SAVED, rbac.NAMESPACE))

    kind, note = cluster.event(cluster.configure(text=BROKEN), "ConfigRefused")
    assert kind == "Warning"
    assert all(part in note for part in ("stays in force", "line 6", "not legal")), note
    assert f"WARNING ConfigMap yunikorn/yunikorn-configs: ConfigRefused: {note}" in scheduler.log
    cluster.app("job", 1)
    becomes(cluster.states, {"job-0": "n1"})

    scheduler.kill()
    cluster.app("job", 2, first=1)
    scheduler = start()
    becomes(cluster.states, {"job-0": "n1", "job-1": "n1", "job-2": "QuotaExceeded"})
    assert f"saved in ConfigMap {rbac.SAVED}, is in force" in scheduler.log
    assert "moorage_config_valid 0" in scheduler.text("/metrics")

    cluster.configure(queue("a", cpu=3))
    becomes(lambda: cluster.state("job-2"), "n1")
    assert "moorage_config_valid 1" in scheduler.text("/metrics")


def test_under_a_broken_config_with_none_saved_pods_wait_until_it_is_fixed(cluster, start):
    cluster.configure(text=BROKEN)
    cluster.node("n1")
    cluster.pod("early")
    start()
    becomes(cluster.states, {"early": "InvalidQueueConfig"})

    cluster.configure(queue("a"))
    becomes(cluster.states, {"early": "n1"})


def test_the_binding_stamps_the_pod_in_one_write_and_overwrites_a_forged_stamp(cluster, proxy, start):
    limits = [{"limit": "staff", "groups": ["staff"], "maxresources": {"vcore": 2}}]
    cluster.configure(queue("a", limits=limits), queue("free"))
    cluster.node("n1")
    start()
    annotations = user("ann", "staff") | {"moorage.io/queue": "root.free"}
    pod = cluster.pod("job", scheduler="moorage", annotations=annotations)
    becomes(cluster.states, {"job": "n1"})

    stamps = [cluster.stamp("job", key) for key in ("queue", "application", "user", "group")]
    assert stamps == ["root.a", "job", "ann", "staff"]
    assert cluster.event(pod, "Scheduled") == ("Normal", "Successfully assigned default/job to node n1")
    assert [(each.method, each.status) for each in proxy.seen(path="/pods/job")] == [("POST", 201)]


def test_only_pods_that_together_fit_their_quota_ask_for_nodes(cluster, kube, start):
    cluster.configure(queue("a", cpu=3))
    cluster.node("n1", cpu=1)
    cluster.app("job", 4)
    cluster.pod("theirs", scheduler="default-scheduler")
    start()
    waiting = {"job-1": "Unschedulable", "job-2": "Unschedulable", "job-3": "QuotaExceeded", "theirs": None}
    becomes(cluster.states, {"job-0": "n1", **waiting})

    kube.patch(POD, "job-0", {"status": {"phase": "Succeeded"}}, subresource="status")
    becomes(cluster.states, waiting | {"job-0": "n1", "job-1": "n1", "job-3": "Unschedulable"})

    cluster.node("n2", cpu=8)
    becomes(cluster.states, {"job-0": "n1", "job-1": "n1", "job-2": "n2", "job-3": "n2", "theirs": None})


def test_a_pod_that_no_queue_takes_fails_with_the_reason(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1")
    lost = cluster.pod("lost", queue="root.none")
    cluster.pod("fine")
    scheduler = start()
    becomes(cluster.states, {"lost": "Failed", "fine": "n1"})

    status = cluster.pods()["lost"]["status"]
    assert status["reason"] == "ApplicationRejected"
    assert "root.none does not exist" in status["message"]
    assert cluster.event(lost, "ApplicationFailed") == ("Warning", status["message"])
    assert [app["applicationID"] for app in scheduler.get("applications/rejected")] == ["lost"]


def test_with_no_configmap_a_namespace_is_a_queue_limited_by_its_annotation(cluster, kube, start):
    def quota(cores):
        return {Y + "namespace.quota": json.dumps({"cpu": str(cores)})}

    cluster.node("n1")
    start()
    kube.create(manifests.namespace("rationed", annotations=quota(1)))
    cluster.app("job", 2, namespace="rationed", queue="")
    becomes(cluster.states, {"job-0": "n1", "job-1": "QuotaExceeded"})

    kube.patch(NAMESPACE, "rationed", {"metadata": {"annotations": quota(2)}})
    becomes(cluster.states, {"job-0": "n1", "job-1": "n1"})
    assert cluster.stamp("job-1") == "root.rationed"


def test_each_operators_pods_land_in_one_application_and_its_queue(cluster, kube, start):
    cluster.configure(*(queue(shape.__name__) for shape in operators.ALL), queue("default"))
    cluster.node("n1", cpu=16)
    scheduler = start()
    expected = {}
    for shape in operators.ALL:
        app, pods = shape(f"root.{shape.__name__}")
        expected[app] = (f"root.{shape.__name__}", len(pods))
        kube.create_many(pods)

    becomes(lambda: set(cluster.states().values()), {"n1"})
    apps = scheduler.get("applications/active")
    assert {app["applicationID"]: (app["queueName"], len(app["allocations"])) for app in apps} == expected


def test_a_cluster_taken_over_from_yunikorn_reads_as_it_did_and_goes_on(cluster, kube, start, data):
    text, objects = healthy_cluster(data)
    cluster.configure(text=text)
    for obj in objects:
        kube.create(obj)
        if obj["kind"] == "Pod":
            kube.patch(POD, obj["metadata"]["name"], {"status": obj["status"]}, subresource="status")
    before = cluster.states()
    scheduler = start()

    becomes(cluster.states, before | {"etl-3": "QuotaExceeded"})
    stamps = {"etl-0": "root.etl.daily", "query": "root.adhoc", "loose": "root.default", "foreign": None}
    becomes(lambda: {name: cluster.stamp(name) for name in stamps}, stamps)
    for route in ROUTES:
        reply = json.loads(scheduler.text(f"/ws/v1/{route}"))
        assert comparable(without(reply, "namespace")) == comparable(recorded(data, route)), route

    kube.delete(POD, "etl-0")
    eventually(lambda: cluster.state("etl-3") in ("n1", "n2"))
