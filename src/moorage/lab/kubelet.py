"""Simulated nodes: what a kubelet tells the API server, with no container behind it.

A bound pod is admitted and Running, or rejected and Failed. It ends when its annotated time is up or it is
deleted. Deadlines come from timestamps on the pod, so a restart changes none. A pod takes room from the
moment it is admitted, whatever becomes of that write, until the watch shows it ended or gone.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from heapq import heappop, heappush
from math import inf, nan
from zlib import crc32

from moorage.model.commands import Command, Create, Delete, Json, Patch, Ref, Request
from moorage.model.controller import Controller
from moorage.model.events import Deleted, Event, Outcome, Result, Synced, Upserted, Watch
from moorage.model.kinds import LEASE, POD, Kind
from moorage.model.objects import Condition, Object, Pod, Wire
from moorage.model.quantity import format_amount, parse_resources
from moorage.model.request import Amounts, effective_request

# A node label; only nodes where it is "true" are simulated.
SIMULATED = "lab.moorage.io/simulated"
# Pod annotations.
RUN_SECONDS = "lab.moorage.io/run-seconds"
STOP_SECONDS = "lab.moorage.io/stop-seconds"
EXIT_CODE = "lab.moorage.io/exit-code"

HEARTBEAT_SECONDS = 10
_RETRY_SECONDS = 1
_MAX_SECONDS = 10**9
_SIGTERM_EXIT_CODE = 143
_NODE_IP = "127.0.0.1"
_HEALTHY = {"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}
_CHECKED_FIRST = ("pods", "cpu", "memory")


class NodeReport(Wire, frozen=True):
    allocatable: dict[str, str] = {}  # noqa: RUF012
    conditions: tuple[Condition, ...] = ()


class ReportedNode(Object, frozen=True):
    status: NodeReport = NodeReport()


NODES = Watch(Kind("Node", "v1", "nodes", ReportedNode), label_selector=f"{SIMULATED}=true")
PODS = Watch(POD, field_selector="spec.nodeName!=")


@dataclass(slots=True)
class _Turn:
    """When one object may be written again: never during a write, and at once if it changed since."""

    version: str = ""
    in_flight: bool = False
    again_at: float = 0

    def due(self, version: str = "") -> float:
        if self.in_flight:
            return inf
        return self.again_at if version == self.version else 0


@dataclass(slots=True)
class _Tenant:
    pod: Pod
    request: Amounts
    admitted: bool = False
    turn: _Turn = field(default_factory=_Turn)


@dataclass(slots=True)
class _Host:
    """All that is known under one node name. Pods may be seen before their node, and outlast it."""

    node: ReportedNode | None = None
    tenants: dict[str, _Tenant] = field(default_factory=dict)
    status_turn: _Turn = field(default_factory=_Turn)
    lease_turn: _Turn = field(default_factory=_Turn)
    has_lease: bool = False
    wake_at: float = inf


class Kubelet(Controller):
    """Stands in for the kubelets of all simulated nodes."""

    def __init__(self) -> None:
        self.watches = (NODES, PODS)
        self._unsynced = set(self.watches)
        self._hosts: dict[str, _Host] = {}
        self._node_of_pod: dict[str, str] = {}
        self._in_flight: dict[Ref, tuple[str, _Turn]] = {}
        self._dirty: dict[str, None] = {}
        self._alarms: list[tuple[float, str]] = []

    def observe(self, event: Event, now: float) -> None:
        match event:
            case Synced(watch=watch):
                self._unsynced.discard(watch)
            case Upserted(obj=ReportedNode() as node):
                simulated = node.metadata.labels.get(SIMULATED) == "true"
                self._touch(node.metadata.name).node = node if simulated else None
            case Upserted(obj=Pod() as pod) if pod.spec.node_name:
                self._node_of_pod[pod.metadata.uid] = pod.spec.node_name
                tenants = self._touch(pod.spec.node_name).tenants
                tenant = tenants.setdefault(pod.metadata.uid, _Tenant(pod, {}))
                tenant.pod, tenant.request = pod, effective_request(pod)
                tenant.admitted = not pod.ended and (tenant.admitted or pod.status.phase == "Running")
            case Deleted(watch=watch, name=name) if watch == NODES:
                self._touch(name).node = None
            case Deleted(uid=uid) if uid in self._node_of_pod:
                del self._touch(self._node_of_pod.pop(uid)).tenants[uid]
            case Outcome():
                self._settle(event, now)

    def decide(self, now: float, budget: int) -> list[Command]:
        while self._alarms and self._alarms[0][0] <= now:
            time, name = heappop(self._alarms)
            if name in self._hosts and self._hosts[name].wake_at == time:
                self._touch(name).wake_at = inf
        commands: list[Command] = []
        while self._dirty and not self._unsynced and len(commands) < budget:
            name = next(iter(self._dirty))
            del self._dirty[name]
            for turn, request in self._work(name, now):
                turn.version, turn.in_flight = request.target.resource_version, True
                self._in_flight[request.target] = (name, turn)
                commands.append(request)
                if len(commands) == budget:
                    self._dirty[name] = None
                    break
        return commands

    def next_wakeup(self) -> float | None:
        return self._alarms[0][0] if self._alarms else None

    def _touch(self, name: str) -> _Host:
        self._dirty[name] = None
        if name not in self._hosts:
            self._hosts[name] = _Host()
        return self._hosts[name]

    def _settle(self, outcome: Outcome, now: float) -> None:
        target = outcome.command.target
        name, turn = self._in_flight.pop(target)
        host = self._touch(name)
        succeeded = outcome.result is Result.SUCCEEDED
        turn.in_flight = False
        turn.again_at = inf if succeeded else now + _RETRY_SECONDS
        if target.kind == LEASE:
            if succeeded:
                turn.again_at = now + HEARTBEAT_SECONDS
            host.has_lease = succeeded or outcome.status == 409

    def _work(self, name: str, now: float) -> Iterator[tuple[_Turn, Request]]:
        host = self._hosts[name]
        node = host.node
        if node is None:
            if not host.tenants and not host.lease_turn.in_flight:
                del self._hosts[name]
            return

        def reached(time: float) -> bool:
            if now < time < host.wake_at:
                host.wake_at = time
                heappush(self._alarms, (time, name))
            return time <= now

        if reached(host.lease_turn.due()):
            yield host.lease_turn, _heartbeat(node, host.has_lease, now)
        healthy = _HEALTHY.items() <= {each.type: each.status for each in node.status.conditions}.items()
        if not healthy and reached(host.status_turn.due(node.metadata.resource_version)):
            yield host.status_turn, _report_healthy(node, now)

        for tenant in sorted(host.tenants.values(), key=lambda each: _age(each.pod)):
            if reached(tenant.turn.due(tenant.pod.metadata.resource_version)):
                time, request = _next_step(tenant, host, node, now)
                if reached(time) and request is not None:
                    yield tenant.turn, request


def _next_step(tenant: _Tenant, host: _Host, node: ReportedNode, now: float) -> tuple[float, Request | None]:
    """Return the pod's next write and the time for it."""
    pod, meta = tenant.pod, tenant.pod.metadata
    grace_seconds = meta.deletion_grace_period_seconds or 0
    if pod.ended:
        # With no grace left, only finalizers keep the object.
        return (now, Delete(Ref.to(POD, meta), grace_seconds=0)) if grace_seconds else (inf, None)
    try:
        run_seconds = _number(pod, RUN_SECONDS, inf, _MAX_SECONDS)
        stop_seconds = _number(pod, STOP_SECONDS, 1, _MAX_SECONDS)
        exit_code = int(_number(pod, EXIT_CODE, 0, 255))
    except ValueError as error:
        return now, _reject(pod, "InvalidAnnotation", str(error))

    running = pod.status.phase == "Running" and pod.status.start_time is not None
    end = pod.status.start_time.timestamp() + run_seconds if running and pod.status.start_time else inf
    if meta.deletion_timestamp is not None:
        asked_at = meta.deletion_timestamp.timestamp() - grace_seconds
        stopped_at = asked_at + min(stop_seconds, grace_seconds) if running else now
        if stopped_at < end:
            end, exit_code = stopped_at, _SIGTERM_EXIT_CODE
    if end <= now:
        return now, _report_pod(pod, now, exit_code)
    if not tenant.admitted and (shortage := _shortage(tenant.request, host, node)):
        return now, _reject(pod, *shortage)
    tenant.admitted = True
    ready = pod.condition("Ready")
    # The controller manager marks pods unready when their node goes quiet, and leaves the cure to us.
    if not running or ready is None or ready.status != "True":
        return now, _report_pod(pod, now, None)
    return end, None


def _shortage(request: Amounts, host: _Host, node: ReportedNode) -> tuple[str, str] | None:
    """Return the reason and message for the first resource that the node is out of, if any."""
    allocatable = parse_resources(node.status.allocatable)
    used: Counter[str] = Counter()
    for tenant in host.tenants.values():
        if tenant.admitted:
            used.update(tenant.request)
    for resource in (*_CHECKED_FIRST, *sorted(request)):
        amounts = request.get(resource, 0), used[resource], allocatable.get(resource, 0)
        if amounts[0] > max(0, amounts[2] - amounts[1]):
            wanted, taken, total = (format_amount(resource, amount) for amount in amounts)
            return (
                f"OutOf{resource}",
                f"The pod asks for {wanted} of {resource}; {taken} of {total} is in use",
            )
    return None


def _number(pod: Pod, annotation: str, default: float, limit: int) -> float:
    text = pod.metadata.annotations.get(annotation)
    if text is None:
        return default
    try:
        value = float(text)
    except ValueError:
        value = nan
    if not 0 <= value <= limit:
        raise ValueError(f"{annotation} is {text[:40]!r}; it must be a number from 0 to {limit}")
    return value


def _age(pod: Pod) -> tuple[float, str, str]:
    meta = pod.metadata
    return meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0, meta.namespace, meta.name


def _time(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _heartbeat(node: ReportedNode, has_lease: bool, now: float) -> Request:
    name = node.metadata.name
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.metadata.uid}
    body = {
        "metadata": {"ownerReferences": [owner]},
        "spec": {
            "holderIdentity": name,
            "leaseDurationSeconds": 4 * HEARTBEAT_SECONDS,
            "renewTime": _time(now, "microseconds"),
        },
    }
    target = Ref(LEASE, "kube-node-lease", name)
    return Patch(target, body) if has_lease else Create(target, body)


def _report_healthy(node: ReportedNode, now: float) -> Request:
    times = {"lastHeartbeatTime": _time(now), "lastTransitionTime": _time(now)}
    conditions = [
        {"type": name, "status": status, "reason": "Simulated", "message": "", **times}
        for name, status in _HEALTHY.items()
    ]
    status = {"conditions": conditions, "addresses": [{"type": "InternalIP", "address": _NODE_IP}]}
    return Patch(Ref.to(NODES.kind, node.metadata), {"status": status}, "status", strategic=True)


def _reject(pod: Pod, reason: str, message: str) -> Request:
    return _patch_status(pod, {"phase": "Failed", "reason": reason, "message": message})


def _report_pod(pod: Pod, now: float, exit_code: int | None) -> Request:
    """Say that the pod runs or, given an exit code, that it has ended."""
    started = _time(pod.status.start_time.timestamp() if pod.status.start_time else now)

    def container(name: str, code: int | None, finished: str) -> Json:
        state: Json = {"running": {"startedAt": started}}
        if code is not None:
            ending = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": finished}
            state = {"terminated": {"startedAt": started, **ending}}
        return {"name": name, "state": state, "ready": code is None, "started": code is None}

    ready = {"status": str(exit_code is None), "lastTransitionTime": _time(now)}
    address = "127.{}.{}.{}".format(*(crc32(pod.metadata.uid.encode()) & 0x7FFFFF | 0x800000).to_bytes(3))
    status = {
        "phase": "Running" if exit_code is None else "Failed" if exit_code else "Succeeded",
        "startTime": started,
        "hostIP": _NODE_IP,
        "podIP": address,
        "conditions": [
            {"type": "Initialized", "status": "True", "lastTransitionTime": started},
            {"type": "ContainersReady", **ready},
            {"type": "Ready", **ready},
        ],
        "initContainerStatuses": [
            container(each.name, exit_code and 0, _time(now))
            if each.restart_policy == "Always"
            else container(each.name, 0, started)
            for each in pod.spec.init_containers
        ],
        "containerStatuses": [container(each.name, exit_code, _time(now)) for each in pod.spec.containers],
    }
    return _patch_status(pod, status)


def _patch_status(pod: Pod, status: Json) -> Request:
    return Patch(Ref.to(POD, pod.metadata), {"status": status}, "status", strategic=True)
