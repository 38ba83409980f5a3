"""What a Workload can ask for that Moorage does not serve."""

from moorage.model.kueue import GROUP, Workload

# A job's controller also puts its index labels into `topologyRequest`, and they ask for nothing.
_TOPOLOGY = (
    "required",
    "preferred",
    "unconstrained",
    "podSetSliceRequiredTopology",
    "podsetSliceRequiredTopologyConstraints",
)


def asks_for_topology(workload: Workload) -> bool:
    requests = (each.topology_request for each in workload.spec.pod_sets)
    return any(request.get(key) for request in requests if request for key in _TOPOLOGY)


def unserved(workload: Workload) -> list[str]:
    """Name each thing, and what happens instead."""
    found, pod_sets = [], workload.spec.pod_sets
    if asks_for_topology(workload):
        found.append("topology-aware scheduling, so it waits")
    if any((each.topology_request or {}).get("podSetGroupName") for each in pod_sets):
        found.append("pod set groups, so each pod set gets its own flavors")
    if any(each.min_count is not None and each.min_count < each.count for each in pod_sets):
        found.append("partial admission, so it is admitted whole or not at all")
    if workload.metadata.annotations.get(f"{GROUP}/elastic-job") == "true":
        found.append("elastic workloads, so it keeps the size that it is admitted with")
    specs = (each.template.get("spec") for each in pod_sets)
    if any(isinstance(spec, dict) and spec.get("resourceClaims") for spec in specs):
        found.append("quota for resource claims, so their devices are not counted")
    return found
