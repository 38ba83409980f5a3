"""The words that the description is written in: schemas, parameters, replies and operations."""

from collections.abc import Iterable, Mapping

from moorage.model.commands import Json
from moorage.web.paging import DEFAULT_LIMIT, MAX_LIMIT, MAX_OFFSET, MAX_SEARCH_LENGTH

JSON = "application/json"
TEXT = "text/plain"
STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer", "format": "int64"}
NUMBER: Json = {"type": "number"}
BOOLEAN: Json = {"type": "boolean"}
NANOSECONDS: Json = INTEGER | {"description": "Unix time in nanoseconds"}
NOT_READY = {503: "The cluster is still being read"}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def said(schema: Json, meaning: str) -> Json:
    return schema | {"description": meaning}


def one_of(*words: str) -> Json:
    return STRING | {"enum": list(words)}


def nullable(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def map_of(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


def record(always: Json | None = None, /, **sometimes: Json) -> Json:
    """An object with these fields and no others, so that a test notices one that nobody has described."""
    return {
        "type": "object",
        "properties": (always or {}) | sometimes,
        "required": list(always or ()),
        "additionalProperties": False,
    }


def page_of(item: Json) -> Json:
    return record({"total": said(INTEGER, "How many match, on all pages"), "items": list_of(item)})


def in_path(name: str, meaning: str, schema: Json = STRING) -> Json:
    return {"name": name, "in": "path", "required": True, "description": meaning, "schema": schema}


def in_query(name: str, meaning: str, schema: Json = STRING) -> Json:
    return {"name": name, "in": "query", "description": meaning, "schema": schema}


def paging(*sorts: str) -> list[Json]:
    """The parameters of a list that `moorage.web.paging` serves."""
    return [
        in_query("q", "Words that must all occur, in any case", STRING | {"maxLength": MAX_SEARCH_LENGTH}),
        in_query("sort", "A field, after - to descend", one_of(*sorts, *(f"-{each}" for each in sorts))),
        in_query("offset", "How many to skip", INTEGER | {"minimum": 0, "maximum": MAX_OFFSET, "default": 0}),
        in_query(
            "limit",
            "How many to give",
            INTEGER | {"minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
        ),
    ]


def reply(meaning: str, schema: Json, media: str = JSON) -> Json:
    return {"description": meaning, "content": {media: {"schema": schema}}}


def get(
    tag: str,
    summary: str,
    schema: Json,
    *parameters: Json,
    errors: Mapping[int, str] = NOT_READY,
    media: str = JSON,
) -> Json:
    """A path that answers GET with `schema`, or with an error of each status for the reason given."""
    return {
        "get": operation(tag, summary, {200: reply(summary, schema, media)} | failures(errors), parameters)
    }


def failures(errors: Mapping[int, str]) -> dict[int, Json]:
    return {status: reply(reason, ref("Error")) for status, reason in errors.items()}


def operation(tag: str, summary: str, replies: Mapping[int, Json], parameters: Iterable[Json] = ()) -> Json:
    return {
        "tags": [tag],
        "summary": summary,
        "parameters": list(parameters),
        "responses": {str(status): replies[status] for status in sorted(replies)},
    }
