"""Our own CustomResourceDefinitions for Kueue's API, generated from the model's types."""

from moorage.kueue.crds.schema import schema_of
from moorage.model import kueue
from moorage.model.commands import Json
from moorage.model.kinds import Kind

CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")

_NAMESPACED = (kueue.LOCAL_QUEUE, kueue.WORKLOAD)
_SHORT_NAMES = {
    kueue.ADMISSION_CHECK: ["ac"],
    kueue.CLUSTER_QUEUE: ["cq"],
    kueue.COHORT: ["co"],
    kueue.LOCAL_QUEUE: ["queue", "queues", "lq"],
    kueue.RESOURCE_FLAVOR: ["flavor", "flavors", "rf"],
    kueue.WORKLOAD: ["kwl", "kueueworkload", "kueueworkloads"],
    kueue.WORKLOAD_PRIORITY_CLASS: ["wpc"],
}


def _column(name: str, path: str, type_: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "jsonPath": path, "type": type_, **({"priority": 1} if wide else {})}


_COLUMNS = {
    kueue.CLUSTER_QUEUE: [
        _column("Cohort", ".spec.cohortName"),
        _column("Strategy", ".spec.queueingStrategy", wide=True),
        _column("Pending Workloads", ".status.pendingWorkloads", "integer"),
        _column("Admitted Workloads", ".status.admittedWorkloads", "integer", wide=True),
    ],
    kueue.LOCAL_QUEUE: [
        _column("ClusterQueue", ".spec.clusterQueue"),
        _column("Pending Workloads", ".status.pendingWorkloads", "integer"),
        _column("Admitted Workloads", ".status.admittedWorkloads", "integer"),
    ],
    kueue.WORKLOAD: [
        _column("Queue", ".spec.queueName"),
        _column("Reserved in", ".status.admission.clusterQueue"),
        _column("Admitted", ".status.conditions[?(@.type=='Admitted')].status"),
        _column("Finished", ".status.conditions[?(@.type=='Finished')].status"),
        _column("Age", ".metadata.creationTimestamp", "date"),
    ],
    kueue.WORKLOAD_PRIORITY_CLASS: [_column("Value", ".value", "integer")],
}


def definitions() -> list[Json]:
    return [_definition(kind) for kind in kueue.KINDS]


def _definition(kind: Kind) -> Json:
    group, _, name = kind.api_version.partition("/")
    schema = schema_of(kind.struct)
    version: Json = {"name": name, "served": True, "storage": True}
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if kind in _COLUMNS:
        version["additionalPrinterColumns"] = _COLUMNS[kind]
    if kind is kueue.WORKLOAD:
        version["selectableFields"] = [{"jsonPath": ".status.admission.clusterQueue"}]
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": f"{kind.plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced" if kind in _NAMESPACED else "Cluster",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": _SHORT_NAMES[kind],
            },
            "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
        },
    }
