import json
import re

import pytest

from tests.scheduler.cluster import Cluster
from tests.web.recordings import (
    ROUTES,
    as_submitted,
    comparable,
    comparable_events,
    healthy_cluster,
    recorded,
    samples,
    without,
)

_IS_THEIRS = re.compile(r"(# TYPE )?yunikorn_(?!runtime_go)").match


@pytest.fixture
def site(data, serve):
    text, objects = healthy_cluster(data)
    cluster = Cluster(nodes=[], text=text, settings={"log.level": "WARN"})
    for obj in objects:
        cluster.store.patch(cluster.store.create(obj), {"status": obj["status"]}, "status")
    for name, value in (("system-cluster-critical", 2000000000), ("system-node-critical", 2000001000)):
        fields = {"metadata": {"name": name}, "value": value, "preemptionPolicy": "PreemptLowerPriority"}
        cluster.store.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", **fields})
    return serve(cluster.run())


@pytest.fixture
def fresh(data, serve):
    """The same cluster, with the pods placed by us."""
    text, objects = healthy_cluster(data)
    cluster = Cluster(nodes=[], text=text).run()
    for obj in as_submitted(objects):
        cluster.store.create(obj)
    return serve(cluster.run())


@pytest.mark.parametrize("route", ROUTES)
def test_a_reply_has_yunikorns_fields_types_units_and_values(site, data, route):
    reply = site.get(f"/ws/v1/{route}")

    assert comparable(without(reply, "namespace")) == comparable(recorded(data, route))


def test_the_queue_and_node_metrics_have_yunikorns_labels_and_values(site, data):
    theirs = samples((data / "yunikorn-1.9" / "rest" / "metrics.txt").read_text())
    ours = samples(site.request("/ws/v1/metrics").text)

    def nonzero(found):
        gauges = ("yunikorn_queue_resource", "yunikorn_scheduler_node", "_node_usage_total")
        return {key: value for key, value in found.items() if key[0].endswith(gauges) and value}

    assert nonzero(ours) == nonzero(theirs) != {}


def test_every_series_of_yunikorns_is_served_with_its_type_and_counts(data, fresh):
    texts = fresh.request("/ws/v1/metrics").text, (data / "yunikorn-1.9" / "rest" / "metrics.txt").read_text()
    # Line by line, since a parser would mend names and bounds. Only the order of labels may differ.
    texts = (re.sub(r'(level="\w+"),(le="[^"]+")', r"\2,\1", text) for text in texts)
    ours, theirs = (
        dict(line.rsplit(" ", 1) for line in text.splitlines() if _IS_THEIRS(line)) for text in texts
    )

    assert theirs.keys() <= ours.keys()
    assert {key: value for key, value in ours.items() if key.startswith("#") and key not in theirs} == {
        f"# TYPE yunikorn_root_{path}_queue_container": "counter"
        for path in ("adhoc", "default", "etl_daily")
    }
    for key, value in theirs.items():
        if key.startswith("#"):
            assert ours[key] == value
        elif "_milliseconds" not in key and "_node_usage" not in key:
            assert float(ours[key]) == float(value), key


@pytest.mark.parametrize("route", ["history/apps", "history/containers"])
def test_history_is_empty_in_the_first_minute(site, data, route):
    assert site.get(f"/ws/v1/{route}") == recorded(data, route)


def test_the_events_of_a_fresh_start_are_yunikorns(data, fresh):
    ours, theirs = fresh.get("/ws/v1/events/batch"), recorded(data, "events/batch")

    assert comparable_events(ours.pop("EventRecords")) == comparable_events(theirs.pop("EventRecords"))
    assert {key: type(value) for key, value in ours.items()} == {
        key: type(value) for key, value in theirs.items()
    }


def test_the_cluster_is_yunikorns_but_for_the_build(site, data):
    ours, theirs = site.get("/ws/v1/clusters"), recorded(data, "clusters")

    assert comparable(without(ours, "rmBuildInformation")) == comparable(
        without(theirs, "rmBuildInformation")
    )
    assert ours[0]["rmBuildInformation"][0]["rmId"] == theirs[0]["rmBuildInformation"][0]["rmId"]


def test_the_config_as_json_is_yunikorns(site, data):
    theirs = json.loads((data / "yunikorn-1.9" / "healthy" / "statedump.json").read_text())["config"]

    reply = site.request("/ws/v1/config", Accept="application/json")

    assert json.loads(reply.text) == theirs | {"DeadlockTimeoutSeconds": 0}


@pytest.mark.parametrize("kind", ["user", "group"])
def test_usage_is_yunikorns_in_the_list_and_one_by_one(site, data, kind):
    theirs = recorded(data, f"partition/default/usage/{kind}s")

    assert comparable(site.get(f"usage/{kind}s")) == comparable(theirs)
    for each in theirs:
        assert comparable(site.get(f"usage/{kind}/{each[f'{kind}Name']}")) == comparable(each)


def test_the_health_checks_have_yunikorns_names_order_and_fields(site, data):
    def layout(reply):
        checks = [check | {"Description": "", "DiagnosisMessage": ""} for check in reply["HealthChecks"]]
        return reply | {"HealthChecks": checks}

    reply = site.get("/ws/v1/scheduler/healthcheck")

    assert layout(reply) == layout(recorded(data, "scheduler/healthcheck"))
    assert all(check["Description"] and check["DiagnosisMessage"] for check in reply["HealthChecks"])


class TestTheStateDump:
    @pytest.fixture
    def ours(self, site):
        return site.get("/debug/fullstatedump")

    @pytest.fixture
    def theirs(self, data):
        return json.loads((data / "yunikorn-1.9" / "healthy" / "statedump.json").read_text())

    def test_it_has_yunikorns_parts_and_one_more(self, ours, theirs):
        assert [part for part in ours if part != "moorage"] == list(theirs)
        assert len(str(ours["timestamp"])) == len(str(theirs["timestamp"]))
        assert ours["clusterInfo"][0].keys() == theirs["clusterInfo"][0].keys()

    @pytest.mark.parametrize("part", ["partitions", "applications", "nodes", "queues"])
    def test_its_books_are_yunikorns(self, ours, theirs, part):
        assert comparable(without(ours[part], "namespace")) == comparable(theirs[part])

    def test_its_config_and_placement_rules_are_yunikorns(self, ours, theirs):
        assert ours["config"] == theirs["config"] | {"DeadlockTimeoutSeconds": 0}
        assert ours["placementRules"] == theirs["placementRules"]

    def test_its_cache_is_a_part_of_yunikorns(self, ours, theirs):
        ours, theirs = (
            without(each["rmDiagnostics"]["cache"], "uid", "creationTimestamp") for each in (ours, theirs)
        )

        assert ours["schedulingState"] == theirs["schedulingState"]
        assert ours["priorityClasses"] == theirs["priorityClasses"]
        assert ours["statistics"].items() <= theirs["statistics"].items()
        for kind in ("nodes", "pods"):
            assert ours[kind].keys() == theirs[kind].keys()
            for name, cached in ours[kind].items():
                assert cached.items() <= theirs[kind][name].items()
