"""`moorage explain`: why something is not running."""

from typing import Annotated
from urllib.parse import quote

import msgspec
import typer

from moorage.cli.errors import UsageError
from moorage.cli.output import Format, Output, print_json
from moorage.cli.reach import CaFile, Kube, Reach, ServiceName, ThroughKubeconfig, TokenFile, Url, reaching
from moorage.model.explanations import Explanation, Subject

# As kubectl takes them.
_SHORT = {"po": "pod", "app": "application", "wl": "workload", "sparkapp": "sparkapplication"}


def command(
    what: Annotated[str, typer.Argument(metavar="[KIND/]NS/NAME", help="A pod, an application or a job.")],
    kind: Annotated[
        str | None, typer.Option(metavar="K", help=f"One of {', '.join(Subject)}; else the name decides.")
    ] = None,
    url: Url = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    kube: Kube = False,
    service: ServiceName = None,
    kubeconfig: ThroughKubeconfig = None,
    output: Output = Format.TEXT,
) -> None:
    """Say why a pod, an application, a Workload or a Spark resource waits, and what would let it run."""
    subject, namespace, name = _parse(what, kind)
    path = "/moorage/v1/explain/" + "/".join(
        quote(each, safe="", errors="replace") for each in (namespace, name)
    )
    with reaching(Reach(url, token_file, ca_file, kube, service, kubeconfig)) as site:
        answer = site.require(
            path + (f"?kind={subject}" if subject else ""),
            Explanation,
            "gives no explanations; they need the address of a `moorage run`",
        )
    if output is Format.JSON:
        print_json(msgspec.to_builtins(answer))
    else:
        from moorage.cli.explain_text import print_explanation

        print_explanation(answer)


def _parse(what: str, kind: str | None) -> tuple[Subject | None, str, str]:
    """With `--kind`, whatever follows the namespace is the name, as an application's id may hold a slash."""
    parts = what.split("/", 2 if kind is None else 1)
    if len(parts) == 3:
        kind = parts.pop(0)
    if len(parts) != 2 or not all(parts):
        raise UsageError(f"cannot tell what {what[:100]!r} is; write NAMESPACE/NAME, such as default/train-0")
    if kind is None:
        return None, parts[0], parts[1]
    word = kind.lower().removesuffix("s")
    try:
        return Subject(_SHORT.get(word, word)), parts[0], parts[1]
    except ValueError:
        raise UsageError(f"{kind[:100]!r} is not a kind; use one of {', '.join(Subject)}") from None
