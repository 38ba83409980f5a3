"""A Workload's priority, from its job's label or else from its pods' class."""

from moorage.model.kueue import PriorityClassRef, WorkloadPriorityClass
from moorage.model.objects import PriorityClass


class MissingClassError(LookupError):
    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"{kind} {name} does not exist")


class Priorities:
    def __init__(self) -> None:
        self.workload_classes: dict[str, WorkloadPriorityClass] = {}
        self.pod_classes: dict[str, PriorityClass] = {}

    def of(self, label: str | None, pod_class: str) -> tuple[int, PriorityClassRef | None]:
        if label:
            if label not in self.workload_classes:
                raise MissingClassError("WorkloadPriorityClass", label)
            ref = PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", label)
            return self.workload_classes[label].value, ref
        defaults = ((it.value, name) for name, it in self.pod_classes.items() if it.global_default)
        name = pod_class or min(defaults, default=(0, ""))[1]
        if not name:
            return 0, None
        if name not in self.pod_classes:
            raise MissingClassError("PriorityClass", name)
        return self.pod_classes[name].value, PriorityClassRef("scheduling.k8s.io", "PriorityClass", name)
