"""The private folder that holds one cluster's data, credentials and logs."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moorage.lab.controlplane.errors import ControlPlaneError

_LOCK = "moorage.lock"
_SUBFOLDERS = ("etcd", "logs", "pki")
KUBECONFIG = "kubeconfig"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make the folder private and keep other clusters out of it. The lock ends with the process."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _refuse_if_foreign(folder)
        folder.chmod(0o700)
        lock = open(folder / _LOCK, "a", opener=_open_private)  # noqa: SIM115
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise ControlPlaneError(f"cannot keep a cluster in {folder}: {cause}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ControlPlaneError(
                f"{folder} is in use by another cluster; stop that one or choose another folder"
            ) from None
        for name in _SUBFOLDERS:
            (folder / name).mkdir(mode=0o700, exist_ok=True)
        yield


def write_private(path: Path, content: bytes) -> Path:
    with open(path, "wb", opener=_open_private) as file:
        file.write(content)
    return path


def _open_private(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    os.fchmod(descriptor, 0o600)
    return descriptor


def _refuse_if_foreign(folder: Path) -> None:
    """Never overwrite someone's files, or lock others out of a folder such as /tmp."""
    info = folder.stat()
    if info.st_uid != os.geteuid():
        raise ControlPlaneError(f"{folder} belongs to another user; choose a new or empty folder")
    names = {entry.name for entry in folder.iterdir()}
    if not names or _LOCK in names:
        return
    if stat.S_IMODE(info.st_mode) != 0o700 or names & {KUBECONFIG, *_SUBFOLDERS}:
        raise ControlPlaneError(f"{folder} holds other files; choose a new or empty folder")
