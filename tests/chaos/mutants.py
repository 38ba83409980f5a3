"""Faults that other schedulers have had, each of which can be put back into ours.

A mutant takes pytest's `monkeypatch`, and is listed with an oracle that must catch it.
"""

from msgspec.structs import replace

from moorage.lab.chaos import generate
from moorage.lab.sim.store import merge
from moorage.model.commands import Delete
from moorage.model.events import Deleted, Result, Upserted
from moorage.model.kinds import NODE, POD
from moorage.scheduler.applications import Applications, Membership
from moorage.scheduler.binding import Binder
from moorage.scheduler.books import Books
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.demand import Demand
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.seating import Seating
from moorage.scheduler.gangs.signals import Signals
from moorage.scheduler.health import HealthCheck
from moorage.scheduler.ledger import Ledger, Stage, Tenure
from moorage.scheduler.line import Line
from moorage.scheduler.reservations.reserver import Reserver
from moorage.scheduler.reservations.table import Standing
from moorage.scheduler.tasks import Task
from moorage.scheduler.upkeep import Upkeep
from moorage.scheduler.writes import Writes
from moorage.web.metrics import SchedulerMetrics

MUTANTS = []


def caught_by(*oracles, scenario="everything", listed_in=MUTANTS):
    def register(mutant):
        listed_in.extend((mutant, scenario, oracle) for oracle in oracles)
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


@caught_by("O7", "within-limits", "queue-totals", "user-totals", scenario="node-flaps")
def a_deleted_node_takes_its_pods_charges_with_it(monkeypatch):
    @wrap(monkeypatch, Books, "set_node")
    def _(set_node, books, name, node):
        set_node(books, name, node)
        for uid in list(books.ledger.node(name).keys) if node is None else ():
            if books.tasks.get(uid) and books.tasks[uid].pod.node:
                books.remove_pod(uid)


@caught_by("group-totals", scenario="control")
def a_running_pod_is_charged_to_no_group(monkeypatch):
    @wrap(monkeypatch, Membership, "payer")
    def _(payer, membership):
        found = payer(membership)
        return replace(found, group="") if found and membership.bound else found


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


@caught_by("within-limits")
def another_schedulers_pod_is_missed_when_its_bind_comes_as_an_update(monkeypatch):
    @wrap(monkeypatch, Scheduler, "observe")
    def _(observe, scheduler, event, now):
        if not (isinstance(event, Upserted) and event.obj.metadata.name.startswith("rival")):
            observe(scheduler, event, now)


@caught_by("O2")
def another_schedulers_pod_is_missed_when_it_requests_nothing(monkeypatch):
    another_schedulers_pod_is_missed_when_its_bind_comes_as_an_update(monkeypatch)

    @wrap(monkeypatch, generate, "rival")
    def _(rival, *args):
        return merge(rival(*args), {"spec": {"containers": [{"name": "main"}]}})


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
    monkeypatch.setattr("moorage.scheduler.conditions.shows", lambda pod, refusal: False)


@caught_by("no-crash")
def a_pod_that_is_gone_is_still_looked_at(monkeypatch):
    monkeypatch.setattr(Upkeep, "review", lambda upkeep, uid: upkeep.due.add(uid))


@caught_by("whole-gangs", scenario="control")
def a_driver_starts_with_no_room_held_for_its_executors(monkeypatch):
    @wrap(monkeypatch, Seating, "start")
    def _(start, seating, gang, plan, now):
        absent = [seat.slot for seat in gang.seats if not seat.uid]
        start(seating, gang, plan, now)
        gang.close(absent)


@caught_by("holds", scenario="control")
def holds_outlive_their_gang(monkeypatch):
    monkeypatch.setattr(Gang, "end", lambda gang, state: setattr(gang, "state", state))


@caught_by("signals", scenario="control")
def a_signal_pod_is_never_removed(monkeypatch):
    @wrap(monkeypatch, Signals, "chore")
    def _(chore, signals, task, now):
        write = chore(signals, task, now)
        return None if isinstance(write, Delete) else write


@caught_by("evictions", scenario="control")
def a_victim_takes_its_queue_below_its_guarantee(monkeypatch):
    monkeypatch.setattr("moorage.scheduler.preemption.laws.keeps_guarantees", lambda *_: True)
    monkeypatch.setattr("moorage.scheduler.preemption.laws.Laws.surplus", lambda *_: float("inf"))


@caught_by("evictions", scenario="control")
def room_that_a_victim_is_about_to_free_is_ignored(monkeypatch):
    tenure = Task.tenure.fget
    monkeypatch.setattr(
        Task, "tenure", property(lambda task: Tenure.FIXED if task.pod.deadline else tenure(task))
    )


@caught_by("starvation", scenario="control")
def nothing_is_ever_reserved(monkeypatch):
    monkeypatch.setattr(Reserver, "_consider", lambda *_: None)


@caught_by("progress", scenario="control")
def no_reservation_may_use_room_that_is_reserved(monkeypatch):
    monkeypatch.setattr(Standing, "outranks", lambda standing, other: False)
