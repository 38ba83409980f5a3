"""Upstream's example manifests, on its CRDs and on ours."""

import pytest
import yaml

from moorage.lab.kube import KubeError
from moorage.model.kinds import POD
from moorage.spark.api import APPLICATION, CLUSTER
from tests.fixtures import eventually, kueue_crds, spark_crds
from tests.spark_e2e.harness import operating


@pytest.fixture(scope="module")
def examples(data):
    manifests = []
    for file in sorted((data / "spark-examples").glob("*.yaml")):
        manifests.append(yaml.safe_load(file.read_text()))
        # Two of them share a name.
        manifests[-1]["metadata"]["name"] = file.stem
    return manifests


def submit_strictly(lab, manifest):
    """As kubectl does, so that a field which the CRD lacks is an error."""
    kind = APPLICATION if manifest["kind"] == APPLICATION.name else CLUSTER
    path = (
        f"/apis/{manifest['apiVersion']}/namespaces/default/{kind.plural}?fieldValidation=Strict&dryRun=All"
    )
    lab.kube.request("POST", path, manifest)
    return lab.submit(manifest)


@pytest.mark.parametrize("whose", ["upstream's", "ours"])
def test_every_example_yields_objects_that_the_api_server_accepts(
    plane, kube, data, examples, whose, tmp_path
):
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "spark"}})
    with spark_crds(kube, None if whose == "ours" else data), operating(plane, kube, tmp_path) as lab:
        subjects = [submit_strictly(lab, each) for each in examples]

        assert len(subjects) > 40
        for subject in subjects:
            started = "DriverRequested" if subject.kind is APPLICATION else "RunningHealthy"
            assert eventually(subject.states) == ["Submitted", started], subject.history()
            for spec in subject.pod_specs() if subject.kind is CLUSTER else ():
                kube.request(
                    "POST", POD.path("default") + "?dryRun=All", {"metadata": {"name": "x"}, "spec": spec}
                )
        assert lab.rejected() == []
        assert lab.process.metric("moorage_spark_resources") == len(subjects)


def test_every_example_can_be_queued_or_says_why_not(plane, kube, data, examples, tmp_path):
    with spark_crds(kube), kueue_crds(kube, data), operating(plane, kube, tmp_path) as lab:
        subjects = [lab.submit(each, queue="main") for each in examples]
        refused = {}
        for subject in subjects:
            eventually(lambda it=subject: it.has_workload() or "SchedulingFailure" in it.states())
            refused |= {} if subject.has_workload() else {subject.name: subject.history()[1]["message"]}

        assert sorted(refused) == ["cluster-with-hpa", "cluster-with-hpa-template"], refused
        assert lab.rejected() == []


def test_our_crds_refuse_a_misspelt_field_and_a_wrong_value(kube, examples):
    pi = next(each for each in examples if each["metadata"]["name"] == "pi")
    with spark_crds(kube):
        for change in ({"mainclass": "x"}, {"deploymentMode": "client"}, {"runtimeVersions": {}}):
            with pytest.raises(KubeError, match=next(iter(change))):
                kube.request(
                    "POST",
                    APPLICATION.path("default") + "?fieldValidation=Strict",
                    pi | {"spec": pi["spec"] | change},
                )
