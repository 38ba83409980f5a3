"""The scheduler's metrics. Gauges are read from the books when asked for, so they cannot drift from them."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.model.events import Result
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.gangs.record import State
from moorage.scheduler.queues import Queue
from moorage.web.asides import set_aside
from moorage.web.families import Rows, counters, gauges, histograms

_PREFIX = "yunikorn_scheduler_"
_SUBMITTED = ("new", "accepted", "rejected")
_STARTED = ("running", "resuming", "failing", "completing", "completed", "failed")
_RANGES = ("[0,10%]", *(f"({low}%,{low + 10}%]" for low in range(10, 100, 10)))
_NODES_PER_PART = 250


class SchedulerMetrics(Collector):
    def __init__(self, scheduler: Scheduler, clock: Callable[[], float] = time.time) -> None:
        self._scheduler = scheduler
        self._books = scheduler.books
        self._stats = scheduler.cycle.stats
        self._clock = clock

    def collect(self) -> Iterator[Metric]:
        if not self._scheduler.caught_up:
            return
        yield from self._queues()
        yield from self._queue_containers()
        yield from self._applications()
        yield from self._nodes()
        yield from self._node_usage()
        yield from self._binds()
        yield from self._latencies()
        yield from self._gangs_and_preemption()
        yield from self._health()

    def _queues(self) -> Iterator[Metric]:
        rows = (row for queue in list(self._books.queues.by_path.values()) for row in self._resources(queue))
        labels = ("queue", "resource", "state")
        yield from gauges("yunikorn_queue_resource", "A queue's resources by state.", labels, rows)
        waits = (
            ([path], each.waits) for path, each in list(self._stats.queues.items()) if self._is_used(path)
        )
        yield from histograms(
            "moorage_pod_wait_seconds", "From a pod's creation to its bind.", ["queue"], waits
        )

    def _resources(self, queue: Queue) -> Rows[float]:
        account, quota = self._books.ledger.account(queue.key), queue.config.quota
        most = quota.max if queue.parent else self._books.nodes.capacity
        # A series that reads zero is easier to graph than one that is absent.
        zeros = dict.fromkeys(("memory", "pods", "vcore", *most), 0)
        states = {
            "allocated": zeros | account.used,
            "pending": zeros | account.pending,
            "held": set_aside(account),
            "preempting": account.evicted,
            "max": most,
            "guaranteed": quota.guaranteed,
            "maxRunningApps": {"apps": quota.max_applications},
        }
        return [
            ((queue.path, resource, state), amount)
            for state, amounts in states.items()
            for resource, amount in amounts.items()
        ]

    def _is_used(self, path: str) -> bool:
        """Whether applications can be in the queue itself. Some may be left in one that is now a parent."""
        queue = self._books.queues.by_path.get(path)
        return queue is not None and bool(queue.apps or not queue.config.is_parent)

    def _queue_containers(self) -> Iterator[Metric]:
        totals: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])
        for path, each in self._stats.queues.items():
            if self._is_used(path):
                total = totals[f"yunikorn_{_in_a_name(path)}_queue_container"]
                total[0] += each.allocated
                total[1] += each.released
        for name, total in totals.items():
            family = Metric(name, "The queue's pods that were bound, and that have ended since.", "counter")
            for state, count in zip(("allocated", "released"), total, strict=True):
                family.add_sample(name, {"state": state}, count)
            yield family

    def _applications(self) -> Iterator[Metric]:
        history, stats, now = self._scheduler.cycle.history, self._stats, self._clock()
        records = (*history.live.values(), *history.completing.values())
        counts = Counter((record.queue, record.states_at(now)[-1][1]) for record in records)
        totals = stats.ended.copy()
        for (_, state), count in counts.items():
            totals[state] += count
        for path, each in stats.queues.items():
            for state, count in each.ended.items():
                counts[path, state] += count
        rows = (
            ((path, state), counts[path, state.title()])
            for path in list(filter(self._is_used, stats.queues))
            for state in _SUBMITTED + _STARTED
        )
        yield from gauges("yunikorn_queue_app", "A queue's applications by state.", ["queue", "state"], rows)
        states = [([state], totals[state.title()]) for state in _STARTED]
        yield from gauges(f"{_PREFIX}application_total", "Applications by state.", ["state"], states)
        results = [([result], stats.submissions[result]) for result in _SUBMITTED]
        yield from counters(f"{_PREFIX}application_submission", "Applications seen.", ["result"], results)

    def _nodes(self) -> Iterator[Metric]:
        nodes = self._books.nodes.facts.values()
        cordoned = sum(node.cordoned for node in nodes)
        rows = [
            (["active"], len(nodes) - cordoned),
            (["draining"], cordoned),
            (["decommissioned"], self._stats.nodes_removed),
            # Adding a node cannot fail here, but dashboards look for the series.
            (["failed"], 0),
        ]
        return gauges(f"{_PREFIX}node", "Nodes by state.", ["state"], rows)

    def _node_usage(self) -> Iterator[Metric]:
        overfull = "moorage_overfull_nodes", "Nodes whose pods ask for more than the node has."
        tenths: defaultdict[str, Counter[int]] = defaultdict(Counter)
        count = 0
        for number, node in enumerate(list(self._books.nodes.facts.values())):
            if number % _NODES_PER_PART == 0:
                yield GaugeMetricFamily(*overfull)
            account = self._books.ledger.node(node.name)
            count += any(account.present(name) > node.capacity.get(name, 0) for name in account.used)
            for name, capacity in node.capacity.items():
                ours = account.present(name) - account.foreign.get(name, 0)
                tenths[name][min(9, max(0, (10 * ours - 1) // capacity))] += 1
        yield GaugeMetricFamily(*overfull, value=count)
        merged: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for name, counts in tenths.items():
            merged[f"{_PREFIX}{_in_a_name(name)}_node_usage_total"] += counts
        for name, counts in merged.items():
            rows = [([text], counts[tenth]) for tenth, text in enumerate(_RANGES)]
            yield from gauges(name, "Nodes by the share of the resource that our pods take.", ["range"], rows)

    def _binds(self) -> Iterator[Metric]:
        outcomes = self._scheduler.cycle.binder.outcomes
        rows = [
            (["allocated"], outcomes[Result.SUCCEEDED]),
            (["error"], outcomes[Result.REFUSED] + outcomes[Result.UNKNOWN]),
            (["released"], self._stats.pods_released),
            (["rejected"], self._stats.pods_rejected),
        ]
        yield from counters(f"{_PREFIX}container_allocation_attempt", "What became of pods.", ["state"], rows)
        results = [([result.value], outcomes[result]) for result in Result]
        yield from counters("moorage_binds", "Binds by result.", ["result"], results)
        yield CounterMetricFamily(
            "moorage_rival_binds", "Our pods that something else bound.", value=self._scheduler.rivals.count
        )

    def _latencies(self) -> Iterator[Metric]:
        """Whatever their names say, YuniKorn's histograms are in seconds."""
        stats = self._stats
        for name, meaning, histogram in (
            ("scheduling_cycle", "one slice of the scheduler's work", stats.decisions),
            ("scheduling_latency", "one try of the first in line", stats.tries),
            ("trynode_evaluation", "one search for nodes", stats.node_searches),
            ("trynode_latency", "one search that found nodes", stats.node_finds),
            ("trypreemption_latency", "one slice of the search for victims", stats.victim_searches),
        ):
            yield from histograms(
                f"{_PREFIX}{name}_milliseconds", f"Seconds for {meaning}.", [], [([], histogram)]
            )
        rows = [(["app"], stats.app_rankings), (["queue"], stats.queue_rankings)]
        name = f"{_PREFIX}node_sorting_latency_milliseconds"
        yield from histograms(name, "Seconds to rank again what has changed.", ["level"], rows)

    def _gangs_and_preemption(self) -> Iterator[Metric]:
        cycle = self._scheduler.cycle
        states = Counter(gang.state for gang in cycle.books.gangs.by_app.values())
        rows = [([state.name.lower()], states[state]) for state in State]
        yield from gauges("moorage_gangs", "Gangs by state.", ["state"], rows)
        yield GaugeMetricFamily(
            "moorage_reservations", "Those in force.", value=len(cycle.reservations.by_key)
        )
        yield CounterMetricFamily(
            "moorage_preemptions", "Pods evicted.", value=cycle.preemptor.evictions.count
        )

    def _health(self) -> Iterator[Metric]:
        valid, health = not self._scheduler.source.problem, self._scheduler.health
        yield GaugeMetricFamily("moorage_config_valid", "0 while the ConfigMaps are refused.", value=valid)
        yield CounterMetricFamily(
            "moorage_health_checks", "Recomputations of the books.", value=health.checks
        )
        yield CounterMetricFamily("moorage_drifts", "Those that found a difference.", value=health.drifts)
        found = health.last.differences if health.last else 0
        yield GaugeMetricFamily("moorage_drift_entries", "Differences that the last one found.", value=found)


def _in_a_name(text: str) -> str:
    """Different texts can give the same name, whose series are then added up."""
    return re.sub(r"[^a-zA-Z0-9_:]", "_", text)
