"""The nodes from which a piece of storage can be used."""

import numpy as np
from msgspec import Struct

from moorage.model.objects import NodeSelectorTerm, Requirement
from moorage.model.selectors import matches
from moorage.scheduler.fit.node_affinity import matching
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable

Term = tuple[Requirement, ...]


class Reach(Struct, frozen=True, gc=False, cache_hash=True):
    """A node must meet all the requirements of any one term."""

    terms: tuple[Term, ...]

    def covers(self, node: NodeFacts) -> bool:
        return any(matches(node.labels, term) for term in self.terms)

    def mask(self, nodes: NodeTable) -> Mask:
        if () in self.terms:
            return nodes.present
        mask = np.zeros_like(nodes.present)
        for term in self.terms:
            mask |= matching(nodes, NodeSelectorTerm(term))
        return mask

    def anchors(self) -> list[tuple[str, str]] | None:
        """Return labels of which every node that it covers has one, if there are such."""
        found: dict[tuple[str, str], None] = {}
        for term in self.terms:
            choices = [each for each in term if each.operator == "In"]
            if not choices:
                return None
            # A label that is likely to name one node goes before a zone.
            narrowest = min(
                choices, key=lambda each: (not each.key.endswith(("hostname", "node")), len(each.values))
            )
            found.update(dict.fromkeys((narrowest.key, value) for value in narrowest.values))
        return list(found)


ANYWHERE = Reach(((),))
NOWHERE = Reach(())
