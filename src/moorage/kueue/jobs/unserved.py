"""What a job may ask for that we do not do. Each gets a warning."""

from collections.abc import Iterator

from moorage.kueue.jobs import names
from moorage.model.kueue import GATED_BY
from moorage.model.objects import Metadata

UNMANAGED_NAMESPACE = "It is not queued, because managedJobsNamespaceSelector leaves out its namespace"
EXISTING_CLUSTER = "It is not queued, because it runs on a RayCluster that already exists"


def is_prebuilt(job: Metadata) -> bool:
    return names.PREBUILT in job.labels or names.PREBUILT in job.annotations


def refusal(job: Metadata, managed_by: str = "") -> str | None:
    """Why it gets no Workload from us."""
    if managed_by == names.MULTIKUEUE:
        return "MultiKueue is not served, so this job will not start: create it without managedBy"
    if is_prebuilt(job):
        return f"Prebuilt Workloads are not served, so it will not start: remove {names.PREBUILT}"
    if job.annotations.get(GATED_BY):
        return f"It gets no Workload until {GATED_BY} is removed"
    return None


def caveats(job: Metadata) -> Iterator[str]:
    """How it is served differently from what it asks."""
    if job.annotations.get(names.ELASTIC) == "true":
        yield "Elastic jobs are not served: a change of size stops the job and queues it again"
    if job.annotations.get(names.FAST_ADMISSION) == "true":
        yield "Fast admission is not served: the group is queued once all its pods exist"
