"""The answer to "why is this not running?", as every component gives it and every view shows it."""

from enum import StrEnum

from msgspec import Struct, field

from moorage.model.commands import Json


class Subject(StrEnum):
    """What can be asked about."""

    POD = "pod"
    APPLICATION = "application"
    WORKLOAD = "workload"
    # Any owner of a Workload.
    JOB = "job"
    SPARK_APPLICATION = "sparkapplication"
    SPARK_CLUSTER = "sparkcluster"


class Progress(StrEnum):
    WAITING = "Waiting"
    RUNNING = "Running"
    ENDED = "Ended"


class Topic(StrEnum):
    LIMIT = "limit"
    NODES = "nodes"
    GANG = "gang"
    LINE = "line"
    PREEMPTION = "preemption"
    STATUS = "status"


class Finding(Struct, frozen=True):
    """`text` and `lines` are for people, and `figures` holds the same numbers for programs."""

    topic: Topic
    text: str
    lines: tuple[str, ...] = ()
    figures: Json = field(default_factory=dict)


class Explanation(Struct, frozen=True):
    # Pod, Application, Workload, SparkApplication or SparkCluster.
    kind: str
    namespace: str
    name: str
    state: Progress
    # One word and one line. A waiting pod's are those of its condition.
    reason: str
    summary: str
    findings: tuple[Finding, ...] = ()
    # Changes that would let it run, the most direct first.
    remedies: tuple[str, ...] = ()
    # What it waits for in turn, such as a Spark application's Workload, or an application's pods.
    parts: tuple["Explanation", ...] = ()
