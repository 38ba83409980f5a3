"""The figures of a simulation. These structs are its JSON, with `cpu` in millicores and times in seconds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil, inf
from typing import Literal

from msgspec import Struct

from moorage.lab.simulate.configs import Candidate
from moorage.lab.simulate.lives import NO_QUEUE, Life, Replay, Stint
from moorage.lab.simulate.scenario import Scenario
from moorage.lab.simulate.usage import Level, Span
from moorage.scheduler.config.schema import ROOT, Quota
from moorage.scheduler.resources import Amounts
from moorage.scheduler.stamps import lineage


class Waits(Struct):
    """Of the pods that got a node during the run. Percentiles are by nearest rank."""

    pods: int
    mean: float
    p50: float
    p90: float
    p99: float
    max: float


class Use(Struct):
    # Of a snapshot: what runs before the config takes effect.
    start: int
    mean: float
    peak: int
    end: int
    # A part of the cluster's capacity: the mean of a trace, or the end of a snapshot.
    utilisation: float | None
    guaranteed: int | None
    max: int | None


class Tally(Struct):
    """A queue with all that is below it, or the whole cluster."""

    queue: str
    pods: int
    ran: int
    never_ran: int
    preemptions: int
    # How long victims had run, which they had to run again.
    lost_seconds: float
    wait: Waits | None
    resources: dict[str, Use]


class Group(Struct):
    """Pods of one queue that met the same end."""

    queue: str
    outcome: str
    # The scheduler's reason for a pod that has no node.
    reason: str
    message: str
    pods: list[str]


class Preemption(Struct):
    pod: str
    queue: str
    node: str
    # When it left the node, and how long it had been there within the run.
    at: float
    ran_seconds: float
    message: str


class Run(Struct):
    config: str
    seconds: float
    total: Tally
    queues: list[Tally]
    preemptions: list[Preemption]
    # The pods that have no node at the end, the largest group first.
    unplaced: list[Group]
    # Of a snapshot: what becomes of the pods that run, and of those that wait.
    running_now: list[Group]
    waiting_now: list[Group]
    warnings: list[str]


class Report(Struct):
    source: Literal["trace", "snapshot"]
    pods: int
    nodes: int
    capacity: Amounts
    notes: list[str]
    runs: list[Run]


def report(scenario: Scenario, configs: Sequence[Candidate], replays: Sequence[Replay]) -> Report:
    capacity = {_spelled(name): amount for name, amount in sorted(replays[0].capacity.items())}
    runs = [_run(scenario, config, replay) for config, replay in zip(configs, replays, strict=True)]
    return Report(scenario.source, scenario.pods, scenario.nodes, capacity, list(scenario.notes), runs)


def waits(lives: Iterable[Life]) -> list[float]:
    """Return, in order, how long each pod waited for a node, its waits after preemptions included."""
    granted = (life.stints[life.prospect is not None :] for life in lives)
    return sorted(round(sum(it.start - it.asked for it in stints), 3) for stints in granted if stints)


def usage(stays: Iterable[tuple[Life, Stint]]) -> dict[str, Level]:
    spans: dict[str, list[Span]] = defaultdict(list)
    for life, stint in stays:
        for name, amount in life.request:
            spans[name].append((stint.start, inf if stint.end is None else stint.end, amount))
    return {
        _spelled(name): Level(each) for name, each in sorted(spans.items(), key=lambda it: _spelled(it[0]))
    }


def _run(scenario: Scenario, config: Candidate, replay: Replay) -> Run:
    lives: dict[str, list[Life]] = defaultdict(list)
    stays: dict[str, list[tuple[Life, Stint]]] = defaultdict(list)
    for life in replay.lives:
        for path in lineage(life.queue):
            lives[path].append(life)
        for stint in life.stints:
            for path in lineage(stint.queue):
                stays[path].append((life, stint))
    at_end = scenario.source == "snapshot"
    paths = sorted({*lives, *stays} - {ROOT}, key=lambda path: (path == NO_QUEUE, path.split(".")))
    queues = [_tally(path, lives[path], stays[path], replay, at_end) for path in paths]
    preemptions = [
        Preemption(life.name, it.queue, it.node, round(it.end, 3), round(it.end - it.start, 3), it.preempted)
        for life, it in stays[ROOT]
        if it.preempted and it.end is not None
    ]
    over = {
        it.queue
        for it in queues
        if any(use.max is not None and use.end > use.max for use in it.resources.values())
    }
    return Run(
        config.name,
        round(replay.seconds, 3),
        _tally(ROOT, replay.lives, stays[ROOT], replay, at_end),
        queues,
        sorted(preemptions, key=lambda each: (each.at, each.pod)),
        _grouped((life, _unplaced(life)) for life in replay.lives if life.verdict),
        _grouped((life, _of_running(life, over)) for life in replay.lives if life.prospect),
        _grouped((life, _of_waiting(life)) for life in replay.lives if at_end and not life.prospect),
        [*config.warnings, *_doubts(config.name, replay)],
    )


def _tally(
    path: str, lives: list[Life], stays: list[tuple[Life, Stint]], replay: Replay, at_end: bool
) -> Tally:
    quota, resources = replay.quotas.get(path, Quota()), {}
    before = usage((life, it) for life, it in stays if life.prospect and it is life.stints[0])
    for name, level in usage(stays).items():
        key = "vcore" if name == "cpu" else name
        mean, capacity = level.mean(replay.seconds), replay.capacity.get(key)
        share = float(f"{(level.end if at_end else mean) / capacity:.6g}") if capacity else None
        resources[name] = Use(
            before[name].total if name in before else 0,
            round(mean, 3),
            level.peak,
            level.end,
            share,
            quota.guaranteed.get(key),
            quota.max.get(key),
        )
    ran = sum(bool(life.stints) for life in lives)
    return Tally(
        path,
        len(lives),
        ran,
        len(lives) - ran,
        sum(bool(stint.preempted) for _, stint in stays),
        round(sum((it.end or 0) - it.start for _, it in stays if it.cut_short and not at_end), 3),
        _percentiles(waits(lives)),
        resources,
    )


def _percentiles(times: list[float]) -> Waits | None:
    if not times:
        return None
    ranks = (times[ceil(len(times) * percent / 100) - 1] for percent in (50, 90, 99, 100))
    return Waits(len(times), round(sum(times) / len(times), 3), *ranks)


_Key = tuple[str, str, str, str]
_UNTOUCHED = "keeps running"
_NAMED_GANGS = 5


def _grouped(keyed: Iterable[tuple[Life, _Key]]) -> list[Group]:
    """The largest come first, but pods for which nothing changes come last."""
    names: dict[_Key, list[str]] = defaultdict(list)
    for life, key in keyed:
        names[key].append(life.name)
    order = sorted(names, key=lambda key: (key[1:] == (_UNTOUCHED, "", ""), -len(names[key]), key))
    return [Group(*key, sorted(names[key])) for key in order]


def _unplaced(life: Life) -> _Key:
    verdict = life.verdict
    assert verdict is not None
    outcome = "waits" if verdict.failed is None else "fails"
    return (
        verdict.queue,
        f"preempted, then {outcome}" if life.stints else outcome,
        verdict.reason,
        verdict.message,
    )


def _of_waiting(life: Life) -> _Key:
    return _unplaced(life) if life.verdict else (life.queue, "starts", "", "")


def _of_running(life: Life, over_max: set[str]) -> _Key:
    first, prospect = life.stints[0], life.prospect
    assert prospect is not None
    if first.preempted:
        if life.verdict:
            return first.queue, *_unplaced(life)[1:]
        if len(life.stints) > 1:
            return (
                first.queue,
                "preempted, then starts",
                "",
                f"Its replacement runs in {life.stints[-1].queue}",
            )
        return first.queue, "preempted", "", "It has no owner to replace it"
    said = []
    if prospect.draining:
        said.append("Its queue has left the configuration, and drains")
    if above := next((path for path in lineage(first.queue) if path in over_max), None):
        said.append(f"Queue {above} is above its maximum")
    if prospect.rejection:
        said.append(f"A new application like it would be rejected: {prospect.rejection}")
    elif prospect.queue != first.queue:
        said.append(f"A new application like it would go to {prospect.queue}")
    return first.queue, _UNTOUCHED, "", ". ".join(said)


def _doubts(config: str, replay: Replay) -> Iterator[str]:
    named = {name for quota in replay.quotas.values() for name in (*quota.max, *quota.guaranteed)}
    if absent := sorted(named - replay.capacity.keys()):
        yield f"{config} sets quotas for resources that no node has: {', '.join(absent)}."
    if gangs := replay.broken_gangs:
        names = ", ".join(gangs[:_NAMED_GANGS]) + ", and more" * (len(gangs) > _NAMED_GANGS)
        fate = "timed out and their pods started one by one"
        yield f"Under {config}, some gangs ({len(gangs):,}) {fate}: {names}."
    if replay.looked_up:
        yield (
            f"{config} has a group resolver, which a simulation does not ask. "
            f"Users whose pods state no groups ({replay.looked_up:,}) are in none."
        )


def _spelled(resource: str) -> str:
    return "cpu" if resource == "vcore" else resource
