"""One ClusterQueue's waiting Workloads in order, with those that do not fit asleep.

Workloads that ask the same at the same priority form a batch, and if its first does not fit, none does. So
freed quota costs one look at each batch, however many Workloads wait.
"""

from collections.abc import Hashable

from moorage.kueue.entries import Rank
from moorage.model.containers import Heap


class Batch:
    __slots__ = ("key", "told", "uids")

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.uids: Heap[str] = Heap()
        # The reason and headline that its Workloads were last given.
        self.told: tuple[str, str] | None = None


class Line:
    def __init__(self) -> None:
        self._batch_of: dict[str, Batch] = {}
        self._batches: dict[Hashable, Batch] = {}
        self._awake: Heap[Batch] = Heap()
        self._asleep: dict[Batch, None] = {}
        # The Workloads that have been promised quota, and so are in no batch.
        self.preemptors: Heap[str] = Heap()

    def __len__(self) -> int:
        return len(self._batch_of) + len(self.preemptors)

    @property
    def passed_over(self) -> int:
        return sum(len(batch.uids) for batch in self._asleep)

    def add(self, uid: str, key: Hashable, rank: Rank) -> None:
        """A Workload joins its batch asleep if that one sleeps, unless it goes to its front."""
        batch = self._batch_of.get(uid)
        if batch is not None and batch.key == key and batch.uids.rank(uid) == rank:
            return
        self.remove(uid)
        batch = self._batch_of[uid] = self._batches.get(key) or self._batches.setdefault(key, Batch(key))
        batch.uids.set(uid, rank)
        if batch.uids.first() == uid:
            self._asleep.pop(batch, None)
            self._awake.set(batch, rank)

    def remove(self, uid: str) -> None:
        self.preemptors.discard(uid)
        batch = self._batch_of.pop(uid, None)
        if batch is None:
            return
        batch.uids.discard(uid)
        if not batch.uids:
            self._awake.discard(batch)
            self._asleep.pop(batch, None)
            del self._batches[batch.key]
        elif batch in self._awake:
            self._awake.set(batch, batch.uids.first_rank())

    def head(self) -> Batch | None:
        return self._awake.first() if self._awake else None

    def sleep(self, batch: Batch) -> None:
        self._awake.discard(batch)
        self._asleep[batch] = None

    def wake(self) -> None:
        asleep, self._asleep = self._asleep, {}
        for batch in asleep:
            self._awake.set(batch, batch.uids.first_rank())

    def is_behind(self, uid: str) -> bool:
        """Under StrictFIFO, where no batch sleeps, whether another Workload must go first."""
        batch, head = self._batch_of.get(uid), self.head()
        if batch is None or head is None:
            return False
        return head.uids.first() != uid or bool(
            self.preemptors and self.preemptors.first_rank() < batch.uids.rank(uid)
        )

    def leads_a_batch(self, uid: str) -> bool:
        return uid in self._batch_of and self._batch_of[uid].uids.first() == uid
