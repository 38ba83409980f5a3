"""Amounts of resources, under the names the queue file uses: `cpu` is `vcore`, in millicores."""

from collections.abc import Iterable, Sequence

# A running total. A resource at zero is absent, so an empty total is an empty dict.
Amounts = dict[str, int]
# What one pod takes, sorted by name.
Resources = tuple[tuple[str, int], ...]


def in_queue_terms(amounts: Amounts) -> Amounts:
    return {"vcore" if name == "cpu" else name: amount for name, amount in amounts.items()}


def frozen(amounts: Amounts) -> Resources:
    return tuple(sorted(amounts.items()))


def adjust(total: Amounts, resources: Iterable[tuple[str, int]], times: int) -> None:
    for name, amount in resources:
        if result := total.get(name, 0) + times * amount:
            total[name] = result
        else:
            total.pop(name, None)


def adjust_each(totals: Sequence[Amounts], resources: Resources, times: int) -> None:
    """Like `adjust`, for the ten or so totals that one charge is part of. None may go below zero."""
    for name, amount in resources:
        change = times * amount
        if change > 0:
            for total in totals:
                try:
                    total[name] += change
                except KeyError:
                    total[name] = change
        elif change:
            for total in totals:
                if left := total[name] + change:
                    total[name] = left
                else:
                    del total[name]
