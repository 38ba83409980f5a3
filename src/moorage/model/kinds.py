"""The kinds of object we watch or write, and where the API server keeps them."""

from msgspec import Struct

from moorage.model.objects import (
    ConfigMap,
    DisruptionBudget,
    LimitRange,
    Namespace,
    Node,
    Object,
    Pod,
    PriorityClass,
    RuntimeClass,
)


class Kind(Struct, frozen=True):
    name: str
    api_version: str
    plural: str
    struct: type[Object] = Object

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """Return the URL path of one object or, without a name, of the collection."""
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace else ""
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, name, subresource)))


CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps", ConfigMap)
DISRUPTION_BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", DisruptionBudget)
EVENT = Kind("Event", "events.k8s.io/v1", "events")
LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases")
LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges", LimitRange)
NAMESPACE = Kind("Namespace", "v1", "namespaces", Namespace)
NODE = Kind("Node", "v1", "nodes", Node)
POD = Kind("Pod", "v1", "pods", Pod)
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", PriorityClass)
RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", RuntimeClass)
