"""The queues as `moorage up` shows them: a table on a terminal, a line elsewhere."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from prometheus_client.parser import text_string_to_metric_families
from rich import box
from rich.table import Table
from rich.text import Text

from moorage.model.kueue import ClusterQueue, Quantity
from moorage.model.quantity import format_amount

QUEUES_PATH = "/ws/v1/partition/default/queues"
METRICS_PATH = "/metrics"
_BAR_WIDTH = 16

Amounts = dict[str, int] | None


class QueueView(msgspec.Struct, rename="camel"):
    """The part of the REST API's reply that is shown."""

    queuename: str
    status: str = "Active"
    allocated_resource: Amounts = None
    held_resource: Amounts = None
    pending_resource: Amounts = None
    guaranteed_resource: Amounts = None
    max_resource: Amounts = None
    running_apps: int = 0
    max_running_apps: int = 0
    children: list["QueueView"] | None = None

    @property
    def running_pods(self) -> int:
        return _get(self.allocated_resource, "pods") - _get(self.held_resource, "pods")

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "QueueView"]]:
        yield depth, self
        for child in sorted(self.children or (), key=lambda each: each.queuename):
            yield from child.walk(depth + 1)


def read(reply: bytes) -> QueueView:
    return msgspec.json.decode(reply, type=QueueView)


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)


def table(root: QueueView, *, ascii_only: bool = False) -> Table:
    """Show each queue's cores as a bar, which is full at the nearest maximum."""
    shown = plain_table()
    shown.add_column("Queue", no_wrap=True)
    for title in ("Apps", "Running", "Waiting", "Cores", "Guaranteed", "Max"):
        shown.add_column(title, justify="right")
    shown.add_column("Use of max", no_wrap=True)
    ceilings: list[int] = []
    for depth, queue in root.walk():
        cores, guaranteed = _get(queue.allocated_resource, "vcore"), _get(queue.guaranteed_resource, "vcore")
        ceilings[depth:] = [_get(queue.max_resource, "vcore") or (ceilings[depth - 1] if depth else 0)]
        shown.add_row(
            Text("  " * depth + queue.queuename.rpartition(".")[2]),
            str(queue.running_apps),
            str(queue.running_pods),
            str(_get(queue.pending_resource, "pods")),
            format_amount("vcore", cores),
            _limit(queue.guaranteed_resource),
            _limit(queue.max_resource),
            bar(cores, guaranteed, ceilings[depth], ascii_only=ascii_only),
        )
    return shown


def bar(used: int, guaranteed: int, ceiling: int, *, ascii_only: bool, width: int = _BAR_WIDTH) -> Text:
    full, empty = "#." if ascii_only else "█░"
    filled = max(0, min(width, round(width * used / max(1, ceiling))))
    colour = "yellow" if 0 < guaranteed < used else "green"
    return Text.assemble((full * filled, colour), (empty * (width - filled), "dim"))


def line(root: QueueView) -> str:
    return "; ".join(
        f"{queue.queuename} {queue.running_pods} running, {_get(queue.pending_resource, 'pods')} waiting"
        for _, queue in root.walk()
        if not queue.children
    )


def gangs(metrics: bytes) -> str:
    """Sum up gangs, reservations and preemption."""
    lines = "\n".join(line for line in metrics.decode().splitlines() if line.startswith("moorage_"))
    counts = Counter(
        {
            sample.labels.get("state", sample.name): int(sample.value)
            for family in text_string_to_metric_families(lines)
            for sample in family.samples
        }
    )
    return (
        f"Gangs: {counts['started'] + counts['completed']} started, {counts['waiting']} waiting. "
        f"Reservations: {counts['moorage_reservations']}. "
        f"Pods preempted: {counts['moorage_preemptions_total']}."
    )


def cluster_queue_table(queues: list[ClusterQueue]) -> Table:
    """Cores are shown by flavor, in the order of the spec."""
    shown = plain_table()
    shown.add_column("ClusterQueue", no_wrap=True)
    shown.add_column("Cohort", no_wrap=True)
    for title in ("Admitted", "Pending", "Cores", "Nominal", "Borrowed"):
        shown.add_column(title, justify="right")
    for queue in queues:
        counts = (str(queue.status.admitted_workloads or 0), str(queue.status.pending_workloads or 0))
        shown.add_row(queue.metadata.name, queue.spec.cohort_name or "-", *counts, *_cores(queue))
    return shown


def cluster_queue_line(queues: list[ClusterQueue]) -> str:
    return "ClusterQueues: " + "; ".join(
        f"{queue.metadata.name} {queue.status.admitted_workloads or 0} admitted, "
        f"{queue.status.pending_workloads or 0} pending, {_cores(queue)[2]} cores borrowed"
        for queue in queues
    )


def _cores(queue: ClusterQueue) -> list[str]:
    """Reserved, nominal and borrowed."""
    reserved: dict[str, tuple[Quantity, Quantity]] = {
        flavor.name: (each.total or 0, each.borrowed or 0)
        for flavor in queue.status.flavors_reservation
        for each in flavor.resources
        if each.name == "cpu"
    }
    rows = []
    for flavor in (flavor for group in queue.spec.resource_groups for flavor in group.flavors):
        total, borrowed = reserved.get(flavor.name, (0, 0))
        rows += [(total, each.nominal_quota, borrowed) for each in flavor.resources if each.name == "cpu"]
    return ["+".join(map(str, column)) for column in zip(*rows or [(0, 0, 0)], strict=True)]


def _get(amounts: Amounts, resource: str) -> int:
    return (amounts or {}).get(resource, 0)


def _limit(amounts: Amounts) -> str:
    return format_amount("vcore", amounts["vcore"]) if amounts and "vcore" in amounts else "-"
