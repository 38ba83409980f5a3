"""Chaos on a real control plane, for Moorage or any scheduler with YuniKorn's REST API."""

from moorage.lab.chaos.live.run import ORACLES, run
from moorage.lab.chaos.live.subject import Launch

__all__ = ["ORACLES", "Launch", "run"]
