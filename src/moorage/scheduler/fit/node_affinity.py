"""The node selector and node affinity."""

import numpy as np

from moorage.model.objects import NodeSelectorTerm, Requirement
from moorage.model.selectors import satisfies
from moorage.scheduler.nodes import Attribute, Column, Mask, NodeTable
from moorage.scheduler.shapes import Constraints


def allowed(nodes: NodeTable, constraints: Constraints) -> Mask:
    mask = nodes.present
    for key, value in constraints.node_selector:
        mask = mask & nodes.label(key).among([value])
    if constraints.affinity is not None and constraints.affinity.required is not None:
        any_term = np.zeros_like(mask)
        for term in constraints.affinity.required.node_selector_terms:
            any_term |= matching(nodes, term)
        mask = mask & any_term
    return mask


def attraction(nodes: NodeTable, constraints: Constraints) -> Column:
    """Sum the weights of the preferred terms that each node matches."""
    total = np.zeros(len(nodes.present), np.int64)
    for preferred in constraints.affinity.preferred if constraints.affinity else ():
        total += preferred.weight * matching(nodes, preferred.preference)
    return total


def matching(nodes: NodeTable, term: NodeSelectorTerm) -> Mask:
    if not term.match_expressions and not term.match_fields:
        return np.zeros_like(nodes.present)
    mask = nodes.present
    for requirement in term.match_expressions:
        mask = mask & _satisfying(nodes.label(requirement.key), requirement)
    # The API server allows no field but `metadata.name`.
    for requirement in term.match_fields:
        mask = mask & _satisfying(nodes.attribute("name", lambda node: node.name), requirement)
    return mask


def _satisfying(attribute: Attribute[str | None], requirement: Requirement) -> Mask:
    match requirement.operator:
        case "In":
            return attribute.among(requirement.values)
        case "NotIn":
            return ~attribute.among(requirement.values)
        case "Exists":
            return ~attribute.among([None])
        case "DoesNotExist":
            return attribute.among([None])
    return attribute.where(lambda value: satisfies(value, requirement))
