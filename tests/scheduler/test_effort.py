import pytest

from moorage.lab.sim.process import Process
from moorage.scheduler.controller import Scheduler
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
