import json

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from moorage.lab import manifests
from tests.scheduler.cluster import Cluster, queue, user
from tests.web.described import address, check, whole

YUNIKORNS = [
    path
    for path, item in whole()["paths"].items()
    if path.startswith(("/ws/", "/debug/")) and "get" in item and not path.endswith("/stream")
]
RULES = [
    {"name": "provided", "filter": {"type": "deny", "users": ["eve"], "groups": ["bad.*"]}},
    {
        "name": "user",
        "create": True,
        "parent": {"name": "fixed", "value": "root.homes"},
        "filter": {"users": ["bob"]},
    },
]


@pytest.fixture(scope="module")
def cluster():
    """It has some of everything that a reply can hold."""
    limits = [{"limit": "team", "groups": ["staff"], "maxresources": {"vcore": 9}, "maxapplications": 5}]
    template = {
        "maxapplications": 2,
        "resources": {"max": {"vcore": 1}},
        "properties": {"priority.offset": "1"},
    }
    queues = (
        queue("a", cpu=12, guaranteed=1, limits=limits),
        queue("homes", parent=True, childtemplate=template),
    )
    sorting = {"type": "binpacking", "resourceweights": {"vcore": 1.5}}
    cluster = Cluster(
        *queues, nodes=[4, 4], rules=RULES, nodesortpolicy=sorting, preemption={"enabled": True}
    )
    cluster.app("ann", 2, annotations=user("ann", "staff"))
    cluster.app("done", 1)
    cluster.app("refused", 1, queue="root.none")
    cluster.gang("gang", 3, pods=1)
    cluster.pod("home", annotations=user("bob"))
    cluster.pod("foreign", scheduler="other", node="n1")
    cluster.run(3).finish("done-0")
    cluster.app("big", 1, cpu=4)
    cluster.node("gone")
    cluster.apply(manifests.pod("orphan", node="gone", queue="root.a"))
    cluster.run(1).delete("gone", kind="Node")
    return cluster.run(130)


def test_the_description_is_valid_openapi():
    validate(whole())
    for schema in whole()["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("pattern", YUNIKORNS)
def test_a_reply_matches_its_schema(serve, cluster, pattern):
    name = "staff" if "/group/" in pattern else "ann"
    path = address(pattern, partition="default", queue="root.a", node="n1", state="active", id=name)

    reply = serve(cluster).request(path, Accept="application/json")

    assert reply.status in (200, 301)
    assert reply.text != "[]"
    check(pattern, reply)


@pytest.mark.parametrize("pattern", YUNIKORNS)
def test_an_error_is_described_too(serve, cluster, pattern):
    unread = serve(Cluster(queue("a")))

    for site, partition, name in (
        (unread, "default", "a"),
        (serve(cluster), "other", "a"),
        (serve(cluster), "default", "a b"),
    ):
        check(
            pattern,
            site.request(address(pattern, partition=partition, queue=name, node=name, state=name, id=name)),
        )


def test_a_field_that_nobody_has_described_fails_the_check(serve, cluster):
    reply = serve(cluster).request("/ws/v1/clusters")
    reply.text = json.dumps([each | {"new": 1} for each in json.loads(reply.text)])

    with pytest.raises(AssertionError, match="'new' was unexpected"):
        check("/ws/v1/clusters", reply)


def test_a_process_describes_only_what_it_serves(serve, cluster):
    served = serve(cluster).get("/openapi.json")

    assert set(YUNIKORNS) < served["paths"].keys() < whole()["paths"].keys()
