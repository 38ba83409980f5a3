"""The objects of a SparkCluster, which is Spark's standalone master and its workers."""

import re

import msgspec

from moorage.model.commands import Json
from moorage.model.kinds import DISRUPTION_BUDGET, Kind
from moorage.model.kueue import PodSet
from moorage.model.quantity import QuantityError
from moorage.model.templates import read_template, template_request
from moorage.spark import names
from moorage.spark.api import MasterSpec, SparkCluster
from moorage.spark.blueprint import (
    NETWORK_POLICY,
    SERVICE,
    Blueprint,
    Piece,
    Placement,
    SpecError,
    with_placement,
)
from moorage.spark.driver.checks import copied, shaped
from moorage.spark.driver.reservation import for_workload
from moorage.spark.members import STATEFUL_SET
from moorage.spark.settings import Settings
from moorage.spark.submitter import with_submitter

AUTOSCALER = Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers")

_IMAGE, _SCHEDULER = "spark.kubernetes.container.image", "spark.kubernetes.scheduler.name"
_NAMESPACE = "spark.kubernetes.namespace"
_DEFAULT_IMAGE = "apache/spark:4.2.0"
_PORTS = {names.MASTER: {"web": 8080, "spark": 7077, "rest": 6066}, names.WORKER: {"web": 8081}}
# A StatefulSet's pods get a label of its name and 11 more characters.
_is_cluster_name = re.compile(r"[a-z][-a-z0-9]{0,44}").fullmatch
_MEMORY = re.compile(r"([0-9]{1,18})([kmgtp]?)b?").fullmatch
_MIB = 1024**2


def blueprint(cluster: SparkCluster, attempt: int, placement: Placement, settings: Settings) -> Blueprint:
    if placement:
        _refuse_autoscaling(cluster)
    build = _Builder(cluster, settings)
    master, worker = (build.stateful_set(role, placement) for role in _PORTS)
    before = (*map(build.service, _PORTS), build.policy())
    after = (worker, *build.autoscaler(), *build.disruption_budget())
    return Blueprint(master, before, after, tuple(dict.fromkeys(build.warnings)))


def pod_sets(cluster: SparkCluster) -> list[PodSet]:
    _refuse_autoscaling(cluster)
    build = _Builder(cluster, Settings())
    sizes = {names.MASTER: 1, names.WORKER: cluster.spec.cluster_tolerations.instance_config.init_workers}
    return [
        PodSet(for_workload(copied(build.template(role, sized=True))), role, count)
        for role, count in sizes.items()
        if count
    ]


def _refuse_autoscaling(cluster: SparkCluster) -> None:
    counts = cluster.spec.cluster_tolerations.instance_config
    if counts.min_workers < counts.max_workers:
        raise SpecError(
            "A cluster that autoscales cannot be queued: "
            "make minWorkers equal maxWorkers, or remove its queue label"
        )


def workers_objects(name: str) -> list[tuple[Kind, str]]:
    worker = f"{name}-{names.WORKER}"
    return [(AUTOSCALER, f"{worker}-hpa"), (DISRUPTION_BUDGET, f"{worker}-pdb"), (STATEFUL_SET, worker)]


class _Builder:
    def __init__(self, cluster: SparkCluster, settings: Settings) -> None:
        self._cluster = cluster
        self._name, self._namespace = cluster.metadata.name, cluster.metadata.namespace
        self._spec = spec = cluster.spec
        self._counts = counts = spec.cluster_tolerations.instance_config
        self._roles: dict[str, MasterSpec] = {names.MASTER: spec.master_spec, names.WORKER: spec.worker_spec}
        version = spec.runtime_versions.spark_version
        self._labels = {names.CLUSTER_NAME: self._name, names.VERSION: version}
        self._operator = {names.OPERATOR: settings.operator_name}
        self._conf = conf = {"spark.shuffle.service.enabled": "true", **spec.spark_conf}
        if _IMAGE in conf:
            conf[_IMAGE] = conf[_IMAGE].replace("{{SPARK_VERSION}}", version)
        unread = conf.keys() - {_IMAGE, _SCHEDULER, _NAMESPACE}
        self.warnings = [
            f"{key} has no effect on a cluster's own pods; use statefulSetSpec"
            for key in sorted(unread)
            if key.startswith("spark.kubernetes.")
        ]
        self._override(conf, f"sparkConf's {_NAMESPACE}", **{_NAMESPACE: self._namespace})
        if not _is_cluster_name(self._name):
            raise SpecError(
                "A cluster's name must start with a letter, and have at most 45 characters and no dot"
            )
        if min(counts.init_workers, counts.min_workers, counts.max_workers) < 0:
            raise SpecError("clusterTolerations.instanceConfig has a negative number of workers")

    def stateful_set(self, role: str, placement: Placement) -> Piece:
        given = self._roles[role]
        spec = dict(given.stateful_set_spec)
        fixed: Json = {"podManagementPolicy": "Parallel", "replicas": 1}
        if role == names.WORKER:
            fixed |= {"replicas": self._counts.init_workers, "serviceName": self._service_name(role)}
        self._override(spec, f"{role}Spec.statefulSetSpec", **fixed)
        selector = spec.get("selector") or {}
        spec["selector"] = selector | {
            "matchLabels": (selector.get("matchLabels") or {}) | self._selector(role)
        }
        # What Kueue charges for, the scheduler should see too.
        template = self.template(role, sized=bool(placement))
        spec["template"] = with_placement(with_submitter(template, self._cluster), placement.get(role))
        metadata = self._metadata(given.stateful_set_metadata, role)
        return Piece(STATEFUL_SET, f"{self._name}-{role}", {"metadata": metadata, "spec": spec})

    def template(self, role: str, *, sized: bool) -> Json:
        given = self._roles[role].stateful_set_spec.get("template") or {}
        metadata, spec = dict(given.get("metadata") or {}), dict(given.get("spec") or {})
        for field in ("labels", "annotations"):
            shaped(metadata.get(field) or {}, dict[str, str], f"the {field} of {role}Spec's template")
        metadata["labels"] = (metadata.get("labels") or {}) | self._labels | {names.ROLE: role}
        containers = list(spec.get("containers") or ())
        if not any(each.get("name") == role for each in containers):
            containers.append({"name": role})
        spec["containers"] = [
            self._daemon(role, each, sized) if each.get("name") == role else each for each in containers
        ]
        for field in {"containers", "initContainers"} & spec.keys():
            spec[field] = [_unprivileged(each) for each in spec[field] or ()]
        scheduler = self._conf.get(_SCHEDULER) or spec.get("schedulerName") or "default-scheduler"
        self._override(spec, f"{role}Spec's template", schedulerName=scheduler)
        spec.setdefault("terminationGracePeriodSeconds", 0)
        if role == names.WORKER:
            dns = spec.get("dnsConfig") or {}
            search = f"{self._service_name(role)}.{self._namespace}.svc.cluster.local"
            spec["dnsConfig"] = dns | {"searches": [search, *(dns.get("searches") or ())]}
        template = {"metadata": metadata, "spec": spec}
        try:
            template_request(read_template(template), {}, lambda name: {})
        except (msgspec.ValidationError, QuantityError) as error:
            raise SpecError(f"{role}Spec.statefulSetSpec.template.spec is not valid: {error}") from None
        return template

    def service(self, role: str) -> Piece:
        given = self._roles[role]
        spec = dict(given.service_spec)
        self._override(spec, f"{role}Spec.serviceSpec", clusterIP="None")
        spec["selector"] = (spec.get("selector") or {}) | self._selector(role)
        ports = [{"name": name, "port": port, "targetPort": name} for name, port in _PORTS[role].items()]
        spec["ports"] = _with_named(spec.get("ports"), ports)
        metadata = self._metadata(given.service_metadata, role)
        return Piece(SERVICE, self._service_name(role), {"metadata": metadata, "spec": spec})

    def policy(self) -> Piece:
        peers = ({names.CLUSTER_NAME: self._name}, {names.ROLE: names.DRIVER})
        spec = {
            "podSelector": {"matchLabels": self._selector(names.WORKER)},
            "ingress": [{"from": [{"podSelector": {"matchLabels": each}} for each in peers]}],
        }
        return self._of_workers(NETWORK_POLICY, "", spec)

    def autoscaler(self) -> list[Piece]:
        counts, given = self._counts, self._spec.worker_spec.horizontal_pod_autoscaler_spec
        if counts.min_workers >= counts.max_workers:
            if given is not None:
                self.warnings.append(
                    "horizontalPodAutoscalerSpec has no effect unless minWorkers < maxWorkers"
                )
            return []
        cpu = {
            "name": "cpu",
            "container": names.WORKER,
            "target": {"type": "Utilization", "averageUtilization": 30},
        }
        steps = {
            direction: {"policies": [{"type": "Pods", "value": 1, "periodSeconds": seconds}]}
            for direction, seconds in (("scaleUp", 60), ("scaleDown", 600))
        }
        default = {"metrics": [{"type": "ContainerResource", "containerResource": cpu}], "behavior": steps}
        spec = dict(default if given is None else given)
        target = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": f"{self._name}-{names.WORKER}"}
        fixed = {
            "scaleTargetRef": target,
            "minReplicas": counts.min_workers,
            "maxReplicas": counts.max_workers,
        }
        self._override(spec, "horizontalPodAutoscalerSpec", **fixed)
        return [self._of_workers(AUTOSCALER, "-hpa", spec)]

    def disruption_budget(self) -> list[Piece]:
        spec = {"minAvailable": 1, "selector": {"matchLabels": self._selector(names.WORKER)}}
        return [self._of_workers(DISRUPTION_BUDGET, "-pdb", spec)] if self._counts.min_workers >= 1 else []

    def _daemon(self, role: str, given: Json, sized: bool) -> Json:
        container, env = dict(given), list(given.get("env") or ())
        master = f" spark://{self._service_name(names.MASTER)}:7077" if role == names.WORKER else ""
        status = f"/opt/spark/sbin/spark-daemon.sh status org.apache.spark.deploy.{role}.{role.title()} 1"
        script = f"/opt/spark/sbin/start-{role}.sh{master} && while {status}; do sleep 1; done"
        image = self._conf.get(_IMAGE) or given.get("image") or _DEFAULT_IMAGE
        self._override(container, f"container {role}", command=["bash"], args=["-c", script], image=image)
        # One that comes from elsewhere has no value that we know.
        variables = {each["name"]: None if each.get("valueFrom") else each.get("value", "") for each in env}
        if role == names.WORKER and "SPARK_LOG_DIR" not in variables:
            env.append({"name": "SPARK_LOG_DIR", "value": "/opt/spark/work/logs"})
        name = f"SPARK_{role.upper()}_OPTS"
        options = [
            *([f"$({name}_GIVEN)"] if name in variables else []),
            _options(self._conf, set(variables) - {name}),
        ]
        container["env"] = [
            *(it | {"name": f"{name}_GIVEN"} if it["name"] == name else it for it in env),
            {"name": name, "value": " ".join(options)},
        ]
        ports = [{"name": name, "containerPort": port} for name, port in _PORTS[role].items()]
        container["ports"] = _with_named(given.get("ports"), ports)
        if sized:
            resources = given.get("resources") or {}
            stated = (resources.get("limits") or {}) | (resources.get("requests") or {})
            needs = {key: stated.get(key) or _need(key, role, variables) for key in ("cpu", "memory")}
            container["resources"] = resources | {"requests": (resources.get("requests") or {}) | needs}
        return container

    def _override(self, given: Json, where: str, **fixed: object) -> None:
        for key, value in fixed.items():
            if given.get(key) not in (None, value):
                self.warnings.append(f"{key} in {where} is the operator's to set")
            given[key] = value

    def _metadata(self, given: Json, role: str) -> Json:
        if unread := sorted(key for key in given.keys() - {"labels", "annotations"} if given[key]):
            self.warnings.append(
                f"only labels and annotations are taken from metadata, not {', '.join(unread)}"
            )
        labels = (given.get("labels") or {}) | self._labels | self._operator | {names.ROLE: role}
        return {"labels": labels, "annotations": dict(given.get("annotations") or {})}

    def _of_workers(self, kind: Kind, suffix: str, spec: Json) -> Piece:
        body = {"metadata": {"labels": self._labels | self._operator}, "spec": spec}
        return Piece(kind, f"{self._name}-{names.WORKER}{suffix}", body)

    def _selector(self, role: str) -> dict[str, str]:
        return {names.CLUSTER_NAME: self._name, names.ROLE: role}

    def _service_name(self, role: str) -> str:
        return f"{self._name}-{role}-svc"


def _options(conf: dict[str, str], variables: set[str]) -> str:
    """Quote for Spark's launcher, and let the kubelet expand only the template's own variables."""
    words = []
    for key, value in sorted(conf.items()):
        name, text = re.sub(r"""[\s"'\\]""", r"\\\g<0>", key), re.sub(r'["\\]', r"\\\g<0>", value)
        words.append(f'-D{name}="{text}"')
    references = r"\$\(([^()$]*)\)|\$(?=[$(])"
    return re.sub(references, lambda it: it[0] if it[1] in variables else f"${it[0]}", " ".join(words))


def _need(resource: str, role: str, variables: dict[str, str | None]) -> str:
    """What a daemon needs if its container does not say."""
    worker = role == names.WORKER
    if resource == "cpu":
        return (_known("SPARK_WORKER_CORES", variables) if worker else "") or "1"
    daemon = _mebibytes("SPARK_DAEMON_MEMORY", variables) or 1024
    executors = _mebibytes("SPARK_WORKER_MEMORY", variables) if worker else 0
    return f"{daemon + max(daemon // 10, 384) + executors}Mi"


def _known(name: str, variables: dict[str, str | None]) -> str:
    value = variables.get(name, "")
    if value is None:
        raise SpecError(
            f"{name} comes from valueFrom, so a queued cluster's container must state its requests"
        )
    return value


def _mebibytes(name: str, variables: dict[str, str | None]) -> int:
    match = _MEMORY((_known(name, variables) or "0").strip().lower())
    if match is None:
        raise SpecError(f"{name} is {variables[name]!r}, not an amount of memory such as 512m or 2g")
    return (int(match[1]) << 10 * " kmgtp".index(match[2] or " ")) // _MIB


def _with_named(given: list[Json] | None, ours: list[Json]) -> list[Json]:
    taken = {each.get("name") for each in given or ()}
    return [*(given or ()), *(each for each in ours if each["name"] not in taken)]


def _unprivileged(container: Json) -> Json:
    context = container.get("securityContext") or {}
    # The API server refuses to deny escalation to a container that has it anyway.
    added = (context.get("capabilities") or {}).get("add") or ()
    if context.get("privileged") or "CAP_SYS_ADMIN" in added:
        return container
    return container | {"securityContext": {"allowPrivilegeEscalation": False} | context}
