"""Reads list pages and watch lines, so that one bad object costs only itself."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from moorage.model.objects import Metadata, Object, Wire

T = TypeVar("T")

_BAD = (msgspec.DecodeError, UnicodeError, RecursionError)


class Status(Struct):
    """The API server's account of a failure."""

    code: int = 0
    message: str = ""

    @staticmethod
    def read(body: bytes) -> "Status":
        try:
            return msgspec.json.decode(body, type=Status)
        except _BAD:
            return Status(message=body[:200].decode(errors="replace").strip())


class ListMetadata(Wire, frozen=True):
    resource_version: str
    next: str = field(default="", name="continue")
    remaining_item_count: int = 0


class Page(Struct, Generic[T]):
    metadata: ListMetadata
    items: list[T] | None


class Unreadable(Struct, frozen=True):
    """An object that does not fit its struct. Its name is empty if even that could not be read."""

    metadata: Metadata
    error: str


class _Line(Struct, Generic[T], gc=False):
    type: str
    object: T


class _Name(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Named(Wire, frozen=True):
    metadata: _Name


_RAW_PAGE = Decoder(Page[Raw])
_RAW_LINE = Decoder(_Line[Raw])


class Reader:
    """Decodes one kind in a single pass, and takes the input apart only when that fails."""

    def __init__(self, struct: type[Object]) -> None:
        self._object = Decoder(struct)
        self._page: Decoder[Page[Any]] = Decoder(Page[struct])  # type: ignore[valid-type]
        self._line: Decoder[_Line[Object]] = Decoder(_Line[struct])  # type: ignore[valid-type]

    def page(self, body: bytes) -> Page[Object | Unreadable]:
        try:
            return self._page.decode(body)
        except _BAD:
            raw = _RAW_PAGE.decode(body)
            return Page(raw.metadata, [self.object(bytes(item)) for item in raw.items or ()])

    def line(self, body: bytes) -> tuple[str, Object | Unreadable | bytes]:
        """Return a watch event's type and object. The object of an ERROR is left undecoded."""
        try:
            line = self._line.decode(body)
            if line.type != "ERROR":
                return line.type, line.object
        except _BAD:
            pass
        try:
            raw = _RAW_LINE.decode(body)
        except _BAD as error:
            return "", Unreadable(Metadata(), str(error))
        return raw.type, bytes(raw.object) if raw.type == "ERROR" else self.object(bytes(raw.object))

    def object(self, body: bytes) -> Object | Unreadable:
        try:
            return self._object.decode(body)
        except _BAD as error:
            try:
                name = msgspec.json.decode(body, type=_Named).metadata
            except _BAD:
                name = _Name()
            return Unreadable(Metadata(**msgspec.structs.asdict(name)), str(error))
