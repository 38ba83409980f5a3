"""Amounts of resources, under the names the queue file uses: `cpu` is `vcore`, in millicores."""

from collections.abc import Iterable, Sequence

# A running total. A resource at zero is absent, so an empty total is an empty dict.
Amounts = dict[str, int]
# What one pod takes, sorted by name.
Resources = tuple[tuple[str, int], ...]

# A dict finds the very same string sooner than an equal one.
_COMMON = {"cpu": "vcore", "memory": "memory", "pods": "pods"}


def in_queue_terms(amounts: Amounts) -> Amounts:
    return {_COMMON.get(name, name): amount for name, amount in amounts.items()}


def frozen(amounts: Amounts) -> Resources:
    return tuple(sorted(amounts.items()))


def adjust(total: Amounts, resources: Iterable[tuple[str, int]], times: int) -> None:
    for name, amount in resources:
        if result := total.get(name, 0) + times * amount:
            total[name] = result
        else:
            total.pop(name, None)


def adjust_each(totals: Sequence[Amounts], resources: Resources, sign: int) -> None:
    """Add to or take from the ten or so totals that one charge is part of. None may go below zero."""
    for name, amount in resources:
        if amount and sign > 0:
            for total in totals:
                try:
                    total[name] += amount
                except KeyError:
                    total[name] = amount
        elif amount:
            for total in totals:
                if left := total[name] - amount:
                    total[name] = left
                else:
                    del total[name]
