"""The option of `moorage run` for the LDAP group resolver.

To wire it into cli/run.py (cli/launch.py needs nothing), and then delete this note:

    from moorage.cli.groups import LdapDir, check_ldap_dir
    ldap_dir: LdapDir = None,                    # among the parameters of `command`
    check_ldap_dir(ldap_dir, components)         # after start_logging, beside read_switch
    scheduler_part(namespace, switch, ldap_dir)  # in place of scheduler_part(namespace, switch)
"""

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
