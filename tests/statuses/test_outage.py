from moorage.lab.proxy import Refuse
from tests.e2e.conftest import cluster, start, token
from tests.e2e.harness import becomes
from tests.scheduler.cluster import queue
from tests.statuses.apart import ask, get, why

__all__ = ["cluster", "start", "token"]


def test_a_lone_scheduler_explains_its_pods_without_kueue_spark_or_even_the_api_server(cluster, proxy, start):
    cluster.configure(queue("a", cpu=1))
    cluster.node("n1")
    cluster.pod("big", cpu=2)
    scheduler = start()
    becomes(lambda: why(scheduler, "big")["reason"], "QuotaExceeded")
    assert not get(scheduler, "workloads")["served"]
    assert ask(scheduler, "explain/default/none?kind=workload")[0] == 404

    proxy.inject(Refuse(500), "GET")

    assert why(scheduler, "big")["reason"] == "QuotaExceeded"
    assert ask(scheduler, "explain/default/none")[0] == 503
    assert ask(scheduler, "explain/default/none?kind=workload")[0] == 503
