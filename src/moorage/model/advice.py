"""What one part of an explanation contributes."""

from collections.abc import Sequence
from typing import NamedTuple

from moorage.model.explanations import Finding
from moorage.model.quantity import describe
from moorage.model.words import listed

# How many applications, victims or nodes a finding names.
NAMED = 5


class Advice(NamedTuple):
    findings: tuple[Finding, ...] = ()
    remedies: tuple[str, ...] = ()


def sized(resources: Sequence[tuple[str, int]]) -> str:
    """Every pod asks for one of `pods`, which is worth saying only if it asks for nothing else."""
    return listed(describe(*each) for each in resources if each[0] != "pods" or len(resources) == 1)
