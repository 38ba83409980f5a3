"""The values of `schedulerName` that a scheduler serves, and what follows from them."""

from collections.abc import Collection

YUNIKORN, MOORAGE = SCHEDULER_NAMES = ("yunikorn", "moorage")


def canary(names: Collection[str]) -> str:
    """Return what a scheduler beside the main one goes by, or an empty string for the main one."""
    return "" if YUNIKORN in names else min(names)


def own_name(stem: str, names: Collection[str]) -> str:
    """Name an object that a canary must not share with the main scheduler."""
    return "-".join(filter(None, (stem, canary(names))))


def signal_name(names: Collection[str]) -> str:
    """Return the `schedulerName` of signal pods: one of ours, and if possible none that YuniKorn serves."""
    return MOORAGE if MOORAGE in names else min(names, key=lambda name: (name == YUNIKORN, name))
