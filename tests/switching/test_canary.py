"""A canary serves its own pods beside the main scheduler, and the two write to nothing in common."""

import pytest

from moorage.cli.components import scheduler_part
from moorage.cli.errors import UsageError
from moorage.cli.switching import read_switch
from moorage.scheduler.names import signal_name
from tests.gangs.builders import churn, placeholders
from tests.scheduler.cluster import Cluster, queue
from tests.switching.beside import Second


def test_each_has_the_whole_quota_and_they_share_the_nodes():
    cluster = Cluster(queue("a", cpu=2), nodes=[3])
    canary = Second(cluster, "trial")
    cluster.app("main", 3)
    cluster.run().app("trial", 3, scheduler="trial")

    assert cluster.run().running() == {"main": 2, "trial": 1}
    reasons = [cluster.reason(each) for each in ("main-2", "trial-1", "trial-2")]
    assert reasons == ["QuotaExceeded", "Unschedulable", "QuotaExceeded"]
    assert canary.written().isdisjoint(str(each.target) for each in cluster.requests())
    assert "ConfigMap yunikorn/moorage-last-good-config-trial" in canary.written()
    assert cluster.process.controller.rivals.count == canary.process.controller.rivals.count == 0


def test_it_returns_to_its_own_last_good_config():
    cluster = Cluster(queue("a"))
    cluster.process.kill()
    canary = Second(cluster, "trial")
    cluster.run().configure(text="partitions: 7")
    canary.process.start()
    cluster.app("trial", 1, scheduler="trial")

    assert cluster.run().running() == {"trial": 1}


def test_each_keeps_its_own_signal_pods():
    cluster = Cluster(queue("a"), nodes=[1])
    canary = Second(cluster, "trial")
    cluster.driver("main", 2)
    cluster.driver("trial", 2, scheduler="trial")

    signals = [cluster.get(name)["spec"]["schedulerName"] for name in cluster.run(30).signals()]
    assert sorted(signals) == ["moorage", "moorage", "trial", "trial"]
    assert {cluster.reason(name) for name in cluster.signals()} == {"Unschedulable"}
    assert [verb for verb, _ in churn(cluster) + churn(canary)] == ["Create"] * 4


def test_it_leaves_yunikorns_pods_and_placeholders_alone():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.process.kill()
    cluster.driver("etl", 2, node="n1")
    placeholders(cluster, "etl", "executors", ["n1", ""])
    canary = Second(cluster, "moorage")
    cluster.run(60)

    assert canary.written() == {"ConfigMap yunikorn/moorage-last-good-config-moorage"}


@pytest.mark.parametrize(
    ("names", "lease", "reporter", "signals"),
    [
        ([], "moorage-scheduler", "yunikorn", "moorage"),
        (["yunikorn"], "moorage-scheduler", "yunikorn", "yunikorn"),
        (["zeta", "yunikorn"], "moorage-scheduler", "yunikorn", "zeta"),
        (["b", "a.example", "b"], "moorage-scheduler-a.example", "a.example", "a.example"),
    ],
)
def test_the_names_decide_the_lease_and_the_reporter(names, lease, reporter, signals):
    part = scheduler_part("yunikorn", read_switch(False, names, ["scheduler"]))

    assert (part.lease, *part.controllers.values()) == (lease, reporter)
    assert signal_name(part.scheduler.names) == signals


@pytest.mark.parametrize("name", ["", "Trial", "a b", "a/b", "-a", "a..b", "a\n", "a" * 64])
def test_a_name_that_no_lease_could_have_is_refused(name):
    with pytest.raises(UsageError, match="--scheduler-name is"):
        read_switch(False, [name], ["scheduler"])


def test_the_flags_are_refused_where_they_would_do_nothing_or_harm():
    with pytest.raises(UsageError, match="needs the component"):
        read_switch(False, ["trial"], ["kueue"])
    with pytest.raises(UsageError, match="cannot run the webhook"):
        read_switch(True, None, ["scheduler", "webhook"])
