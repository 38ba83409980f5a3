"""The option of `moorage run` for the LDAP group resolver."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import printable

LdapDir = Annotated[
    Path | None, typer.Option(metavar="D", help="The LDAP settings for usergroupresolver, one file a key.")
]


def check_ldap_dir(folder: Path | None, components: Collection[str]) -> None:
    if folder is None:
        return
    import logging

    from moorage.runtime.groups.settings import SettingsError, read_settings

    if "scheduler" not in components:
        raise UsageError("--ldap-dir needs the component scheduler")
    try:
        settings = read_settings(folder)
    except SettingsError as error:
        raise UsageError(printable(f"--ldap-dir {folder}: {error}")) from None
    if settings.weakness:
        logging.getLogger(__name__).warning("%s", settings.weakness)
