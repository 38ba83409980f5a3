import json

import pytest

from tests.scheduler.cluster import Cluster
from tests.web.recordings import ROUTES, comparable, healthy_cluster, recorded, samples, without


@pytest.fixture
def site(data, serve):
    text, objects = healthy_cluster(data)
    cluster = Cluster(nodes=[], text=text, settings={"log.level": "WARN"})
    for obj in objects:
        cluster.store.patch(cluster.store.create(obj), {"status": obj["status"]}, "status")
    return serve(cluster.run())


@pytest.mark.parametrize("route", ROUTES)
def test_a_reply_has_yunikorns_fields_types_units_and_values(site, data, route):
    reply = site.get(f"/ws/v1/{route}")

    assert comparable(without(reply, "namespace")) == comparable(recorded(data, route))


def test_the_queue_and_node_metrics_have_yunikorns_labels_and_values(site, data):
    theirs = samples((data / "yunikorn-1.9" / "rest" / "metrics.txt").read_text())
    ours = samples(site.request("/ws/v1/metrics").text)

    def nonzero(found):
        gauges = ("yunikorn_queue_resource", "yunikorn_scheduler_node")
        return {key: value for key, value in found.items() if key[0] in gauges and value}

    assert nonzero(ours) == nonzero(theirs) != {}
    served = {key[0] for key in ours if key[0].startswith("yunikorn_")}
    assert served <= {key[0] for key in theirs}
    assert {key for key in theirs if key[0] in served} <= set(ours)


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
        assert ours["statistics"].items() <= theirs["statistics"].items()
        for kind in ("nodes", "pods"):
            assert ours[kind].keys() == theirs[kind].keys()
            for name, cached in ours[kind].items():
                assert cached.items() <= theirs[kind][name].items()
