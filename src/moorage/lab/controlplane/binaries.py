"""Finds the control plane's programs, and fetches the missing ones once."""

import asyncio
import fcntl
import os
import platform
import shutil
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from moorage.lab.controlplane.errors import ControlPlaneError

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")

_SPECS = (
    f"kubernetes-server=={KUBERNETES_VERSION}",
    f"kubernetes-client=={KUBERNETES_VERSION}",
    f"etcd=={ETCD_VERSION}",
)
# The server package depends on the kubelet's, which is 40 MB that nothing here runs.
_UNUSED_PACKAGE = "kubernetes-node"
_WAY_OUT = (
    "To use your own, put etcd, kube-apiserver and kube-controller-manager on PATH "
    "or in the folder that KUBEBUILDER_ASSETS names."
)


def find(program: str) -> Path | None:
    """Look in KUBEBUILDER_ASSETS, then on PATH, then among the programs fetched earlier."""
    assets = os.environ.get("KUBEBUILDER_ASSETS", "")
    if assets and not os.path.isdir(assets):
        raise ControlPlaneError(f"KUBEBUILDER_ASSETS names {assets}, which is not a folder")
    for folders in (assets, None, str(cache_folder() / "bin")):
        if found := shutil.which(program, path=folders):
            return Path(found).absolute()
    return None


def require(program: str) -> Path:
    return find(program) or fetch(cache_folder()) / program


def cache_folder() -> Path:
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    root = Path(os.environ.get("XDG_CACHE_HOME") or default).absolute()
    return root / "moorage" / f"kubernetes-{KUBERNETES_VERSION}-etcd-{ETCD_VERSION}-{platform.machine()}"


def fetch(target: Path, channel: str = "conda-forge") -> Path:
    """Install the programs unless they are there, and return their folder.

    `target` appears in one rename, so an interrupted fetch leaves nothing that passes for a whole one.
    """
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    staging = Path(f"{target}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{target}.lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                console.print("Waiting for another process that is fetching Kubernetes")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not all((target / "bin" / program).exists() for program in PROGRAMS):
                console.print(f"Fetching Kubernetes and etcd from {channel}, once, into {target}")
                for leftover in (staging, target):
                    shutil.rmtree(leftover, ignore_errors=True)
                try:
                    asyncio.run(_install(channel, staging, console))
                    for path in (staging / "prefix/bin").iterdir():
                        if path.name not in PROGRAMS:
                            path.unlink()
                    (staging / "prefix").rename(target)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise ControlPlaneError(
            f"cannot write to {target.parent}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from None
    return target / "bin"


async def _install(channel: str, staging: Path, console: Console) -> None:
    import rattler
    from rattler.exceptions import SolverError

    columns = (TextColumn("Downloading"), BarColumn(), DownloadColumn())
    try:
        client = rattler.Client.default_client()
        records = await rattler.solve(
            [channel],
            _SPECS,
            gateway=rattler.Gateway(cache_dir=staging / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        records = [record for record in records if record.name.normalized != _UNUSED_PACKAGE]
        with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
            await rattler.install(
                records,
                staging / "prefix",
                cache_dir=staging / "packages",
                client=client,
                show_progress=False,
                reporter=_Downloads(progress, sum(record.size or 0 for record in records)),  # type: ignore[arg-type]
            )
    except SolverError:
        raise ControlPlaneError(
            f"{channel} has no build of Kubernetes {KUBERNETES_VERSION} with etcd {ETCD_VERSION} "
            f"for {platform.system()} on {platform.machine()}. {_WAY_OUT}"
        ) from None
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())
        raise ControlPlaneError(
            f"cannot fetch Kubernetes from {channel}: {cause}. Check the network and try again. {_WAY_OUT}"
        ) from None


class _Downloads:
    """Adds up rattler's reports on each package in one bar."""

    def __init__(self, progress: Progress, total_bytes: int) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=total_bytes)
        self._bytes: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._bytes.values()))
