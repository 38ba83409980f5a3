"""The lifecycle of a SparkApplication."""

from math import inf

from msgspec.structs import replace

from moorage.model.commands import Delete, Ref
from moorage.model.kinds import CONFIG_MAP
from moorage.model.workloads import may_run
from moorage.spark import driver, health, names, queueing, restarts, states, stopping, waiting
from moorage.spark.api import APPLICATION, AttemptInfo, SparkApplication
from moorage.spark.case import Next
from moorage.spark.members import Member
from moorage.spark.turn import POLL_SECONDS, Errand, Turn


def attend(turn: Turn, app: SparkApplication) -> Errand[Next]:
    tolerations = app.spec.application_tolerations
    match turn.summary:
        case "Submitted":
            return (yield from waiting.start(turn))
        case "ScheduledToRestart":
            backoff = restarts.backoff_seconds(tolerations.restart_config, turn.status)
            return (yield from waiting.start(turn, turn.since + backoff))
        case "Suspended":
            return (yield from waiting.suspended(turn))
    turn.notes.launch = None
    if turn.summary in states.RUNNING:
        return (yield from _running(turn, app))
    if turn.summary in states.STOPPING:
        return (yield from _stopped(turn, app))
    if turn.summary == states.RETAINED:
        return (yield from _retained(turn, app))
    yield from stopping.remove(turn, list(turn.case.made.values()))
    expiry = restarts.expiry(tolerations, turn.status)
    if turn.now >= expiry:
        return Next(Delete(Ref.to(APPLICATION, turn.meta)))
    return queueing.let_go(turn) or Next(at=expiry)


def _running(turn: Turn, app: SparkApplication) -> Errand[Next]:
    yield from stopping.stop_strays(turn)
    head = shown = stopping.known_head(turn)
    look_again = inf
    if head is None and not turn.notes.head_seen and turn.now < turn.since + POLL_SECONDS:
        return waiting.interruption(turn, None) or Next(at=turn.since + POLL_SECONDS)
    timeouts = app.spec.application_tolerations.application_timeout_config
    if head is None or turn.now >= turn.since + health.timeout(turn.summary, timeouts, {})[0]:
        # No attempt is failed on the word of a watch that may lag.
        head, look_again = (yield from stopping.read_head(turn)), turn.now + POLL_SECONDS
    if head is None or not stopping.is_current(turn, head):
        return waiting.interruption(turn, None) or turn.enter("Failed", "The driver pod was deleted")
    status = head.status or {}
    if ending := health.outcome(status, _main_container(app, head)):
        return turn.enter(*ending, status)
    if step := waiting.interruption(turn, head) or _advance(turn, app, head):
        return step
    seconds, timed_out = health.timeout(turn.summary, timeouts, status)
    if timed_out and timed_out[0] == "ExecutorsStartTimedOut" and head != shown:
        # Only the watch counts executors, and it is behind even on their driver.
        seconds = inf
    if timed_out and turn.now >= turn.since + seconds:
        return turn.enter(*timed_out, status)
    ready = {names.DRIVER: int(head.ready), names.EXECUTOR: _ready_executors(turn, head)}
    step = queueing.upkeep(turn, head, ready, _enough(app)) or Next()
    return replace(step, at=min(look_again, turn.since + seconds))


def _advance(turn: Turn, app: SparkApplication, head: Member) -> Next | None:
    """Every state on the way is recorded, in one write."""
    summary, passed, status = turn.summary, [], head.status or {}
    while found := health.driver_progress(summary, status, _main_container(app, head), head.ready):
        passed.append(replace(turn.new_state(*found), last_observed_driver_status=status))
        summary = found[0]
    if summary not in ("DriverRequested", "DriverStarted"):
        wanted = app.spec.application_tolerations.instance_config
        found = health.capacity(summary, wanted, _ready_executors(turn, head), driver.dynamic_allocation(app))
        passed += [turn.new_state(*found)] if found and found[0] != summary else []
    return turn.record(states.with_states(turn.status, *passed)) if passed else None


def _main_container(app: SparkApplication, head: Member) -> str:
    """The spec may have been edited since, but another operator's driver has nothing else to go by."""
    return driver.main_container(app) if head.attempt is None else head.main_container


def _ready_executors(turn: Turn, head: Member) -> int:
    return turn.case.ready.get((names.EXECUTOR, head.app_id), 0)


def _enough(app: SparkApplication) -> dict[str, int]:
    """Dynamic allocation may never use all that it reserves, and Kueue evicts what does not get ready."""
    least = app.spec.spark_conf.get("spark.dynamicAllocation.minExecutors", "").strip()
    count = int(least) if least.isdecimal() and len(least) < 10 else 0
    return {names.EXECUTOR: count} if driver.dynamic_allocation(app) else {}


def _stopped(turn: Turn, app: SparkApplication) -> Errand[Next]:
    tolerations = app.spec.application_tolerations
    verdict, head = restarts.restart(tolerations.restart_config, turn.status), stopping.known_head(turn)
    retained = isinstance(verdict, str) and restarts.retains(tolerations, turn.status)
    # A driver that lacks some of its objects would sit on its node for nothing.
    half_made = turn.summary == "SchedulingFailure" and not (head and head.ended)
    if (half_made or not retained) and (step := (yield from _release(turn, app))):
        return step
    if isinstance(verdict, AttemptInfo):
        state = turn.new_state("ScheduledToRestart", f"It restarts after {turn.summary}")
        return turn.record(states.next_attempt(turn.status, state, verdict))
    limit = f", and {verdict}" if verdict else ""
    if not retained:
        return turn.enter(states.RELEASED, f"Its resources are released after {turn.summary}{limit}")
    workload = queueing.own_workload(turn)
    if workload and turn.summary not in states.TIMEOUTS:
        # Executors end soon after their driver. Under a retained one, those without a node stay for good.
        deadline = (
            turn.since + tolerations.application_timeout_config.force_termination_grace_period_millis / 1000
        )
        if turn.now < deadline and any(each.bound or head is None for each in turn.case.children.values()):
            return Next(at=deadline)
        step = queueing.finish(turn, workload, turn.summary, turn.state.message)
        if step:
            return step
    return turn.enter(states.RETAINED, f"Its resources are retained after {turn.summary}{limit}")


def _retained(turn: Turn, app: SparkApplication) -> Errand[Next]:
    yield from stopping.stop_strays(turn)
    end = turn.since + restarts.retention_seconds(app.spec.application_tolerations)
    why, head = "its time of retention is over", stopping.known_head(turn)
    if head is not None and _has_landed_late(turn, head):
        yield from stopping.remove(turn, [head])
    workload = queueing.unfinished_workload(turn)
    pods = [each for each in (head, *turn.case.children.values()) if each and not each.ended]
    # A driver that timed out lives on. It keeps its quota, but not for pods that get no node.
    if turn.notes.release is None and workload is not None:
        if not pods and turn.notes.head_seen:
            return queueing.finish(turn, workload, "Failed", turn.state.message) or Next(at=end)
        oldest = min((each.created for each in pods if not each.bound), default=inf if pods else 0)
        patience = (
            max(turn.since, oldest) + turn.form.timeouts(app).force_termination_grace_period_millis / 1000
        )
        if patience < end:
            end, why = patience, "it held quota for pods that got no node"
    if head is not None and _has_timed_out(turn) and not head.ended:
        if app.spec.suspend:
            end, why = 0.0, "it is suspended"
        elif queueing.eviction(turn, head):
            end, why = 0.0, "its Workload is no longer admitted"
    elif workload is not None and not may_run(workload):
        end, why = 0.0, "its Workload is no longer admitted"
    if turn.notes.release is None and turn.now < end:
        return Next(at=end)
    since, why = turn.notes.release = turn.notes.release or (turn.now, why)
    step = yield from _release(turn, app, since)
    return step or turn.enter(states.RELEASED, f"Its resources are released: {why}")


def _has_landed_late(turn: Turn, head: Member) -> bool:
    """Whether the attempt ended without a driver. One that shows afterwards lacks its other objects."""
    ends = (it for it in states.this_attempt(turn.status) if it.current_state_summary in states.STOPPING)
    driverless = any(it.last_observed_driver_status is None for it in ends) and not _has_timed_out(turn)
    return driverless and head.attempt is not None and not head.ended


def _has_timed_out(turn: Turn) -> bool:
    return any(each.current_state_summary in states.TIMEOUTS for each in states.this_attempt(turn.status))


def _release(turn: Turn, app: SparkApplication, since: float | None = None) -> Errand[Next | None]:
    if step := (yield from stopping.stop(turn, since)) or (yield from queueing.await_workload(turn)):
        return step
    # They are the application's until a driver takes them over, and it may have ended before that.
    yield from stopping.remove_owned(turn, [(CONFIG_MAP, each.name) for each in app.spec.config_map_specs])
    return queueing.let_go(turn)
