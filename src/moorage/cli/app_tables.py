"""The rows of `moorage apps`, which are its JSON as well, and their table."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field
from rich.console import Console, RenderableType
from rich.text import Text

from moorage.cli.terminal import Grid, age, human, plain, spelled, table
from moorage.lab.rest_client import Site

_APPLICATIONS = "/ws/v1/partition/default/applications/"
_NAMESPACE_TAG = "kubernetes.io/meta/namespace"
_NUMBERS = ("Pods", "Waiting", "Cores", "Memory", "Age")
_MAX_NOTES = 10


class App(Struct, rename="camel"):
    """As Moorage's own list has it."""

    namespace: str
    name: str
    queue: str
    user: str
    state: str
    submitted: float
    running_pods: int
    waiting_pods: int
    used: dict[str, int]
    pending: dict[str, int]
    reason: str
    message: str


class _Try(Struct, rename="camel"):
    message: str = ""
    last_occurrence: int = 0


class _Pod(Struct, rename="camel"):
    allocation_tags: dict[str, str] | None = None
    allocation_log: list[_Try] | None = None
    placeholder: bool = False


class _Application(Struct, rename="camel"):
    """As YuniKorn's route has it."""

    id: str = field(name="applicationID")
    application_state: str
    namespace: str = ""
    queue_name: str = ""
    user: str = ""
    submission_time: int = 0
    used_resource: dict[str, int] | None = None
    pending_resource: dict[str, int] | None = None
    requests: list[_Pod] | None = None
    allocations: list[_Pod] | None = None
    rejected_message: str = ""


def applications(site: Site, ended: bool) -> list[App]:
    """Moorage's own list is preferred, since YuniKorn's route sends every pod."""
    query = {"show": "all" if ended else "active", "sort": "submitted"}
    apps = site.items("/moorage/v1/applications", query, App)
    if apps is None:
        apps = [
            _as_app(each)
            for state in (("active", "rejected", "completed") if ended else ("active",))
            for each in site.require(
                _APPLICATIONS + state,
                list[_Application] | None,
                "serves no applications; give the scheduler's address",
            )
            if ended or each.application_state != "Completing"
        ]
    # One may be on two pages, if the list moved between them.
    distinct = {(each.submitted, each.namespace, each.name, each.state): each for each in apps}
    return [distinct[key] for key in sorted(distinct)]


def app_table(screen: Console, apps: list[App], now: float) -> Iterator[RenderableType]:
    """If the reasons do not fit beside the figures, they go below."""
    rows: list[list[str | Text]] = [
        [
            _name(each),
            each.queue,
            each.user,
            each.state,
            f"{each.running_pods:,}",
            plain(f"{each.waiting_pods:,}", "yellow" if each.waiting_pods else ""),
            human("vcore", each.used.get("vcore", 0)),
            human("memory", each.used.get("memory", 0)),
            spelled({name: n for name, n in each.used.items() if name not in ("vcore", "memory", "pods")}),
            age(now - each.submitted),
            each.message,
        ]
        for each in apps
    ]
    titles = (
        "Application",
        "Queue",
        "User",
        "State",
        "Pods",
        "Waiting",
        "Cores",
        "Memory",
        "Other",
        "Age",
        "Why",
    )
    shown = table(screen, Grid(titles, rows, _NUMBERS, ("Why", "User", "Other", "Memory", "State")))
    yield shown
    beside = shown.columns[-1].header == "Why"
    told = [each for each in apps if each.message and not beside]
    yield from [Text()] * bool(told)
    for each in told[:_MAX_NOTES]:
        yield Text.assemble(plain(f"{_name(each)}: ", "yellow"), plain(each.message))
    if len(told) > _MAX_NOTES:
        yield plain(f"{len(told) - _MAX_NOTES:,} more have a reason; narrow the list, or pipe it.")


def _name(app: App) -> str:
    return f"{app.namespace}/{app.name}" if app.namespace else app.name


def _as_app(app: _Application) -> App:
    requests, allocations = app.requests or [], app.allocations or []
    tags = ((pod.allocation_tags or {}).get(_NAMESPACE_TAG) for pod in (*allocations, *requests))
    logs = (pod.allocation_log for pod in requests if pod.allocation_log)
    latest = Counter(max(log, key=lambda each: each.last_occurrence).message for log in logs)
    return App(
        app.namespace or next(filter(None, tags), ""),
        app.id,
        app.queue_name,
        app.user,
        app.application_state,
        app.submission_time / 1e9,
        sum(not pod.placeholder for pod in allocations),
        len(requests),
        app.used_resource or {},
        app.pending_resource or {},
        "",
        latest.most_common(1)[0][0] if latest else app.rejected_message,
    )
