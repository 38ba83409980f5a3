"""A map from each key to several values, in order of arrival."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


class Index(dict[K, dict[V, None]]):
    __slots__ = ()

    def add(self, key: K, value: V) -> None:
        self.setdefault(key, {})[value] = None

    def remove(self, key: K, value: V) -> None:
        del self[key][value]
        if not self[key]:
            del self[key]
