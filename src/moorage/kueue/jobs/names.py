"""Kueue's labels and annotations, and the names of its Workloads."""

from hashlib import sha1

from moorage.model.kinds import Kind
from moorage.model.kueue import GROUP, MAX_SECONDS_LABEL, PRIORITY_LABEL, QUEUE_LABEL
from moorage.model.objects import Metadata

QUEUE = QUEUE_LABEL
PRIORITY_CLASS = PRIORITY_LABEL
MAX_SECONDS = MAX_SECONDS_LABEL
JOB_UID = f"{GROUP}/job-uid"
MIN_PARALLELISM = f"{GROUP}/job-min-parallelism"
PREBUILT = f"{GROUP}/prebuilt-workload-name"
ELASTIC = f"{GROUP}/elastic-job"
MULTIKUEUE = f"{GROUP}/multikueue"
MULTIKUEUE_ORIGIN = f"{GROUP}/multikueue-origin"

# On the templates of a started job.
POD_SET = f"{GROUP}/podset"
LOCAL_QUEUE = f"{GROUP}/local-queue-name"
CLUSTER_QUEUE = f"{GROUP}/cluster-queue-name"
WORKLOAD = f"{GROUP}/workload"

GATE = f"{GROUP}/admission"
# A label and a finalizer.
MANAGED = f"{GROUP}/managed"
POD_GROUP = f"{GROUP}/pod-group-name"
TOTAL_COUNT = f"{GROUP}/pod-group-total-count"
FAST_ADMISSION = f"{GROUP}/pod-group-fast-admission"
SERVING = f"{GROUP}/pod-group-serving"
RETRIABLE = f"{GROUP}/retriable-in-group"
ROLE = f"{GROUP}/role-hash"
IS_GROUP = f"{GROUP}/is-group-workload"

# Ours: the reservation that a job was last stopped for.
STOPPED_FOR = "moorage.io/stopped-for"
# Ours: what the last start added to each template, for when the Workload is lost.
PLACED = "moorage.io/placed"
# Ours, on a pod group's Workload: the pods that have succeeded, as `role/hash of the UID`.
SUCCEEDED = "moorage.io/succeeded"

DEFAULT_QUEUE = "default"
_MAX_PREFIX = 247


def api_group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def workload_name(kind: Kind, job: Metadata) -> str:
    """The name that Kueue would choose, so that even side by side the two make one Workload."""
    identity = "\n".join((kind.name, api_group(kind.api_version), job.name, job.uid))
    prefix = f"{kind.name.lower()}-{job.name}"[:_MAX_PREFIX].rstrip(".")
    return f"{prefix}-{sha1(identity.encode(), usedforsecurity=False).hexdigest()[:5]}"


def group_key(namespace: str, name: str) -> str:
    """A pod group has no UID to go by."""
    return f"{namespace}/{name}"
