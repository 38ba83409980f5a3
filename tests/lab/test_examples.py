"""The files under examples/ are valid, and do what the manual says on the nodes of `moorage up`."""

import re
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from moorage.lab import demo, manifests
from moorage.model import kueue
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.scheduler.config.manifests import check_file
from moorage.spark.api import APPLICATION
from tests.fixtures import kueue_crds, spark_crds
from tests.scheduler.cluster import Cluster

ROOT = Path(__file__).parents[2]
# The inputs of `moorage simulate` are no manifests, and have tests of their own.
FILES = sorted(
    str(path.relative_to(ROOT)) for path in ROOT.glob("examples/*/*") if path.parent.name != "simulate"
)
KINDS = {kind.name: kind for kind in (CONFIG_MAP, POD, demo.JOB)}


def objects(file):
    return list(yaml.safe_load_all((ROOT / file).read_text()))


def apply(cluster, name):
    """Stand in for kubectl, and for the Job controller's first pods."""
    for obj in objects(f"examples/{name}.yaml"):
        if obj["kind"] != "Job":
            cluster.apply(obj)
        for number in range(obj.get("spec", {}).get("parallelism", 0)):
            add_pod(cluster, obj, number)
    return cluster.run()


def add_pod(cluster, job, number):
    pod = {"apiVersion": "v1", "kind": "Pod", **deepcopy(job["spec"]["template"])}
    pod["metadata"]["name"] = f"{job['metadata']['name']}-{number}"
    cluster.apply(pod)


def accept(kube, path, obj):
    assert kube.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", obj)["kind"] == obj["kind"]


@pytest.fixture
def cluster():
    return Cluster(nodes=[demo.NODE_CORES] * 8)


def test_the_api_server_accepts_every_example_and_knows_every_field(kube):
    kube.ensure(manifests.namespace(demo.SCHEDULER_NAMESPACE))
    for obj in (obj for file in FILES for obj in objects(file) if obj["kind"] in KINDS):
        accept(kube, KINDS[obj["kind"]].path(obj["metadata"].get("namespace", "default")), obj)


def test_upstreams_crds_know_every_field_of_the_other_examples(kube, data):
    kinds = {kind.name: kind for kind in (*kueue.KINDS, APPLICATION)}
    with kueue_crds(kube, data), spark_crds(kube, data):
        for obj in (obj for file in FILES for obj in objects(file) if obj["kind"] not in KINDS):
            namespaced = obj["kind"] in ("LocalQueue", APPLICATION.name)
            accept(kube, kinds[obj["kind"]].path("default" if namespaced else ""), obj)


def test_the_manual_applies_every_example_and_no_other():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))

    assert sorted(set(re.findall(r"kubectl apply -f (examples/\S+)", manual))) == FILES


def test_the_queue_file_in_the_preemption_manual_loads_without_a_warning():
    (text,) = re.findall(r"```yaml\n([^`]*)```", (ROOT / "docs/preemption.md").read_text())
    report = check_file(text.encode())

    assert (report.errors, report.warnings) == ((), ())


def test_the_two_jobs_run_in_turn(cluster):
    assert apply(cluster, "gangs/two-jobs").running() == {"first": 6}

    cluster.finish(*cluster.placed())

    assert cluster.run().running() == {"second": 6}


def test_the_executors_take_the_drivers_holds(cluster):
    apply(cluster, "gangs/driver")
    assert (cluster.running(), len(cluster.holds()), cluster.cores()) == ({"etl": 1}, 4, 17)

    apply(cluster, "gangs/executors")
    assert (len(cluster.placed()), cluster.holds(), cluster.cores()) == (5, [], 17)


def test_the_owner_takes_back_its_guarantee_and_no_more(cluster):
    apply(cluster, "preemption/borrower")
    assert apply(cluster, "preemption/owner").run(6).terminating() == []

    cluster.delete(*cluster.run(6).terminating())

    assert cluster.run(20).running() == {"crunch": 12, "report": 4}
    assert (len(cluster.evicted()), cluster.notices("ConfigWarning")) == (4, [])


def test_the_large_pod_starts_while_the_stream_goes_on(cluster):
    jobs = {job["metadata"]["name"]: job for job in objects("examples/reservations/stream.yaml")}
    apply(cluster, "reservations/stream")
    assert apply(cluster, "reservations/large").reason("large") == "Unschedulable"

    for number in range(100, 500):
        oldest = next(name for name in cluster.bind_order() if name in cluster.pods())
        add_pod(cluster, jobs[oldest.partition("-")[0]], number)
        cluster.delete(oldest)
        if "large" in cluster.run(0.2).placed():
            break

    assert ("large" in cluster.placed(), cluster.cores()) == (True, 64)
