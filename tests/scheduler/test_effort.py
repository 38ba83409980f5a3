import pytest

from moorage.lab.sim.process import Process
from moorage.lab.sim.streams import decode
from moorage.model.events import Upserted
from moorage.model.objects import Pod
from moorage.scheduler.controller import PODS, Scheduler
from tests.scheduler.cluster import Cluster, queue


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_every_slice_makes_progress_however_small_it_is(steps):
    cluster = Cluster(queue("a", cpu=2), nodes=[1])
    cluster.process.kill()
    process = Process(
        lambda: Scheduler("yunikorn", steps=steps), cluster.store, cluster.clock, cluster.network
    )
    cluster.app("job", 3)
    cluster.run()

    assert [cluster.reason(name) for name in cluster.pods()] == [None, "Unschedulable", "QuotaExceeded"]
    assert process.idle


def test_a_change_that_says_nothing_new_of_a_running_pod_leaves_no_work():
    cluster = Cluster(queue("a"))
    cluster.app("job", 1)
    scheduler, now = cluster.run().process.controller, cluster.clock.now

    def change(patch):
        cluster.patch("job-0", patch)
        scheduler.observe(Upserted(PODS, decode(cluster.get("job-0"), Pod)), now)
        (task,) = cluster.books.tasks.values()
        return cluster.books.settled, task.pod.version == cluster.get("job-0")["metadata"]["resourceVersion"]

    assert change({"status": {"phase": "Running", "podIP": "127.0.0.9"}}) == (True, True)
    assert change({"metadata": {"labels": {"tier": "gold"}}}) == (False, True)
