"""What the rules read besides a job and its Workload."""

from moorage.kueue.jobs import names
from moorage.kueue.jobs.plans import CANNOT_COMPOSE, BlockedError
from moorage.kueue.settings import Settings
from moorage.model.kueue import PriorityClassRef, ResourceFlavor, WorkloadPriorityClass
from moorage.model.objects import Metadata, PriorityClass
from moorage.model.selectors import matches, requirements_of


class Surroundings:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.started: float | None = None
        self.flavors: dict[str, ResourceFlavor] = {}
        self.workload_classes: dict[str, WorkloadPriorityClass] = {}
        self.pod_classes: dict[str, PriorityClass] = {}
        self.namespaces: dict[str, dict[str, str]] = {}
        # By namespace, when its LocalQueue named `default` was created.
        self.default_queues: dict[str, float] = {}

    def is_new(self, job: Metadata) -> bool:
        """Whether it was created since we started. Timestamps have whole seconds."""
        return self.started is not None and created(job) >= int(self.started)

    def manages(self, namespace: str) -> bool | None:
        """None if the watch has yet to show the namespace."""
        selector = self.settings.managed_namespaces
        if selector is None:
            return namespace not in ("kube-system", self.settings.namespace)
        labels = self.namespaces.get(namespace)
        return None if labels is None else matches(labels, requirements_of(selector))

    def queue_of(self, job: Metadata) -> str | None:
        """None if it does not ask to be queued. Empty if it must be, but names no queue."""
        if label := job.labels.get(names.QUEUE):
            return label
        since = self.default_queues.get(job.namespace)
        if since is not None and since <= created(job) and self.is_new(job):
            return names.DEFAULT_QUEUE
        return "" if self.settings.manage_jobs_without_queue_name else None

    def priority(self, job: Metadata, pod_class: str) -> tuple[int, PriorityClassRef | None]:
        if name := job.labels.get(names.PRIORITY_CLASS):
            if name not in self.workload_classes:
                message = f"WorkloadPriorityClass {name} does not exist"
                raise BlockedError("WorkloadPriorityClassNotFound", message)
            ref = PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", name)
            return self.workload_classes[name].value, ref
        defaults = ((it.value, name) for name, it in self.pod_classes.items() if it.global_default)
        name = pod_class or min(defaults, default=(0, ""))[1]
        if not name:
            return 0, None
        if name not in self.pod_classes:
            raise BlockedError(CANNOT_COMPOSE, f"PriorityClass {name} does not exist")
        return self.pod_classes[name].value, PriorityClassRef("scheduling.k8s.io", "PriorityClass", name)


def created(metadata: Metadata) -> float:
    return metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0
