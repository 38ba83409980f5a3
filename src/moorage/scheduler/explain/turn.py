"""A waiter's place in line."""

from moorage.model.advice import NAMED
from moorage.model.explanations import Finding, Topic
from moorage.model.words import counted, listed
from moorage.scheduler.books import Books
from moorage.scheduler.line import Line
from moorage.scheduler.ordering import Rank, app_rank, queue_rank
from moorage.scheduler.queues import Queue
from moorage.scheduler.reservations.table import Reservation
from moorage.scheduler.waiters import Waiter

_ORDERS = {"fifo": "the earliest submitted", "fair": "the one that uses least"}


def about_turn(books: Books, line: Line, waiter: Waiter, reservation: Reservation | None) -> Finding:
    """A gang counts as one in line."""
    queue, priority = waiter.home.queue, waiter.ask.priority
    own = app_rank(waiter.home, books.ledger.app(waiter.home.stamp.app).used)
    ahead = total = 0
    apps: dict[str, Rank] = {}
    for rank, batch in line.batches_in(queue):
        total += len(batch.pods)
        if batch.home is not waiter.home:
            if rank < own:
                ahead += len(batch.pods)
                apps[batch.home.stamp.app] = rank
        elif batch.ask.priority == priority and batch.pods and batch.pods.first_rank() < waiter.age:
            ahead += sum(batch.pods.rank(key) < waiter.age for key in batch.pods)
        elif batch.ask.priority > priority:
            ahead += len(batch.pods)
    first = sorted(apps, key=apps.__getitem__)[:NAMED]
    lines = []
    if first:
        others = [counted(len(apps) - len(first), "other")] * (len(apps) > len(first))
        lines.append(f"Applications ahead of it: {listed([*first, *others])}")
    if ahead:
        properties = queue.config.properties
        order = "the highest priority, then " * properties.sort_by_priority + _ORDERS[properties.sort_policy]
        lines.append(f"First goes {order}; what does not fit is passed over")
    lines += filter(None, (_among_siblings(books, level) for level in queue.lineage))
    if reservation is not None:
        nodes = list(reservation.by_node)
        kept = f"room on {nodes[0] if len(nodes) == 1 else counted(len(nodes), 'node')}" if nodes else "quota"
        lines.append(f"It has reserved {kept}, which later pods may not take as it comes free")
    figures = {"queue": queue.path, "place": ahead + 1, "waiting": total, "applicationsAhead": len(apps)}
    text = f"It is number {ahead + 1:,} of {total:,} in line in queue {queue.path}"
    return Finding(Topic.LINE, text, tuple(lines), figures | {"reserved": reservation is not None})


def _among_siblings(books: Books, queue: Queue) -> str:
    def rank(each: Queue) -> Rank:
        account = books.ledger.account(each.key)
        return queue_rank(each, account.used, account.pending, books.nodes.capacity)

    if queue.parent is None:
        return ""
    own = rank(queue)
    rivals = [each for each in queue.parent.children.values() if each.priority is not None]
    ahead = sum(rank(each) < own for each in rivals)
    place = f"number {ahead + 1:,} of the {len(rivals):,} with work waiting in {queue.parent.path}"
    return f"Queue {queue.path} is {place}" if ahead else ""
