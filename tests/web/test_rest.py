import json
from urllib.parse import quote

import pytest

from moorage.lab import manifests
from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.scheduler.cluster import Cluster, Y, queue
from tests.web.recordings import samples

P = "/ws/v1/partition/default"


def ids(apps):
    return sorted(app["applicationID"] for app in apps)


@pytest.fixture
def cluster():
    """`etl` runs two pods in root.a, and `late` waits behind it."""
    cluster = Cluster(queue("a", cpu=2), queue("b"), nodes=[4])
    cluster.app("etl", 2)
    cluster.run(1)
    cluster.app("late", 1)
    return cluster.run()


@pytest.fixture
def site(serve, cluster):
    return serve(cluster)


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/ws/v1/partition/other/queues", 404, "Partition not found"),
        ("/ws/v1/partition/other/nodes", 404, "Partition not found"),
        ("/ws/v1/partition/other/applications/active", 404, "Partition not found"),
        (f"{P}/queue/root.none", 404, "Queue not found"),
        (f"{P}/queue/root.none/applications", 404, "Queue not found"),
        (f"{P}/queue/root.none/application/etl", 404, "Queue not found"),
        (f"{P}/node/none", 404, "Node not found"),
        (f"{P}/application/none", 404, "Application not found"),
        (f"{P}/queue/root.b/application/etl", 404, "Application not found"),
        (f"{P}/queue/root.a!", 400, "Invalid queue name"),
        (f"{P}/queue/root..a/applications", 400, "Invalid queue name"),
        (f"{P}/queue/root.%FF%00", 400, "Invalid queue name"),
        (f"{P}/applications/running", 400, "active, rejected, completed"),
        (f"{P}/applications/active?status=completed", 400, "new, accepted, running"),
        (f"{P}/queue/root.a/applications/completed", 400, "must be one of: active"),
        (f"{P}/usage/user/ann", 404, "User not found"),
        (f"{P}/usage/group/staff", 404, "Group not found"),
        (f"{P}/usage/user/a%20b", 400, "Invalid user name"),
        (f"{P}/usage/group/a%20b", 400, "Invalid group name"),
        ("/ws/v1/nothing", 404, "Not Found"),
    ],
)
def test_an_error_has_yunikorns_status_and_form(site, path, status, message):
    reply = site.request(path)

    body = json.loads(reply.text)
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, "*")
    assert body == {"status_code": status, "message": body["message"], "description": body["message"]}
    assert message in body["message"]


def test_nothing_can_be_written(site):
    reply = site.request(f"{P}/queues", "POST")

    assert (reply.status, reply.headers["Allow"]) == (405, "GET,HEAD")


def test_a_head_request_for_a_list_leaves_the_connection_usable(site):
    for _ in range(3):
        assert site.request(f"{P}/nodes", "HEAD").status == 200
        assert len(site.get("nodes")) == 1


@pytest.mark.parametrize("path", [f"{P}/nodes", f"{P}/queues", "/metrics"])
def test_a_long_reply_is_compressed_only_on_request(site, path):
    replies = [
        site.request(path, **{"Accept-Encoding": each}) for each in ("br, gzip", "identity", "gzip;q=0")
    ]

    assert [reply.headers.get("Content-Encoding") for reply in replies] == ["gzip", None, None]
    assert len({reply.text[:100] for reply in replies}) == 1


def test_until_the_cluster_is_read_only_probes_and_runtime_metrics_answer(serve):
    cluster = Cluster(queue("a"))
    site = serve(cluster)
    paths = ("/healthz", "/readyz", "/metrics", "/ws/v1/partitions", f"{P}/nodes")

    assert [site.request(path).status for path in paths] == [200, 503, 200, 503, 503]
    assert "yunikorn_" not in site.request("/metrics").text
    cluster.run()
    assert [site.request(path).status for path in paths] == [200] * 5
    site.runner.healthy = False
    assert site.request("/healthz").status == 503


def test_a_queue_has_children_only_on_request(site):
    assert "children" not in site.get("queue/root")
    assert [child["queuename"] for child in site.get("queue/ROOT?subtree")["children"]] == [
        "root.a",
        "root.b",
    ]


def test_applications_are_narrowed_by_status_and_queue_in_any_case(site):
    assert ids(site.get("applications/Active")) == ["etl", "late"]
    assert ids(site.get("applications/active?status=RUNNING")) == ["etl"]
    assert ids(site.get("queue/root.a/applications/active?status=accepted")) == ["late"]
    assert site.get("queue/root/applications") == []


def test_a_waiting_application_has_not_started_and_says_why(site):
    app = site.get("queue/root.a/application/late")

    assert app["startTime"] < 0
    assert "Queue root.a is limited to 2 vcore" in app["requests"][0]["allocationLog"][0]["message"]


def test_an_application_is_completing_for_thirty_seconds_and_then_completed(cluster, site):
    cluster.finish("etl-0", "etl-1")
    cluster.run(29)
    assert ids(site.get("applications/active?status=completing")) == ["etl"]
    assert site.get("applications/completed") == []

    cluster.run(2)
    [app] = site.get("applications/completed")

    states = [each["applicationState"] for each in app["stateLog"]]
    assert states == ["Accepted", "Running", "Completing", "Completed"]
    assert (app["finishedTime"], app["maxUsedResource"]["vcore"]) == (app["stateLog"][-1]["time"], 2000)
    assert "usedResource" not in app
    assert site.request(f"{P}/application/etl").status == 404


def test_an_id_used_again_leaves_the_completed_application_as_it_was(cluster, site):
    cluster.finish("etl-0", "etl-1")
    cluster.run(31)
    completed = site.get("applications/completed")
    cluster.app("etl", 1, first=2)
    cluster.run()

    assert site.get("applications/completed") == completed != []
    assert site.get("application/etl")["usedResource"]["vcore"] == 1000


def test_a_rejected_application_is_listed_with_its_reason(cluster, site):
    cluster.app("lost", 1, queue="root.none")
    cluster.run(3)

    [app] = site.get("applications/rejected")
    assert (app["applicationID"], app["applicationState"]) == ("lost", "Rejected")
    assert "root.none does not exist" in app["rejectedMessage"]
    assert ids(site.get("applications/active")) == ["etl", "late"]


def test_an_application_that_has_no_queue_yet_is_new(serve):
    cluster = Cluster(text="partitions: 5")
    cluster.app("early", 1)
    site = serve(cluster.run())

    [app] = site.get("applications/active")
    assert (app["applicationID"], app["applicationState"], "stateLog" in app) == ("early", "New", False)
    assert site.get("/debug/fullstatedump")["applications"] == [app]


def test_an_id_that_two_namespaces_use_needs_the_namespace(cluster, site):
    cluster.namespace("other")
    cluster.pod("twin", namespace="other", app="etl", queue="root.b")
    cluster.run()

    assert site.request(f"{P}/application/etl").status == 409
    assert site.get("application/etl?namespace=other")["queueName"] == "root.b"
    assert ids(site.get("applications/active?namespace=other")) == ["etl"]


@pytest.mark.parametrize("name", ["a/b c", "<b>é%41", "{x}"])
def test_any_application_id_can_be_asked_for(cluster, site, name):
    cluster.pod("odd", queue="root.b", annotations={Y + "app-id": name})
    cluster.run()

    assert site.get(f"application/{quote(name, safe='')}")["applicationID"] == name


def test_the_recovery_queue_and_a_draining_one_can_be_asked_for(cluster, site):
    cluster.pod("stray", node="n1", app="stray", queue="root.none")
    cluster.configure(queue("b"))
    cluster.run()

    assert ids(site.get("queue/root.%40recovery%40/applications")) == ["stray"]
    assert site.get("queue/root.a")["status"] == "Draining"


def test_an_over_full_node_has_no_negative_room(cluster, site):
    cluster.pod("foreign", scheduler="default-scheduler", node="n1", cpu=3)
    cluster.run()

    node = site.get("node/n1")
    assert (node["available"]["vcore"], node["overcommitted"]) == (0, {"vcore": 1000})


def test_allocations_say_when_they_are_in_flight_or_their_node_is_gone(cluster, site):
    cluster.next_requests(Bind, Fate(arrives=5, answered=5))
    cluster.app("slow", 1, queue="root.b")
    cluster.run()
    assert site.get("application/slow")["allocations"][0]["inFlight"] is True

    cluster.delete("n1", kind="Node")
    cluster.run()
    assert [each["orphan"] for each in site.get("application/etl")["allocations"]] == [True, True]


def test_a_user_is_listed_only_while_a_pod_of_theirs_takes_room(cluster, site):
    [nobody] = site.get("usage/users")
    assert (nobody["userName"], nobody["queues"]["runningApplications"]) == ("nobody", ["etl"])
    assert site.get("usage/groups") == []

    cluster.configure(queue("a", cpu="500m"))
    cluster.run().finish("etl-0", "etl-1")
    cluster.run()
    assert (site.get("usage/users"), site.get("application/late")["applicationState"]) == ([], "Accepted")


def test_metrics_follow_binds_cordons_and_a_refused_config(cluster, site):
    cluster.next_requests(Bind, Fate(arrives=None, status=403))
    cluster.app("more", 1, queue="root.b")
    cluster.run(2)
    cluster.patch("n1", {"spec": {"unschedulable": True}}, kind="Node")
    cluster.configure(text="partitions: 3")
    cluster.run()
    site.runner.counters.outcomes["bind", "refused"] += 1

    found = samples(site.request("/metrics").text)
    assert (
        found.items()
        >= {
            ("yunikorn_scheduler_container_allocation_attempt_total", "allocated"): 3,
            ("yunikorn_scheduler_container_allocation_attempt_total", "error"): 1,
            ("yunikorn_scheduler_node", "active"): 0,
            ("yunikorn_scheduler_node", "draining"): 1,
            ("yunikorn_queue_resource", "root.a", "vcore", "pending"): 1000,
            ("moorage_config_valid",): 0,
            ("moorage_requests_total", "bind", "refused"): 1,
        }.items()
    )


@pytest.mark.parametrize(("path", "methods"), [(f"{P}/queues", "GET,HEAD"), ("/ws/v1/validate-conf", "POST")])
def test_a_preflight_lets_any_origin_use_the_routes_methods(site, path, methods):
    reply = site.request(path, "OPTIONS", Origin="https://example.com")

    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert reply.headers["Access-Control-Allow-Methods"] == methods
    assert "Content-Type" in reply.headers["Access-Control-Allow-Headers"]
    assert site.request("/ws/v1/nothing", "OPTIONS").status == 404


def test_the_stacks_name_places_in_the_code_even_before_the_cluster_is_read(serve):
    site = serve(Cluster(queue("a")))
    moved = site.request("/ws/v1/stack")

    assert (moved.status, moved.headers["Location"]) == (301, "/debug/stack")
    assert "thread MainThread:\n\tmoorage.web.stacks.stacks" in site.request("/debug/stack").text


def test_a_utilization_bucket_includes_its_upper_bound_and_leaves_out_foreign_pods(serve):
    cluster = Cluster(queue("a"), nodes=[10] * 5)
    for node, cpu in (("n2", 1), ("n3", "1100m"), ("n4", 12)):
        cluster.pod(f"on-{node}", queue="root.a", node=node, cpu=cpu)
    cluster.pod("foreign", scheduler="other", node="n5", cpu=5)

    (partition,) = serve(cluster.run()).get("/ws/v1/scheduler/node-utilizations")

    (cores,) = (each["utilization"] for each in partition["utilizations"] if each["type"] == "vcore")
    assert {each["bucketName"]: each["nodeNames"] for each in cores if "numOfNodes" in each} == {
        "0-10%": ["n1", "n2", "n5"],
        "10-20%": ["n3"],
        "90-100%": ["n4"],
    }


def test_an_ask_counts_as_attempted_once_it_is_past_its_users_limit(serve):
    limits = [{"limit": "each", "users": ["*"], "maxresources": {"vcore": 1}}]
    cluster = Cluster(queue("a", cpu=1), queue("b", limits=limits), queue("c"), nodes=[1])
    for name in "abc":
        cluster.app(name, 1, queue=f"root.{name}", cpu=2)

    apps = serve(cluster.run()).get("applications/active")

    assert ids(app for app in apps if app["requests"][0].get("schedulingAttempted")) == ["a", "c"]


def test_a_waiting_pod_that_is_pinned_to_a_node_is_tagged_with_it(serve):
    cluster = Cluster(queue("a"), nodes=[1])
    pinned = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pinned]}}
    pod = manifests.pod("agent", app="agent", queue="root.a", cpu=2, affinity={"nodeAffinity": required})
    pod["metadata"]["ownerReferences"] = [
        {"kind": "DaemonSet", "name": "agent", "uid": "u", "controller": True}
    ]
    cluster.apply(pod)

    (ask,) = serve(cluster.run()).get("application/agent")["requests"]

    assert ask["allocationTags"][f"{Y}requiredNode"] == "n1"
