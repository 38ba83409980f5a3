"""Helm, and what it makes of the chart."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import yaml

from moorage.lab.controlplane import binaries

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/moorage"
NAMESPACE = "yunikorn"
COMPONENTS = ("scheduler", "kueue", "spark", "webhook")
EVERYTHING = {"kueue": {"enabled": True}, "spark": {"enabled": True}}


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """No setting of the user's applies, so the only cluster that it can reach is that of `kubeconfig`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    given = () if values is None else ("--values", "-")
    done = subprocess.run(
        [binaries.require_helm(), *arguments, *given, "--namespace", NAMESPACE],
        input=json.dumps(values),
        env=env | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    if done.returncode:
        raise HelmError(done.stdout + done.stderr)
    return done.stdout


def merged(base, changes):
    both = {key: merged(base[key], it) for key, it in changes.items() if isinstance(base.get(key), dict)}
    return base | changes | both


def render(**values):
    """The chart's objects by kind and name, with every component on unless `values` say otherwise."""
    found = {}
    for each in json.loads(_rendered(json.dumps(merged(EVERYTHING, values)))):
        metadata = each["metadata"]
        elsewhere = metadata.get("namespace", NAMESPACE) != NAMESPACE
        key = each["kind"], f"{metadata['namespace']}/{metadata['name']}" if elsewhere else metadata["name"]
        assert key not in found
        found[key] = each
    return found


@cache
def _rendered(values):
    text = helm("template", "moorage", CHART, values=json.loads(values))
    return json.dumps([each for each in yaml.load_all(text, yaml.CSafeLoader) if each])


def grants(objects, component):
    """Each role that a component's account is bound to, with the binding's namespace or ""."""
    account = {"kind": "ServiceAccount", "name": f"moorage-{component}", "namespace": NAMESPACE}
    return [
        (objects[each["roleRef"]["kind"], each["roleRef"]["name"]], each["metadata"].get("namespace", ""))
        for each in objects.values()
        if account in each.get("subjects", ())
    ]
