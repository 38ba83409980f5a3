"""The operator and the scheduler together, with drivers that make their executors as Spark does."""

from functools import partial

from moorage.lab import manifests, spark_manifests
from moorage.lab.oracles.reported import Reported
from moorage.lab.sim.kubelet import Kubelet
from moorage.lab.sim.process import Process
from moorage.lab.sim.spark import SparkDrivers
from moorage.scheduler.controller import Scheduler
from moorage.web.statedump import state_dump
from moorage.web.views import Views
from tests.spark.scene import Scene

ONE_EXECUTOR = {"spark.kubernetes.scheduler.name": "yunikorn", "spark.executor.instances": "1"}


class Stage(Scene):
    def __init__(self, **node):
        super().__init__()
        self.kubelet = Kubelet(self.store, self.clock)
        self.kubelet.attend()
        SparkDrivers(self.store, self.clock, self.kubelet)
        self.add(manifests.namespace("yunikorn"))
        self.add(manifests.node("n1", **node))
        self.scheduler = Process(partial(Scheduler, "yunikorn"), self.store, self.clock, self.network)

    def pods(self, phase):
        """Return the application and the role of each of Spark's pods in a phase."""
        labels = (it["metadata"]["labels"] for it in self.all("Pod") if it["status"]["phase"] == phase)
        ours = (each for each in labels if "spark.operator/spark-app-name" in each)
        return sorted(f"{each['spark.operator/spark-app-name']} {each['spark-role']}" for each in ours)

    def held_mebibytes(self):
        scheduler = self.scheduler.controller
        holds = Reported(state_dump(scheduler, Views(scheduler, 0), self.clock.now)).holds
        return [each.resources["memory"] // 2**20 for each in holds]

    def submit_two(self, **annotations):
        for name in ("a", "b"):
            manifest = spark_manifests.application(name, ONE_EXECUTOR | {"spark.executor.cores": "2"})
            manifest["metadata"]["annotations"] = annotations
            self.add(manifest)
        return self.run(60)


def test_fault_15_executors_with_pyspark_memory_take_the_room_that_was_held_for_them():
    driver, executor = 1433, 1433 + 512
    stage = Stage(memory=f"{driver + 2 * executor}Mi")
    conf = ONE_EXECUTOR | {"spark.executor.instances": "2", "spark.executor.pyspark.memory": "512m"}

    stage.app(conf, mainClass="", jars="", pyFiles="local:///pi.py")
    assert (stage.pods("Running"), stage.held_mebibytes()) == (["pi driver"], [executor] * 2)

    stage.add(manifests.pod("filler", cpu=None, memory="512Mi"))
    stage.run(5)
    assert (stage.pods("Running"), stage.held_mebibytes()) == (["pi driver", *["pi executor"] * 2], [])
    assert "nodeName" not in stage.get("Pod", "filler")["spec"]


def test_fault_19_two_applications_that_do_not_fit_together_run_one_after_the_other():
    stage = Stage(cpu=3).submit_two()
    assert (stage.pods("Running"), stage.pods("Pending")) == (["a driver", "a executor"], ["b driver"])

    stage.kubelet.exit(stage.get("Pod", "a-0-driver"), 0)
    assert (stage.run(10).pods("Running"), stage.pods("Pending")) == (["b driver", "b executor"], [])


def test_fault_19_without_gangs_both_drivers_start_and_starve_their_executors():
    stage = Stage(cpu=3).submit_two(**{"moorage.io/gang-scheduling": "false"})

    assert stage.pods("Running") == ["a driver", "b driver"]
    assert stage.pods("Pending") == ["a executor", "b executor"]
