"""Dynamic Resource Allocation: slices of devices, classes, and claims in each state."""

from tests.differential.world import expression, name_of, node_terms, owner, present, terminate

_API = "resource.k8s.io/v1"
_FAMILY = "devices"
# In each, A stands for the device's attributes and C for its capacities.
_SELECTORS = {
    "CEL": (
        'A.model == "big"',
        'A.model != "big"',
        'A.model in ["small", "medium"]',
        'A.model.startsWith("m") || A.fast',
        'A.model.matches("^(b|s)")',
        "A.cores >= 4",
        "A.cores % 4 == 0 && !A.fast",
        "A.fast ? A.cores > 2 : true",
        "has(A.numa) && A.numa == 0",
        '!("numa" in A)',
        '"numa" in device.attributes["absent.test"] || size(A.model) > 3',
        "[2, 8].exists(n, n == A.cores)",
    ),
    "CEL quantities": (
        'C.memory.compareTo(quantity("16Gi")) >= 0',
        'C.memory.isGreaterThan(quantity("16G"))',
        'C.memory.isLessThan(quantity("40Gi"))',
        'C.memory == quantity("16384Mi")',
        'C.memory.sub(quantity("8Gi")).isGreaterThan(quantity("0"))',
        'C.memory.add(quantity("1Gi")).asInteger() > 17179869184',
    ),
    "CEL versions": (
        'A.firmware.isGreaterThan(semver("1.2.0"))',
        'A.firmware.isLessThan(semver("2.0.0"))',
        'A.firmware.compareTo(semver("1.10.0")) >= 0',
        'A.firmware == semver("1.2.0")',
        "A.firmware.major() == 1 && A.firmware.minor() < 5",
    ),
}
# Not every device has this attribute, and to read a missing one is an error.
_FAILING = ("A.numa == 0", "A.numa == 0 || A.fast", "A.numa == 0 && A.fast")


def devices(world):
    return _Devices(world).constrain


class _Devices:
    def __init__(self, world):
        self.world, self.dice = world, world.dice
        self.driver = f"{world.name}.dra.test"
        # Each free device's pool and name, and the selector of the nodes that reach it.
        self.free = []
        for node in map(name_of, world.nodes):
            if self.dice.chance(0.85):
                only = {"nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", node)]}]}
                self._pool({"nodeName": node}, only, [node], self.dice.randint(1, 4))
        if self.dice.chance(0.35):
            key, zones = world.key("zone"), self.dice.some("abc")
            terms = node_terms([expression(key, "In", *zones)])
            inside = [name_of(node) for node in world.nodes if node["metadata"]["labels"].get(key) in zones]
            self._pool({"nodeSelector": terms}, terms, inside, self.dice.randint(1, 2))
        if self.dice.chance(0.2):
            self._pool({"allNodes": True}, None, map(name_of, world.nodes), self.dice.randint(1, 2))
        self.classes = [self._class(), self._class(), self._class(self._selector(set()))]
        self.dice.shuffle(self.free)
        self.allocated = [self._allocated() for _ in range(min(len(self.free), self.dice.randint(0, 3)))]

    def constrain(self, subject):
        dice, features = self.dice, set()
        entries = subject.spec["resourceClaims"] = []
        shared = dice.sample(self.allocated, len(self.allocated))
        for number in range(dice.one(1, 1, 1, 2)):
            entry = {"name": f"c{number}"}
            if shared and dice.chance(0.2):
                features.add("allocated claim")
                entry["resourceClaimName"] = shared.pop()
            elif dice.chance(0.2):
                features.add("template")
                entry["resourceClaimTemplateName"] = self._template(subject, entry["name"], features)
            elif dice.chance(0.05):
                features.add("unusable claims")
                claim = self._claim(self._spec(features))
                claim["metadata"]["finalizers"] = ["example.com/keep"]
                terminate(claim)
                entry["resourceClaimName"] = dice.one("missing", name_of(claim))
            else:
                entry["resourceClaimName"] = name_of(self._claim(self._spec(features)))
            entries.append(entry)
        for feature in features:
            subject.uses(_FAMILY, feature)

    def _pool(self, place, reach, nodes, size):
        world, dice = self.world, self.dice
        name, listed = world.fresh("pool"), [self._device(f"d{number}") for number in range(size)]
        parts = [listed[:1], listed[1:]] if size > 1 and dice.chance(0.3) else [listed]
        world.slices_at.update(dict.fromkeys(nodes, len(parts)))
        slices = [(2, len(parts), part) for part in parts]
        if dice.chance(0.1):
            slices.append((1, 1, [self._device("outdated")]))
        # A pool that lacks a slice fails any request for All, so it stays off other worlds' nodes.
        if reach and dice.chance(0.05):
            slices = [(generation, count + 1, part) for generation, count, part in slices]
        for generation, count, part in slices:
            pool = {"name": name, "generation": generation, "resourceSliceCount": count}
            spec = {"driver": self.driver, "pool": pool, "devices": part, **place}
            world.add(_API, "ResourceSlice", world.fresh("slice"), spec=spec)
        self.free += [(name, device["name"], reach) for device in listed]

    def _device(self, name):
        dice = self.dice
        attributes = {
            "model": {"string": dice.one("small", "medium", "big")},
            "cores": {"int": dice.one(2, 4, 8)},
            "fast": {"bool": dice.chance(0.5)},
            "firmware": {"version": dice.one("1.2.0", "1.2.0+build", "1.10.0", "2.0.0-rc.1", "2.0.0")},
        }
        if dice.chance(0.8):
            # A name without a domain is in the driver's.
            attributes[dice.one("numa", f"{self.driver}/numa")] = {"int": dice.one(0, 0, 1)}
        capacity = {"memory": {"value": dice.one("8Gi", "16G", "16Gi", "40Gi")}}
        return {"name": name, "attributes": attributes, "capacity": capacity}

    def _class(self, *more):
        selectors = [{"cel": {"expression": f'device.driver == "{self.driver}"'}}, *more]
        return name_of(
            self.world.add(_API, "DeviceClass", self.world.fresh("kind"), spec={"selectors": selectors})
        )

    def _selector(self, features):
        feature = self.dice.one("CEL", *_SELECTORS)
        text = self.dice.choice(_SELECTORS[feature])
        if self.dice.chance(0.07):
            feature, text = "CEL errors", self.dice.choice(_FAILING)
        features.add(feature)
        attributes, capacity = (f'device.{field}["{self.driver}"]' for field in ("attributes", "capacity"))
        text = text.replace("A.", f"{attributes}.").replace("A)", f"{attributes})")
        return {"cel": {"expression": text.replace("C.", f"{capacity}.")}}

    def _wish(self, features):
        dice = self.dice
        amount = dice.one({}, {}, {}, {"count": 1}, {"count": 2}, {"count": 2}, {"allocationMode": "All"})
        features.add("All" if "allocationMode" in amount else "counts")
        kind = self.world.named("absent") if dice.chance(0.02) else dice.choice(self.classes)
        selectors = [self._selector(features) for _ in range(dice.one(0, 0, 1, 1, 1, 2))]
        return {"deviceClassName": kind, "selectors": selectors, **amount}

    def _request(self, name, features):
        if self.dice.chance(0.12):
            features.add("firstAvailable")
            return {"name": name, "firstAvailable": [{"name": each, **self._wish(features)} for each in "ab"]}
        admin = present(adminAccess=self.dice.chance(0.08))
        features.update(admin)
        return {"name": name, "exactly": self._wish(features) | admin}

    def _spec(self, features):
        dice = self.dice
        requests = [self._request(f"r{number}", features) for number in range(dice.one(1, 1, 1, 2))]
        constraints = []
        if dice.chance(0.3):
            features.add("matchAttribute")
            attribute = dice.one("numa", "numa", "model", "fast", "firmware")
            among = dice.some([each["name"] for each in requests], 0, 2)
            constraints.append({"matchAttribute": f"{self.driver}/{attribute}", "requests": among})
        return {"devices": {"requests": requests, "constraints": constraints}}

    def _claim(self, spec, **fields):
        return self.world.add(
            _API, "ResourceClaim", self.world.fresh("ask"), self.world.home, spec=spec, **fields
        )

    def _allocated(self):
        pool, device, reach = self.free.pop()
        result = {"request": "r", "driver": self.driver, "pool": pool, "device": device}
        status = {"allocation": {"devices": {"results": [result]}, **present(nodeSelector=reach)}}
        status["reservedFor"] = [
            {"apiGroup": "example.com", "resource": "users", "name": f"u{number}", "uid": f"u{number}"}
            for number in range(self.dice.one(0, 1, 1, 1, 1, 2))
        ]
        request = {"name": "r", "exactly": {"deviceClassName": self.classes[0]}}
        claim = self._claim({"devices": {"requests": [request]}}, status=status)
        claim["metadata"]["finalizers"] = ["resource.kubernetes.io/delete-protection"]
        return name_of(claim)

    def _template(self, subject, entry, features):
        world, spec = self.world, self._spec(features)
        template = world.add(
            _API, "ResourceClaimTemplate", world.fresh("form"), world.home, spec={"spec": spec}
        )
        state = self.dice.one(*["owned"] * 9, "foreign", "not made", "not needed")

        def claims(pod):
            name = f"{name_of(pod)}-{entry}"
            if state != "not made":
                made = present(name=entry, resourceClaimName=state != "not needed" and name)
                pod["status"].setdefault("resourceClaimStatuses", []).append(made)
            metadata = {"name": name, "namespace": world.home}
            metadata |= {"ownerReferences": [owner(pod)]} if state == "owned" else {}
            claim = {"apiVersion": _API, "kind": "ResourceClaim", "metadata": metadata, "spec": spec}
            return [claim] if state in ("owned", "foreign") else []

        subject.dependents.append(claims)
        return name_of(template)
