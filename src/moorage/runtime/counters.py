"""What the runtime has done so far, as plain numbers for metrics to read."""

from collections import Counter

from msgspec import Struct, field


class Counters(Struct):
    # By kind. A watch's first list is not a relist.
    relists: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)
    # By command and result, such as ("bind", "succeeded").
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    events_sent: int = 0
    events_shed: int = 0
