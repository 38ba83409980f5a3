"""What happened in a live run: every change to a pod in the API server's order, and what the run did."""

import re
import threading
import time
from collections.abc import Collection, Iterable
from functools import partial
from typing import Self

import msgspec
from msgspec import Struct

from moorage.lab.chaos.trace import Trace
from moorage.lab.kube import Kube, KubeError
from moorage.lab.proxy import Seen
from moorage.lab.sim.clock import EPOCH, Clock
from moorage.model.commands import Json
from moorage.model.kinds import POD

_POD_PATH = re.compile(r"/api/v1/namespaces/([^/?]+)/pods(?:/([^/?]+)(?:/([^/?]+))?)?(?:\?|$)")


class Change(Struct, frozen=True):
    at: float
    old: Json | None
    new: Json | None


class PodWrite(Struct, frozen=True):
    """A request of the scheduler's. `pod` is named as in a violation."""

    seen: Seen
    pod: str
    subresource: str


def pod_writes(requests: Iterable[Seen]) -> list[PodWrite]:
    return [
        PodWrite(seen, f"Pod {match[1]}/{match[2] or '*'}", match[3] or "")
        for seen in requests
        if seen.method != "GET" and (match := _POD_PATH.match(seen.path))
    ]


class Record:
    """Follows the pods inside a `with` block, past the proxy. There must be none when it starts."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._began = time.monotonic()
        self._notes: list[tuple[float, str, str]] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="pod record", daemon=True)
        self._pods: dict[str, Json] = {}
        self.changes: list[Change] = []
        # Why the changes stop short, if they do.
        self.gap = ""
        # The pods with a bind that was still under way when its sender had been killed.
        self.bound_by_the_dead: set[str] = set()

    def __enter__(self) -> Self:
        self._version = self._newest_version()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def note(self, subject: str, text: str) -> None:
        self._notes.append((time.monotonic(), subject, text))

    def catch_up(self) -> None:
        """Wait until the record shows the pods as they are."""
        wanted = {pod["metadata"]["uid"]: pod["metadata"] for pod in self._kube.list(POD)}
        deadline = time.monotonic() + 10
        while not self.gap and wanted != {uid: pod["metadata"] for uid, pod in self._pods.copy().items()}:
            if time.monotonic() > deadline:
                self.gap = "it did not catch up"
            time.sleep(0.02)

    def trace(self, subjects: Collection[str], requests: Iterable[Seen]) -> list[str]:
        """Return the last lines about these objects, among those that concern all."""
        clock = Clock()
        trace = Trace(clock)
        notes = self._notes + [(each.seen.at, each.pod, _told(each)) for each in pod_writes(requests)]
        for at, subject, text in notes:
            clock.at(EPOCH + at - self._began, partial(trace.note, subject, text))
        for change in self.changes.copy():
            clock.at(EPOCH + change.at - self._began, partial(trace.changed, "Pod", change.old, change.new))
        clock.run(time.monotonic() - self._began)
        return trace.about(subjects)

    def _newest_version(self) -> str:
        return str(self._kube.request("GET", f"{POD.path()}?limit=1")["metadata"]["resourceVersion"])

    def _follow(self) -> None:
        try:
            while not self._stop.is_set():
                # Short watches let the thread end soon after it is asked to.
                path = f"{POD.path()}?watch=true&timeoutSeconds=1&resourceVersion={self._version}"
                with self._kube.stream(path) as reply:
                    for line in reply:
                        self._take(msgspec.json.decode(line))
        except (KubeError, msgspec.DecodeError) as error:
            self.gap = str(error)

    def _take(self, event: Json) -> None:
        pod = event["object"]
        if event["type"] == "ERROR":
            raise KubeError("watch pods", pod["code"], pod["message"])
        uid, self._version = pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]
        new = None if event["type"] == "DELETED" else pod
        self.changes.append(Change(time.monotonic(), self._pods.get(uid), new))
        if new is None:
            self._pods.pop(uid, None)
        else:
            self._pods[uid] = new


def _told(write: PodWrite) -> str:
    seen = write.seen
    fault = f", fault {type(seen.fault).__name__}" if seen.fault else ""
    answer = f"the API server answered {seen.status}" if seen.status else "no answer from the API server"
    return f"the scheduler sent {seen.method} {write.subresource or 'pod'}{fault}; {answer}"
