import pytest

from tests.scheduler.cluster import Cluster
from tests.web.recordings import ROUTES, comparable, healthy_cluster, recorded, samples, without


@pytest.fixture
def site(data, serve):
    text, objects = healthy_cluster(data)
    cluster = Cluster(nodes=[], text=text)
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
