"""The LDAP settings: a mounted Secret with YuniKorn's keys, one file each."""

import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from moorage.scheduler.config.literals import parse_boolean, parse_integer

T = TypeVar("T")

USER_MARK = "%s"
_CA_FILE = "ca.crt"
_MAX_BYTES = 1 << 20
_HOST = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9.])?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*")
_ATTRIBUTE = re.compile(r"[A-Za-z][-A-Za-z0-9_]*")


class SettingsError(Exception):
    """It names the file, and never quotes it."""


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    base: str
    filter: str
    group_attribute: str
    bind_user: str
    password: str = field(repr=False)
    tls: ssl.SSLContext | None

    @property
    def weakness(self) -> str:
        if self.tls is None:
            return "LDAP's SSL is not true, so its password and its answers cross the network unprotected"
        if self.tls.verify_mode == ssl.CERT_NONE:
            return "LDAP's Insecure is true, so any server is trusted with its password"
        return ""


def read_settings(folder: Path) -> Settings:
    setting = partial(_setting, folder)
    return Settings(
        host=setting(
            "Host", partial(_matching, _HOST, "a host name or an IP address, with no scheme or port")
        ),
        port=_setting(folder, "Port", partial(parse_integer, low=1, high=65535)),
        base=setting("BaseDN", str),
        filter=setting("Filter", _filter),
        group_attribute=setting("GroupAttr", partial(_matching, _ATTRIBUTE, "the name of one attribute")),
        bind_user=setting("BindUser", str),
        password=setting("BindPassword", str),
        tls=_tls(folder),
    )


def _tls(folder: Path) -> ssl.SSLContext | None:
    secure, insecure = (_setting(folder, key, parse_boolean, "false") for key in ("SSL", "Insecure"))
    if not secure:
        return None
    try:
        context = ssl.create_default_context(cadata=_text(folder, _CA_FILE) or None)
    except (ssl.SSLError, ValueError, TypeError):
        raise SettingsError(f"the file {_CA_FILE} must hold certificates in PEM") from None
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _setting(folder: Path, key: str, parse: Callable[[str], T], default: str = "") -> T:
    text = _text(folder, key) or default
    if not text:
        raise SettingsError(f"the file {key} is missing or empty")
    try:
        return parse(text)
    except ValueError as wanted:
        raise SettingsError(f"the file {key} must hold {wanted}") from None


def _text(folder: Path, key: str) -> str:
    try:
        with (folder / key).open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise SettingsError(f"the file {key} is larger than 1 MiB")
        return content.decode().strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise SettingsError(f"the file {key} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"the file {key} is not UTF-8") from None


def _matching(pattern: re.Pattern[str], wanted: str, text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(wanted)
    return text


def _filter(text: str) -> str:
    if USER_MARK not in text or text.count("(") != text.count(")") or text[0] + text[-1] != "()":
        raise ValueError(f"a filter in balanced parentheses, with {USER_MARK} for the user's name")
    return text
