"""Queues, cohorts, flavors and Workloads."""

from pathlib import Path

import pytest
import yaml

from moorage.kueue.jobs import names
from moorage.lab import kueue_manifests as make
from moorage.lab.sim.store import merge
from moorage.model.admission import Verdict
from tests.kueue_webhook.reviews import edit, fields, review

QUOTA = "spec.resourceGroups[0].flavors[0].resources[0]"
CONTAINER = "spec.podSets[0].template.spec.containers[0]"
ASSIGNMENT = {"name": "main", "count": 2, "flavors": {"cpu": "spot"}, "resourceUsage": {"cpu": "2"}}
TAINT = {"key": "spot", "effect": "NoSchedule"}


def selecting(**requirement):
    return make.cluster_queue("q", namespaceSelector={"matchExpressions": [{"key": "team", **requirement}]})


def wide(flavors, resources, prefix=""):
    quotas = {f"{prefix}r{number}": 1 for number in range(resources)}
    return make.group(**{f"{prefix}f{number}": quotas for number in range(flavors)})


@pytest.mark.parametrize(
    ("obj", "field"),
    [
        (make.cluster_queue("q", cpu=-1), f"{QUOTA}.nominalQuota"),
        (make.cluster_queue("q", cpu=(1, -1, None), cohort="c"), f"{QUOTA}.borrowingLimit"),
        (make.cluster_queue("q", cpu=(1, None, 1)), f"{QUOTA}.lendingLimit"),
        (make.cluster_queue("q", cpu=(1, None, "1001m"), cohort="c"), f"{QUOTA}.lendingLimit"),
        (make.cohort("c", cpu=(1, 1, None)), f"{QUOTA}.borrowingLimit"),
        (make.cohort("c", make.group(spot={"cpu": 1}) | {"coveredResources": ["memory"]}), f"{QUOTA}.name"),
        (make.cohort("c", make.group(spot={"c p u": 1})), "spec.resourceGroups[0].coveredResources[0]"),
        (make.cohort("c", make.group(spot={"cpu": 1}), cpu=1), "spec.resourceGroups[1].coveredResources[0]"),
        (
            make.cohort("c", make.group(default={"memory": 1}), cpu=1),
            "spec.resourceGroups[1].flavors[0].name",
        ),
        (make.cohort("c", fairSharing={"weight": -1}), "spec.fairSharing.weight"),
        (make.cluster_queue("q", fairSharing={"weight": "1n"}), "spec.fairSharing.weight"),
        (make.cluster_queue("q", wide(64, 9)), "spec.resourceGroups[0]"),
        (make.cluster_queue("q", *(wide(64, 1, each) for each in "abcde")), "spec.resourceGroups"),
        (selecting(operator="In"), "spec.namespaceSelector.matchExpressions[0].values"),
        (selecting(operator="Like"), "spec.namespaceSelector.matchExpressions[0].operator"),
        (
            make.cluster_queue(
                "q", admissionChecksStrategy={"admissionChecks": [{"name": "c", "onFlavors": ["x"]}]}
            ),
            "spec.admissionChecksStrategy.admissionChecks[0].onFlavors[0]",
        ),
        (make.flavor(nodeLabels={"a/b/c": "x"}), "spec.nodeLabels"),
        (make.flavor(nodeLabels={"pool": "x" * 64}), "spec.nodeLabels[pool]"),
        (make.flavor(nodeTaints=[TAINT, TAINT]), "spec.nodeTaints[1]"),
        (make.flavor(tolerations=[{"key": "-x"}]), "spec.tolerations[0].key"),
        (make.workload("w", "q", cpu=-1), f"{CONTAINER}.resources.requests[cpu]"),
        (
            make.workload("w", "q", make.pod_set(requests={"pods": 1})),
            f"{CONTAINER}.resources.requests[pods]",
        ),
        (make.workload("w", "q", *(make.pod_set(each) | {"minCount": 1} for each in "ab")), "spec.podSets"),
        (
            make.workload(
                "w", "q", merge(make.pod_set(), {"template": {"metadata": {"labels": {"a b": ""}}}})
            ),
            "spec.podSets[0].template.metadata.labels",
        ),
    ],
)
def test_a_fault_is_refused_by_its_field_unless_it_was_stored_before(obj, field):
    assert fields(review(obj)) == [field]
    assert edit(obj, metadata={"finalizers": None}, spec={"stopPolicy": "Hold"}) == Verdict()


def test_sound_objects_and_the_examples_pass():
    examples = yaml.safe_load_all((Path(__file__).parents[2] / "examples/kueue/queues.yaml").read_text())
    queues = [each for each in examples if each["kind"] in ("ClusterQueue", "Cohort", "ResourceFlavor")]
    sound = [
        make.cluster_queue("q", cpu=("9E", 0, "1e3"), cohort="c", fairSharing={"weight": 0}),
        make.cohort("c", cpu=(0, 1, 5), parent="root"),
        make.flavor(
            nodeLabels={"example.com/Pool_1": ""}, nodeTaints=[TAINT], tolerations=[{"operator": "Exists"}]
        ),
        selecting(operator="Exists"),
    ]

    assert queues
    assert {review(each).refusal for each in (*queues, *sound)} == {""}


def test_a_refusal_lists_ten_faults_and_counts_the_rest():
    refusal = review(make.cohort("c", make.group(**{f"f{n}": {"cpu": -1} for n in range(64)}))).refusal

    assert refusal.count("is negative") == 10
    assert refusal.endswith("and 54 more")


def waiting():
    return make.workload("w", "q", make.pod_set(count=2))


def admission(**changes):
    return {"clusterQueue": "q", "podSetAssignments": [ASSIGNMENT | changes]}


def reservation(**changes):
    return {"conditions": [{"type": "QuotaReserved", "status": "True"}], "admission": admission(**changes)}


def reserved():
    return waiting() | {"status": reservation()}


def check(state, **update):
    return {"admissionChecks": [{"name": "c", "state": state, "podSetUpdates": [{"name": "main", **update}]}]}


@pytest.mark.parametrize(
    ("pod_sets", "field"),
    [
        ([make.pod_set(count=1)], "spec.podSets[0].count"),
        ([make.pod_set(count=2, requests={"cpu": 2})], f"{CONTAINER}.resources.requests.cpu"),
        ([make.pod_set(count=2, nodeSelector={"spot": ""})], "spec.podSets[0].template.spec.nodeSelector"),
        ([make.pod_set(count=2), make.pod_set("more")], "spec.podSets"),
    ],
)
def test_pod_sets_are_frozen_by_the_reservation(pod_sets, field):
    assert edit(waiting(), spec={"podSets": pod_sets}) == Verdict()
    assert fields(edit(reserved(), spec={"podSets": pod_sets})) == [field]


def test_a_typed_clients_spelling_of_the_same_pod_sets_is_no_change():
    respelled = make.pod_set(count=2, requests={"cpu": "1000m"}, hostNetwork=False, volumes=[])
    respelled["template"]["metadata"] = {"creationTimestamp": None}

    assert edit(reserved(), spec={"podSets": [respelled], "priority": 5, "active": False}) == Verdict()


def test_an_elastic_workload_may_only_shrink():
    elastic = merge(reserved(), {"metadata": {"annotations": {names.ELASTIC: "true"}}})

    assert edit(elastic, spec={"podSets": [make.pod_set(count=1)]}) == Verdict()
    assert fields(edit(elastic, spec={"podSets": [make.pod_set(count=3)]})) == ["spec.podSets[0].count"]


def test_an_admission_is_set_or_cleared_but_not_altered():
    assert edit(waiting(), status=reservation()) == Verdict()
    assert edit(reserved(), status={"conditions": [], "admission": None}) == Verdict()
    assert (
        edit(reserved(), status={"admission": admission(topologyAssignment={"levels": ["a"]})}) == Verdict()
    )
    moved = edit(reserved(), status={"admission": admission(flavors={"cpu": "fixed"})})
    assert fields(moved) == ["status.admission.podSetAssignments[0].flavors.cpu"]


@pytest.mark.parametrize(
    ("status", "field"),
    [
        (reservation() | {"admission": None}, "status.admission"),
        (reservation(name="other"), "status.admission.podSetAssignments[other].name"),
        (
            reservation(resourceUsage={"cpu": "3m"}),
            "status.admission.podSetAssignments[main].resourceUsage[cpu]",
        ),
        ({"reclaimablePods": [{"name": "main", "count": 3}]}, "status.reclaimablePods[main].count"),
        ({"reclaimablePods": [{"name": "other", "count": 1}]}, "status.reclaimablePods[other].name"),
        (check("Ready", name="other"), "status.admissionChecks[c].podSetUpdates[0].name"),
        (
            check("Ready", nodeSelector={"a": "b c"}),
            "status.admissionChecks[c].podSetUpdates[0].nodeSelector[a]",
        ),
    ],
)
def test_a_status_must_agree_with_the_pod_sets(status, field):
    assert fields(edit(waiting(), status=status)) == [field]


def test_a_checks_updates_are_frozen_while_it_is_ready():
    ready = waiting() | {"status": check("Ready", labels={"a": "1"})}

    changed = edit(ready, status=check("Ready", labels={"a": "2"}))
    assert fields(changed) == ["status.admissionChecks[c].podSetUpdates[0].labels.a"]
    assert edit(ready, status=check("Pending")) == Verdict()


def test_a_waiting_workload_may_shrink_below_what_its_status_still_says():
    stale = waiting() | {"status": {"reclaimablePods": [{"name": "main", "count": 2}]}}

    assert edit(stale, spec={"podSets": [make.pod_set(count=1)]}) == Verdict()
