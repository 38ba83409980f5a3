"""Explains pods from their own statuses, as any scheduler and the kubelet leave them."""

from collections import Counter
from collections.abc import Sequence

from msgspec import field

from moorage.kueue.jobs.names import GATE
from moorage.model.explanations import Explanation, Finding, Progress, Topic
from moorage.model.kinds import Kind
from moorage.model.objects import Condition, Named, Object, Wire
from moorage.model.words import counted, listed, span

# Other messages may quote a container's environment or its output.
_SAFE_MESSAGES = ("CreateContainerConfigError",)
_DISRUPTED = ("DisruptionTarget", "True")
_ORDINARY = ("ContainerCreating", "PodInitializing")
_PULLING = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# By the reasons with which the scheduler fails a pod.
_RETRIES = {
    "ApplicationRejected": (
        "Submit it again, to a leaf queue that exists, is large enough, and whose ACL admits its user"
    ),
    "ResourceReservationTimeout": "Submit the application again, with a longer timeout or in the style Soft",
}


class _Detail(Wire, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class _State(Wire, frozen=True):
    waiting: _Detail | None = None
    terminated: _Detail | None = None


class _Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    state: _State = _State()


class _Spec(Wire, frozen=True):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()


class _Status(Wire, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()
    container_statuses: tuple[_Container, ...] = ()


class SeenPod(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = field(default_factory=_Status)

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def awaits_kueue(self) -> bool:
        return not self.ended and Named(GATE) in self.spec.scheduling_gates


POD = Kind("Pod", "v1", "pods", SeenPod)


def explain_pod(pod: SeenPod, now: float) -> Explanation:
    meta, spec = pod.metadata, pod.spec
    state, reason, summary, remedy = verdict(pod)
    age = now - meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0
    text = f"It is {span(age)} old, and its scheduler is {spec.scheduler_name}"
    figures = {
        "phase": pod.status.phase,
        "scheduler": spec.scheduler_name,
        "node": spec.node_name,
        "ageSeconds": max(0, int(age)),
    }
    findings = (Finding(Topic.STATUS, text, (), figures),)
    return Explanation(
        "Pod", meta.namespace, meta.name, state, reason, summary, findings, (remedy,) * bool(remedy)
    )


def verdict(pod: SeenPod) -> tuple[Progress, str, str, str]:
    """Return its state, a word, a line and a remedy, which may be empty."""
    spec, status = pod.spec, pod.status
    containers = (*status.init_container_statuses, *status.container_statuses)
    if pod.ended:
        exits = (
            f"container {each.name} exited with {end.exit_code}" + f" ({end.reason})" * bool(end.reason)
            for each in containers
            if (end := each.state.terminated) and end.exit_code
        )
        why = status.message or ", ".join(exits)
        summary = f"The pod has {status.phase.lower()}" + f": {why}" * bool(why)
        return Progress.ENDED, status.reason or status.phase, summary, _RETRIES.get(status.reason, "")
    if pod.metadata.deletion_timestamp:
        cause = next((it for it in status.conditions if (it.type, it.status) == _DISRUPTED), Condition())
        summary = "The pod is being deleted" + f": {cause.message}" * bool(cause.message)
        return Progress.ENDED, cause.reason or "Terminating", summary, ""
    if spec.scheduling_gates:
        gates = listed(each.name for each in spec.scheduling_gates)
        remedy = f"Have whoever set {gates} take it out of spec.schedulingGates"
        return Progress.WAITING, "SchedulingGated", f"The pod is gated by {gates}", remedy
    if not spec.node_name:
        shown = next((each for each in status.conditions if each.type == "PodScheduled"), None)
        if shown is not None and shown.status == "False" and shown.reason != "SchedulingGated":
            return Progress.WAITING, shown.reason or "Unschedulable", shown.message, ""
        summary = f"Scheduler {spec.scheduler_name} has said nothing about the pod yet"
        return (
            Progress.WAITING,
            "Unseen",
            summary,
            f"See that a scheduler named {spec.scheduler_name} is running",
        )
    for each in containers:
        if (waiting := each.state.waiting) and waiting.reason not in ("", *_ORDINARY):
            summary = f"The pod is on node {spec.node_name}, but container {each.name} is in {waiting.reason}"
            summary += f": {waiting.message}" if waiting.reason in _SAFE_MESSAGES else ""
            return Progress.WAITING, waiting.reason, summary, _mend(pod, each, waiting.reason)
    if status.phase == "Pending":
        summary = f"The pod is on node {spec.node_name}, whose kubelet has yet to start its containers"
        return (
            Progress.WAITING,
            "Starting",
            summary,
            f"Wait, or see its events: {_kubectl(pod, 'describe pod')}",
        )
    return Progress.RUNNING, "Running", f"The pod runs on node {spec.node_name}", ""


def census(pods: Sequence[SeenPod], verdicts: Sequence[tuple[Progress, str]], whole: bool) -> Finding:
    """`whole` is false if more pods exist than were read."""
    states, ways = Counter(state for state, _ in verdicts), Counter(verdicts)
    text = f"{'It has' if whole else 'Of its first'} {counted(len(pods), 'pod')}"
    text += ": " + listed(f"{states[each]:,} {each.lower()}" for each in Progress if states[each])
    lines = [
        f"{counted(n, 'pod')}: {why}" for (state, why), n in ways.items() if state is not Progress.RUNNING
    ]
    figures = {"pods": len(pods), **{each.lower(): states[each] for each in Progress}}
    return Finding(Topic.STATUS, text, tuple(lines) if len(lines) > 1 else (), figures)


def _mend(pod: SeenPod, container: _Container, reason: str) -> str:
    if reason in _PULLING:
        return f"See that the image {container.image} exists, and that the node may pull it"
    if reason == "CrashLoopBackOff":
        return f"See why it exits: {_kubectl(pod, 'logs')} -c {container.name} --previous"
    return f"See its events: {_kubectl(pod, 'describe pod')}"


def _kubectl(pod: SeenPod, verb: str) -> str:
    return f"kubectl -n {pod.metadata.namespace} {verb} {pod.metadata.name}"
