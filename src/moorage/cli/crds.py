"""`moorage crds`: print the CustomResourceDefinitions."""

import json

from moorage.cli.output import print_text


def command() -> None:
    """Print the CRDs of Kueue's API, for `kubectl apply -f -`."""
    import yaml

    from moorage.kueue.crds import definitions

    # A copy shares no parts, which YAML would write as aliases.
    documents = json.loads(json.dumps(definitions()))
    print_text(yaml.safe_dump_all(documents, sort_keys=False, explicit_start=True).rstrip())
