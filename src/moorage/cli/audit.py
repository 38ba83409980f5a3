"""`moorage audit`: compare a scheduler's books with the cluster."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from moorage.cli.errors import UsageError
from moorage.cli.options import Kubeconfig
from moorage.cli.output import Format, Output, print_json, print_text, printable
from moorage.cli.reach import CaFile, Kube, Reach, ServiceName, TokenFile, reaching
from moorage.model.quantity import format_amount
from moorage.model.words import counted

if TYPE_CHECKING:
    from moorage.lab.audit.report import QueueUsage, Report

DEFAULT_GAP_SECONDS = 5.0
_MAX_GAP_SECONDS = 3600


def command(
    url: Annotated[
        str | None, typer.Option(metavar="U", help="The REST API of a live Moorage or YuniKorn.")
    ] = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    kube: Kube = False,
    service: ServiceName = None,
    kubeconfig: Kubeconfig = None,
    gap: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help=f"Between two looks at a live one; else {DEFAULT_GAP_SECONDS:g}."
        ),
    ] = None,
    dump: Annotated[str | None, typer.Option(metavar="F", help="A saved /debug/fullstatedump.")] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="F", help="A saved `kubectl get pods,nodes -A -o json`. It may be repeated."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Go on if the cluster seems partial, or seems another one.")
    ] = False,
    output: Output = Format.TEXT,
) -> None:
    """Compare a scheduler's books with the cluster. It only reads.

    Exits with 0 if they agree, 1 if they have drifted, and 2 if either cannot be read.
    """
    # Beside --url, the kubeconfig only names the cluster to compare with.
    reach = Reach(url, token_file, ca_file, kube, service, kubeconfig if url is None else None)
    saved = dump is not None or bool(cluster)
    if saved and (url is not None or kube or service is not None):
        raise UsageError("give either --url or --kube, or --dump and --cluster")
    if (dump is None or not cluster) if saved else (url is None and not reach.through_cluster):
        raise UsageError(
            "give --url or --kube for a live scheduler, or both --dump and --cluster for saved files"
        )
    if saved and any(each is not None for each in (kubeconfig, gap, token_file, ca_file)):
        raise UsageError("--kubeconfig, --gap, --token-file and --ca-file need --url")
    if gap is not None and not 0 < gap <= _MAX_GAP_SECONDS:
        raise UsageError(f"--gap must be more than 0 and at most {_MAX_GAP_SECONDS} seconds")
    if [dump, *(cluster or ())].count("-") > 1:
        raise UsageError("only one file can be read from stdin")
    report = _audit(reach, kubeconfig, gap or DEFAULT_GAP_SECONDS, dump or "", cluster or [], force)
    if output is Format.JSON:
        print_json(msgspec.to_builtins(report))
    else:
        print_text("\n".join(map(printable, _lines(report))))
    raise typer.Exit(1 if report.drift else 0)


def _audit(
    reach: Reach, kubeconfig: Path | None, gap: float, dump: str, cluster: list[str], force: bool
) -> "Report":
    from moorage.lab.audit.cluster import AuditError
    from moorage.lab.audit.run import audit_files, audit_live
    from moorage.runtime.credentials import CredentialsError, load_credentials

    # Nearly all that is read stays in use to the end, so collecting would only cost time.
    gc.disable()
    try:
        if cluster:
            return audit_files(dump, cluster, force=force)
        credentials = load_credentials(kubeconfig)
        with reaching(reach) as site:
            return audit_live(site, credentials, gap, force=force)
    except (AuditError, CredentialsError) as error:
        raise UsageError(printable(str(error))) from None
    finally:
        gc.enable()


def _lines(report: "Report") -> Iterator[str]:
    yield from _table(report.queues)
    sections = {
        "Drift": [f"{finding.kind:<10}{finding.message}" for finding in report.findings],
        "Orphans (not drift)": [
            f"Pod {orphan.pod} is bound to {orphan.node}, which is gone, and is "
            f"{'still' if orphan.charged else 'no longer'} charged to {orphan.queue}"
            for orphan in report.orphans
        ],
        "Not observable": [f"{each.what}: {each.why}" for each in report.not_observable],
        "Notes": report.notes,
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))
    kinds = Counter(finding.kind for finding in report.findings)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    verdict = (
        f"Drift in {report.scheduler}'s books: {counts}"
        if kinds
        else f"No drift in {report.scheduler}'s books"
    )
    yield ""
    size = f"{counted(report.pods, 'bound pod')} and {counted(report.nodes, 'node')}"
    yield f"{verdict}. The cluster has {size}."
    if report.changing:
        yield f"Not judged: {counted(report.changing, 'pod')} that changed meanwhile."
    if report.unreadable:
        yield f"Not judged: {counted(report.unreadable, 'object')} that could not be read."


def _table(queues: list["QueueUsage"]) -> Iterator[str]:
    rows = [("Queue", "True usage", "Reported usage", "")]
    for queue in queues:
        remarks = ["DRIFT"] if queue.drift else ["differs, not drift"] * (queue.true != queue.reported)
        if over := {name: most for name, most in queue.max.items() if queue.true.get(name, 0) > most}:
            remarks.append(f"over its max of {_spelled(over)}")
        rows.append((queue.queue, _spelled(queue.true), _spelled(queue.reported), "; ".join(remarks)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _spelled(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{format_amount(name, amounts[name])} {name}" for name in sorted(amounts)) or "nothing"
