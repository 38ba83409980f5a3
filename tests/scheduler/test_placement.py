"""Pods land in the right application and queue."""

import pytest

from moorage.lab import manifests
from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from tests.scheduler import operators
from tests.scheduler.cluster import Cluster, Y, queue, user

CREATING = [{"name": "provided", "create": True}]
BY_NAMESPACE = [{"name": "tag", "value": "namespace", "create": True}]


def queue_given(rules, *queues, root=None, **pod):
    """Return the queue that one pod gets, or the message it is failed with."""
    cluster = Cluster(*queues, rules=rules, root=root)
    cluster.pod("pod", **pod)
    status = cluster.run(3).get("pod")["status"]
    return cluster.stamp("pod") or f"{status['phase']} {status['reason']}: {status['message']}"


def test_without_a_config_each_namespace_gets_a_queue():
    cluster = Cluster()
    cluster.pod("ours", scheduler="moorage")
    cluster.pod("theirs", scheduler="yunikorn")
    cluster.run()

    assert [cluster.stamp(name) for name in ("ours", "theirs")] == ["root.default"] * 2
    assert cluster.stamp("ours", "application") == "yunikorn-default-autogen"


@pytest.mark.parametrize(
    ("rule", "pod", "expected"),
    [
        ({"name": "provided"}, {"queue": "root.Teams.A"}, "root.teams.a"),
        ({"name": "provided", "create": True}, {"queue": "x.y"}, "root.x_dot_y"),
        ({"name": "provided", "create": True}, {"queue": "root.x.y"}, "root.x.y"),
        ({"name": "provided", "parent": {"name": "fixed", "value": "teams"}}, {"queue": "a"}, "root.teams.a"),
        ({"name": "user", "create": True}, {"annotations": user("Sue.Ng@x")}, "root.sue_dot_ng@x"),
        ({"name": "user", "create": True}, {"annotations": user("root.a")}, "root.root_dot_a"),
        ({"name": "user", "create": True}, {"labels": {Y + "username": "bob"}}, "root.bob"),
        ({"name": "user", "create": True}, {"annotations": {Y + "user.info": "{oops"}}, "root.nobody"),
        ({"name": "fixed", "value": "teams.a"}, {}, "root.teams.a"),
        ({"name": "fixed", "value": "rooted", "create": True}, {}, "root.rooted"),
        ({"name": "tag", "value": "Namespace", "create": True}, {}, "root.default"),
        (
            {"name": "user", "create": True, "parent": {"name": "tag", "value": "namespace", "create": True}},
            {},
            "root.default.nobody",
        ),
    ],
)
def test_each_rule_names_its_queue(rule, pod, expected):
    assert queue_given([rule], queue("teams", queue("a"), parent=True), **pod) == expected


@pytest.mark.parametrize(
    ("first", "pod"),
    [
        ({"name": "provided"}, {}),
        ({"name": "provided"}, {"queue": "root.missing"}),
        ({"name": "provided"}, {"queue": "root.teams"}),
        ({"name": "provided", "create": True}, {"annotations": {Y + "queue": "root.@recovery@"}}),
        ({"name": "user", "create": True, "parent": {"name": "provided"}}, {"queue": "missing"}),
        ({"name": "user", "create": True, "filter": {"users": ["sue"]}}, {}),
        ({"name": "user", "create": True, "filter": {"type": "deny", "groups": ["^nob"]}}, {}),
        ({"name": "user", "create": True, "filter": {"type": "Deny", "users": ["nobody"]}}, {}),
    ],
)
def test_a_rule_that_gives_no_usable_queue_passes_to_the_next(first, pod):
    rules = [first, {"name": "fixed", "value": "last"}]

    assert queue_given(rules, queue("teams", queue("a")), queue("last"), **pod) == "root.last"


def test_root_default_takes_what_no_rule_matches():
    assert queue_given([{"name": "provided"}], queue("default"), queue="root.missing") == "root.default"


def test_a_rejected_pod_is_failed_with_what_each_rule_made_of_it():
    assert queue_given([{"name": "provided"}, {"name": "user"}], queue("a"), queue="root.b") == (
        "Failed ApplicationRejected: No queue takes this application: "
        "rule 1 (provided): queue root.b does not exist and the rule may not create it; "
        "rule 2 (user): queue root.nobody does not exist and the rule may not create it"
    )


@pytest.mark.parametrize("name", ["a b", "x" * 65, "root.a..b", "naïve", "root." + "q." * 70 + "q"])
def test_an_illegal_generated_name_rejects_the_pod_and_makes_no_queue(name):
    cluster = Cluster(queue("default"), rules=CREATING)
    cluster.pod("pod", annotations={Y + "queue": name})

    status = cluster.run(3).get("pod")["status"]

    assert status["reason"] == "ApplicationRejected"
    assert "illegal queue name" in status["message"] or "levels deep" in status["message"]
    assert list(cluster.books.queues.by_path) == ["root", "root.default"]
    assert len(cluster.notices("ApplicationFailed")) == 1


def test_nothing_is_created_under_a_leaf():
    assert "under the leaf queue root.a" in queue_given(CREATING, queue("a"), queue="root.a.b")


@pytest.mark.parametrize("name", ["Sue.Ng@example.com", "system:serviceaccount:ns:spark"])
def test_an_acl_admits_whom_it_lists_and_nobody_else(name):
    def given(who):
        closed = queue("a", queue("b"), submitacl=f"{name} dev")
        return queue_given(
            [{"name": "provided"}], closed, root={"submitacl": ""}, queue="root.a.b", annotations=who
        )

    assert given(user(name)) == given(user("bob", "dev")) == "root.a.b"
    assert "no ACL lets user bob submit to root.a.b" in given(user("bob", "ops"))


def test_a_pod_cannot_join_an_application_of_another_namespace():
    cluster = Cluster(queue("a", submitacl="sue"), root={"submitacl": ""})
    cluster.namespace("other")
    cluster.app("etl", 1, annotations=user("sue"))
    cluster.run().pod("intruder", namespace="other", app="etl", queue="root.a")

    assert cluster.run(3).get("intruder")["status"]["reason"] == "ApplicationRejected"


def test_a_stamp_on_an_unbound_pod_is_overwritten():
    cluster = Cluster(queue("a"), queue("vip"))
    forged = {"moorage.io/queue": "root.vip", "moorage.io/group": "admins", "moorage.io/user": "boss"}
    cluster.app("job", 1, annotations=forged)
    cluster.run()

    assert [cluster.stamp("job-0", key) for key in ("queue", "user", "group")] == ["root.a", "nobody", ""]


def test_an_application_keeps_its_queue_and_user_after_its_driver_has_gone():
    cluster = Cluster(queue("a"), queue("b"))
    cluster.pod("driver", app="pi", queue="root.a", annotations=user("sue"))
    cluster.run(2).app("pi", 1, queue="root.b")
    cluster.run().delete("driver")
    cluster.restart().app("pi", 1, queue="root.b", first=1)

    assert cluster.run().cores("root.a", "user", "sue") == 2


def test_relabelling_a_running_pod_moves_nothing():
    cluster = Cluster(queue("a"), queue("b"))
    cluster.app("job", 1)
    before = cluster.run().entries()
    cluster.patch("job-0", {"metadata": {"labels": {"queue": "root.b", "applicationId": "other"}}})

    assert cluster.run().entries() == before


def test_labels_and_annotations_have_one_order_and_conflicts_are_reported():
    cluster = Cluster(queue("a"), queue("b"))
    cluster.pod("pod", app="old", queue="root.b", annotations={Y + "app-id": "new", Y + "queue": "root.a"})
    cluster.run()

    assert (cluster.stamp("pod"), cluster.stamp("pod", "application")) == ("root.a", "new")
    assert len(cluster.notices("Scheduling")) == 2


def test_unique_ids_make_each_unlabelled_pod_an_application():
    cluster = Cluster(queue("a"), settings={"admissionController.filtering.generateUniqueAppId": "true"})
    loose = cluster.pod("loose", queue="root.a")["metadata"]["uid"]
    named = cluster.pod("named", queue="root.a", app="x-uniqueautogen")["metadata"]["uid"]

    assert sorted(cluster.run().books.apps.by_key) == [f"default/default-{loose}", f"default/x-{named}"]


@pytest.mark.parametrize("shape", operators.ALL, ids=lambda shape: shape.__name__)
def test_an_operators_pods_land_in_one_application_and_its_queue(shape):
    cluster = Cluster(queue("a"), queue("default"))
    app, pods = shape("root.a")
    for pod in pods:
        cluster.store.create(pod)
    cluster.run()

    stamps = [(cluster.stamp(name), cluster.stamp(name, "application")) for name in cluster.pods()]
    assert stamps == [("root.a", app)] * len(pods)


def test_a_namespace_quota_applies_to_its_dynamic_queue_as_it_stands_now():
    cluster = Cluster(rules=BY_NAMESPACE, root={"childtemplate": {"resources": {"max": {"vcore": 1}}}})
    cluster.namespace("team", {Y + "namespace.quota": '{"cpu": "2"}'})
    cluster.app("job", 5, namespace="team")
    assert cluster.run().running() == {"job": 2}

    cluster.namespace("team", {Y + "namespace.quota": '{"cpu": "3.5"}'})
    assert cluster.run().running() == {"job": 3}

    cluster.namespace("team", {Y + "namespace.quota": None})
    assert cluster.run().books.queues.by_path["root.team"].config.quota.max == {"vcore": 1000}


def test_a_queue_that_namespaces_share_has_the_lowest_of_their_annotations():
    rules = [{"name": "fixed", "value": "root.shared", "create": True}]
    cluster = Cluster(rules=rules, root={"childtemplate": {"resources": {"max": {"vcore": 1}}}})
    cluster.namespace(
        "rich", {Y + "namespace.quota": '{"cpu": "8"}', Y + "namespace.guaranteed": '{"cpu": "6"}'}
    )
    cluster.namespace("poor", {Y + "namespace.quota": '{"cpu": "3"}'})

    def quota_with(namespace):
        cluster.pod(namespace, namespace=namespace, cpu=100)
        quota = cluster.run().books.queues.by_path["root.shared"].config.quota
        return quota.max.get("vcore"), quota.guaranteed.get("vcore")

    assert [*map(quota_with, ("default", "rich", "poor"))] == [(1000, None), (8000, 6000), (3000, 3000)]


def test_a_pod_waits_for_its_namespace_to_be_seen():
    cluster = Cluster().run()
    cluster.process.stream("Namespace").stall(10)
    cluster.namespace("team", {Y + "namespace.maxApps": "1"})
    cluster.app("one", 1, namespace="team")
    cluster.app("two", 1, namespace="team")

    assert cluster.run(9).running() == {}
    assert cluster.run(2).running() == {"one": 1}


def test_a_bad_namespace_annotation_is_reported():
    cluster = Cluster()
    cluster.namespace("team", {Y + "namespace.quota": '{"cpu": "many"}'})

    assert "many" in cluster.run().notices("InvalidAnnotation")[0]


def test_a_namespace_can_name_the_parent_queue():
    rule = {**BY_NAMESPACE[0], "parent": {"name": "tag", "value": "namespace.parentqueue"}}
    cluster = Cluster(queue("prod", parent=True), rules=[rule])
    cluster.namespace("team", {Y + "parentqueue": "root.prod"})
    cluster.pod("pod", namespace="team")

    assert cluster.run().stamp("pod") == "root.prod.team"


def test_a_changed_child_template_reaches_existing_dynamic_queues():
    def template(cores):
        return queue("teams", parent=True, childtemplate={"resources": {"max": {"vcore": cores}}})

    cluster = Cluster(template(1), rules=CREATING)
    cluster.app("job", 5, queue="root.teams.x.y")
    assert cluster.run().running() == {"job": 1}

    cluster.configure(template(3), rules=CREATING)
    assert cluster.run().running() == {"job": 3}


def test_a_dynamic_queue_goes_with_its_last_pod():
    cluster = Cluster(rules=CREATING)
    cluster.app("job", 1, queue="root.x.y")
    assert list(cluster.run().books.queues.by_path) == ["root", "root.x", "root.x.y"]

    cluster.finish("job-0")
    assert list(cluster.run().books.queues.by_path) == ["root"]


def test_the_first_to_run_decides_whether_a_dynamic_queue_is_a_leaf():
    cluster = Cluster(rules=CREATING, nodes=[])
    cluster.app("leaf", 1, queue="root.x")
    cluster.app("below", 1, queue="root.x.y")
    cluster.run().node("n1")

    assert cluster.run(5).running() == {"below": 1}
    assert "root.x is a parent queue" in cluster.condition("leaf-0")["message"]


def test_a_queue_that_arrives_just_after_its_first_pod_takes_it():
    cluster = Cluster(queue("a")).run()
    cluster.app("job", 1, queue="root.b")
    cluster.run(1).configure(queue("a"), queue("b"))

    assert cluster.run().running() == {"job": 1}


class TestTakeover:
    def test_running_pods_without_stamps_are_placed_by_the_rules_and_stamped(self):
        cluster = Cluster(queue("a", cpu=1))
        cluster.app("job", 3, node="n1")

        assert (cluster.run().cores("root.a"), cluster.stamp("job-2")) == (3, "root.a")

    def test_those_that_no_rule_takes_go_to_the_recovery_queue(self):
        cluster = Cluster(queue("default"))
        cluster.app("job", 2, queue="root.gone", node="n1")
        cluster.app("job", 1, queue="root.gone", first=2)

        assert cluster.run().cores("root.@recovery@") == 3

    def test_a_stamp_that_names_no_possible_queue_is_replaced(self):
        cluster = Cluster(queue("a"))
        cluster.app("job", 1, node="n1", annotations={"moorage.io/queue": "nonsense here"})

        assert cluster.run().stamp("job-0") == "root.a"


class TestReload:
    def test_a_removed_queue_drains_and_its_pods_stay_charged_to_its_ancestors(self):
        cluster = Cluster(queue("top", queue("a", cpu=2), queue("b"), cpu=3), rules=CREATING)
        cluster.app("job", 3, queue="root.top.a")
        cluster.run().configure(queue("top", queue("b"), cpu=3), rules=CREATING)
        cluster.run().app("other", 3, queue="root.top.b")

        for _ in ("running", "restarted"):
            assert cluster.run(5).running() == {"job": 2, "other": 1}
            assert cluster.books.queues.by_path["root.top.a"].draining
            assert cluster.reason("job-2") == "QueueDraining"
            cluster.restart()

    def test_a_restored_queue_is_active_again(self):
        cluster = Cluster(queue("a", cpu=1))
        cluster.app("job", 2)
        cluster.run().configure(queue("b"))
        cluster.run().configure(queue("a", cpu=2))

        assert cluster.run().running() == {"job": 2}

    def test_a_pod_that_was_told_to_wait_is_never_failed(self):
        cluster = Cluster(queue("a", cpu=1))
        cluster.app("job", 2)
        cluster.run().configure(queue("b"))
        cluster.run().finish("job-0")

        assert cluster.run(60).get("job-1")["status"]["phase"] == "Pending"
        assert cluster.reason("job-1") == "ApplicationRejected"

    def test_a_leaf_that_becomes_a_parent_keeps_its_pods_and_starts_no_more(self):
        cluster = Cluster(queue("a", cpu=1))
        cluster.app("job", 2)
        cluster.run().configure(queue("a", queue("b"), cpu=4))

        assert (cluster.run().cores("root.a"), cluster.reason("job-1")) == (1, "QueueDraining")

    def test_new_rules_and_acls_move_no_running_pod(self):
        cluster = Cluster(queue("a"), queue("b"))
        cluster.app("job", 2)
        cluster.run().process.kill()
        rules = [{"name": "fixed", "value": "b"}]
        cluster.configure(queue("a", cpu=1), queue("b"), rules=rules, root={"submitacl": "admin"})

        assert cluster.restart().cores("root.a") == 2

    def test_a_bind_in_flight_keeps_the_queue_it_was_made_for(self):
        cluster = Cluster(queue("a"), queue("b")).run()
        cluster.next_requests(Bind, Fate(arrives=5, answered=6))
        cluster.app("job", 1)
        cluster.run().configure(queue("a"), queue("b"), rules=[{"name": "fixed", "value": "b"}])

        assert cluster.run().cores("root.a") == cluster.run(10).cores("root.a") == 1

    def test_a_bad_reload_keeps_the_last_good_config_even_across_a_restart(self):
        cluster = Cluster(queue("a", cpu=2)).run()
        cluster.configure(text="partitions: [{name: default, queues: [{name: a.b}]}]")
        cluster.run().restart().app("job", 3)

        assert cluster.run().running() == {"job": 2}
        assert "a.b" in cluster.notices("ConfigRefused")[0]

    def test_with_no_good_config_ever_nothing_is_bound_stamped_or_failed(self):
        cluster = Cluster(text="partitions: 5")
        cluster.app("job", 1)
        cluster.store.create(manifests.pod("old", queue="root.a", node="n1"))

        assert (cluster.run(30).reason("job-0"), cluster.stamp("old")) == ("InvalidQueueConfig", None)

        cluster.configure(queue("a"))
        assert cluster.run().cores("root.a") == 2
