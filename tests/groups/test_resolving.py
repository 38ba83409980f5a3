"""The group resolver in the simulator."""

from moorage.model.containers import Backlog
from moorage.model.lookups import Answer, Lookup
from moorage.scheduler import groups
from moorage.scheduler.groups import GroupCache
from tests.explain.asking import why
from tests.scheduler.cluster import Cluster, queue, user

DOWN = "the server cannot be reached"
LDAP = {"type": "ldap"}


def queues(cores=3):
    limit = {"limit": "dev", "groups": ["dev"], "maxresources": {"vcore": cores}}
    return queue("a", submitacl=" dev", limits=[limit]), queue("open", submitacl="*")


def a_cluster(**known):
    cluster = Cluster(*queues(), root={"submitacl": ""}, usergroupresolver=LDAP)
    cluster.directory = cluster.process.directory
    cluster.directory.groups = {"sue": ("sue", "dev"), "bob": ("bob", "dev"), "eve": ("eve",), **known}
    return cluster


def test_resolved_groups_pass_acls_and_share_a_limit():
    cluster = a_cluster()
    cluster.app("s", 2, annotations=user("sue"))
    cluster.run()
    cluster.app("b", 2, annotations=user("bob"))
    cluster.app("e", 1, annotations=user("eve"))
    cluster.run(3)

    assert cluster.running() == {"s": 2, "b": 1}
    assert (cluster.stamp("s-0", "group"), cluster.reason("b-1")) == ("dev", "QuotaExceeded")
    assert cluster.get("e-0")["status"]["reason"] == "ApplicationRejected"


def test_a_user_is_asked_for_once_and_never_if_the_pod_states_groups():
    cluster = a_cluster()
    for name in "abc":
        cluster.app(name, 1, "root.open", annotations=user("sue"))
        cluster.app(f"stated-{name}", 1, annotations=user("eve", "dev"))
        cluster.run(60)

    assert len(cluster.placed()) == 6
    assert cluster.directory.asked == ["sue"]
    assert [each for each in cluster.requests() if "status" in getattr(each, "body", ())] == []


def test_in_an_outage_new_applications_wait_and_say_why_while_started_ones_go_on():
    cluster = a_cluster()
    cluster.app("s", 1, annotations=user("sue"))
    cluster.run()
    cluster.directory.outage = DOWN
    cluster.run(groups.KEEP_SECONDS)
    cluster.app("s", 1, first=1, annotations=user("sue"))
    cluster.app("new", 1, annotations=user("sue"))
    cluster.app("stated", 1, "root.open", annotations=user("bob", "dev"))
    cluster.run(30)

    assert cluster.running() == {"s": 2, "stated": 1}
    message = f"The ldap group resolver has not given the groups of user sue: {DOWN}"
    assert (cluster.reason("new-0"), cluster.condition("new-0")["message"]) == ("GroupsUnresolved", message)
    answer = why(cluster, "new-0")
    assert answer.summary == message
    assert "ldap resolver" in answer.remedies[0]

    cluster.directory.outage = ""
    assert cluster.run(11).running() == {"s": 2, "stated": 1, "new": 1}


def test_an_outage_is_probed_by_one_lookup_at_a_time_however_many_wait():
    names = [f"u{number}" for number in range(50)]
    cluster = a_cluster(**{name: (name,) for name in names})
    cluster.directory.outage = DOWN
    for name in names:
        cluster.app(name, 1, "root.open", annotations=user(name))
    cluster.run(60)

    assert {cluster.reason(f"{name}-0") for name in names} == {"GroupsUnresolved"}
    assert len(cluster.directory.asked) <= groups.AT_ONCE + 9
    cluster.directory.outage = ""
    assert len(cluster.run(11).placed()) == 50


def test_a_restart_in_an_outage_leaves_the_books_as_they_were():
    cluster = a_cluster()
    cluster.app("s", 4, annotations=user("sue"))
    cluster.app("o", 1, "root.open", annotations=user("sue"))
    cluster.run()
    # A limit that comes later would tell a warm cache from a cold one, were it consulted.
    limit = {"limit": "dev", "groups": ["dev"], "maxresources": {"vcore": 9}}
    cluster.configure(*queues(), root={"submitacl": "", "limits": [limit]}, usergroupresolver=LDAP)
    before, writes = cluster.run().entries(), len(cluster.requests())
    cluster.directory.outage = DOWN

    assert cluster.restart().entries() == before
    assert cluster.cores("root.a", "group", "dev") == 3
    assert len(cluster.requests()) == writes


def test_a_waiting_application_follows_a_change_of_groups_once_the_answer_expires():
    cluster = a_cluster()
    cluster.app("s", 3, annotations=user("sue"))
    cluster.run()
    cluster.app("b", 1, annotations=user("bob"))
    assert cluster.run().reason("b-0") == "QuotaExceeded"
    cluster.directory.groups["bob"] = ("bob",)

    assert cluster.run(groups.KEEP_SECONDS - 5).reason("b-0") == "QuotaExceeded"
    assert cluster.run(10).reason("b-0") == "ApplicationRejected"
    assert cluster.directory.asked == ["sue", "bob", "bob"]
    assert len(cluster.books.apps.groups) == 1


def test_one_users_trouble_stops_nobody_else():
    cluster = a_cluster()
    cluster.app("ghost", 1, "root.open", annotations=user("ghost"))
    cluster.app("long", 1, "root.open", annotations=user("x" * 10_000))
    cluster.app("s", 1, annotations=user("sue"))

    assert cluster.run().running() == {"s": 1}
    assert cluster.condition("ghost-0")["message"].endswith("no such user")
    assert cluster.condition("long-0")["message"].endswith("longer than 256 characters")
    cluster.directory.groups["ghost"] = ("ghost",)
    assert cluster.run(groups.KEEP_PROBLEM_SECONDS).running() == {"s": 1, "ghost": 1}


def test_pods_that_run_without_a_stamp_are_stamped_only_once_their_groups_are_known():
    cluster = a_cluster()
    cluster.directory.outage = DOWN
    cluster.app("s", 2, annotations=user("sue"), node="n1")
    cluster.run(20)
    assert (cluster.cores("root.@recovery@"), cluster.cores_on("n1"), cluster.stamp("s-0")) == (2, 2, None)

    cluster.directory.outage = ""
    cluster.run(11)
    assert (cluster.stamp("s-0"), cluster.cores("root.a", "group", "dev")) == ("root.a", 2)


def test_nothing_takes_the_quota_of_running_pods_whose_groups_are_on_the_way():
    cluster = a_cluster()
    cluster.directory.seconds = 2
    cluster.app("s", 3, annotations=user("sue"), node="n1")
    cluster.app("b", 1, annotations=user("bob", "dev"))

    assert cluster.run(5).running() == {"s": 3}
    assert cluster.reason("b-0") == "QuotaExceeded"


def test_a_standby_has_the_answers_by_the_time_it_takes_over():
    cluster = a_cluster()
    cluster.app("s", 3, annotations=user("sue"))
    cluster.run()
    cluster.app("b", 1, annotations=user("bob"))
    cluster.process.start_standby()
    cluster.run()
    cluster.directory.outage = DOWN
    cluster.process.fail_over()
    cluster.finish("s-0")
    cluster.app("e", 1, "root.open", annotations=user("eve"))

    assert cluster.run().running() == {"s": 2, "b": 1}
    cluster.directory.outage = ""
    assert "e" in cluster.run(11).running()


def test_taking_the_resolver_out_of_the_queue_file_frees_those_who_wait_for_it():
    cluster = a_cluster()
    cluster.directory.outage = DOWN
    cluster.app("s", 1, "root.open", annotations=user("sue"))
    assert cluster.run().running() == {}
    cluster.configure(*queues())

    assert cluster.run().running() == {"s": 1}
    assert cluster.process.controller.next_lookup() is None


def test_the_cache_forgets_the_idle_users_that_it_has_no_room_for():
    cache = GroupCache(Backlog())
    cache.use("os")
    cache.follow("default/app", "u0", running=False)
    for number in range(groups.MAX_IDLE_USERS + 3):
        cache.looked_up(Answer(Lookup("os", f"u{number}"), ("staff",)), 0)

    assert len(cache) == groups.MAX_IDLE_USERS + 1
    assert [bool(cache.known(f"u{number}")) for number in range(4)] == [True, False, False, True]
