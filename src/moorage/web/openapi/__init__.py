"""The OpenAPI description that `/openapi.json` serves.

To describe more routes, add a file to this folder; `process.py` is a short example. Nothing has to list it.
It defines `PATHS`, keyed by each route's path as registered but without any `:pattern`, and may define
`SCHEMAS`, which `ref` points to. `terms.py` has the words to write both with.
"""

from collections.abc import Container
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules

from moorage.model.commands import Json
from moorage.web.access.terms import TOKEN_HEADER

_NEEDED = "A Kubernetes token, which is needed under --auth kubernetes"
_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer", "description": _NEEDED},
    "header": {"type": "apiKey", "in": "header", "name": TOKEN_HEADER, "description": _NEEDED},
}


def description(served: Container[str] | None = None) -> Json:
    """Describe the paths in `served`, or else those of every component."""
    paths: Json = {}
    schemas: Json = {}
    for found in iter_modules(__path__):
        area = import_module(f"{__name__}.{found.name}")
        for whole, part in ((paths, getattr(area, "PATHS", {})), (schemas, getattr(area, "SCHEMAS", {}))):
            assert whole.keys().isdisjoint(part), f"{found.name} repeats {whole.keys() & part}"
            whole |= part
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Moorage",
            "version": version("moorage"),
            "description": "Read-only views of a batch scheduler. Routes under /ws/v1 are YuniKorn's.",
        },
        "paths": {path: paths[path] for path in sorted(paths) if served is None or path in served},
        "components": {"schemas": schemas, "securitySchemes": _SCHEMES},
        # The empty one stands for a server that asks for no token.
        "security": [{}, *({name: []} for name in _SCHEMES)],
    }
