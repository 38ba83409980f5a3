"""The warning that something else binds our pods: it comes when it should, and only then."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Bind
from moorage.scheduler.rivals import HANDOVER_SECONDS, REASON
from tests.scheduler.cluster import Cluster, queue
from tests.switching.beside import Second

SLOW = Fate(5, 5.1)


def leading(cpu=8):
    return Cluster(queue("a", cpu=cpu), nodes=[8, 8]).run()


def bind(cluster, name, node="n1", annotations=None):
    cluster.store.bind(cluster.get(name), node, annotations)
    return cluster.run()


def alarms(cluster):
    count = cluster.process.controller.rivals.count
    assert count == len(cluster.notices(REASON))
    return count


def test_a_pod_that_is_bound_past_its_quota_is_reported_and_charged():
    cluster = leading(cpu=1)
    cluster.app("etl", 2)

    assert (alarms(bind(cluster.run(), "etl-1", "n2")), cluster.cores("root.a")) == (1, 2)
    assert "to node n2" in cluster.notices(REASON)[0]
    assert cluster.process.controller.rivals.last.pod == "default/etl-1"


@pytest.mark.parametrize("node", ["n1", "n2"])
@pytest.mark.parametrize("watch_lags", [False, True])
def test_a_rival_that_overtakes_our_bind_is_reported_once_whichever_news_comes_first(node, watch_lags):
    cluster = leading()
    cluster.next_requests(Bind, SLOW)
    cluster.app("etl", 1)
    cluster.run().network.lag = lambda watch: 7 if watch_lags else 0.001

    assert (alarms(bind(cluster, "etl-0", node).run(30)), cluster.placed()) == (1, {"etl-0": node})


def test_two_moorages_without_a_lease_accuse_each_other():
    cluster = leading()
    second = Second(cluster, "yunikorn")
    cluster.run().next_requests(Bind, SLOW)
    cluster.app("one", 1)
    cluster.run(10)
    second.network.fates[Bind] = [SLOW]
    cluster.app("two", 1)

    assert (alarms(cluster.run(10)), second.process.controller.rivals.count) == (1, 1)
    assert "Lease" in cluster.notices(REASON)[0]


@pytest.mark.parametrize("fate", [Fate(), SLOW, Fate(0.001, 5), Fate(0.001, 5, 0), Fate(3, 1, 504)])
def test_our_own_bind_is_never_reported(fate):
    cluster = leading()
    cluster.next_requests(Bind, fate, fate)
    cluster.app("etl", 3)

    assert (alarms(cluster.run(60)), cluster.running()) == (0, {"etl": 3})


def test_pods_that_are_created_on_a_node_or_are_not_ours_are_not_reported():
    cluster = leading()
    cluster.app("pinned", 2, node="n1")
    cluster.pod("theirs", scheduler="default-scheduler")

    assert (alarms(bind(cluster.run(60), "theirs")), cluster.cores("root.a")) == (0, 2)


@pytest.mark.parametrize("how", ["start", "fail_over"])
def test_a_late_bind_of_the_last_leader_is_not_reported(how):
    cluster = leading()
    cluster.process.start_standby()
    cluster.app("seen-by-the-standby", 2)
    cluster.run().next_requests(Bind, Fate(2 * HANDOVER_SECONDS, 99), Fate(99, 99.1))
    cluster.app("etl", 1)
    cluster.run()
    getattr(cluster.process, how)()

    assert (alarms(cluster.run(120)), len(cluster.placed())) == (0, 3)


def test_yunikorn_may_finish_its_binds_as_it_shuts_down_but_not_go_on():
    cluster = Cluster(queue("a", cpu=1), nodes=[8])
    cluster.process.kill()
    cluster.app("running", 1, node="n1")
    cluster.app("waiting", 2)

    assert alarms(bind(cluster.restart().run(HANDOVER_SECONDS - 5), "waiting-0")) == 0
    cluster.app("new", 1)
    assert alarms(bind(cluster.run(), "new-0")) == 1
    assert alarms(bind(cluster.run(5), "waiting-1")) == 2


def test_a_copied_stamp_hides_no_rival():
    cluster = leading(cpu=1)
    cluster.app("etl", 2, annotations={"moorage.io/queue": "root.a"})

    assert alarms(bind(cluster.run(), "etl-1")) == 1


def test_nothing_is_remembered_of_pods_that_have_gone():
    cluster = leading(cpu=1)
    cluster.app("etl", 3)
    cluster.restart().next_requests(Bind, Fate(None, 1, 0))
    cluster.run().delete("etl-0")
    cluster.run().delete("etl-1", "etl-2")

    kept = vars(cluster.run(60).process.controller.rivals)
    assert not any(each for each in kept.values() if isinstance(each, dict | set))
