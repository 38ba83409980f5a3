from tests.explain.asking import finding, findings, why, why_app
from tests.scheduler.cluster import Cluster, Y, queue, user


def limit(cores=None, apps=None, **who):
    bounds = {"maxresources": {"vcore": cores}} if cores else {"maxapplications": apps}
    return [{"limit": "test", **who, **bounds}]


def test_a_full_queue_names_who_fills_it_and_the_line_is_the_pods_condition():
    cluster = Cluster(queue("a", cpu=4))
    cluster.app("big", 3, annotations=user("ann"))
    cluster.app("small", 1, annotations=user("bob"))
    cluster.run().pod("late", app="late", queue="root.a", cpu=2)

    answer = why(cluster.run(), "late")

    assert (answer.state, answer.reason) == ("Waiting", "QuotaExceeded")
    assert answer.summary == cluster.condition("late")["message"]
    found = finding(answer, "limit")
    assert found.lines == (
        "3 vcore: application default/big of user ann",
        "1 vcore: application default/small of user bob",
    )
    assert found.figures | {"usedBy": None} == {
        "kind": "queue",
        "name": "",
        "queue": "root.a",
        "resource": "vcore",
        "usedBy": None,
        "limit": 4000,
        "used": 4000,
        "needed": 2000,
        "wanted": 0,
        "reserved": 0,
    }
    assert answer.remedies == (
        "Wait for other work to give up 2 vcore of queue root.a, or end it",
        "Raise the limit of queue root.a to 6 vcore",
    )


def test_every_limit_in_the_way_is_given_and_raising_them_all_as_told_lets_the_pod_run():
    def queues(leaf, ann, parent):
        return queue("p", queue("a", cpu=leaf, limits=limit(ann, users=["ann"])), queue("b"), cpu=parent)

    cluster = Cluster(queues(3, 2, 4))
    cluster.app("hers", 2, "root.p.a", annotations=user("ann"))
    cluster.app("his", 1, "root.p.a")
    cluster.app("other", 1, "root.p.b")
    cluster.run().pod("late", app="late", queue="root.p.a", annotations=user("ann"))

    assert why(cluster.run(), "late").remedies[1] == (
        "Raise the limit of queue root.p.a to 4 vcore, the limit of user ann in queue root.p.a to 3 vcore"
        " and the limit of queue root.p to 5 vcore"
    )
    cluster.configure(queues(4, 3, 4))
    assert [each.figures["queue"] for each in findings(why(cluster.run(), "late"), "limit")] == ["root.p"]
    cluster.configure(queues(4, 3, 5))
    assert why(cluster.run(), "late").summary == "The pod is bound to node n1"


def test_a_group_limit_names_the_group_and_only_its_members_applications():
    cluster = Cluster(queue("a", limits=limit(2, groups=["ml"])))
    cluster.app("theirs", 2, annotations=user("ann", "ml"))
    cluster.app("outsider", 3, annotations=user("cy", "web"))
    cluster.run().pod("late", app="late", queue="root.a", annotations=user("bob", "ml"))

    figures = finding(why(cluster.run(), "late"), "limit").figures

    assert (figures["kind"], figures["name"]) == ("group", "ml")
    assert [each["application"] for each in figures["usedBy"]] == ["theirs"]


def test_many_users_of_a_limit_are_summed_after_the_largest_five():
    cluster = Cluster(queue("a", cpu=36))
    for size in range(1, 9):
        cluster.pod(f"app{size}", app=f"app{size}", queue="root.a", cpu=size)
    cluster.run().pod("late", app="late", queue="root.a")

    lines = finding(why(cluster.run(), "late"), "limit").lines

    assert [line.split()[0] for line in lines] == ["8", "7", "6", "5", "4", "6"]
    assert lines[-1] == "6 vcore: 3 other applications"


def test_a_count_of_applications_is_a_limit_too():
    cluster = Cluster(queue("a", maxapplications=1))
    cluster.app("first", 2)
    cluster.run().app("second", 1)

    answer = why(cluster.run(), "second-0")

    assert finding(answer, "limit").figures["resource"] == "applications"
    assert answer.remedies[1:] == ("Raise the limit of queue root.a to 2 running applications",)


def test_a_pod_larger_than_its_queue_is_not_told_to_wait():
    cluster = Cluster(queue("a", cpu=2))
    cluster.pod("large", app="large", queue="root.a", cpu=3)

    assert why(cluster.run(), "large").remedies == (
        "Raise the limit of queue root.a to 3 vcore",
        "Ask for at most 2 vcore",
    )


def test_a_limit_that_is_not_in_the_queue_file_says_where_it_is():
    cluster = Cluster(rules=[{"name": "tag", "value": "namespace", "create": True}])
    cluster.namespace("team", {Y + "namespace.quota": '{"cpu": "1"}'})
    cluster.pod("large", namespace="team", cpu=2)

    assert why(cluster.run(), "large", "team").remedies[0] == (
        "Raise the limit of queue root.team to 2 vcore (an annotation of namespace team sets it)"
    )


def test_a_pod_over_quota_hears_that_no_node_would_take_it_either():
    cluster = Cluster(queue("a", cpu=2), nodes=[4])
    cluster.pod("large", app="large", queue="root.a", cpu=5)

    answer = why(cluster.run(), "large")

    assert finding(answer, "nodes").text == "Even within quota, none of 1 node fits"
    assert answer.remedies[-1].startswith("Once within quota, add a node")


def test_the_place_in_line_is_the_order_in_which_pods_then_start():
    cluster = Cluster(queue("a", cpu=1))
    cluster.app("running", 1)
    for name, pods, priority in (("early", 2, 0), ("later", 2, 0), ("urgent", 1, 10)):
        cluster.run(1).app(name, pods, priority=priority)
    waiting = sorted(cluster.run().pods().keys() - {"running-0"})
    told = sorted(waiting, key=lambda name: finding(why(cluster, name), "line").figures["place"])
    last = finding(why(cluster, "later-1"), "line")

    for _ in waiting:
        cluster.finish(*cluster.placed())
        cluster.run()

    assert told == cluster.bind_order()[1:] == ["urgent-0", "early-0", "early-1", "later-0", "later-1"]
    assert last.text == "It is number 5 of 5 in line in queue root.a"
    assert last.lines[0] == "Applications ahead of it: default/urgent and default/early"


def test_an_application_shows_one_pod_for_each_way_of_waiting():
    cluster = Cluster(queue("a", cpu=8), nodes=[2])
    cluster.app("mixed", 2)
    cluster.run().app("mixed", 3, first=2)
    cluster.app("mixed", 1, first=5, cpu=9)

    answer = why_app(cluster.run(), "mixed")

    status = finding(answer, "status")
    assert (answer.state, answer.reason) == ("Waiting", "Unschedulable")
    assert status.text == "2 of 6 pods placed, in queue root.a"
    assert status.lines == ("3 pods like mixed-2: Unschedulable", "1 pod like mixed-5: QuotaExceeded")
    assert [part.name for part in answer.parts] == ["mixed-2", "mixed-5"]


def test_a_pod_that_no_queue_takes_is_told_what_to_change():
    cluster = Cluster(queue("a"))
    cluster.pod("lost", app="lost", queue="root.missing")

    answer = why(cluster.run(), "lost")

    assert answer.reason == "ApplicationRejected"
    assert answer.remedies[0].startswith("Submit it to a leaf queue that exists")
