"""A checked configuration, in the form the scheduler uses. Inheritance is already resolved.

Resources go by the queue file's names: `vcore` in millicores, the rest whole. An empty map is unset.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from moorage.model.lookups import Resolver

Amounts = dict[str, int]

ROOT = "root"
RECOVERY_QUEUE = "root.@recovery@"
WILDCARD = "*"


class Acl(Struct, frozen=True):
    everyone: bool = False
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def admits(self, user: str, groups: Sequence[str]) -> bool:
        return self.everyone or user in self.users or not self.groups.isdisjoint(groups)


class Properties(Struct, frozen=True):
    # As REST shows them, inherited ones included.
    text: dict[str, str] = {}
    sort_policy: Literal["fifo", "fair"] = "fifo"
    sort_by_priority: bool = True
    priority_fence: bool = False
    priority_offset: int = 0
    preemption_policy: Literal["default", "fence", "disabled"] = "default"
    preemption_delay_seconds: float = 30.0
    quota_preemption_delay_seconds: float = 0.0
    min_runtime_seconds: float = 0.0


class Quota(Struct, frozen=True):
    """The bounds of a queue, or of one user or group within it. No `max_applications` is 0."""

    max: Amounts = {}
    guaranteed: Amounts = {}
    max_applications: int = 0


class Template(Struct, frozen=True):
    quota: Quota = field(default_factory=Quota)
    properties: Properties = field(default_factory=Properties)


class QueueConfig(Struct, frozen=True):
    # In lower case, from the root: `root.etl.daily`.
    path: str
    is_parent: bool = False
    quota: Quota = field(default_factory=Quota)
    properties: Properties = field(default_factory=Properties)
    # Whom the submit or admin ACL of this queue or of any ancestor admits.
    acl: Acl = Acl()
    # The nearest child template, here or above. Leaves have none.
    template: Template | None = None
    # By name or `*`, in the file's order.
    user_limits: dict[str, Quota] = {}
    group_limits: dict[str, Quota] = {}


class Filter(Struct, frozen=True):
    deny: bool = False
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    # Set in place of the list when that is a single regular expression.
    user_pattern: str = ""
    group_pattern: str = ""


class Rule(Struct, frozen=True):
    name: Literal["provided", "tag", "user", "fixed"]
    create: bool = False
    # In lower case.
    value: str = ""
    parent: "Rule | None" = None
    filter: Filter = Filter()


class Partition(Struct, frozen=True):
    """The partition named `default`, which is the only one that pods use."""

    # By path, in the file's order, so parents come before their children. Always holds `root`.
    queues: dict[str, QueueConfig]
    # Never empty: a file without rules gets `provided`.
    rules: tuple[Rule, ...]
    node_policy: Literal["fair", "binpacking"] = "fair"
    node_weights: dict[str, float] = field(default_factory=lambda: {"vcore": 1.0, "memory": 1.0})
    preemption: bool = True
    quota_preemption: bool = False
    group_resolver: Resolver = ""


class Settings(Struct, frozen=True):
    cluster_id: str = "mycluster"
    policy_group: str = "queues"
    hot_refresh: bool = True
    gang_scheduling: bool = True
    placeholder_image: str = "registry.k8s.io/pause:3.7"
    unique_app_ids: bool = False
    rank_by_preferences: bool = True
    volume_bind_seconds: float = 600.0
    qps: float = 1000.0
    burst: int = 1000
    # Zero or less stops the periodic check.
    health_check_seconds: float = 30.0
    # Whom signal pods run as. Zero is unset.
    placeholder_user: int = 0
    placeholder_group: int = 0
    placeholder_fs_group: int = 0
    instance_type_label: str = "node.kubernetes.io/instance-type"
    event_tracking: bool = True
    event_capacity: int = 100_000
    event_batch_size: int = 10_000
    event_streams: int = 100
    event_streams_per_host: int = 15


class Config(Struct, frozen=True):
    partition: Partition
    settings: Settings = Settings()
    # The queue file as written, its upper-case SHA-256, and the ConfigMap keys that do not end in `.yaml`.
    text: str = ""
    checksum: str = ""
    extra: dict[str, str] = {}
