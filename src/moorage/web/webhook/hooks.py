"""What a set of admission rules gives to the webhook's server."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from moorage.model.admission import Request, Verdict
from moorage.model.controller import Controller


class Resource(NamedTuple):
    group: str
    # The plural, with a subresource if that is meant: `workloads/status`.
    name: str
    operations: tuple[str, ...] = ("CREATE",)
    # A request for another version is converted to this one.
    version: str = "*"


class Hook(NamedTuple):
    """One entry of a webhook configuration. It is served at `/NAME`, and registered as `NAME.moorage.io`."""

    name: str
    mutates: bool
    resources: tuple[Resource, ...]
    review: Callable[[Request], Verdict | Awaitable[Verdict]]
    on_failure: Literal["Ignore", "Fail"]
    object_selector: Mapping[str, Any] | None = None
    # With `Fail`, the registration also leaves out kube-system and Moorage's own namespace.
    namespace_selector: Mapping[str, Any] | None = None
    # Named CEL expressions, all of which must hold for the API server to call.
    conditions: Mapping[str, str] | None = None
    timeout_seconds: int = 5


class RuleSet(Protocol):
    # They only watch, so every replica runs them. The hooks are served once the watches have synced.
    @property
    def controllers(self) -> Sequence[Controller]: ...

    @property
    def hooks(self) -> Sequence[Hook]: ...
