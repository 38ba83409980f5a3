"""What follows an attempt that has stopped: a restart, retention or release."""

from math import inf

from moorage.spark import states
from moorage.spark.api import ApplicationTolerations, AttemptInfo, RestartConfig, Status

_RESTARTS_AFTER: dict[str, tuple[str, ...]] = {
    "Never": (),
    "Always": states.STOPPING,
    "OnFailure": states.FAILURES,
    "OnInfrastructureFailure": states.INFRASTRUCTURE_FAILURES,
}
_RETAINS_AFTER: dict[str, tuple[str, ...]] = {
    "Never": (),
    "Always": states.STOPPING,
    "OnFailure": states.FAILURES,
}


def restart(config: RestartConfig, status: Status) -> AttemptInfo | str:
    """Return the next attempt's counters, or the limit that forbids it, or "" if none is wanted."""
    end = states.current(status)
    outcome, before = end.current_state_summary, states.attempt_of(status)
    if outcome not in _RESTARTS_AFTER[config.restart_policy]:
        return ""
    began = next(iter(states.this_attempt(status)), end)
    if 0 <= config.restart_counter_reset_millis <= 1000 * (states.entered(end) - states.entered(began)):
        after = AttemptInfo(before.id, 1)
    else:
        after = AttemptInfo(
            before.id,
            before.restart_counter + 1,
            before.failure_restart_counter + 1 if outcome in states.FAILURES else 0,
            before.scheduling_failure_restart_counter + 1 if outcome == "SchedulingFailure" else 0,
        )
    if after.restart_counter > config.max_restart_attempts:
        return f"maxRestartAttempts ({config.max_restart_attempts}) has been reached"
    if outcome == "SchedulingFailure" and config.max_restart_on_scheduling_failure is not None:
        name, limit = "maxRestartOnSchedulingFailure", config.max_restart_on_scheduling_failure
        count = after.scheduling_failure_restart_counter
    elif outcome in states.FAILURES and config.max_restart_on_failure is not None:
        name, limit = "maxRestartOnFailure", config.max_restart_on_failure
        count = after.failure_restart_counter
    else:
        return after
    return f"{name} ({limit}) has been reached" if count > limit else after


def backoff_seconds(config: RestartConfig, status: Status) -> float:
    """Return how long `ScheduledToRestart` lasts, which depends on how the attempt before it ended."""
    before = status.previous_attempt_summary
    history = (before.state_transition_history if before else {}) | status.state_transition_history
    summaries = [each.current_state_summary for each in states.in_order(history)]
    outcome = next((each for each in reversed(summaries) if each in states.STOPPING), None)
    choices = (
        config.restart_backoff_millis_for_scheduling_failure if outcome == "SchedulingFailure" else None,
        config.restart_backoff_millis_for_failure if outcome in states.FAILURES else None,
        config.restart_backoff_millis,
    )
    return next(each for each in choices if each is not None) / 1000


def retains(tolerations: ApplicationTolerations, status: Status) -> bool:
    return states.current(status).current_state_summary in _RETAINS_AFTER[tolerations.resource_retain_policy]


def retention_seconds(tolerations: ApplicationTolerations) -> float:
    durations = (tolerations.resource_retain_duration_millis, tolerations.ttl_after_stop_millis)
    return min((each / 1000 for each in durations if each >= 0), default=inf)


def expiry(tolerations: ApplicationTolerations, status: Status) -> float:
    """Return when a released application is deleted."""
    if tolerations.ttl_after_stop_millis < 0:
        return inf
    last_two = states.in_order(status.state_transition_history)[-2:] or [states.current(status)]
    return states.entered(last_two[0]) + tolerations.ttl_after_stop_millis / 1000
