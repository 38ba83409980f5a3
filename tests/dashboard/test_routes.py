import asyncio
import re
from urllib.parse import urlencode

import msgspec
import pytest

from moorage.scheduler.eventlog import What
from moorage.web.dashboard.applications import Applications
from moorage.web.dashboard.holders import Holders
from moorage.web.dashboard.nodes import Nodes
from moorage.web.dashboard.overview import Overview
from moorage.web.dashboard.pods import Pods
from moorage.web.dashboard.queues import Queues
from moorage.web.slices import at_once
from tests.scheduler.cluster import Cluster, Y, queue, user
from tests.web.described import check
from tests.web.test_slices import play

LISTS = ("queues", "applications", "pods", "nodes", "users", "groups")


@pytest.fixture(scope="module")
def cluster():
    """n1 and n2 are full: of `etl`, a foreign pod, and a driver with two holds. `late` and `big` wait."""
    limits = [
        {"limit": "ann", "users": ["ann"], "maxresources": {"vcore": 2}},
        {"limit": "staff", "groups": ["staff"], "maxapplications": 3},
    ]
    queues = (queue("a", cpu=4, guaranteed=1, limits=limits), queue("ml", queue("x"), queue("y"), cpu=7))
    cluster = Cluster(*queues, queue("ml-old"), nodes=[3, 3])
    cluster.node("n10", cpu=1, unschedulable=True, labels={"zone": "east"}, extended={"example.com/gpu": 2})
    cluster.pod("database", scheduler="other", node="n1")
    cluster.app("done", 1, queue="root.ml.y")
    cluster.run(1).finish("done-0")
    cluster.app("etl", 2, annotations=user("ann", "staff"))
    cluster.run(1).driver("spark", 2, queue="root.ml.x", annotations=user("bob"))
    cluster.run(1).app("late", 1, annotations=user("ann", "staff"))
    cluster.run(1).app("big", 1, queue="root.ml.y", cpu=2)
    return cluster.run(40)


@pytest.fixture
def get(serve, cluster):
    return getter(serve(cluster))


def getter(site):
    def get(route, status=200, **query):
        reply = site.request(f"/moorage/v1/{route}?{urlencode(query)}")
        assert reply.status == status, reply.text
        check(f"/moorage/v1/{route}", reply)
        return msgspec.json.decode(reply.text)

    return get


def names(found):
    return [each["name"] for each in found["items"]]


def cores(amounts):
    return amounts.get("vcore", 0) / 1000


def test_the_overview_tells_our_pods_from_holds_and_foreign_ones(get):
    overview = get("overview")

    assert [cores(overview[it]) for it in ("capacity", "used", "held", "foreign", "pending")] == [
        7,
        5,
        2,
        1,
        3,
    ]
    assert overview["nodes"] == {"total": 3, "cordoned": 1, "overfull": 0}
    assert (overview["applications"], overview["waitingPods"]) == ({"active": 4, "waiting": 2}, 2)
    assert overview["books"]["lastCheck"]["differences"] == 0


def test_the_overview_reports_a_refused_config_and_an_over_full_node(serve):
    cluster = Cluster(queue("a"), nodes=[1]).run()
    cluster.configure(text="partitions: 7")
    cluster.pod("intruder", cpu=2, scheduler="other", node="n1")

    overview = getter(serve(cluster.run()))("overview")

    assert "partitions" in overview["books"]["configProblem"]
    assert overview["nodes"]["overfull"] == 1


def test_queues_come_in_the_trees_order_and_fold(get):
    assert names(get("queues")) == ["root", "root.a", "root.ml", "root.ml.x", "root.ml.y", "root.ml-old"]
    assert names(get("queues", folded="root.ml")) == ["root", "root.a", "root.ml", "root.ml-old"]
    assert names(get("queues", show="leaves", sort="-pending.vcore", limit=2)) == ["root.ml.y", "root.a"]


def test_a_queue_with_no_maximum_has_its_parents_as_its_ceiling(get):
    leaf, limited = get("queue", name="root.ml.x"), get("queue", name="Root.A")

    assert (leaf["max"], cores(leaf["ceiling"]), cores(leaf["held"])) == ({}, 7, 2)
    assert [cores(limited[it]) for it in ("used", "pending", "guaranteed", "max")] == [2, 1, 1, 4]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, ["big", "late", "spark", "etl"]),
        ({"show": "waiting", "sort": "submitted"}, ["late", "big"]),
        ({"show": "ended"}, ["done"]),
        ({"queue": "root.ml", "show": "all", "sort": "name"}, ["big", "done", "spark"]),
        ({"queue": "root.m"}, []),
        ({"user": "bob"}, ["spark"]),
        ({"group": "staff"}, ["late", "etl"]),
        ({"q": "ANN running"}, ["etl"]),
        ({"sort": "-used.vcore", "offset": 1, "limit": 1}, ["etl"]),
    ],
)
def test_applications_are_filtered_searched_and_sorted(get, query, expected):
    assert names(get("applications", **query)) == expected


def test_an_application_that_waits_says_what_its_pod_was_told(get, cluster):
    (late,) = get("applications", q="late")["items"]

    assert (late["reason"], late["message"]) == ("QuotaExceeded", cluster.condition("late-0")["message"])


def test_a_gangs_holds_are_not_counted_as_pods(get):
    spark = get("application", namespace="default", name="spark")

    assert (spark["runningPods"], spark["gang"]["state"], spark["gang"]["members"]) == (1, "Started", 3)
    assert [(it["name"], it["running"], it["held"]) for it in spark["gang"]["groups"]] == [
        ("driver", 1, 0),
        ("executors", 0, 2),
    ]


def test_an_application_that_has_ended_keeps_its_timeline(get):
    done = get("application", namespace="default", name="done")

    assert [it["state"] for it in done["timeline"]] == [
        "New",
        "Accepted",
        "Running",
        "Completing",
        "Completed",
    ]
    assert (done["active"], done["used"], cores(done["mostUsed"])) == (False, {}, 1)


@pytest.mark.parametrize("name", ["..", "a/b?c#d", "<b>é {x}"])
def test_any_text_can_name_an_application(serve, name):
    cluster = Cluster(queue("a"))
    cluster.pod("odd", queue="root.a", annotations={Y + "app-id": name})
    get = getter(serve(cluster.run()))

    assert get("application", namespace="default", name=name)["runningPods"] == 1
    assert names(get("pods", application=f"default/{name}")) == ["odd"]


def test_pods_are_listed_by_application_node_and_kind(get, cluster):
    on_n1 = sorted(name for name, node in cluster.placed().items() if node == "n1")

    assert names(get("pods", application="default/etl", sort="-name")) == ["etl-1", "etl-0"]
    assert names(get("pods", node="n1")) == on_n1
    assert names(get("pods", show="foreign")) == ["database"]
    assert names(get("pods", show="waiting", sort="-resources.vcore")) == ["big-0", "late-0"]


def test_nodes_are_in_natural_order_and_found_by_label_or_state(get):
    assert names(get("nodes")) == ["n1", "n2", "n10"]
    assert names(get("nodes", sort="used.vcore", limit=1)) == ["n10"]
    assert names(get("nodes", q="zone=east")) == names(get("nodes", show="cordoned")) == ["n10"]
    assert names(get("nodes", show="foreign")) == ["n1"]


def test_a_node_says_for_whom_its_room_is_set_aside(get):
    asides = [each for name in ("n1", "n2") for each in get("node", name=name)["asides"]]
    holds = [each for each in asides if each["kind"] == "hold"]

    assert {each["application"] for each in holds} == {"spark"}
    assert sum(cores(each["resources"]) for each in holds) == 2


def test_a_node_shows_a_reservation(serve):
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.app("small", 2)
    cluster.run(1).app("big", 1, cpu=4)
    cluster.run(3).app("overtaker", 1)

    node = getter(serve(cluster.run(3)))("node", name="n1")

    assert node["flags"] == ["reserved"]
    assert [(it["kind"], it["application"], cores(it["resources"])) for it in node["asides"]] == [
        ("reservation", "big", 4)
    ]


def test_the_heat_map_has_the_nodes_that_have_the_resource(get):
    def cells(**query):
        return [(it["name"], it["used"], it["capacity"]) for it in get("heatmap", **query)["cells"]]

    assert cells() == [("n1", 3000, 3000), ("n2", 3000, 3000), ("n10", 0, 1000)]
    assert cells(resource="example.com/gpu") == [("n10", 0, 2)]
    assert cells(q="n2") == [("n2", 3000, 3000)]


def test_users_and_groups_are_shown_against_their_limits(get):
    (ann,), (staff,) = get("users", q="ann")["items"], get("groups")["items"]

    assert names(get("users", sort="-used.vcore")) == ["bob", "ann", "nobody"]
    assert [(it["queue"], cores(it["used"]), cores(it["max"])) for it in ann["limits"]] == [("root.a", 2, 2)]
    assert [(it["applications"], it["maxApplications"]) for it in staff["limits"]] == [(1, 3)]


@pytest.mark.parametrize("route", LISTS)
@pytest.mark.parametrize(
    "query",
    [{"sort": "colour"}, {"limit": 0}, {"limit": 501}, {"offset": -1}, {"offset": "²"}, {"q": "x" * 501}],
)
def test_a_bad_paging_parameter_is_named(get, route, query):
    assert get(route, 400, **query)["message"].startswith(next(iter(query)))


@pytest.mark.parametrize(
    ("route", "query", "status", "message"),
    [
        ("applications", {"show": "odd"}, 400, "show must be one of: active, waiting, ended, all"),
        ("pods", {"application": "etl"}, 400, "application must be NAMESPACE/ID"),
        (
            "heatmap",
            {"resource": "gold"},
            400,
            "resource must be one of: vcore, memory, pods, example.com/gpu",
        ),
        ("application", {"name": "etl"}, 400, "namespace must be given"),
        ("application", {"namespace": "other", "name": "etl"}, 404, "Application not found"),
        ("queue", {"name": "root.none"}, 404, "Queue not found"),
        ("node", {"name": "none"}, 404, "Node not found"),
    ],
)
def test_a_bad_request_says_what_is_wrong(get, route, query, status, message):
    assert get(route, status, **query)["message"] == message


def test_half_read_books_are_not_shown(serve):
    get = getter(serve(Cluster(queue("a"))))

    assert get("about")["ready"] is False
    for route in ("overview", *LISTS):
        assert "still reading" in get(route, 503)["message"]


def test_the_page_has_a_strict_policy_and_is_sent_again_only_if_it_changed(serve, cluster):
    site = serve(cluster)

    page = site.request("/")

    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert site.request("/", **{"If-None-Match": page.headers["ETag"]}).status == 304
    assert site.request("/static/app.js", **{"If-None-Match": page.headers["ETag"]}).status == 200
    assert site.request("/static/..%2Fsite.py").status == 404


@pytest.mark.parametrize("seed", range(2))
def test_a_look_between_slices_never_raises_and_changes_no_decision(seed):
    async def look(scheduler, now):
        books = scheduler.books
        nodes, apps = Nodes(scheduler.cycle), Applications(scheduler.cycle, lambda: now)
        at_once(await nodes.heat_map({}))
        await Overview(scheduler, nodes, apps).read({})
        for each in (Queues(books), Pods(books), Holders(books, "user"), Holders(books, "group")):
            await each.page({})
        for row in (await nodes.page({}))["items"]:
            await nodes.one(row)
        for row in (await apps.page({"show": "all"}))["items"]:
            await apps.one(row)

    with asyncio.Runner() as loop:
        commands, unsettled = play(seed, lambda scheduler, now: loop.run(look(scheduler, now)))

    assert unsettled > 50
    assert commands == play(seed, lambda scheduler, now: None)[0]


def test_the_events_page_has_words_for_every_kind_of_event(serve, cluster):
    worded = re.findall(r'"(\d)\.(\d)\.(\d+)":', serve(cluster).request("/static/pages/events.js").text)

    assert {tuple(map(int, each)) for each in worded} == {each.value for each in What}
