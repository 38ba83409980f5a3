"""Plays a plan's steps on the cluster. A fault waits for something to hit, and counts only if it does."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from random import Random

from moorage.lab.chaos.live.pair import Pair
from moorage.lab.chaos.live.plan import BIND_FAULTS, EVERY_BIND_FAULT, WORK, Plan
from moorage.lab.chaos.live.record import Record, pod_writes
from moorage.lab.chaos.live.subject import Subject
from moorage.lab.controlplane import ControlPlane
from moorage.lab.kube import Kube, KubeError
from moorage.lab.oracles.objects import PodTruth
from moorage.lab.proxy import DelayReply, Fault, FaultProxy, Hold, LoseReply, LoseRequest, Refuse, Rule
from moorage.model.commands import Json
from moorage.model.kinds import NODE, POD

_BINDS = r"/binding(\?|$)"
_WATCHED = ("pods", "nodes")
_PATIENCE_SECONDS = 5.0
# The longest that a Go client waits before it watches again.
_REWATCH_SECONDS = 60.0
# The forms that each fault takes.
_FORMS: dict[str, tuple[Fault, ...]] = {
    # None has Retry-After, which Go clients would obey without telling their scheduler.
    "bind-refused": (Refuse(403), Refuse(409), Refuse(422), Refuse(429)),
    "bind-lost": (LoseRequest(), Refuse(500), Refuse(504)),
    "bind-reply-lost": (LoseReply(),),
    "bind-reply-late": (DelayReply(0.5), DelayReply(3)),
    "bind-late": (Hold(), Hold(hang_up=True)),
}

_Action = Callable[[Random, list[Json]], bool]


class Storm:
    def __init__(
        self,
        plan: Plan,
        plane: ControlPlane,
        kube: Kube,
        proxy: FaultProxy,
        subject: Subject | Pair,
        record: Record,
    ) -> None:
        self._plan = plan
        self._plane = plane
        self._kube = kube
        self._proxy = proxy
        self._subject = subject
        self._record = record
        self._rules: list[tuple[str, Rule]] = []
        self._broken_watches: set[str] = set()
        self._actions: dict[str, _Action] = {
            WORK: self._work,
            EVERY_BIND_FAULT: self._fault_binds,
            "crash": self._crash,
            "leader-killed": partial(self._fail_over, frozen=False),
            "leader-paused": partial(self._fail_over, frozen=True),
            "node-flapped": self._flap,
            "application-deleted": self._delete_applications,
            "watch-lagging": self._lag,
            "watch-dropped": partial(self._break_watches, proxy.cut_watches, "is cut"),
            "watch-relisted": partial(self._break_watches, proxy.expire_watches, "expires"),
        }

    def play(self) -> dict[str, int]:
        """Return how often each of the plan's faults fired. None is left in force."""
        proxy, fired = self._proxy, Counter[str]()
        # A rule sees only the binds that the rules before it let pass.
        passing = 1.0
        for name in self._bind_faults():
            share = self._plan.rates[name] / len(_FORMS[name])
            for form in _FORMS[name]:
                self._rules.append((name, proxy.inject(form, "POST", _BINDS, chance=share / passing)))
                passing -= share
        for step in self._plan.steps:
            time.sleep(step.pause_seconds)
            self._plane.check()
            proxy.release()
            fired[step.action] += self._actions[step.action](Random(step.seed), step.pods)
        proxy.heal()
        proxy.release()
        self._wait(lambda: all(map(proxy.watches, self._broken_watches)), _REWATCH_SECONDS)
        self._record.note("", "the faults stop")
        for name, rule in self._rules:
            fired[name] += rule.hits
        return {name: fired[name] for name in self._plan.rates}

    def _bind_faults(self) -> list[str]:
        return [name for name in BIND_FAULTS if name in self._plan.rates]

    def _work(self, random: Random, pods: list[Json]) -> bool:
        self._kube.create_many(pods)
        running = self._running()
        finish = partial(self._kube.patch, body={"status": {"phase": "Succeeded"}}, subresource="status")
        self._to_each(random.sample(running, len(running) // 3), finish)
        return True

    def _fault_binds(self, random: Random, pods: list[Json]) -> bool:
        """Chance may have spared a fault, so each gets one more bind."""
        self._proxy.heal()
        rules = [
            (name, self._proxy.inject(random.choice(_FORMS[name]), "POST", _BINDS, times=1))
            for name in self._bind_faults()
        ]
        self._rules += rules
        self._kube.create_many(pods)
        return self._wait(lambda: all(rule.hits for _, rule in rules))

    def _crash(self, random: Random, pods: list[Json]) -> bool:
        with self._bind_under_way(pods):
            self._subject.kill()
            self._record.note("", "the scheduler is killed")
            self._work(random, [])
            time.sleep(random.uniform(0.1, 0.4))
            self._excuse_binds_in_flight()
            self._record.note("", "the scheduler starts")
            self._subject.start()
        return True

    def _fail_over(self, random: Random, pods: list[Json], *, frozen: bool) -> bool:
        """The old leader's held binds land after the takeover. A frozen one then wakes, with work in hand."""
        pair = self._subject
        assert isinstance(pair, Pair)
        with self._bind_under_way(pods[:-2]):
            (pair.freeze_leader if frozen else pair.kill_leader)()
            self._record.note("", f"the leader is {'frozen' if frozen else 'killed'}")
            self._work(random, pods[-2:])
            time.sleep(random.uniform(0.1, 0.4))
            self._excuse_binds_in_flight()
            pair.await_takeover()
            self._record.note("", "the standby has taken over")
        if frozen:
            self._record.note("", "the old leader wakes")
            pair.thaw_the_deposed()
        pair.start_standby()
        return True

    def _excuse_binds_in_flight(self) -> None:
        """The next leader cannot know of these, and of no others."""
        self._record.bound_by_the_dead.update(
            write.pod
            for write in pod_writes(self._proxy.requests)
            if write.subresource == "binding"
            and not (write.seen.status or isinstance(write.seen.fault, Refuse | LoseRequest))
        )

    def _flap(self, random: Random, pods: list[Json]) -> bool:
        self._wait(self._running)
        busy = {pod.node for pod in self._running()}
        nodes = [node for node in self._plan.nodes if node["metadata"]["name"] in busy]
        self._kube.create_many(pods)
        if not nodes:
            return False
        node = random.choice(nodes)
        name = node["metadata"]["name"]
        self._kube.delete(NODE, name)
        self._record.note(f"Node {name}", "deleted")
        time.sleep(random.choice((0, 0.02, 0.2, 0.6)))
        self._kube.create(node)
        self._record.note(f"Node {name}", "created again")
        return True

    def _delete_applications(self, random: Random, pods: list[Json]) -> bool:
        """Delete a new application with a bind under way, and a third of the others with it."""
        others = sorted({pod.app for pod in self._pods() if not pod.ended})
        doomed = {*random.sample(others, len(others) // 3)}
        delete = partial(self._kube.delete, grace_seconds=random.choice((0, 30)))
        with self._bind_under_way(pods) as created:
            self._to_each(created + [pod for pod in self._pods() if pod.app in doomed], delete)
        return True

    def _lag(self, random: Random, pods: list[Json]) -> bool:
        plural, seconds = random.choice(_WATCHED), random.choice((0.05, 0.2, 0.5))
        self._proxy.delay_watches(plural, seconds)
        self._record.note("", f"the watch of {plural} lags by {seconds} s")
        self._kube.create_many(pods)
        return self._wait(lambda: self._proxy.watches(plural))

    def _break_watches(self, end: Callable[[str], int], how: str, random: Random, pods: list[Json]) -> bool:
        plural = random.choice(_WATCHED)
        if not self._wait(lambda: self._proxy.watches(plural)):
            self._work(random, pods)
            return False
        # What happens in the silence can reach the scheduler only through the next watch or list.
        self._proxy.silence_watches(plural)
        self._work(random, pods)
        self._broken_watches.add(plural)
        self._record.note("", f"the watch of {plural} {how}")
        return bool(end(plural))

    @contextmanager
    def _bind_under_way(self, pods: list[Json]) -> Iterator[list[PodTruth]]:
        """Submit an application, and hold one of its binds for the length of the block."""
        names = "|".join(pod["metadata"]["name"] for pod in pods)
        rule = self._proxy.inject(Hold(), "POST", f"/({names}){_BINDS}", times=1)
        created = self._kube.create_many(pods)
        self._wait(lambda: rule.hits)
        yield [*map(PodTruth, created)]
        self._proxy.release()

    def _to_each(self, pods: list[PodTruth], request: Callable[..., object]) -> None:
        def send(pod: PodTruth) -> None:
            try:
                request(POD, pod.name, namespace=pod.namespace)
            except KubeError as error:
                if error.status != 404:
                    raise

        self._kube.each(send, pods)

    def _pods(self) -> list[PodTruth]:
        return [*map(PodTruth, self._kube.list(POD))]

    def _running(self) -> list[PodTruth]:
        return [pod for pod in self._pods() if pod.status.get("phase") == "Running" and not pod.terminating]

    def _wait(self, done: Callable[[], object], seconds: float = _PATIENCE_SECONDS) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline:
                return False
            self._plane.check()
            time.sleep(0.02)
        return True
