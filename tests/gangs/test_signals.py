"""Signal pods stand for the missing members of a gang that is within quota and lacks nodes."""

import pytest

from moorage.lab.manifests import task_group
from moorage.lab.sim.network import Fate
from moorage.model.commands import Create
from tests.gangs.builders import ON_GPU, ORDERS, churn, declare
from tests.scheduler.cluster import Cluster, queue

REFUSED = Fate(arrives=None, status=403)


def short_of_nodes(**fields):
    cluster = Cluster(queue("a", cpu=4), queue("b"), nodes=[2])
    cluster.driver("etl", 3, **fields)
    assert len(cluster.run(2).signals()) == 3
    return cluster


def test_they_are_unschedulable_never_bound_and_charge_no_queue():
    cluster = short_of_nodes()

    assert cluster.marked() == ["etl-driver", *cluster.signals()]
    assert (cluster.run(60).placed(), cluster.cores(), list(cluster.books.apps.by_key)) == (
        {},
        0,
        ["default/etl"],
    )
    pending = {
        key.queue: each.pending["vcore"]
        for key, each in cluster.books.ledger.accounts.items()
        if each.pending
    }
    assert pending == {"root": 1000, "root.a": 1000}
    assert cluster.books.ledger.app("default/etl").pending["vcore"] == 1000


def test_there_is_none_for_a_gang_that_fits_or_whose_members_arrive_within_moments():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 3)
    cluster.gang("job", 3, pods=1)
    cluster.run(0.5).gang("job", 3, pods=2, first=1)

    assert churn(cluster.run(5)) == []


def test_one_is_like_its_member_owned_by_the_first_pod_and_restricted():
    cluster = Cluster(queue("a"), nodes=[])
    group = task_group("w", 1, cpu="1500m", memory="2Gi", labels={"a": "b"}, annotations={"c": "d"}, **ON_GPU)
    declare(cluster, "ml", task_group("driver", 1), group, priorityClassName="batch")

    (name,) = cluster.run(2).signals()
    meta, spec = cluster.get(name)["metadata"], cluster.get(name)["spec"]
    (container,) = spec["containers"]
    assert (meta["labels"]["a"], meta["annotations"]) == ("b", {"c": "d"})
    assert [owner["uid"] for owner in meta["ownerReferences"]] == [
        cluster.get("ml-driver")["metadata"]["uid"]
    ]
    assert spec.items() >= (ON_GPU | {"priorityClassName": "batch"}).items()
    # With limits of its own, it gets none of a LimitRange's lower defaults.
    size = {"cpu": "1500m", "memory": "2Gi"}
    assert container["resources"] == {"requests": size, "limits": size}
    security = spec["securityContext"] | container["securityContext"]
    assert security["runAsUser"] > 0
    assert (
        security.items()
        >= {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        }.items()
    )


def test_each_goes_when_its_member_arrives():
    cluster = short_of_nodes()
    before = cluster.signals()
    cluster.executors("etl", 2)

    assert (len(cluster.run().signals()), len(cluster.marked())) == (1, 4)
    assert set(cluster.signals()) < set(before)
    cluster.delete("etl-0")
    assert len(cluster.run(2).signals()) == 2


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda cluster: cluster.node("n2", cpu=2), id="the gang starts"),
        pytest.param(lambda cluster: cluster.delete("etl-driver"), id="the driver is deleted"),
        pytest.param(lambda cluster: cluster.configure(queue("a", cpu=3)), id="the quota is lowered"),
        pytest.param(lambda cluster: cluster.configure(queue("b")), id="the queue is removed"),
        pytest.param(lambda cluster: cluster.run(60), id="the timeout passes"),
    ],
)
@pytest.mark.parametrize("while_down", [False, True])
def test_all_go_when(change, while_down):
    cluster = short_of_nodes(timeout=60)
    if while_down:
        cluster.process.kill()
    change(cluster)

    assert (cluster.restart() if while_down else cluster.run()).signals() == []


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("started", [False, True])
def test_they_survive_a_restart_untouched(order, started):
    cluster = Cluster(queue("a"), nodes=[1, 2, 2 * started])
    cluster.driver("etl", 2, executor_cpu=2)
    cluster.run().delete("n3", kind="Node")
    signals, requests = cluster.run(3).signals(), cluster.requests()
    cluster.network.order = ORDERS[order]

    assert len(signals) == 2
    assert (cluster.restart().run(30).signals(), cluster.requests()) == (signals, requests)


def test_one_that_somebody_deletes_comes_back():
    cluster = short_of_nodes()
    signals = cluster.signals()
    cluster.delete(signals[0])

    assert cluster.run(2).signals() == signals


def test_one_that_somebody_fails_is_replaced_and_not_left_behind():
    cluster = short_of_nodes()
    cluster.finish(cluster.signals()[0], phase="Failed")

    assert len(cluster.run(30).marked()) == 4
    cluster.node("n2", cpu=2)
    assert cluster.run().signals() == []


@pytest.mark.parametrize("fate", [REFUSED, Fate(None, 0.5, 0), Fate(0.001, 0.5, 0), Fate(3, 0.5, 504)])
def test_a_create_that_fails_is_repeated_and_makes_no_duplicate(fate):
    cluster = Cluster(queue("a"), nodes=[])
    cluster.run().next_requests(Create, *[fate] * 4)
    cluster.driver("etl", 3)

    assert (len(cluster.run(20).signals()), len(cluster.marked())) == (3, 4)


def test_one_that_lands_after_its_gang_has_started_is_deleted():
    cluster = Cluster(queue("a"), nodes=[])
    cluster.run().next_requests(Create, Fate(5, 0.5, 504))
    cluster.driver("etl", 1)
    cluster.run(1.2).node("n1")

    assert [verb for verb, _ in churn(cluster.run(10))] == ["Create", "Delete"]
    assert cluster.signals() == []


def test_a_refusal_is_reported_once_retried_slowly_and_stops_nothing():
    cluster = Cluster(queue("a"), nodes=[])
    cluster.run().next_requests(Create, *[REFUSED] * 1000)
    cluster.driver("etl", 3)

    (notice,) = cluster.run(600).notices("SignalPodRefused")
    assert notice.endswith("an injected fault")
    assert len(churn(cluster)) < 30
    assert cluster.marked() == ["etl-driver"]
    cluster.node("n1")
    assert (cluster.run().running(), len(cluster.holds())) == ({"etl": 1}, 3)


@pytest.mark.parametrize(
    ("name", "labels"),
    [("moorage-signal-mine", {}), ("mine", {"moorage.io/signal": "true"}), ("tg-mine", {})],
)
def test_a_users_pod_that_is_only_somewhat_like_a_stand_in_runs(name, labels):
    cluster = Cluster(queue("a"))
    cluster.pod(name, queue="root.a", labels=labels)

    assert cluster.run().placed() == {name: "n1"}
