"""Faults put into the Spark operator."""

from functools import partial

from moorage.kueue.settings import Settings
from moorage.spark import launching, queueing, restarts, stopping, waiting
from moorage.spark.api import AttemptInfo
from moorage.spark.case import Next
from moorage.spark.controller import Operator
from moorage.spark.driver import executors, sizing
from moorage.spark.turn import RetryError
from tests.chaos import mutants
from tests.chaos.mutants import wrap

MUTANTS = []
caught_by = partial(mutants.caught_by, scenario="spark", listed_in=MUTANTS)


@caught_by("one-driver")
def a_driver_is_submitted_again_when_its_status_write_is_lost(monkeypatch):
    @wrap(monkeypatch, waiting, "_adopt")
    def _(adopt, turn, head):
        yield from launching._ensure(turn, launching.prepare(turn, None).blueprint.head, turn.owner())
        return (yield from adopt(turn, head))


@caught_by("admitted-pods")
def quota_is_given_back_while_executors_still_run(monkeypatch):
    @wrap(monkeypatch, stopping, "stop")
    def _(stop, turn, since=None):
        step = yield from stop(turn, since)
        return step if turn.case.made else None


@caught_by("true-outcomes")
def a_failed_status_write_fails_the_application(monkeypatch):
    @wrap(monkeypatch, Operator, "_write")
    def _(write, operator, case, step, repeated):
        try:
            yield from write(operator, case, step, repeated)
        except RetryError:
            case.notes.told["write"] = "failed"
            raise

    @wrap(monkeypatch, waiting, "_adopt")
    def _(adopt, turn, head):
        if "write" in turn.notes.told:
            return turn.enter("SchedulingFailure", "Its status cannot be written")
        return (yield from adopt(turn, head))


@caught_by("states")
def a_restart_is_not_counted(monkeypatch):
    @wrap(monkeypatch, restarts, "restart")
    def _(restart, config, status):
        verdict = restart(config, status)
        return AttemptInfo() if isinstance(verdict, AttemptInfo) else verdict


@caught_by("flavors-kept")
def the_executors_template_loses_its_flavor(monkeypatch):
    monkeypatch.setattr(executors, "executor_placement", lambda *_: None)


@caught_by("no-roll")
def an_edit_of_a_flavor_restarts_what_runs(monkeypatch):
    @wrap(monkeypatch, queueing, "eviction")
    def _(eviction, turn, head):
        edited = any(each.metadata.generation > 1 for each in turn.world.flavors.values())
        return "Its flavor was edited" if edited and head.admission else eviction(turn, head)


@caught_by("executors-fed")
def the_gang_leaves_out_the_memory_of_pyspark(monkeypatch):
    @wrap(monkeypatch, sizing, "_memory_mebibytes")
    def _(mebibytes, conf, role, language):
        return mebibytes(conf, role, "java")


@caught_by("no-leaks")
def a_workload_outlives_its_attempt(monkeypatch):
    monkeypatch.setattr(queueing, "let_go", lambda turn: None)


@caught_by("quota-in-use")
def pods_that_never_get_ready_are_waited_for_without_end(monkeypatch):
    monkeypatch.setattr("moorage.lab.chaos.spark.generate.settings", lambda _: Settings())


@caught_by("spark-progress")
def a_suspended_resource_never_resumes(monkeypatch):
    @wrap(monkeypatch, waiting, "suspended")
    def _(suspended, turn):
        step = yield from suspended(turn)
        return Next() if step.write and step.write.target.kind == turn.form.kind else step
