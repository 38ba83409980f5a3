"""From a struct to the structural OpenAPI schema that a CRD takes."""

from typing import Any

from msgspec import inspect

from moorage.kueue.crds.limits import LIMITS, REQUIRED
from moorage.kueue.crds.outlines import OUTLINES
from moorage.kueue.crds.rules import RULES
from moorage.model.commands import Json
from moorage.model.objects import Metadata

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_QUANTITY = rf"^[-+]?{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][-+]?{_NUMBER})?$"
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def schema_of(struct: type) -> Json:
    """The schema of a kind's whole object."""
    schema = _schema(inspect.type_info(struct))
    # The API server owns these three, and allows no more to be said of them.
    own = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {**schema, "properties": own | schema["properties"]}


def _schema(info: inspect.Type) -> Json:
    match info:
        case inspect.StructType():
            return _object(info)
        case inspect.UnionType(types=types):
            return _union([each for each in types if not isinstance(each, inspect.NoneType)])
        case inspect.VarTupleType(item_type=item):
            return {"type": "array", "items": _schema(item)}
        case inspect.DictType(value_type=inspect.AnyType()):
            return dict(_OPEN)
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": _schema(value)}
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case inspect.IntType():
            return {"type": "integer", "format": "int32"}
        case inspect.StrType():
            return {"type": "string"}
        case inspect.BoolType():
            return {"type": "boolean"}
    raise TypeError(f"no schema for {info}")


def _union(types: list[inspect.Type]) -> Json:
    if len(types) == 1:
        return _schema(types[0])
    assert {type(each) for each in types} == {inspect.IntType, inspect.StrType}, types
    either = [{"type": "integer"}, {"type": "string"}]
    return {"x-kubernetes-int-or-string": True, "anyOf": either, "pattern": _QUANTITY}


def _object(info: inspect.StructType) -> Json:
    fields = {each.encode_name: each for each in _fields(info)}
    if outline := OUTLINES.get(info.cls):
        fields |= {each.encode_name: each for each in _fields(inspect.type_info(outline))}
    properties = {name: _schema(each.type) | _default(each.default) for name, each in fields.items()}
    for name, limits in LIMITS.get(info.cls, {}).items():
        properties[name] = _merged(properties[name], limits)
    required = [name for name, each in fields.items() if each.required and "default" not in properties[name]]
    required += REQUIRED.get(info.cls, ())
    rules = [{"rule": rule, "message": message} for message, rule in RULES.get(info.cls, {}).items()]
    extras = {"required": required, "x-kubernetes-validations": rules}
    return {**_OPEN, "properties": properties, **{key: value for key, value in extras.items() if value}}


def _fields(info: inspect.Type) -> list[inspect.Field]:
    assert isinstance(info, inspect.StructType), info
    return [each for each in info.fields if getattr(each.type, "cls", None) is not Metadata]


def _default(value: Any) -> Json:
    """An empty default only stands for a field that is absent."""
    return {"default": value} if isinstance(value, str | int) and value else {}


def _merged(schema: Json, limits: Json) -> Json:
    inner = {key: schema[key] | limits[key] for key in ("items", "additionalProperties") if key in limits}
    return schema | limits | inner
