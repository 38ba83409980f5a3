"""One world from one seed. Its theme is on every pod, and other families of constraints on a few."""

from itertools import count

from moorage.lab import manifests
from tests.differential import basics, devices, neighbours, volumes
from tests.differential.world import Subject, World

# Each takes a world, furnishes it, and returns a function that constrains a subject.
FAMILIES = {
    "resources": basics.resources,
    "taints": basics.taints,
    "node affinity": basics.node_affinity,
    "host ports": basics.host_ports,
    "pod affinity": neighbours.pod_affinity,
    "spread": neighbours.spread,
    "volumes": volumes.volumes,
    "devices": devices.devices,
}
_WIDE = ("pod affinity", "spread", "volumes", "devices")
_THEMES = (*FAMILIES, *_WIDE, *_WIDE)
_SUBJECTS = 5


def generate(seed):
    world = World(seed)
    dice, theme = world.dice, _theme(seed)
    _lay_out(world)
    # The inclusion policies of a spread constraint matter only beside these two.
    likely = ("taints", "node affinity") if theme == "spread" else ()
    families = [each for each in FAMILIES if each == theme or dice.chance(0.5 if each in likely else 0.07)]
    constrainers = {family: FAMILIES[family](world) for family in families}
    for _ in range(_SUBJECTS):
        subject = Subject(world.pod("pod"))
        for family, constrain in constrainers.items():
            if family == theme or dice.chance(0.6):
                subject.uses(family)
                constrain(subject)
        world.subjects.append(subject)
    return world


def worlds(first_seed, pairs, themes=FAMILIES):
    """Take the worlds of these themes, by rising seed, until they have this many pairs."""
    seeds = (seed for seed in count(first_seed) if _theme(seed) in themes)
    while pairs > 0:
        world = generate(next(seeds))
        yield world
        pairs -= len(world.subjects) * len(world.nodes)


def _theme(seed):
    return _THEMES[seed % len(_THEMES)]


def _lay_out(world):
    dice = world.dice
    for name in world.namespaces:
        labels = {world.key("team"): dice.one("red", "blue")} if dice.chance(0.8) else {}
        labels["resource.kubernetes.io/admin-access"] = "true"
        world.others.append(manifests.namespace(name, labels=labels))
    for number in range(dice.randint(3, 5)):
        name = world.named(f"n{number}")
        optional = {
            "zone": dice.one("a", "b", "c"),
            "rack": dice.one("r1", "r2", "r2", ""),
            "rank": dice.one("1", "5", "10", "007", "high"),
        }
        labels = {world.key(key): value for key, value in optional.items() if dice.chance(0.88)}
        labels |= {world.key("host"): name, world.key("member"): "yes"}
        world.nodes.append(manifests.node(name, labels=labels))
