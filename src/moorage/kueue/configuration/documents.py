"""From the bytes of a file to the one Configuration in it, as plain data."""

import json
from typing import Any

import yaml

MAX_BYTES = 4 * 2**20
_KEY = "controller_manager_config.yaml"


class ConfigurationError(Exception):
    """One line that names the cause."""


class _Loader(yaml.SafeLoader):
    """As in Kueue, a key may not repeat, and one without a value is absent."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} repeats", problem_mark=key.start_mark)
                seen.add(key.value)
        return {k: value for k, value in super().construct_mapping(node, deep).items() if value is not None}


def find(content: bytes) -> dict[str, Any]:
    """The file is a Configuration, or manifests among which a ConfigMap holds one."""
    found = []
    for document in _objects(_decode(content), ""):
        data = document.get("data")
        if document.get("kind") == "ConfigMap" and isinstance(data, dict) and _KEY in data:
            if not isinstance(data[_KEY], str):
                raise ConfigurationError(f"the ConfigMap's {_KEY} must be text: write `{_KEY}: |`")
            found += _objects(data[_KEY], f" of {_KEY}")
        else:
            found.append(document)
    kinds = dict.fromkeys(repr(each["kind"]) for each in found if isinstance(each.get("kind"), str))
    found = [each for each in found if each.get("kind") == "Configuration"]
    if not found:
        seen = f"; the kinds in the file are {', '.join(kinds):.200}" if kinds else ""
        raise ConfigurationError(f"found no `kind: Configuration`, bare or in a ConfigMap's {_KEY}{seen}")
    if len(found) > 1:
        raise ConfigurationError(f"found {len(found)} Configurations; keep one")
    return found[0]


def _decode(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise ConfigurationError(f"the file is larger than {MAX_BYTES // 2**20} MiB")
    try:
        # YAML and JSON tell their encodings apart in the same way.
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        why = f"the byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        raise ConfigurationError(f"{why}; save the file as UTF-8") from None


def _objects(text: str, where: str) -> list[dict[str, Any]]:
    objects: list[Any] = []
    for document in _parse(text, where):
        listed = isinstance(document, dict) and isinstance(document.get("items"), list)
        objects += document["items"] if listed else [document]
    return [each for each in objects if isinstance(each, dict)]


def _parse(text: str, where: str) -> list[Any]:
    if text.lstrip().startswith("{"):
        # JSON may be indented with tabs, which PyYAML refuses.
        text = text.replace("\t", " ")
    try:
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"line {line}{where} is not valid YAML: {error.problem}") from None
    except RecursionError:
        raise ConfigurationError(f"the YAML{where} is nested too deeply") from None
    # PyYAML lets the errors of a malformed date or tagged value through.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise ConfigurationError(f"the YAML{where} is not valid: {str(error).splitlines()[0]}") from None
