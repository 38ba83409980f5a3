"""The rows of `moorage queues`, which are its JSON as well, and their tables."""

from collections.abc import Iterator

import msgspec
from rich.text import Text

from moorage.cli.errors import UsageError
from moorage.cli.output import printable
from moorage.cli.terminal import Grid, human, in_order, plain
from moorage.lab.board import QUEUES_PATH, QueueView, bar
from moorage.lab.rest_client import Site
from moorage.model.commands import Json

_BAR_WIDTH = 10
_NUMBERS = (
    "Apps",
    "Pods",
    "Waiting",
    "Used",
    "Pending",
    "Guaranteed",
    "Max",
    "Admitted",
    "Nominal",
    "Borrowed",
)


class _Quota(msgspec.Struct, rename="camel"):
    flavor: str
    resource: str
    nominal: int | None
    used: int | None
    borrowed: int | None
    borrowing_limit: int | None
    lending_limit: int | None


class _ClusterQueue(msgspec.Struct):
    name: str
    cohort: str
    status: str
    reason: str
    pending: int
    reserving: int
    admitted: int
    quotas: list[_Quota]


def queues(site: Site, top: str | None, resources: list[str], waiting: bool, depth: int | None) -> list[Json]:
    root: QueueView = site.require(QUEUES_PATH, QueueView, "serves no queues; give the scheduler's address")
    wanted = ["vcore" if name == "cpu" else name for name in resources]
    rows = list(_walk(root, {}))
    _check_resources(wanted, {each["resource"] for row in rows for each in row["resources"]})
    path = (top or root.queuename).lower()
    path = path if path.partition(".")[0] == root.queuename else f"{root.queuename}.{path}"
    if all(row["queue"] != path for row in rows):
        raise UsageError(printable(f"there is no queue {path}"))

    def is_shown(row: Json) -> bool:
        near = depth is None or row["queue"].count(".") - path.count(".") <= depth
        return f"{row['queue']}.".startswith(f"{path}.") and near and (row["waitingPods"] > 0 or not waiting)

    def is_of_note(row: Json, each: Json) -> bool:
        if wanted:
            return each["resource"] in wanted
        # The root's maximum lists every resource that any node has, and pods have columns of their own.
        limited = (each["guaranteed"], each["max"]) != (None, None) and row["queue"] != root.queuename
        busy = each["used"] or each["pending"] or (each["max"] and each["resource"] in ("vcore", "memory"))
        return bool(limited or (busy and each["resource"] != "pods"))

    return [
        row | {"resources": [each for each in row["resources"] if is_of_note(row, each)]}
        for row in filter(is_shown, rows)
    ]


def queue_grid(rows: list[Json], ascii_only: bool) -> Grid:
    top = min(row["queue"].count(".") for row in rows)
    lines: list[list[str | Text]] = []
    for row in rows:
        depth = row["queue"].count(".") - top
        name = plain("  " * depth + (row["queue"].rpartition(".")[2] if depth else row["queue"]))
        name.append_text(plain(f" ({row['status']})" * (row["status"] != "Active"), "yellow"))
        apps = f"{row['runningApps']:,}" + f"/{row['maxRunningApps']:,}" * bool(row["maxRunningApps"])
        head: list[str | Text] = [name, apps, f"{row['runningPods']:,}", _count(row["waitingPods"])]
        for each in row["resources"]:
            amounts = _amounts(each, "used", "pending", "guaranteed", "max")
            use = bar(
                each["used"],
                each["guaranteed"] or 0,
                each["ceiling"] or 0,
                ascii_only=ascii_only,
                width=_BAR_WIDTH,
            )
            lines.append([*head, each["resource"], *amounts, "" if each["ceiling"] is None else use])
            head = [""] * len(head)
        lines += [[*head, *[""] * 6]] * (not row["resources"])
    titles = (
        "Queue",
        "Apps",
        "Pods",
        "Waiting",
        "Resource",
        "Used",
        "Pending",
        "Guaranteed",
        "Max",
        "Of max",
    )
    return Grid(titles, lines, _NUMBERS, ("Of max", "Pending", "Apps"))


def cluster_queues(site: Site, name: str | None, resources: list[str], waiting: bool) -> list[Json]:
    found = site.items("/moorage/v1/clusterqueues", {}, _ClusterQueue)
    if found is None:
        raise UsageError(
            printable(f"{site.base} serves no ClusterQueues; give the address of a `moorage run`")
        )
    wanted = ["cpu" if each == "vcore" else each for each in resources]
    _check_resources(wanted, {each.resource for queue in found for each in queue.quotas})
    chosen = [each for each in found if name in (None, each.name, each.cohort)]
    if name is not None and not chosen:
        raise UsageError(printable(f"there is no ClusterQueue or cohort {name}"))
    for queue in chosen if wanted else ():
        queue.quotas = [each for each in queue.quotas if each.resource in wanted]
    return [msgspec.to_builtins(each) for each in chosen if each.pending or not waiting]


def cluster_queue_grid(rows: list[Json], ascii_only: bool) -> Grid:
    lines: list[list[str | Text]] = []
    for row in rows:
        name = plain(row["name"])
        name.append_text(
            plain(f" ({row['reason'] or row['status']})" * (row["status"] != "Active"), "yellow")
        )
        head: list[str | Text] = [name, row["cohort"], f"{row['admitted']:,}", _count(row["pending"])]
        for each in row["quotas"]:
            nominal = each["nominal"] or 0
            use = bar(each["used"] or 0, nominal, nominal, ascii_only=ascii_only, width=_BAR_WIDTH)
            lines.append(
                [*head, each["flavor"], each["resource"], *_amounts(each, "used", "nominal", "borrowed"), use]
            )
            head = [""] * len(head)
        lines += [[*head, *[""] * 6]] * (not row["quotas"])
    titles = (
        "ClusterQueue",
        "Cohort",
        "Admitted",
        "Waiting",
        "Flavor",
        "Resource",
        "Used",
        "Nominal",
        "Borrowed",
    )
    return Grid((*titles, "Of nominal"), lines, _NUMBERS, ("Of nominal", "Borrowed", "Cohort"))


def _walk(queue: QueueView, above: dict[str, int]) -> Iterator[Json]:
    """`above` is the least maximum of its ancestors."""
    used, pending = queue.allocated_resource or {}, queue.pending_resource or {}
    guaranteed, most = queue.guaranteed_resource or {}, queue.max_resource or {}
    ceiling = above | {name: min(amount, above.get(name, amount)) for name, amount in most.items()}
    yield {
        "queue": queue.queuename,
        "status": queue.status,
        "runningApps": queue.running_apps,
        "maxRunningApps": queue.max_running_apps,
        "runningPods": queue.running_pods,
        "waitingPods": pending.get("pods", 0),
        "resources": [
            {
                "resource": name,
                "used": used.get(name, 0),
                "pending": pending.get(name, 0),
                "guaranteed": guaranteed.get(name),
                "max": most.get(name),
                "ceiling": ceiling.get(name),
            }
            for name in in_order((*used, *pending, *guaranteed, *ceiling))
        ],
    }
    for child in sorted(queue.children or (), key=lambda each: each.queuename):
        yield from _walk(child, ceiling)


def _check_resources(wanted: list[str], known: set[str]) -> None:
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(
            printable(
                f"no queue has the resource {unknown[0]}; there are: {', '.join(in_order(known)) or 'none'}"
            )
        )


def _amounts(figures: Json, *fields: str) -> list[str]:
    return ["" if figures[each] is None else human(figures["resource"], figures[each]) for each in fields]


def _count(waiting: int) -> Text:
    return plain(f"{waiting:,}", "yellow" if waiting else "")
