"""What the runtime has done so far, as plain numbers for metrics to read."""

from collections import Counter

from msgspec import Struct, field

from moorage.runtime.lag import Lag


class Counters(Struct):
    # By kind. A watch's first list is not a relist.
    relists: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)
    # By command and result, such as ("bind", "succeeded").
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By kind, of which there may be several watches.
    lags: dict[str, list[Lag]] = field(default_factory=dict)
    events_sent: int = 0
    events_shed: int = 0
