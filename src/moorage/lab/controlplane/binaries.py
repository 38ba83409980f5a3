"""Finds the control plane's programs, and fetches the missing ones once."""

import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from moorage.lab.controlplane.errors import ControlPlaneError

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"
HELM_VERSION = "4.2.0"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


@dataclass(frozen=True)
class Bundle:
    """Packages that are fetched together, the programs to keep, and the words for messages about them."""

    name: str
    versions: str
    specs: tuple[str, ...]
    programs: tuple[str, ...]
    way_out: str


KUBERNETES = Bundle(
    name="Kubernetes",
    versions=f"Kubernetes {KUBERNETES_VERSION} with etcd {ETCD_VERSION}",
    specs=(
        f"kubernetes-server=={KUBERNETES_VERSION}",
        f"kubernetes-client=={KUBERNETES_VERSION}",
        f"etcd=={ETCD_VERSION}",
    ),
    programs=PROGRAMS,
    way_out=(
        "To use your own, put etcd, kube-apiserver and kube-controller-manager on PATH "
        "or in the folder that KUBEBUILDER_ASSETS names."
    ),
)
HELM = Bundle(
    name="Helm",
    versions=f"Helm {HELM_VERSION}",
    specs=(f"kubernetes-helm=={HELM_VERSION}",),
    programs=("helm",),
    way_out="To use your own, put helm on PATH.",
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


def require_helm() -> Path:
    """It is fetched apart, as only the chart's tests need it."""
    target = cache_folder().with_name(f"helm-{HELM_VERSION}-{platform.machine()}")
    return find("helm") or fetch(target, bundle=HELM) / "helm"


def cache_folder() -> Path:
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    root = Path(os.environ.get("XDG_CACHE_HOME") or default).absolute()
    return root / "moorage" / f"kubernetes-{KUBERNETES_VERSION}-etcd-{ETCD_VERSION}-{platform.machine()}"


def fetch(target: Path, channel: str = "conda-forge", bundle: Bundle = KUBERNETES) -> Path:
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
                console.print(f"Waiting for another process that is fetching {bundle.name}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not all((target / "bin" / program).exists() for program in bundle.programs):
                console.print(f"Fetching {bundle.versions} from {channel}, once, into {target}")
                for leftover in (staging, target):
                    shutil.rmtree(leftover, ignore_errors=True)
                try:
                    _install(channel, bundle, staging, lock.fileno(), console)
                    for path in (staging / "prefix/bin").iterdir():
                        if path.name not in bundle.programs:
                            path.unlink()
                    (staging / "prefix").rename(target)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise ControlPlaneError(
            f"cannot write to {target.parent}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from None
    return target / "bin"


def _install(channel: str, bundle: Bundle, staging: Path, lock: int, console: Console) -> None:
    """Return or raise only once nothing can write to `staging` any more.

    rattler's threads go on after a failure, and only the end of their process stops them. That process
    shares the lock, in case it outlives this one.
    """
    # -P keeps the package's own modules off the import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("download.py")), channel, str(staging)]
    columns = (TextColumn("Downloading"), BarColumn(), DownloadColumn())
    report: dict[str, Any] = {}
    with (
        Progress(*columns, console=console, disable=not console.is_terminal) as progress,
        subprocess.Popen([*command, *bundle.specs], stdout=subprocess.PIPE, pass_fds=[lock]) as child,
    ):
        try:
            task = progress.add_task("", total=None)
            for line in child.stdout or ():
                report |= json.loads(line)
                progress.update(task, completed=report.get("bytes"), total=report.get("total"))
        except BaseException:
            child.kill()
            raise
        finally:
            child.wait()
    if report.get("unsolvable"):
        raise ControlPlaneError(
            f"{channel} has no build of {bundle.versions} "
            f"for {platform.system()} on {platform.machine()}. {bundle.way_out}"
        )
    if child.returncode:
        cause = report.get("error") or f"the download ended with status {child.returncode}"
        raise ControlPlaneError(
            f"cannot fetch {bundle.name} from {channel}: {cause}. "
            f"Check the network and try again. {bundle.way_out}"
        )
