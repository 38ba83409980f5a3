"""How a running application is doing, judged by its driver and the number of ready executors."""

from math import inf

from moorage.model.commands import Json
from moorage.spark import states
from moorage.spark.api import ExecutorThresholds, Summary, Timeouts

Finding = tuple[Summary, str]

# The kubelet has no room for the pod, or the scheduler found none for its gang in time.
_NO_PLACE = ("OutOf", "UnexpectedAdmissionError", "NodePorts", "NodeAffinity", "ResourceReservationTimeout")
_TIMEOUTS: dict[str | None, tuple[Summary, str, str]] = {
    "DriverRequested": ("DriverStartTimedOut", "driver_start_timeout_millis", "The driver did not start"),
    "DriverStarted": ("DriverReadyTimedOut", "driver_ready_timeout_millis", "The driver did not get ready"),
    **dict.fromkeys(
        ("DriverReady", "InitializedBelowThresholdExecutors"),
        ("ExecutorsStartTimedOut", "executor_start_timeout_millis", "Too few executors got ready"),
    ),
}


def outcome(driver: Json, container: str) -> Finding | None:
    """Return how the attempt has ended, if it has. `driver` is a pod's status."""
    phase, reason = driver.get("phase"), driver.get("reason", "")
    detail = ": ".join(filter(None, (reason, driver.get("message"))))
    if phase == "Failed" and (reason.startswith(_NO_PLACE) or "Pod was rejected" in detail):
        return "SchedulingFailure", f"The driver got no place to run. {detail}"
    if phase == "Failed" and reason == "Evicted":
        return "DriverEvicted", f"The driver was evicted. {driver.get('message', '')}".strip()
    main = _main(driver, container)
    if phase != "Succeeded":
        # A sidecar is stopped with the pod, often with an exit code of its own, after the main one began.
        begun = any(it.get("state", {}).keys() & {"running", "terminated"} for it in main)
        for each in (*(() if begun else driver.get("initContainerStatuses", ())), *main):
            if code := _exit_code(each):
                why = each["state"]["terminated"].get("reason", "Error")
                return "Failed", f"Container {each.get('name')} of the driver exited with code {code} ({why})"
    if restarted := next((each for each in main if each.get("restartCount")), None):
        return "Failed", f"Container {restarted.get('name')} of the driver was restarted"
    if phase == "Succeeded" or (main and all(_exit_code(each) == 0 for each in main)):
        return "Succeeded", "The driver has completed"
    return ("Failed", f"The driver has failed. {detail}".strip()) if phase == "Failed" else None


def driver_progress(state: Summary | None, driver: Json, container: str, ready: bool) -> Finding | None:
    if state == "DriverRequested" and (ready or any(it.get("ready") for it in _main(driver, container))):
        return "DriverStarted", "The driver has started"
    return ("DriverReady", "The driver is ready") if state == "DriverStarted" and ready else None


def capacity(state: Summary | None, wanted: ExecutorThresholds, ready: int, dynamic: bool) -> Finding | None:
    """Return the state that an application with a ready driver should be in, or None to stay."""
    starting, counted = state in states.STARTING, f"{ready} executors are ready"
    least = wanted.init_executors if starting else wanted.min_executors
    if wanted.init_executors <= 0 or least <= 0:
        return "RunningHealthy", "It is running"
    if ready < least and starting:
        return ("InitializedBelowThresholdExecutors", f"{counted}, of {least} to start") if ready else None
    if ready < least:
        return "RunningWithBelowThresholdExecutors", f"{counted}, and minExecutors is {least}"
    if ready < wanted.max_executors and not dynamic:
        return "RunningWithPartialCapacity", f"{counted}, and maxExecutors is {wanted.max_executors}"
    return "RunningHealthy", "It is running"


def timeout(state: Summary | None, timeouts: Timeouts, driver: Json) -> tuple[float, Finding | None]:
    """Return how many seconds the state may last, and what follows it then."""
    if state not in _TIMEOUTS:
        return inf, None
    summary, field, what = _TIMEOUTS[state]
    seconds = getattr(timeouts, field) / 1000
    if seconds <= 0:
        return inf, None
    return seconds, (summary, f"{what} within {seconds:g} s. {_hindrance(driver)}".strip())


def _hindrance(driver: Json) -> str:
    for each in driver.get("conditions", ()):
        if each.get("type") == "PodScheduled" and each.get("status") == "False":
            return str(each.get("message", ""))
    for each in (*driver.get("initContainerStatuses", ()), *driver.get("containerStatuses", ())):
        if waiting := each.get("state", {}).get("waiting"):
            reason = waiting.get("reason", "")
            # Other messages come from the runtime, which may quote the environment.
            quotable = "Image" in reason or reason == "CreateContainerConfigError"
            return ": ".join(filter(None, (reason, quotable and waiting.get("message"))))
    return ""


def _main(driver: Json, container: str) -> list[Json]:
    containers: list[Json] = driver.get("containerStatuses", [])
    return [each for each in containers if each.get("name") == container] or containers


def _exit_code(container: Json) -> int | None:
    code: int | None = container.get("state", {}).get("terminated", {}).get("exitCode")
    return code
