"""Asks for the routes that the OpenAPI description lists, and holds replies to its schemas."""

import json
from functools import cache
from urllib.parse import urlencode

from jsonschema import Draft202012Validator

from moorage.web.openapi import description

whole = cache(description)


def address(pattern, **values):
    """Fill in a route's path and the query parameters that it requires."""
    parameters = whole()["paths"][pattern]["get"]["parameters"]
    query = {
        each["name"]: values[each["name"]]
        for each in parameters
        if each["in"] == "query" and each.get("required")
    }
    return pattern.format_map(values) + (f"?{urlencode(query)}" if query else "")


def check(pattern, reply, method="get"):
    """`reply` has a status, headers and text."""
    __tracebackhide__ = True
    described = whole()["paths"][pattern][method]["responses"].get(str(reply.status))
    assert described, f"{pattern} answered {reply.status}, which is not described: {reply.text[:200]}"
    if "content" not in described:
        assert not reply.text
        return
    media = reply.headers["Content-Type"].partition(";")[0]
    contents = described["content"]
    schema = (contents.get(media) or contents["*/*"])["schema"] | {"components": whole()["components"]}
    for value in map(json.loads, reply.text.splitlines()) if media == "application/json" else [reply.text]:
        errors = [
            f"{each.json_path}: {each.message}" for each in Draft202012Validator(schema).iter_errors(value)
        ]
        assert not errors, f"{pattern}: {errors[:3]}"
