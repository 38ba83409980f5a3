"""The limits that stop a waiter, who uses them up, and how far they would have to be raised."""

from collections.abc import Sequence
from heapq import nlargest

from msgspec.structs import asdict

from moorage.model.advice import NAMED, Advice
from moorage.model.commands import Json
from moorage.model.explanations import Finding, Topic
from moorage.model.quantity import describe
from moorage.model.words import clause, counted, listed
from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.scheduler.limits import QuotaRefusal
from moorage.scheduler.refusals import OverLimit, holder


def about_limits(books: Books, refusals: Sequence[QuotaRefusal]) -> Advice:
    """Each remedy lifts all of the limits, since lifting only the nearest would change nothing."""
    if not refusals:
        return Advice()
    raises = (
        f"the limit of {_holder(each)} to {_amount(each, each.limit + _excess(each))}{_source(books, each)}"
        for each in refusals
    )
    remedies = [f"Raise {listed(raises)}"]
    sizes = [each for each in refusals if isinstance(each, OverLimit)]
    if all(each.needed <= each.limit for each in sizes):
        frees = (f"{_amount(each, _excess(each))} of {_holder(each)}" for each in refusals)
        remedies.insert(0, f"Wait for other work to give up {listed(frees)}, or end it")
    left = {each.resource: each.needed - _excess(each) for each in sorted(sizes, key=_excess)}
    if len(sizes) == len(refusals) and min(left.values()) > 0:
        remedies.append(f"Ask for at most {listed(describe(*each) for each in left.items())}")
    return Advice(tuple(_finding(books, each) for each in refusals), tuple(remedies))


def _finding(books: Books, refusal: QuotaRefusal) -> Finding:
    if isinstance(refusal, OverLimit):
        resource = refusal.resource
        figures: Json = {"resource": resource, "needed": refusal.needed, "used": refusal.used}
    else:
        resource = "pods"
        figures = {"resource": "applications", "needed": 1, "used": refusal.running}
    users, others, rest = _users(books, refusal.account, resource)
    lines = [
        f"{_share(resource, each['amount'])}: application {each['namespace']}/{each['application']}"
        f" of user {each['user']}" + f", in {each['queue']}" * (each["queue"] != refusal.account.queue)
        for each in users
    ]
    if others:
        lines.append(f"{_share(resource, rest)}: {counted(others, 'other application')}")
    figures |= {"limit": refusal.limit, "wanted": refusal.wanted, "reserved": refusal.reserved}
    return Finding(
        Topic.LIMIT, refusal.message(), tuple(lines), asdict(refusal.account) | figures | {"usedBy": users}
    )


def _users(books: Books, key: AccountKey, resource: str) -> tuple[list[Json], int, int]:
    """Return the applications that use most of an account, how many others do, and how much those use."""
    ledger = books.ledger
    shares = [
        (amount, app) for app in ledger.account(key).running if (amount := ledger.app(app).used.get(resource))
    ]
    largest = nlargest(NAMED, shares, key=lambda share: share[0])
    users: list[Json] = []
    for amount, name in largest:
        app = books.apps.by_key[name]
        user, queue = (app.home.stamp.user, app.home.stamp.queue) if app.home else ("", key.queue)
        users.append(
            {
                "namespace": app.namespace,
                "application": app.id,
                "user": user,
                "queue": queue,
                "amount": amount,
            }
        )
    rest = sum(amount for amount, _ in shares) - sum(amount for amount, _ in largest)
    return users, len(shares) - len(largest), rest


def _excess(refusal: QuotaRefusal) -> int:
    own = refusal.used + refusal.needed if isinstance(refusal, OverLimit) else refusal.running + 1
    return own + refusal.wanted + refusal.reserved - refusal.limit


def _amount(refusal: QuotaRefusal, amount: int) -> str:
    if isinstance(refusal, OverLimit):
        return _share(refusal.resource, amount)
    return counted(amount, "running application")


def _share(resource: str, amount: int) -> str:
    return counted(amount, "pod") if resource == "pods" else describe(resource, amount)


def _holder(refusal: QuotaRefusal) -> str:
    return clause(holder(refusal.account))


def _source(books: Books, refusal: QuotaRefusal) -> str:
    """A queue that is not in the file has no `max` there to edit."""
    queue = books.queues.by_path[refusal.account.queue]
    if queue.configured:
        return ""
    for name in sorted(queue.namespaces.keys() & books.namespaces.keys()):
        quota = books.namespaces[name].quota
        stated = quota.max.get(refusal.resource) if isinstance(refusal, OverLimit) else quota.max_applications
        if stated == refusal.limit:
            return f" (an annotation of namespace {name} sets it)"
    return " (a child template sets it)"
