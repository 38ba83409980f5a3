"""What the rules read besides a job and its Workload."""

from moorage.kueue.jobs import names
from moorage.kueue.jobs.plans import CANNOT_COMPOSE, BlockedError
from moorage.kueue.settings import Settings
from moorage.model.kueue import PriorityClassRef, ResourceFlavor
from moorage.model.objects import Metadata
from moorage.model.priority import MissingClassError, Priorities
from moorage.model.selectors import matches, requirements_of


class Surroundings:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.started: float | None = None
        self.flavors: dict[str, ResourceFlavor] = {}
        self.priorities = Priorities()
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
        label = job.labels.get(names.PRIORITY_CLASS)
        try:
            return self.priorities.of(label, pod_class)
        except MissingClassError as error:
            raise BlockedError(
                "WorkloadPriorityClassNotFound" if label else CANNOT_COMPOSE, str(error)
            ) from None


def created(metadata: Metadata) -> float:
    return metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0
