"""Questions about users, which go to a directory and not to the API server."""

from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

from moorage.model.controller import Standby

Resolver = Literal["", "os", "ldap"]


class Lookup(Struct, frozen=True, gc=False):
    """Ask for a user's groups."""

    resolver: Resolver
    user: str


class Answer(Struct, frozen=True, gc=False):
    """The one answer to a lookup. It has either groups or a problem, which anyone may be shown."""

    lookup: Lookup
    groups: tuple[str, ...] = ()
    problem: str = ""
    # The problem is not this user's: any lookup would have failed.
    outage: bool = False


@runtime_checkable
class Inquirer(Standby, Protocol):
    """A controller that asks for groups. That writes nothing, so it takes no budget and a standby may too."""

    def lookups(self, now: float) -> list[Lookup]:
        """Return the lookups to start now."""

    def looked_up(self, answer: Answer, now: float) -> None: ...

    def next_lookup(self) -> float | None:
        """Return when `lookups` is next due. That call, like an answer, makes a turn due."""
