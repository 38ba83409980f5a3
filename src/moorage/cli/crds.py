"""`moorage crds`: print the CustomResourceDefinitions."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from moorage.cli.output import print_text


class Api(StrEnum):
    KUEUE = "kueue"
    SPARK = "spark"


def command(
    apis: Annotated[
        list[Api] | None, typer.Argument(metavar="[API]...", help="kueue or spark; else both.")
    ] = None,
) -> None:
    """Print the CRDs of Kueue's and Spark's APIs, for `kubectl apply -f -`."""
    import yaml

    from moorage.kueue import crds as kueue
    from moorage.spark import crds as spark

    modules = {Api.KUEUE: kueue, Api.SPARK: spark}
    chosen = [each for api in Api if api in (apis or Api) for each in modules[api].definitions()]
    # A copy shares no parts, which YAML would write as aliases.
    documents = json.loads(json.dumps(chosen))
    print_text(yaml.safe_dump_all(documents, sort_keys=False, explicit_start=True).rstrip())
