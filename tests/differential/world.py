"""A small random cluster and the pods to ask about.

Its names, label keys and drivers begin with its own name, so many worlds can share an API server.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

from moorage.lab import manifests

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOSTNAME = "kubernetes.io/hostname"
POD_LABELS = {"app": ("web", "db", "cache"), "tier": ("front", "back"), "rev": ("1", "2")}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one(self, *options):
        return self.choice(options)

    def some(self, options, least=1, most=2):
        options = list(options)
        return self.sample(options, min(len(options), self.randint(least, most)))


@dataclass
class Subject:
    """A pod to ask about. It is never created itself: its copies are."""

    pod: dict
    # The constraints that it has, each as "family" or "family: feature".
    kinds: set = field(default_factory=set)
    # Functions of a copy, once that has a UID, which return the claims that a controller would make for it.
    dependents: list = field(default_factory=list)

    @property
    def spec(self):
        return self.pod["spec"]

    @property
    def namespace(self):
        return self.pod["metadata"]["namespace"]

    def uses(self, family, feature=""):
        self.kinds |= {family, f"{family}: {feature}" if feature else family}


class World:
    def __init__(self, seed):
        self.seed = seed
        self.name = f"w{seed}"
        self.dice = Dice(seed)
        self.namespaces = [self.named(letter) for letter in "abc"]
        self.home = self.namespaces[0]
        self.nodes = []
        # The pods that have a node already.
        self.residents = []
        self.others = []
        self.subjects = []
        # How many ResourceSlices each node reaches.
        self.slices_at = Counter()
        self._serial = 0

    def named(self, word):
        return f"{self.name}-{word}"

    def key(self, word):
        return f"{self.name}.test/{word}"

    def fresh(self, word):
        self._serial += 1
        return self.named(f"{word}{self._serial}")

    def add(self, api_version, kind, name, namespace="", metadata=None, **fields):
        metadata = {"name": name, **present(namespace=namespace), **(metadata or {})}
        self.others.append({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})
        return self.others[-1]

    def any_node(self):
        return name_of(self.dice.choice(self.nodes))

    def pod(self, word, namespace="", **fields):
        dice = self.dice
        labels = {key: dice.choice(values) for key, values in POD_LABELS.items() if dice.chance(0.85)}
        fields = {"cpu": "10m", "labels": labels, **fields}
        return manifests.pod(self.fresh(word), namespace=namespace or self.home, **fields)

    def settle(self, namespace="", node="", **spec):
        """Add a resident, which may be terminating or may have ended."""
        scheduler = self.dice.one("yunikorn", "another")
        pod = self.pod("resident", namespace, node=node or self.any_node(), scheduler=scheduler, **spec)
        if self.dice.chance(0.15):
            terminate(pod)
        elif self.dice.chance(0.08):
            pod["status"] = {"phase": self.dice.one("Succeeded", "Failed")}
        self.residents.append(pod)
        return pod

    def objects(self):
        return [*self.others, *self.nodes, *self.residents]


def name_of(obj):
    return obj["metadata"]["name"]


def present(**fields):
    return {name: value for name, value in fields.items() if value}


def terminate(obj):
    """Have it deleted once it is created. A pod's grace period or a finalizer keeps it."""
    obj["metadata"]["deletionGracePeriodSeconds"] = 86400


def owner(pod):
    return {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": pod["metadata"]["uid"]} | {
        "controller": True
    }


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **present(values=list(values))}


def node_terms(*terms):
    """Each term is a list of expressions."""
    return {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
