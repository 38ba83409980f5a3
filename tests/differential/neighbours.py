"""Constraints that count other pods: affinity, anti-affinity and topology spread."""

from tests.differential.world import HOSTNAME, POD_LABELS, REQUIRED, expression, present

_FAMILY = "pod affinity"


def pod_affinity(world):
    dice = world.dice
    repelling = False
    for _ in range(dice.randint(1, 6)):
        pod = world.settle(dice.one(world.home, world.home, *world.namespaces))
        # A running pod's affinity must change nothing, and its anti-affinity must.
        for side in ("podAffinity", "podAntiAffinity"):
            if dice.chance(0.15):
                pod["spec"].setdefault("affinity", {})[side] = {REQUIRED: [_term(world, set())]}
                repelling |= side == "podAntiAffinity"

    def constrain(subject):
        features = {"a running pod's anti-affinity"} if repelling else set()
        affinity, labels = subject.spec.setdefault("affinity", {}), subject.pod["metadata"].get("labels", {})
        sides = dice.one(["podAffinity"], ["podAntiAffinity"], ["podAffinity", "podAntiAffinity"])
        for side in () if repelling and dice.chance(0.25) else sides:
            terms = [_term(world, features) for _ in range(dice.one(1, 1, 1, 2, 2, 3))]
            features.add("affinity" if side == "podAffinity" else "anti-affinity")
            if len(terms) > 1:
                features.add("several terms")
            if side == "podAffinity" and labels and dice.chance(0.4):
                features.add("selects itself")
                for term in terms:
                    selector = {"matchLabels": dict(dice.some(labels.items(), 1, 3))}
                    term |= {"labelSelector": selector, "matchLabelKeys": [], "mismatchLabelKeys": []}
            affinity[side] = {REQUIRED: terms}
        for feature in features:
            subject.uses(_FAMILY, feature)

    return constrain


def _term(world, features):
    dice = world.dice
    term = _selection(dice, features, "matchLabelKeys", "mismatchLabelKeys")
    if dice.chance(0.25):
        term["namespaces"] = dice.some([*world.namespaces, world.named("absent")], 1, 3)
        features.add("namespaces")
    keys = [world.key(word) for word in ("zone", "zone", "rack", "host")]
    if dice.chance(0.3):
        team = world.key("team")
        term["namespaceSelector"] = dice.one(
            {},
            {"matchLabels": {team: dice.one("red", "blue")}},
            {"matchExpressions": [expression(team, dice.one("Exists", "DoesNotExist"))]},
            {"matchExpressions": [expression(team, "NotIn", "red")]},
            {"matchLabels": {"kubernetes.io/metadata.name": dice.choice(world.namespaces)}},
        )
        features.add("namespace selector")
    else:
        # Every world's nodes have this key, so it goes only with namespaces that are named.
        keys.append(HOSTNAME)
    return term | {"topologyKey": dice.choice(keys)}


def spread(world):
    dice = world.dice
    crowded = world.any_node()
    for _ in range(dice.randint(3, 10)):
        world.settle(dice.one(*[world.home] * 6, *world.namespaces), dice.one(crowded, "", ""))

    def constrain(subject):
        features, constraints = set(), []
        keys = [world.key(word) for word in ("zone", "rack", "host")]
        for key in dice.some([*keys, HOSTNAME], 1, dice.one(1, 2, 3)):
            options = present(
                minDomains=dice.one(0, 0, 0, 2, 3, 4),
                nodeAffinityPolicy=dice.one("", "", "Honor", "Ignore"),
                nodeTaintsPolicy=dice.one("", "", "Honor", "Ignore"),
            )
            if key == HOSTNAME:
                # Other worlds' nodes would be empty domains.
                subject.spec.setdefault("nodeSelector", {})[world.key("member")] = "yes"
                options.pop("nodeAffinityPolicy", None)
            hard = "minDomains" in options or dice.chance(0.93)
            features.update(options)
            constraints.append(
                {
                    "topologyKey": key,
                    "maxSkew": dice.one(1, 1, 1, 2, 3),
                    "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
                    **_selection(dice, features, "matchLabelKeys"),
                    **options,
                }
            )
        subject.spec["topologySpreadConstraints"] = constraints
        for feature in features | ({"several constraints"} if len(constraints) > 1 else set()):
            subject.uses("spread", feature)

    return constrain


def _selection(dice, features, *key_lists):
    """Return a `labelSelector`, or none, and lists of label keys that the selector does not mention."""
    keys = dice.sample(list(POD_LABELS), len(POD_LABELS))
    if dice.chance(0.06):
        features.add("no selector")
        return {}
    selector = {}
    for _ in range(dice.one(0, 1, 1, 1, 1, 1, 2)):
        key, operator = keys.pop(), dice.one("", "", "", "In", "NotIn", "Exists", "DoesNotExist")
        if operator:
            values = dice.some(POD_LABELS[key]) if operator in ("In", "NotIn") else ()
            selector.setdefault("matchExpressions", []).append(expression(key, operator, *values))
        else:
            selector.setdefault("matchLabels", {})[key] = dice.choice(POD_LABELS[key])
    if not selector:
        features.add("empty selector")
    selection = {"labelSelector": selector}
    for name in key_lists:
        if keys and dice.chance(0.2):
            selection[name] = [keys.pop()]
            features.add(name)
    return selection
