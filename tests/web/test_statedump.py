import pytest

from moorage.scheduler.config.queuefile import read_queue_file
from moorage.scheduler.config.schema import Config
from moorage.web import views
from moorage.web.config import config_view, layouts
from tests.scheduler.cluster import Cluster, queue, queue_file, user

DUMP = "/debug/fullstatedump"


@pytest.fixture
def cluster():
    cluster = Cluster(queue("a", cpu=2), nodes=[4])
    cluster.app("etl", 3, annotations=user("ann", "staff"))
    return cluster.run()


def test_the_old_path_redirects(serve, cluster):
    reply = serve(cluster).request("/ws/v1/fullstatedump")

    assert (reply.status, reply.headers["Location"]) == (301, DUMP)


def test_half_read_books_are_not_dumped(serve):
    assert serve(Cluster(queue("a"))).request(DUMP).status == 503


def test_the_dump_holds_what_the_routes_say_and_applications_in_every_state(serve, cluster):
    cluster.app("lost", 1, queue="root.none")
    cluster.app("done", 1, node="n1")
    cluster.run().finish("done-0")
    site = serve(cluster.run(40))

    dump = site.get(DUMP)

    states = {app["applicationID"]: app["applicationState"] for app in dump["applications"]}
    assert states == {"etl": "Running", "lost": "Rejected", "done": "Completed"}
    assert dump["queues"] == [site.get("queues")]
    assert dump["nodes"][0]["nodesInfo"] == site.get("nodes")
    assert dump["moorage"]["users"] == site.get("usage/users") != []


def test_a_large_application_reads_the_same_when_it_is_sent_pod_by_pod(serve, cluster, monkeypatch):
    site = serve(cluster)
    whole = site.get(DUMP)
    monkeypatch.setattr(views, "_PODS_AT_ONCE", 1)

    assert site.get(DUMP) == whole


def test_a_pods_environment_and_annotations_are_not_dumped(serve, cluster):
    container = {"name": "main", "image": "pause", "env": [{"name": "TOKEN", "value": "hunter2"}]}
    cluster.pod("private", queue="root.a", containers=[container], annotations={"token": "hunter2"})

    text = serve(cluster.run()).request(DUMP).text

    assert ("default/private" in text, "hunter2" in text) == (True, False)


@pytest.mark.parametrize("padding", [0, 10_000], ids=["read in place", "read apart"])
def test_the_queue_file_is_served_without_its_comments_and_means_the_same(serve, cluster, padding):
    cluster.configure(text=f"# hunter2{' ' * padding}\n" + queue_file(queue("a", cpu=3)))
    site = serve(cluster.run())

    assert "hunter2" not in site.request(DUMP).text + site.request("/ws/v1/config").text
    assert read_queue_file(site.get(DUMP)["moorage"]["queueFile"]).partition == cluster.books.config.partition


def test_the_config_is_the_one_in_force_while_a_newer_one_is_refused(serve, cluster):
    site = serve(cluster)
    before = site.get(DUMP)
    cluster.configure(text="partitions: 5")
    cluster.run()

    after = site.get(DUMP)

    assert (after["config"], after["moorage"]) == (before["config"], before["moorage"])
    assert after["config"]["Partitions"][0]["Queues"][0]["Queues"][0]["Resources"] == {"Max": {"vcore": "2"}}


def test_a_rule_shows_its_filter_and_its_parent(serve, cluster):
    parent = {"name": "fixed", "value": "root.homes", "create": True}
    rule = {"name": "user", "parent": parent, "filter": {"type": "deny", "users": ["ann", "bob"]}}
    cluster.configure(queue("homes", parent=True), rules=[rule])

    dump = serve(cluster.run()).get(DUMP)

    assert dump["placementRules"][0]["rules"][0] == {
        "name": "user",
        "parameters": {"create": "false"},
        "filter": {"type": "deny", "userList": ["ann", "bob"]},
        "parentRule": {
            "name": "fixed",
            "parameters": {"create": "true", "queue": "root.homes", "qualified": "true"},
        },
    }
    assert dump["config"]["Partitions"][0]["PlacementRules"] == [
        {
            "Name": "user",
            "Filter": {"Type": "deny", "Users": ["ann", "bob"]},
            "Parent": {"Name": "fixed", "Filter": {"Type": ""}, "Create": True, "Value": "root.homes"},
        }
    ]


def test_every_queue_file_that_loads_can_be_shown_and_read_back(data):
    texts = [path.read_text(errors="replace") for path in sorted((data / "queue-configs").rglob("*.yaml"))]
    loaded = [Config(found, text=text) for text in texts if (found := read_queue_file(text).partition)]

    for config in loaded:
        roots = [partition["Queues"][0]["Name"].lower() for partition in config_view(config)["Partitions"]]
        assert set(roots) == {"root"}
        assert read_queue_file(layouts(config.text).yaml).partition == config.partition
    assert len(loaded) > 10
