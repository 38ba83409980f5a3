"""Reads and merges kubeconfig files as kubectl does.

lightkube's models drop fields that decide where we connect and as whom, so they are extended here.
Its loader is not used: it cannot merge files, and falls back on a default server.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml
from lightkube.config import models
from msgspec import Struct, field

MAX_BYTES = 16 * 2**20


class CredentialsError(Exception):
    """There is no usable way to reach or log in to a cluster. The message holds no secret."""


class Extension(Struct):
    name: str
    extension: Any = None


class Cluster(models.Cluster):
    server: str = ""
    tls_server_name: str | None = field(default=None, name="tls-server-name")
    proxy_url: str | None = field(default=None, name="proxy-url")
    extensions: list[Extension] | None = None


class Exec(models.UserExec, rename="camel"):
    interactive_mode: str | None = None
    provide_cluster_info: bool = False


class User(models.User):
    exec: Exec | None = None
    as_user: str | None = field(default=None, name="as")
    as_uid: str | None = field(default=None, name="as-uid")
    as_groups: list[str] | None = field(default=None, name="as-groups")
    as_extra: dict[str, list[str]] | None = field(default=None, name="as-user-extra")


class Selection(Struct, frozen=True):
    """The current context. Relative paths in an entry start from the folder of the file that held it."""

    cluster: Cluster
    cluster_folder: Path
    user: User
    user_folder: Path
    namespace: str


class _File(Struct, rename="kebab"):
    current_context: str | None = None
    # Entries stay untyped until chosen, so that a fault in one we do not use is harmless.
    clusters: list[dict[str, Any]] | None = None
    contexts: list[dict[str, Any]] | None = None
    users: list[dict[str, Any]] | None = None


def select(paths: Sequence[Path]) -> Selection:
    """Return the current context of these files. The first file to define a name wins."""
    files = {path: _read(path) for path in paths}
    where = "kubeconfig " + ", ".join(map(str, files))

    def find(section: str, name: str, model: type[Any]) -> tuple[Any, Path]:
        for path, file in files.items():
            for entry in getattr(file, f"{section}s") or ():
                if entry.get("name") == name:
                    try:
                        return msgspec.convert(entry.get(section) or {}, model), path.absolute().parent
                    except msgspec.ValidationError as error:
                        raise CredentialsError(f"kubeconfig {path}: {section} {name!r}: {error}") from None
        raise CredentialsError(f"{where} has no {section} named {name!r}")

    current = next((file.current_context for file in files.values() if file.current_context), None)
    if current is None:
        raise CredentialsError(f"{where} has no current-context; set one with `kubectl config use-context`")
    context, _ = find("context", current, models.Context)
    cluster, cluster_folder = find("cluster", context.cluster, Cluster)
    if not cluster.server:
        raise CredentialsError(f"{where}: cluster {context.cluster!r} has no server")
    user, user_folder = find("user", context.user, User) if context.user else (User(), cluster_folder)
    return Selection(cluster, cluster_folder, user, user_folder, context.namespace or "default")


def read_file(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CredentialsError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise CredentialsError(f"{what} {path} is larger than {MAX_BYTES >> 20} MiB")
    return content


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(yaml.safe_load(read_file(path, "kubeconfig")) or {}, _File)
    except msgspec.ValidationError as error:
        raise CredentialsError(f"{path} is not a kubeconfig: {error}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        at = f" (line {mark.line + 1})" if mark else ""
        raise CredentialsError(f"kubeconfig {path} is not valid YAML{at}") from None
