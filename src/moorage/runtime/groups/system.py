"""The `os` resolver: the name service of the host or container."""

import grp
import os
import pwd

from moorage.runtime.groups.errors import OutageError, UserError


def groups_of(user: str) -> tuple[str, ...]:
    """The primary group comes first."""
    try:
        primary = pwd.getpwnam(user).pw_gid
        numbers = os.getgrouplist(user, primary)
    except (KeyError, ValueError):
        raise UserError("the scheduler's host knows no such user") from None
    except OSError as error:
        raise OutageError(f"the name service fails: {error.strerror}") from None
    return tuple(dict.fromkeys(map(_name, (primary, *numbers))))


def _name(number: int) -> str:
    try:
        return grp.getgrgid(number).gr_name
    except KeyError:
        return str(number)
