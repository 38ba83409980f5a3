"""A whole local cluster, run in the foreground until it is interrupted or one of its programs dies."""

import shlex
import shutil
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from moorage.kueue.crds import definitions
from moorage.lab import board, crds, demo, kueue_demo, manifests, spark_demo
from moorage.lab.controlplane import ControlPlane, binaries
from moorage.lab.controlplane.components import http_get, scheduler_command, start_kubelet
from moorage.lab.controlplane.processes import free_port
from moorage.lab.kube import Kube, KubeError
from moorage.model.kueue import CLUSTER_QUEUE, ClusterQueue
from moorage.model.words import counted
from moorage.spark import crds as spark_crds
from moorage.web.webhook.registration import MUTATING, NAME, VALIDATING

_TICK_SECONDS = 1
_TICKS_PER_LINE = 5

Demos = list[demo.Demo | kueue_demo.KueueDemo | spark_demo.SparkDemo]


def run(nodes: int, directory: Path | None, listen: str, url: str, with_demo: bool) -> None:
    """Run the cluster with a scheduler that listens on `listen` and is reached at `url`."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with ExitStack() as stack:
        folder = directory or stack.enter_context(TemporaryDirectory(prefix="moorage-"))
        console.print("Starting etcd, the API server and the controller manager")
        plane = stack.enter_context(ControlPlane(folder, controller_manager=True))
        kube = stack.enter_context(plane.client())

        console.print(
            f"Starting {counted(nodes, 'simulated node')}, the scheduler, Kueue's admission, "
            "the Spark operator and the webhook"
        )
        # A kept cluster would go on calling the last run's port.
        for kind in (MUTATING, VALIDATING):
            kube.delete_many(kind, kube.list(kind, fields=f"metadata.name={NAME}"))
        crds.install(kube, [*definitions(), *spark_crds.definitions()])
        start_kubelet(plane)
        kube.ensure(manifests.namespace(demo.SCHEDULER_NAMESPACE))
        demo.set_nodes(kube, nodes)
        demos: Demos = []
        if with_demo:
            demos = [demo.Demo(kube, nodes), kueue_demo.KueueDemo(kube, nodes), spark_demo.SparkDemo(kube)]
        for each in demos:
            each.install()
        if not demos:
            demo.remove(kube)
            spark_demo.remove(kube)
            kueue_demo.remove(kube)
        command = scheduler_command(plane, demo.SCHEDULER_NAMESPACE, listen, "kueue", "spark", "webhook")
        hook = f"127.0.0.1:{free_port()}"
        scheduler = plane.spawn(
            "scheduler", [*command, "--webhook-listen", hook, "--webhook-url", f"https://{hook}"]
        )
        plane.wait_until(scheduler, lambda: http_get(f"{url}/readyz") is not None)

        console.print(_welcome(plane, url, kept=directory is not None))
        _show(console, plane, kube, url, demos)


def _welcome(plane: ControlPlane, url: str, kept: bool) -> str:
    steps = [f"export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}"]
    if not shutil.which("kubectl"):
        kubectl = binaries.find("kubectl")
        steps.append(
            f'export PATH="$PATH":{shlex.quote(str(kubectl.parent))}'
            if kubectl
            else "# install kubectl, then"
        )
    steps += [
        "kubectl get pods --all-namespaces",
        "kubectl get clusterqueues,workloads,sparkapp --all-namespaces",
        f"curl {shlex.quote(url + board.QUEUES_PATH)}",
    ]
    return (
        f"\nThe cluster is ready. Its dashboard is at {url}/\nIn another terminal:\n"
        + "".join(f"  {step}\n" for step in steps)
        + f"Logs are in {plane.directory / 'logs'}\n"
        + f"Ctrl-C stops the cluster{'' if kept else ' and deletes it'}.\n"
    )


def _show(console: Console, plane: ControlPlane, kube: Kube, url: str, demos: Demos) -> None:
    interactive = console.is_terminal and not console.is_dumb_terminal
    drivers = spark_demo.Drivers(kube)
    with ExitStack() as stack:
        live = stack.enter_context(Live(console=console, auto_refresh=False)) if interactive else None
        for tick in count():
            plane.check()
            picture: list[RenderableType] = []
            troubles = []
            try:
                for each in demos:
                    each.step()
            except KubeError as error:
                # The cluster is the user's too, and stays up even if they break the demo.
                troubles.append(f"The demo cannot submit: {error}")
            try:
                root = board.read(http_get(url + board.QUEUES_PATH))
                picture.append(
                    board.table(root, ascii_only=console.options.ascii_only)
                    if live
                    else f"{board.line(root)}."
                )
                picture.append(board.gangs(http_get(url + board.METRICS_PATH)))
            except OSError as error:
                troubles.append(f"The scheduler does not answer: {error}")
            try:
                if queues := msgspec.convert(kube.list(CLUSTER_QUEUE), list[ClusterQueue]):
                    picture += (
                        ["", board.cluster_queue_table(queues)]
                        if live
                        else [f"{board.cluster_queue_line(queues)}."]
                    )
            except (KubeError, msgspec.ValidationError) as error:
                troubles.append(f"The ClusterQueues cannot be read: {error}")
            try:
                drivers.step()
                picture += filter(None, [spark_demo.summary(kube)])
            except KubeError as error:
                troubles.append(f"Spark cannot be simulated: {error}")
            if live:
                live.update(Group(*picture, *map(Text, troubles)), refresh=True)
            elif tick % _TICKS_PER_LINE == 0:
                console.print(time.strftime("%H:%M:%S"), *picture, *troubles)
            time.sleep(_TICK_SECONDS)
