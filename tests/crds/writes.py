"""Sequences of writes, of which the API server takes all, or all but the last."""

from moorage.lab import kueue_manifests as make

TIME = "2026-01-01T00:00:00Z"


def condition(name, status="True", reason="Because"):
    return {"type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": TIME}


def spec(**fields):
    return {"spec": fields}


def status(**fields):
    return {"status": fields}


def check(**fields):
    return status(
        admissionChecks=[{"name": "c", "state": "Ready", "message": "", "lastTransitionTime": TIME} | fields]
    )


def workload(*pod_sets, **fields):
    return make.workload("x", "q", *pod_sets, **fields)


def queue(*groups, **fields):
    return make.cluster_queue("x", *groups, **fields)


def tolerating(**toleration):
    return make.flavor("x", tolerations=[toleration])


def pod_set(**fields):
    return workload(make.pod_set() | fields)


def assigned(**fields):
    return status(admission={"clusterQueue": "q", "podSetAssignments": [fields]})


ADMISSION = assigned(flavors={"cpu": "default"}, resourceUsage={"cpu": "1"})["status"]["admission"]
RESERVE = status(admission=ADMISSION, conditions=[condition("QuotaReserved")])
ADMIT = status(admission=ADMISSION, conditions=[condition("QuotaReserved"), condition("Admitted")])
RELEASE = status(admission=None, conditions=[condition("QuotaReserved", "False")])
OWN_CLASS = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "a"}
POD_CLASS = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "a"}
WITH_OWN_CLASS = workload(priority=1, priorityClassRef=OWN_CLASS)
WITH_POD_CLASS = workload(priority=1, priorityClassRef=POD_CLASS)
ON_TOPOLOGY = make.flavor("x", topologyName="t", nodeLabels={"a": "b"})
BORROW = {"borrowWithinCohort": {"policy": "LowerPriority"}}
PREFER = {"preference": "PreemptionOverBorrowing"}
CPU = make.group(default={"cpu": 1})
USAGE = [{"name": "default", "resources": [{"name": "cpu", "total": "1500m"}]}]
SLICE = {"domainCount": 1, "podCounts": {"universal": 1}, "valuesPerLevel": [{"universal": "a"}]}

ACCEPTED = {
    "a bare flavor": [make.flavor("x")],
    "a taint": [make.flavor("x", nodeTaints=[{"key": "a", "effect": "NoSchedule"}])],
    "tolerating all": [tolerating(operator="Exists")],
    "tolerating for a time": [tolerating(key="a", value="b", effect="NoExecute", tolerationSeconds=2**40)],
    "gaining a topology": [make.flavor("x", nodeLabels={"a": "b"}), spec(topologyName="t")],
    "an empty queue": [queue()],
    "limits in a cohort": [queue(cpu=("1.5", "2k", "1e3"), cohort="c", fairSharing={})],
    "borrowing with reclaim": [queue(preemption=BORROW | {"reclaimWithinCohort": "Any"})],
    "a preference": [queue(flavorFungibility=PREFER | {"whenCanBorrow": "TryNextFlavor"})],
    "a queue's status": [queue(), status(flavorsUsage=USAGE, fairSharing={"weightedShare": 2**63 - 1})],
    "a cohort": [make.cohort("x", cpu=(1, 1, 1), parent="p"), status(fairSharing={"weightedShare": 0})],
    "holding a local queue": [make.local_queue("x"), spec(stopPolicy="Hold"), status(flavorsUsage=USAGE)],
    "an active check": [make.admission_check("x"), status(conditions=[condition("Active")])],
    "a priority class": [make.priority_class("x", -5), {"value": 6}],
    "a pod set's defaults": [workload({"template": make.pod_set()["template"]})],
    "no pods": [pod_set(count=0)],
    "a new queue while waiting": [workload(), spec(queueName="other")],
    "a new queue after release": [workload(), ADMIT, RELEASE, spec(queueName="other")],
    "a new class while waiting": [WITH_POD_CLASS, spec(priorityClassRef=OWN_CLASS)],
    "another of Kueue's classes": [WITH_OWN_CLASS, ADMIT, spec(priority=2, priorityClassRef={"name": "b"})],
    "a time limit while only reserved": [workload(), RESERVE, spec(maximumExecutionTimeSeconds=5)],
    "deactivation": [WITH_POD_CLASS, ADMIT, spec(active=False)],
    "new pod sets while reserved": [workload(), RESERVE, spec(podSets=[make.pod_set(count=3)])],
    "a reservation with no admission": [workload(), status(conditions=[condition("QuotaReserved")])],
    "a check's updates": [workload(), check(podSetUpdates=[{"name": "main", "labels": {"a": "b"}}])],
    "an eviction with no cause": [
        workload(),
        status(schedulingStats={"evictions": [{"reason": "Preempted", "underlyingCause": "", "count": 1}]}),
    ],
    "leaving a cluster": [workload(), status(clusterName="a"), status(clusterName=None)],
    "a topology": [workload(), assigned(topologyAssignment={"levels": ["a"], "slices": [SLICE]})],
}

REFUSED = {
    "nine node labels": [make.flavor("x", nodeLabels=dict.fromkeys("abcdefghi", "x"))],
    "an unknown taint effect": [make.flavor("x", nodeTaints=[{"key": "a", "effect": "Never"}])],
    "a taint with no key": [make.flavor("x", nodeTaints=[{"effect": "NoSchedule"}])],
    "a toleration with no key": [tolerating(value="b")],
    "Exists with a value": [tolerating(key="a", operator="Exists", value="b")],
    "an unknown operator": [tolerating(key="a", operator="In")],
    "an unknown effect": [tolerating(key="a", effect="Never")],
    "seconds without NoExecute": [tolerating(key="a", tolerationSeconds=1)],
    "a topology with no label": [make.flavor("x", topologyName="t")],
    "another topology": [ON_TOPOLOGY, spec(topologyName="u")],
    "losing the topology": [ON_TOPOLOGY, spec(topologyName=None)],
    "a quota that is no quantity": [queue(cpu="4 cores")],
    "a fraction as a number": [queue(fairSharing={"weight": 0.5})],
    "borrowing with no cohort": [queue(cpu=(1, 1, None))],
    "a resource left out": [queue(CPU | {"coveredResources": ["cpu", "memory"]})],
    "a flavor twice": [queue(CPU | {"flavors": CPU["flavors"] * 2})],
    "a group with no flavor": [queue(CPU | {"flavors": []})],
    "17 groups": [queue(*[CPU] * 17)],
    "a bad cohort name": [queue(cohort="Team")],
    "an unknown strategy": [queue(queueingStrategy="LIFO")],
    "borrowing without reclaim": [queue(preemption=BORROW)],
    "a preference that never applies": [queue(flavorFungibility=PREFER)],
    "a selector with no operator": [queue(namespaceSelector={"matchExpressions": [{"key": "a"}]})],
    "a strategy with no checks": [queue(admissionChecksStrategy={"admissionChecks": []})],
    "an empty concurrency policy": [queue(concurrentAdmissionPolicy={})],
    "a reason with a space": [queue(), status(conditions=[condition("Active", reason="Not ready")])],
    "a condition twice": [queue(), status(conditions=[condition("Active")] * 2)],
    "a cohort's resource left out": [make.cohort("x", CPU | {"coveredResources": ["cpu", "memory"]})],
    "another cluster queue": [make.local_queue("x"), spec(clusterQueue="other")],
    "another controller": [make.admission_check("x"), spec(controllerName="other")],
    "half of the parameters": [make.admission_check("x"), spec(parameters={"name": "a"})],
    "a class with no value": [make.priority_class("x", 1), {"value": None}],
    "a value as text": [make.priority_class("x", "high")],
    "no pod sets": [workload(podSets=[])],
    "19 pod sets": [workload(*(make.pod_set(f"s{number}") for number in range(19)))],
    "a pod set twice": [workload(make.pod_set(), make.pod_set())],
    "a bad pod set name": [pod_set(name="a.b")],
    "a negative count": [pod_set(count=-1)],
    "a minimum above the count": [pod_set(minCount=2)],
    "a pod with no containers": [pod_set(template={"spec": {}})],
    "a container twice": [pod_set(template={"spec": {"containers": [{"name": "a"}] * 2}})],
    "a request that is no quantity": [workload(cpu="lots")],
    "an empty slice": [pod_set(topologyRequest={"podSetSliceSize": 0})],
    "no time to run": [workload(maximumExecutionTimeSeconds=0)],
    "a class with no priority": [workload(priorityClassRef=OWN_CLASS)],
    "Kueue's kind in another group": [WITH_OWN_CLASS, spec(priorityClassRef={"group": POD_CLASS["group"]})],
    "another kind in Kueue's group": [WITH_OWN_CLASS, spec(priorityClassRef={"kind": POD_CLASS["kind"]})],
    "too few assignments": [workload(make.pod_set(), make.pod_set("more")), RESERVE],
    "a new queue while reserved": [workload(), RESERVE, spec(queueName="other")],
    "no queue while reserved": [workload(), RESERVE, spec(queueName=None)],
    "gaining a class": [workload(), RESERVE, spec(priority=1, priorityClassRef=OWN_CLASS)],
    "losing a class": [WITH_OWN_CLASS, RESERVE, spec(priorityClassRef=None)],
    "another kind of class": [WITH_OWN_CLASS, RESERVE, spec(priorityClassRef=POD_CLASS)],
    "another pod class": [WITH_POD_CLASS, RESERVE, spec(priorityClassRef={"name": "b"})],
    "a time limit while admitted": [workload(), ADMIT, spec(maximumExecutionTimeSeconds=5)],
    "an unknown state": [workload(), check(state="Done")],
    "a check's bad toleration": [workload(), check(podSetUpdates=[{"name": "main", "tolerations": [{}]}])],
    "a bad time": [workload(), status(requeueState={"requeueAt": "soon"})],
    "negative reclaimable pods": [workload(), status(reclaimablePods=[{"name": "main", "count": -1}])],
    "another cluster": [workload(), status(clusterName="a"), status(clusterName="b")],
    "a cluster and nominees": [workload(), status(), status(clusterName="a", nominatedClusterNames=["b"])],
    "a level left out": [workload(), assigned(topologyAssignment={"levels": ["a", "b"], "slices": [SLICE]})],
}
