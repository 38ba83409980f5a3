"""Explains a Job that has no Workload, as far as its own fields go."""

from msgspec import field

from moorage.model.explanations import Explanation, Progress
from moorage.model.kinds import Kind
from moorage.model.kueue import QUEUE_LABEL
from moorage.model.objects import Condition, Object, Wire


class _Spec(Wire, frozen=True):
    suspend: bool = False


class _Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class SeenJob(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = field(default_factory=_Status)


JOB = Kind("Job", "batch/v1", "jobs", SeenJob)


def explain_job(namespace: str, name: str, job: SeenJob | None, *, has_pods: bool) -> Explanation:
    """`job` is None if only its pods could be read. One that is `Running` is for those to explain."""

    def says(state: Progress, reason: str, summary: str, *remedies: str) -> Explanation:
        return Explanation(JOB.name, namespace, name, state, reason, summary, (), remedies)

    for each in job.status.conditions if job else ():
        if (each.type, each.status) == ("Complete", "True"):
            return says(Progress.ENDED, each.type, "The Job is complete")
        if (each.type, each.status) == ("Failed", "True"):
            summary = "The Job has failed" + f": {each.message}" * bool(each.message)
            return says(Progress.ENDED, each.reason or each.type, summary)
    if job and job.spec.suspend:
        if queue := job.metadata.labels.get(QUEUE_LABEL):
            summary = (
                f"It is suspended until LocalQueue {queue} admits it, but it has no Workload to wait there"
            )
            remedy = "See that `moorage run kueue` is running, and then the Job's events"
            return says(Progress.WAITING, "NoWorkload", summary, remedy)
        remedy = f"Set its spec.suspend to false, or label it with a LocalQueue as {QUEUE_LABEL}"
        return says(Progress.WAITING, "Suspended", "The Job is suspended, and in no queue of Kueue's", remedy)
    if not has_pods:
        remedy = f"See whether something refuses its pods: kubectl -n {namespace} describe job {name}"
        return says(Progress.WAITING, "NoPods", "The Job has no pods", remedy)
    return says(Progress.RUNNING, "Running", "Every pod of the Job runs or has ended")
