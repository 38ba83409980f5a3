"""The alert rules and the Grafana dashboard, and the queries in them."""

import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "deploy" / "monitoring"
BOARD = json.loads((FOLDER / "dashboard.json").read_text())
RULES = [
    rule
    for group in yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
_VARIABLES = {"$job": ".*", "$queue": ".*", "$resource": "vcore", "$__rate_interval": "5m"}


def panel_queries():
    """Each query as Grafana would send it, with its legend."""
    targets = (target for panel in BOARD["panels"] for target in panel.get("targets", ()))
    return [(filled(target["expr"]), target["legendFormat"]) for target in targets]


def filled(query):
    for variable, value in _VARIABLES.items():
        query = query.replace(variable, value)
    return query
