"""Keeps the garbage collector's pauses short, however large the books grow.

A full collection walks every object, which at 150,000 pods takes a good part of a second and finds next to
nothing. So what survives two collections is frozen, and not walked again. A cycle that dies after that is a
leak, so all is thawed for one full collection if the frozen objects grow by more than any cluster needs.
"""

import gc

# Requests in flight alone cross the default threshold, and collecting them finds next to nothing.
_THRESHOLDS = 10_000, 1, 1
_GROWTH = 1_500_000
# Counting the frozen objects means walking their list.
_FREEZES_PER_COUNT = 8


class _Freezer:
    def __init__(self, growth: int) -> None:
        self._growth = growth
        self._limit = gc.get_freeze_count() + growth
        self._freezes = 0
        self._thawed = False

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase != "stop" or info["generation"] < 1 + self._thawed:
            return
        gc.freeze()
        self._freezes += 1
        if self._thawed:
            self._thawed, self._limit = False, gc.get_freeze_count() + self._growth
        elif self._freezes % _FREEZES_PER_COUNT == 0 and gc.get_freeze_count() > self._limit:
            gc.unfreeze()
            self._thawed = True


def collect_in_short_pauses(growth: int = _GROWTH) -> None:
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_Freezer(growth))
