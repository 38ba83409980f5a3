"""The `ldap` resolver. Each lookup reads the settings and connects afresh, so the Secret may change."""

import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import ldap3
from ldap3.core.exceptions import LDAPException, LDAPInvalidFilterError
from ldap3.utils.conv import escape_bytes

from moorage.runtime.groups.errors import OutageError, UserError
from moorage.runtime.groups.settings import USER_MARK, Settings, SettingsError, read_settings

TIMEOUT_SECONDS = 3
MAX_ENTRIES = 100
MAX_GROUPS = 5000
_SUCCESS, _SIZE_LIMIT_EXCEEDED = 0, 4
# The first value of a distinguished name, and an escape within it (RFC 4514).
_FIRST_VALUE = re.compile(rb"[A-Za-z][-A-Za-z0-9]*=((?:[^\\,+]|\\.)*)", re.DOTALL)
_ESCAPE = re.compile(rb"\\(?:([0-9A-Fa-f]{2})|(.))", re.DOTALL)


class _Tls(ldap3.Tls):
    """The library's own check of a host name knows no IP addresses, so Python's context does all of it."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def wrap_socket(self, connection: ldap3.Connection, do_handshake: bool = False) -> None:
        connection.socket.settimeout(TIMEOUT_SECONDS)
        try:
            connection.socket = self._context.wrap_socket(
                connection.socket, server_hostname=connection.server.host
            )
        except ssl.SSLCertVerificationError as error:
            self.distrust = f"the server's certificate is not trusted: {error.verify_message.rstrip('.')}"
            raise

    distrust = ""


def groups_of(folder: Path, user: str) -> tuple[str, ...]:
    """As in YuniKorn, every user is in a group of their own name, whether or not the server knows them."""
    try:
        settings = read_settings(folder)
    except SettingsError as error:
        raise OutageError(f"in its settings, {error}") from None
    groups = tuple(dict.fromkeys((user, *filter(None, map(group_name, _values(settings, user))))))
    if len(groups) > MAX_GROUPS:
        raise UserError(f"the user is in more than {MAX_GROUPS} groups")
    return groups


def group_name(value: bytes) -> str:
    """`cn=dev,ou=groups,dc=example` is `dev`. A value that is no distinguished name is the name itself."""
    if first := _FIRST_VALUE.match(value):
        value = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), first[1])
    return value.decode(errors="replace")


def _values(settings: Settings, user: str) -> list[bytes]:
    tls = _Tls(settings.tls) if settings.tls else None
    connection = None
    try:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        server = ldap3.Server(
            host,
            settings.port,
            tls is not None,
            tls=tls,
            get_info=ldap3.NONE,
            connect_timeout=TIMEOUT_SECONDS,
        )
        # To follow a referral would hand the password to whichever host it names.
        connection = ldap3.Connection(
            server,
            settings.bind_user,
            settings.password,
            auto_referrals=False,
            read_only=True,
            check_names=False,
            receive_timeout=TIMEOUT_SECONDS,
        )
        return list(_search(connection, settings, user))
    except LDAPInvalidFilterError:
        raise OutageError("in its settings, the file Filter holds no valid filter") from None
    except (LDAPException, OSError):
        raise OutageError(
            (tls and tls.distrust) or "the server cannot be reached, or does not answer"
        ) from None
    finally:
        if connection is not None:
            _close(connection)


def _search(connection: ldap3.Connection, settings: Settings, user: str) -> Iterator[bytes]:
    if not connection.bind():
        raise OutageError(f"the server refuses the scheduler's account: {connection.result['description']}")
    connection.search(
        settings.base,
        # With every byte escaped, no name can be more than a value.
        settings.filter.replace(USER_MARK, escape_bytes(user.encode())),
        dereference_aliases=ldap3.DEREF_NEVER,
        attributes=[settings.group_attribute],
        size_limit=MAX_ENTRIES,
        time_limit=TIMEOUT_SECONDS,
    )
    if connection.result["result"] == _SIZE_LIMIT_EXCEEDED:
        raise UserError("the filter matches too many entries")
    if connection.result["result"] != _SUCCESS:
        raise OutageError(f"the search fails: {connection.result['description']}")
    for entry in connection.response or ():
        yield from entry.get("raw_attributes", {}).get(settings.group_attribute) or ()


def _close(connection: ldap3.Connection) -> None:
    with suppress(LDAPException, OSError):
        connection.unbind()
    if connection.socket is not None:
        connection.socket.close()
