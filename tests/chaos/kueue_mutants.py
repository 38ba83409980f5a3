"""Faults put into the two controllers of `moorage run kueue`."""

from functools import partial

from msgspec.structs import replace

from moorage.kueue.cycle import Cycle
from moorage.kueue.ledger import Ledger
from moorage.kueue.line import Line
from moorage.kueue.preemption import Search
from moorage.kueue.statuses import Statuses
from moorage.kueue.writer import WorkloadWriter
from moorage.model.events import Result
from moorage.model.workloads import EVICTED, has, holds_quota
from tests.chaos import mutants
from tests.chaos.mutants import wrap

MUTANTS = []
caught_by = partial(mutants.caught_by, scenario="kueue", listed_in=MUTANTS)


@caught_by("within-quota")
def a_reservation_without_an_answer_is_taken_for_refused(monkeypatch):
    @wrap(monkeypatch, WorkloadWriter, "answered")
    def _(answered, writer, books, outcome, now):
        unknown = outcome.result is Result.UNKNOWN
        answered(
            writer, books, replace(outcome, result=Result.REFUSED, status=403) if unknown else outcome, now
        )


@caught_by("in-order")
def a_job_starts_before_its_checks_are_ready(monkeypatch):
    def may_run(workload):
        return holds_quota(workload) and not has(workload, EVICTED)

    monkeypatch.setattr("moorage.kueue.jobs.suspendable.may_run", may_run)


@caught_by("victims")
def quota_is_reclaimed_from_a_queue_that_does_not_borrow(monkeypatch):
    monkeypatch.setattr(Search, "_is_exposed", lambda *_: True)
    monkeypatch.setattr(Cycle, "upholds", lambda *_: True)


@caught_by("queue-statuses")
def a_queues_status_is_written_once(monkeypatch):
    monkeypatch.setattr(Statuses, "review_queue", lambda *_: None)


@caught_by("no-idle-quota")
def an_evicted_job_keeps_its_quota(monkeypatch):
    monkeypatch.setattr("moorage.kueue.jobs.reporting.release", lambda *_: None)


@caught_by("jobs-admitted")
def a_finished_jobs_workload_lives_on(monkeypatch):
    monkeypatch.setattr("moorage.kueue.jobs.reporting.finish", lambda *_: None)


@caught_by("admits")
def freed_quota_wakes_no_workload(monkeypatch):
    monkeypatch.setattr(Line, "wake", lambda line: None)


@caught_by("cold-rebuild")
def a_deleted_workload_stays_charged(monkeypatch):
    @wrap(monkeypatch, Ledger, "set")
    def _(put, ledger, uid, charge):
        if charge is not None or (uid in ledger.charges and ledger.charges[uid].amounts):
            put(ledger, uid, charge)
