"""Faults that other schedulers have had, each of which can be put back into ours.

A mutant takes pytest's `monkeypatch`, and is listed with an oracle that must catch it.
"""

from msgspec.structs import replace

from moorage.model.commands import Delete
from moorage.model.events import Deleted, Result, Upserted
from moorage.model.kinds import NODE, POD
from moorage.scheduler.applications import Applications
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.demand import Demand
from moorage.scheduler.health import HealthCheck
from moorage.scheduler.ledger import Ledger, Stage
from moorage.scheduler.line import Line
from moorage.scheduler.upkeep import Upkeep
from moorage.scheduler.writes import Writes
from moorage.web.metrics import SchedulerMetrics

MUTANTS = []


def caught_by(*oracles, scenario="everything"):
    def register(mutant):
        MUTANTS.extend((mutant, scenario, oracle) for oracle in oracles)
        return mutant

    return register


def wrap(monkeypatch, owner, name):
    """Replace a method with a function that gets the original as its first argument."""

    def install(wrapper):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **options: wrapper(original, *args, **options))

    return install


def without_self_check(monkeypatch):
    monkeypatch.setattr(HealthCheck, "next_wakeup", lambda self: None)


@caught_by("O7", "within-limits", "queue-totals", "user-totals", "group-totals", scenario="node-flaps")
def a_deleted_node_takes_its_pods_charges_with_it(monkeypatch):
    @wrap(monkeypatch, Books, "set_node")
    def _(set_node, books, name, node):
        set_node(books, name, node)
        for uid in list(books.ledger.node(name).keys) if node is None else ():
            if books.tasks.get(uid) and books.tasks[uid].pod.node:
                books.remove_pod(uid)


@caught_by("O3", scenario="refused-binds")
@caught_by("O4")
def a_refused_bind_keeps_its_room(monkeypatch):
    monkeypatch.setattr(Binder, "_release", lambda binder, task: None)


@caught_by("O1", scenario="refused-binds")
def a_refused_bind_counts_as_bound(monkeypatch):
    a_refused_bind_keeps_its_room(monkeypatch)

    @wrap(monkeypatch, Books, "charge")
    def _(charge, books, key):
        found = charge(books, key)
        return replace(found, stage=Stage.BOUND) if found and found.stage is Stage.IN_FLIGHT else found


@caught_by("O7", "node-totals")
def the_executors_of_a_deleted_application_stay_charged(monkeypatch):
    @wrap(monkeypatch, Scheduler, "observe")
    def _(observe, scheduler, event, now):
        if not (isinstance(event, Deleted) and event.watch.kind == POD and event.name.endswith("-1")):
            observe(scheduler, event, now)


@caught_by("self-check")
def the_ledger_misses_a_removal(monkeypatch):
    @wrap(monkeypatch, Ledger, "set")
    def _(put, books, key, charge):
        if charge is not None or books.journal is not None or books.charges.get(key, charge) is None:
            put(books, key, charge)
        elif books.charges[key].node:
            del books.charges[key]
        else:
            put(books, key, charge)


@caught_by("O2", "within-limits")
def another_schedulers_pod_is_missed_when_its_bind_comes_as_an_update(monkeypatch):
    @wrap(monkeypatch, Scheduler, "observe")
    def _(observe, scheduler, event, now):
        if not (isinstance(event, Upserted) and event.obj.metadata.name.startswith("rival")):
            observe(scheduler, event, now)


@caught_by("within-limits")
def a_node_event_forgets_what_runs_on_the_node(monkeypatch):
    without_self_check(monkeypatch)

    @wrap(monkeypatch, Books, "set_node")
    def _(set_node, books, name, node):
        set_node(books, name, node)
        for resource, amount in node.capacity.items() if node else ():
            books.nodes.free[resource][books.nodes.rows[name]] = amount


@caught_by("within-limits")
def a_bind_without_an_answer_is_taken_for_refused(monkeypatch):
    @wrap(monkeypatch, Binder, "answered")
    def _(answered, binder, outcome, task, now):
        unknown = outcome.result is Result.UNKNOWN
        answered(
            binder, replace(outcome, result=Result.REFUSED, status=403) if unknown else outcome, task, now
        )


@caught_by("no-harm", scenario="node-flaps")
def a_deleted_nodes_pods_are_deleted(monkeypatch):
    doomed = []

    @wrap(monkeypatch, Scheduler, "observe")
    def _(observe, scheduler, event, now):
        if isinstance(event, Deleted) and event.watch.kind == NODE:
            tasks = scheduler.books.tasks.values()
            doomed.extend(Delete(task.pod.ref) for task in tasks if task.pod.node == event.name)
        observe(scheduler, event, now)

    @wrap(monkeypatch, Scheduler, "decide")
    def _(decide, scheduler, now, budget):
        return [doomed.pop()] if doomed and budget else decide(scheduler, now, budget)


@caught_by("one-write")
def a_pod_is_bound_while_its_condition_is_being_written(monkeypatch):
    monkeypatch.setattr(Writes, "send", lambda writes, command, effort: effort.send(command))


@caught_by("marks", scenario="control")
def a_mark_is_never_withdrawn(monkeypatch):
    monkeypatch.setattr(Demand, "_excess", lambda demand, limit: [])


@caught_by("progress", scenario="control")
def freed_quota_wakes_nobody(monkeypatch):
    monkeypatch.setattr(Line, "accounts_eased", lambda line, accounts: None)


@caught_by("cold-rebuild")
def a_reload_leaves_waiting_applications_where_they_were(monkeypatch):
    @wrap(monkeypatch, Applications, "reconfigure")
    def _(reconfigure, apps):
        reconfigure(apps)
        for key in [key for key in apps.stale if apps.by_key[key].home and apps.by_key[key].pods]:
            apps.stale.discard(key)


@caught_by("metrics", scenario="control")
def a_gauge_is_set_once(monkeypatch):
    @wrap(monkeypatch, SchedulerMetrics, "collect")
    def _(collect, metrics):
        scheduler = metrics._scheduler
        return iter(scheduler.__dict__.setdefault("gauges", list(collect(metrics))))


@caught_by("settles", scenario="control")
def conditions_are_rewritten_for_ever(monkeypatch):
    monkeypatch.setattr("moorage.scheduler.upkeep.shows", lambda pod, refusal: False)


@caught_by("no-crash")
def a_pod_that_is_gone_is_still_looked_at(monkeypatch):
    monkeypatch.setattr(Upkeep, "review", lambda upkeep, uid: upkeep._due.add(uid))
