"""Our own CustomResourceDefinitions for Kueue's API, generated from the model's types."""

from moorage.kueue.crds.limits import LIMITS, REQUIRED
from moorage.kueue.crds.outlines import OUTLINES
from moorage.kueue.crds.rules import RULES
from moorage.model import kueue
from moorage.model.commands import Json
from moorage.model.crds import Refinements, column, definition, schema_of
from moorage.model.kinds import Kind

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
_COLUMNS = {
    kueue.CLUSTER_QUEUE: [
        column("Cohort", ".spec.cohortName"),
        column("Strategy", ".spec.queueingStrategy", wide=True),
        column("Pending Workloads", ".status.pendingWorkloads", "integer"),
        column("Admitted Workloads", ".status.admittedWorkloads", "integer", wide=True),
    ],
    kueue.LOCAL_QUEUE: [
        column("ClusterQueue", ".spec.clusterQueue"),
        column("Pending Workloads", ".status.pendingWorkloads", "integer"),
        column("Admitted Workloads", ".status.admittedWorkloads", "integer"),
    ],
    kueue.WORKLOAD: [
        column("Queue", ".spec.queueName"),
        column("Reserved in", ".status.admission.clusterQueue"),
        column("Admitted", ".status.conditions[?(@.type=='Admitted')].status"),
        column("Finished", ".status.conditions[?(@.type=='Finished')].status"),
        column("Age", ".metadata.creationTimestamp", "date"),
    ],
    kueue.WORKLOAD_PRIORITY_CLASS: [column("Value", ".value", "integer")],
}


def definitions() -> list[Json]:
    return [_definition(kind) for kind in kueue.KINDS]


def _definition(kind: Kind) -> Json:
    name = kind.api_version.partition("/")[2]
    schema = schema_of(kind.struct, Refinements(LIMITS, REQUIRED, OUTLINES, RULES))
    version: Json = {"name": name, "served": True, "storage": True}
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if kind in _COLUMNS:
        version["additionalPrinterColumns"] = _COLUMNS[kind]
    if kind is kueue.WORKLOAD:
        version["selectableFields"] = [{"jsonPath": ".status.admission.clusterQueue"}]
    version["schema"] = {"openAPIV3Schema": schema}
    return definition(kind, [version], _SHORT_NAMES[kind], namespaced=kind in _NAMESPACED)
