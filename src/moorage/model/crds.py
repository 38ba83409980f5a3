"""CustomResourceDefinitions, with structural schemas that are generated from structs."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field, inspect

from moorage.model.commands import Json
from moorage.model.kinds import Kind
from moorage.model.objects import Metadata

CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_QUANTITY = rf"^[-+]?{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][-+]?{_NUMBER})?$"
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


class Refinements(Struct, frozen=True):
    """What a CRD says of each struct beyond its types."""

    limits: Mapping[type, Mapping[str, Json]] = field(default_factory=dict)
    required: Mapping[type, tuple[str, ...]] = field(default_factory=dict)
    # A struct with further fields that the CRD checks.
    outlines: Mapping[type, type] = field(default_factory=dict)
    # CEL rules, by their messages.
    rules: Mapping[type, Mapping[str, str]] = field(default_factory=dict)
    integers: str = "int32"
    keep_unknown_fields: bool = True


def column(name: str, path: str, type_: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "jsonPath": path, "type": type_, **({"priority": 1} if wide else {})}


def definition(kind: Kind, versions: list[Json], short_names: list[str], *, namespaced: bool) -> Json:
    group = kind.api_version.partition("/")[0]
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.name,
        "metadata": {"name": f"{kind.plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": short_names,
            },
            "versions": versions,
        },
    }


def schema_of(struct: type, more: Refinements) -> Json:
    """The schema of a kind's whole object."""
    schema = _schema(inspect.type_info(struct), more)
    # The API server owns these three, and allows no more to be said of them.
    own = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {**schema, "properties": own | schema["properties"]}


def _schema(info: inspect.Type, more: Refinements) -> Json:
    match info:
        case inspect.StructType():
            return _object(info, more)
        case inspect.UnionType(types=types):
            return _union([each for each in types if not isinstance(each, inspect.NoneType)], more)
        case inspect.VarTupleType(item_type=item):
            return {"type": "array", "items": _schema(item, more)}
        case inspect.DictType(value_type=inspect.AnyType()):
            return dict(_OPEN)
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": _schema(value, more)}
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case inspect.IntType():
            return {"type": "integer", "format": more.integers}
        case inspect.StrType():
            return {"type": "string"}
        case inspect.BoolType():
            return {"type": "boolean"}
    raise TypeError(f"no schema for {info}")


def _union(types: list[inspect.Type], more: Refinements) -> Json:
    if len(types) == 1:
        return _schema(types[0], more)
    assert {type(each) for each in types} == {inspect.IntType, inspect.StrType}, types
    either = [{"type": "integer"}, {"type": "string"}]
    return {"x-kubernetes-int-or-string": True, "anyOf": either, "pattern": _QUANTITY}


def _object(info: inspect.StructType, more: Refinements) -> Json:
    fields = {each.encode_name: each for each in _fields(info)}
    if outline := more.outlines.get(info.cls):
        fields |= {each.encode_name: each for each in _fields(inspect.type_info(outline))}
    properties = {name: _schema(each.type, more) | _default(each.default) for name, each in fields.items()}
    for name, limits in more.limits.get(info.cls, {}).items():
        properties[name] = _merged(properties[name], limits)
    required = [name for name, each in fields.items() if each.required and "default" not in properties[name]]
    required += more.required.get(info.cls, ())
    rules = [{"rule": rule, "message": message} for message, rule in more.rules.get(info.cls, {}).items()]
    extras = {"required": required, "x-kubernetes-validations": rules}
    base = _OPEN if more.keep_unknown_fields else {"type": "object"}
    return {**base, "properties": properties, **{key: value for key, value in extras.items() if value}}


def _fields(info: inspect.Type) -> list[inspect.Field]:
    assert isinstance(info, inspect.StructType), info
    return [each for each in info.fields if getattr(each.type, "cls", None) is not Metadata]


def _default(value: Any) -> Json:
    """An empty default only stands for a field that is absent."""
    return {"default": value} if isinstance(value, str | int) and value else {}


def _merged(schema: Json, limits: Json) -> Json:
    inner = {key: schema[key] | limits[key] for key in ("items", "additionalProperties") if key in limits}
    return schema | limits | inner
