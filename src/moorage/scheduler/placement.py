"""Placement rules: which queue an application belongs in."""

from collections.abc import Callable
from enum import Enum

from msgspec import Struct

from moorage.model.identity import Submission
from moorage.scheduler.config.filters import admits
from moorage.scheduler.config.names import MAX_DEPTH, name_problem, user_problem
from moorage.scheduler.config.schema import RECOVERY_QUEUE, ROOT, WILDCARD, Partition, Rule
from moorage.scheduler.refusals import Unplaceable
from moorage.scheduler.stamps import lineage

_DEFAULT_QUEUE = "root.default"
_MAX_QUOTED = 100


class QueueState(Enum):
    MISSING = "missing"
    LEAF = "leaf"
    PARENT = "parent"
    DRAINING = "draining"


StateOf = Callable[[str], QueueState]


class Applicant(Struct, frozen=True, gc=False, cache_hash=True):
    submission: Submission
    # The namespace's `parentqueue` annotation.
    parent_queue: str = ""
    # A pod of it is on a node already, so it must be charged somewhere.
    running: bool = False
    # What the resolver says, if the pod states none.
    resolved_groups: tuple[str, ...] = ()

    @property
    def groups(self) -> tuple[str, ...]:
        return self.resolved_groups or self.submission.groups


class _NoMatchError(Exception):
    """This rule gives no usable queue, so the next is tried."""


class _RejectedError(Exception):
    """No further rule is tried."""


def place(partition: Partition, applicant: Applicant, state_of: StateOf) -> str | Unplaceable:
    """Return the path of a leaf queue, which may not exist yet."""
    try:
        return _first_match(partition, applicant, state_of)
    except _RejectedError as error:
        return RECOVERY_QUEUE if applicant.running else Unplaceable(str(error))


def charged_group(partition: Partition, queue: str, groups: tuple[str, ...]) -> str:
    """Return the one group an application is charged to: the first with a limit, from the leaf up."""
    for path in lineage(queue):
        if config := partition.queues.get(path):
            for group in config.group_limits:
                if group in groups or group == WILDCARD:
                    return group
    return ""


def deepest_configured(partition: Partition, queue: str) -> str:
    return next(filter(partition.queues.__contains__, lineage(queue)))


def _first_match(partition: Partition, applicant: Applicant, state_of: StateOf) -> str:
    submission = applicant.submission
    if submission.stated_groups and (problem := user_problem(submission.user)):
        raise _RejectedError(f"the user name is not valid: {problem}")
    misses = []
    for number, rule in enumerate(partition.rules, 1):
        try:
            return _admit(partition, _follow(rule, applicant, state_of), applicant, state_of)
        except _NoMatchError as miss:
            misses.append(f"rule {number} ({rule.name}): {miss}")
    if not applicant.running and state_of(_DEFAULT_QUEUE) is not QueueState.MISSING:
        try:
            return _admit(partition, _DEFAULT_QUEUE, applicant, state_of)
        except _NoMatchError as miss:
            misses.append(f"the default queue: {miss}")
    raise _RejectedError("; ".join(misses))


def _follow(rule: Rule, applicant: Applicant, state_of: StateOf) -> str:
    """Return the path that one rule names."""
    submission = applicant.submission
    value = _value(rule, applicant).lower()
    if not admits(rule.filter, submission.user, applicant.groups):
        raise _NoMatchError(f"its filter refuses user {submission.user[:_MAX_QUOTED]}")
    absolute = (value.startswith("root.") and rule.name != "user") or (value == ROOT and rule.name == "fixed")
    names = value.split(".") if absolute or rule.name == "fixed" else [value.replace(".", "_dot_")]
    for name in names:
        if problem := name_problem(name):
            raise _RejectedError(f"the {rule.name} rule gives an illegal queue name: {problem}")
    if not absolute:
        parent = _follow(rule.parent, applicant, state_of) if rule.parent else ROOT
        if parent != ROOT and state_of(parent) is QueueState.LEAF:
            raise _RejectedError(f"the parent rule gives {parent}, which is a leaf")
        names = parent.split(".") + names
    if len(names) > MAX_DEPTH:
        raise _RejectedError(f"the {rule.name} rule gives a queue more than {MAX_DEPTH} levels deep")
    path = ".".join(names)
    if not rule.create and state_of(path) is QueueState.MISSING:
        raise _NoMatchError(f"queue {path} does not exist and the rule may not create it")
    return path


def _value(rule: Rule, applicant: Applicant) -> str:
    submission = applicant.submission
    match rule.name:
        case "fixed":
            return rule.value
        case "user":
            return submission.user
        case "provided":
            value, lack = submission.queue, "the pod names no queue"
        case "tag":
            tags = {"namespace": submission.namespace, "namespace.parentqueue": applicant.parent_queue}
            value, lack = tags.get(rule.value, ""), f"the application has no tag {rule.value}"
    if not value:
        raise _NoMatchError(lack)
    return value


def _admit(partition: Partition, path: str, applicant: Applicant, state_of: StateOf) -> str:
    """Return `path` if the user may submit to it."""
    if RECOVERY_QUEUE in lineage(path):
        raise _NoMatchError(f"{RECOVERY_QUEUE} takes no submissions")
    states = {each: state_of(each) for each in lineage(path)}
    if states[path] in (QueueState.PARENT, QueueState.DRAINING):
        problem = "a parent queue" if states[path] is QueueState.PARENT else "draining"
        raise _NoMatchError(f"{path} is {problem}")
    user = applicant.submission.user
    if not partition.queues[deepest_configured(partition, path)].acl.admits(user, applicant.groups):
        raise _NoMatchError(f"no ACL lets user {user[:_MAX_QUOTED]} submit to {path}")
    nearest = next(each for each, state in states.items() if state is not QueueState.MISSING)
    if nearest != path and states[nearest] is not QueueState.PARENT:
        raise _RejectedError(f"{path} cannot be created under the {states[nearest].value} queue {nearest}")
    return path
