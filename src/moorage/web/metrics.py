"""The scheduler's metrics. They are read from the books when asked for, so they cannot drift from them."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.model.events import Result
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.gangs.record import State
from moorage.web.asides import set_aside


class SchedulerMetrics(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[Metric]:
        scheduler, books = self._scheduler, self._scheduler.books
        if not scheduler.caught_up:
            return
        yield self._queue_resources()

        nodes = GaugeMetricFamily("yunikorn_scheduler_node", "Nodes by state.", labels=["state"])
        cordoned = sum(node.cordoned for node in books.nodes.facts.values())
        nodes.add_metric(["active"], len(books.nodes.facts) - cordoned)
        nodes.add_metric(["draining"], cordoned)
        # Adding a node cannot fail here, but dashboards look for the series.
        nodes.add_metric(["failed"], 0)
        yield nodes

        outcomes = scheduler.cycle.binder.outcomes
        attempts = CounterMetricFamily(
            "yunikorn_scheduler_container_allocation_attempt", "Binds by result.", labels=["state"]
        )
        attempts.add_metric(["allocated"], outcomes[Result.SUCCEEDED])
        attempts.add_metric(["error"], outcomes[Result.REFUSED] + outcomes[Result.UNKNOWN])
        yield attempts

        yield from self._gangs_and_preemption()

        valid = not scheduler.source.problem
        yield GaugeMetricFamily("moorage_config_valid", "0 while the ConfigMaps are refused.", value=valid)

        health = scheduler.health
        yield CounterMetricFamily(
            "moorage_health_checks", "Recomputations of the books.", value=health.checks
        )
        yield CounterMetricFamily("moorage_drifts", "Those that found a difference.", value=health.drifts)

    def _gangs_and_preemption(self) -> Iterator[Metric]:
        cycle = self._scheduler.cycle
        states = Counter(gang.state for gang in cycle.books.gangs.by_app.values())
        gangs = GaugeMetricFamily("moorage_gangs", "Gangs by state.", labels=["state"])
        for state in State:
            gangs.add_metric([state.name.lower()], states[state])
        yield gangs
        yield GaugeMetricFamily(
            "moorage_reservations", "Those in force.", value=len(cycle.reservations.by_key)
        )
        yield CounterMetricFamily(
            "moorage_preemptions", "Pods evicted.", value=cycle.preemptor.evictions.count
        )

    def _queue_resources(self) -> Metric:
        books = self._scheduler.books
        family = GaugeMetricFamily(
            "yunikorn_queue_resource", "A queue's resources by state.", labels=["queue", "resource", "state"]
        )
        for path, queue in books.queues.by_path.items():
            account, quota = books.ledger.account(queue.key), queue.config.quota
            most = quota.max if queue.parent else books.nodes.capacity
            # A series that reads zero is easier to graph than one that is absent.
            zeros = dict.fromkeys(("memory", "pods", "vcore", *most), 0)
            for state, amounts in (
                ("allocated", zeros | account.used),
                ("pending", zeros | account.pending),
                ("held", set_aside(account)),
                ("preempting", account.evicted),
                ("max", most),
                ("guaranteed", quota.guaranteed),
                ("maxRunningApps", {"apps": quota.max_applications}),
            ):
                for resource, amount in amounts.items():
                    family.add_metric([path, resource, state], amount)
        return family
