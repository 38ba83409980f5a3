"""The table of the kinds of job that can be suspended, and how each one is read."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from moorage.kueue.jobs.documents import Document, true_condition
from moorage.kueue.settings import Settings
from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.kueue import PodTemplate
from moorage.model.paths import Path, dig


class Slot(Struct, frozen=True):
    """One pod set of a job, and where in the job's spec its template is."""

    name: str
    path: Path
    template: PodTemplate
    count: int
    # Pods that will not run again.
    done: int = 0
    # Containers that the job's operator adds to each pod.
    sidecars: tuple[Json, ...] = ()


class Ending(Struct, frozen=True):
    reason: str
    message: str


class Framework(Struct, frozen=True):
    # As `integrations.frameworks` names it.
    name: str
    kind: Kind
    slots: Callable[[Document], list[Slot]]
    ending: Callable[[Document], Ending | None]
    ready: Callable[[Document], bool]
    # Whether it still has pods.
    active: Callable[[Document], bool]
    # The part of the spec that has `suspend` and `managedBy`.
    policy: Path = ()
    # Whether `status.startTime` freezes the templates.
    frozen_by_start: bool = False


def _by_conditions(success: str, job: Document) -> Ending | None:
    for name, reason in ((success, "Succeeded"), ("Failed", "Failed")):
        if condition := true_condition(job, name):
            return Ending(reason, str(condition.get("message") or ""))
    return None


def _count(source: Json, *fields: str) -> int:
    return sum(int(source.get(field) or 0) for field in fields)


def _width(spec: Json) -> int:
    parallelism = int(dig(spec, "parallelism", default=1))
    return min(parallelism, int(dig(spec, "completions", default=parallelism)))


def _job_slots(job: Document) -> list[Slot]:
    count = _width(job.spec)
    left = dig(job.spec, "completions", default=count) - _count(job.status, "succeeded")
    done = max(0, count - max(left, _count(job.status, "active")))
    return [Slot("main", ("template",), job.spec["template"], count, done)]


def _job_ready(job: Document) -> bool:
    uncounted = len(dig(job.status, "uncountedTerminatedPods", "succeeded", default=()))
    return _count(job.status, "ready", "succeeded") + uncounted >= _width(job.spec)


def _replicated(job: Document) -> list[Json]:
    return job.status.get("replicatedJobsStatus") or []


def _jobset_slots(job: Document) -> list[Slot]:
    statuses = {each["name"]: each for each in _replicated(job)}
    # A restart runs the finished replicas again, by when their quota would be someone else's.
    policy = job.spec.get("failurePolicy") or {}
    may_restart = policy.get("maxRestarts") or policy.get("rules")
    slots = []
    for index, each in enumerate(job.spec["replicatedJobs"]):
        spec, replicas = each["template"]["spec"], int(dig(each, "replicas", default=1))
        status, width = statuses.get(each["name"], {}), _width(spec)
        done = 0 if may_restart else min(_count(status, "succeeded"), replicas - _count(status, "active"))
        path = ("replicatedJobs", index, "template", "spec", "template")
        slots.append(Slot(each["name"].lower(), path, spec["template"], replicas * width, done * width))
    return slots


def _jobset_ready(job: Document) -> bool:
    wanted = sum(int(dig(each, "replicas", default=1)) for each in job.spec["replicatedJobs"])
    return sum(_count(each, "ready", "succeeded") for each in _replicated(job)) >= wanted


def _replica_slots(field: str, roles: tuple[str, ...], job: Document) -> list[Slot]:
    specs = job.spec[field]
    return [
        Slot(role.lower(), (field, role, "template"), spec["template"], int(dig(spec, "replicas", default=1)))
        for role in (*roles, *sorted(specs.keys() - set(roles)))
        if (spec := specs.get(role))
    ]


def _replicas_active(job: Document) -> bool:
    return any(each.get("active") for each in (job.status.get("replicaStatuses") or {}).values())


def _is_running(job: Document) -> bool:
    return true_condition(job, "Running") is not None


# KubeRay's defaults for the containers that it adds.
_AUTOSCALER = {"cpu": "500m", "memory": "512Mi"}
_SUBMITTER = {
    "name": "ray-job-submitter",
    "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
}
RAY_SUBMITTER = "submitter"


def _ray_slots(spec: Json, at: Path = (), sidecars: tuple[Json, ...] = ()) -> list[Slot]:
    if spec.get("enableInTreeAutoscaling"):
        default = {"requests": _AUTOSCALER, "limits": _AUTOSCALER}
        resources = dig(spec, "autoscalerOptions", "resources", default=default)
        sidecars = ({"name": "autoscaler", "resources": resources}, *sidecars)
    head = spec["headGroupSpec"]["template"]
    slots = [Slot("head", (*at, "headGroupSpec", "template"), head, 1, sidecars=sidecars)]
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        count = int(dig(group, "replicas", default=1)) * max(1, _count(group, "numOfHosts"))
        path = (*at, "workerGroupSpecs", index, "template")
        slots.append(Slot(group["groupName"].lower(), path, group["template"], count))
    return slots


def _rayjob_slots(job: Document) -> list[Slot]:
    mode = job.spec.get("submissionMode") or "K8sJobMode"
    sidecars = (_SUBMITTER,) if mode == "SidecarMode" else ()
    slots = _ray_slots(job.spec["rayClusterSpec"], ("rayClusterSpec",), sidecars)
    if mode == "K8sJobMode":
        image = slots[0].template["spec"]["containers"][0].get("image", "")
        default = {"spec": {"restartPolicy": "Never", "containers": [{**_SUBMITTER, "image": image}]}}
        template = job.spec.get("submitterPodTemplate") or default
        slots.append(Slot(RAY_SUBMITTER, ("submitterPodTemplate",), template, 1))
    return slots


def _rayjob_ending(job: Document) -> Ending | None:
    if job.status.get("jobDeploymentStatus") not in ("Complete", "Failed", "ValidationFailed"):
        return None
    reason = "Succeeded" if job.status.get("jobStatus") == "SUCCEEDED" else "Failed"
    return Ending(reason, str(job.status.get("message") or ""))


def _kind(name: str, api_version: str) -> Kind:
    return Kind(name, api_version, f"{name.lower()}s", Document)


JOB = _kind("Job", "batch/v1")
POD = _kind("Pod", "v1")
POD_FRAMEWORK = "pod"

FRAMEWORKS = (
    Framework(
        "batch/job",
        JOB,
        _job_slots,
        partial(_by_conditions, "Complete"),
        _job_ready,
        active=lambda job: _count(job.status, "active", "terminating") > 0,
        frozen_by_start=True,
    ),
    Framework(
        "jobset.x-k8s.io/jobset",
        _kind("JobSet", "jobset.x-k8s.io/v1alpha2"),
        _jobset_slots,
        partial(_by_conditions, "Completed"),
        _jobset_ready,
        active=lambda job: any(each.get("active") for each in _replicated(job)),
    ),
    Framework(
        "ray.io/rayjob",
        _kind("RayJob", "ray.io/v1"),
        _rayjob_slots,
        _rayjob_ending,
        ready=lambda job: dig(job.status, "rayClusterStatus", "state") == "ready",
        active=lambda job: job.status.get("jobDeploymentStatus") not in (None, "", "Suspended"),
    ),
    Framework(
        "ray.io/raycluster",
        _kind("RayCluster", "ray.io/v1"),
        slots=lambda job: _ray_slots(job.spec),
        ending=lambda job: None,
        ready=lambda job: job.status.get("state") == "ready",
        active=lambda job: (
            job.status.get("state") == "ready" or true_condition(job, "RayClusterSuspending") is not None
        ),
    ),
    Framework(
        "kubeflow.org/mpijob",
        _kind("MPIJob", "kubeflow.org/v2beta1"),
        partial(_replica_slots, "mpiReplicaSpecs", ("Launcher", "Worker")),
        partial(_by_conditions, "Succeeded"),
        _is_running,
        _replicas_active,
        policy=("runPolicy",),
    ),
    Framework(
        "kubeflow.org/pytorchjob",
        _kind("PyTorchJob", "kubeflow.org/v1"),
        partial(_replica_slots, "pytorchReplicaSpecs", ("Master", "Worker")),
        partial(_by_conditions, "Succeeded"),
        _is_running,
        _replicas_active,
        policy=("runPolicy",),
    ),
)

# Kueue's other integrations. Their labelled objects are watched only to say that they are not served.
UNSERVED = {
    framework: Kind(name, api_version, f"{name.lower()}s")
    for framework, name, api_version in (
        ("deployment", "Deployment", "apps/v1"),
        ("statefulset", "StatefulSet", "apps/v1"),
        ("leaderworkerset.x-k8s.io/leaderworkerset", "LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1"),
        ("workload.codeflare.dev/appwrapper", "AppWrapper", "workload.codeflare.dev/v1beta2"),
        ("kubeflow.org/jaxjob", "JAXJob", "kubeflow.org/v1"),
        ("kubeflow.org/paddlejob", "PaddleJob", "kubeflow.org/v1"),
        ("kubeflow.org/tfjob", "TFJob", "kubeflow.org/v1"),
        ("kubeflow.org/xgboostjob", "XGBoostJob", "kubeflow.org/v1"),
        ("trainer.kubeflow.org/trainjob", "TrainJob", "trainer.kubeflow.org/v1alpha1"),
        ("ray.io/rayservice", "RayService", "ray.io/v1"),
        ("sparkoperator.k8s.io/sparkapplication", "SparkApplication", "sparkoperator.k8s.io/v1beta2"),
    )
}
# Kueue serves these through their pods, and turns that integration on for them.
_THROUGH_PODS = ("deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset")


def is_on(name: str, settings: Settings) -> bool:
    return settings.frameworks is None or name in settings.frameworks


def served_frameworks(settings: Settings) -> list[Framework]:
    return [each for each in FRAMEWORKS if is_on(each.name, settings)]


def serves_pods(settings: Settings) -> bool:
    return any(is_on(name, settings) for name in (POD_FRAMEWORK, *_THROUGH_PODS))
