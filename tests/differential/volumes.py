"""Persistent volumes, their claims and classes, inline disks, and the limits on attaching them."""

from tests.differential.basics import node_selector
from tests.differential.world import expression, name_of, node_terms, owner, present, terminate

_STORAGE = "storage.k8s.io/v1"
_WAIT = "WaitForFirstConsumer"
_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
_EBS_DRIVER = "ebs.csi.aws.com"
_ONCE, _MANY, _ONE_POD = "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"


def volumes(world):
    return _Storage(world).constrain


class _Storage:
    def __init__(self, world):
        self.world, self.dice = world, world.dice
        self.driver = f"{world.name}.csi.test"
        self.in_use = []
        # Among volumes of one size, kube-scheduler's choice follows the order of a Go map.
        self.sizes = self.dice.sample(range(2, 20), 18)
        features = {
            "bound": self._bound,
            "zone labels": self._zoned,
            "static": self._static,
            "dynamic": self._dynamic,
            "ephemeral": self._ephemeral,
            "ReadWriteOncePod": self._for_one_pod,
            "inline disks": self._inline,
            "attach limits": self._limited,
            "unusable claims": self._unusable,
        }
        names = [*features, "static", "static", "dynamic", "dynamic", "attach limits"]
        # Each furnishes the world, and returns a function that gives a subject one volume's source.
        self.sources = {name: features[name]() for name in dict.fromkeys(self.dice.some(names, 1, 3))}

    def constrain(self, subject):
        mounted = subject.spec["volumes"] = []
        for number in range(self.dice.one(1, 1, 2, 2, 3)):
            feature = self.dice.choice(list(self.sources))
            subject.uses("volumes", feature)
            name = f"v{number}"
            mounted.append({"name": name, **self.sources[feature](subject, name)})
        if "persistentVolumeClaim" in mounted[0] and self.dice.chance(0.08):
            subject.uses("volumes", "one claim twice")
            mounted.append(mounted[0] | {"name": "again"})

    def _bound(self):
        def source(subject, name):
            return self._bound_claim(**present(nodeAffinity=self._reach()))

        return source

    def _zoned(self):
        dice, keys = self.dice, (_ZONE, _ZONE, _OLD_ZONE, _REGION)
        for node in self.world.nodes:
            node["metadata"]["labels"] |= {key: dice.one("x", "y") for key in dice.some(keys, 0, 3)}

        def source(subject, name):
            return self._bound_claim({key: dice.one("x", "y", "x__y", "y__z") for key in dice.some(keys)})

        return source

    def _static(self):
        dice = self.dice
        provisions = dice.chance(0.25)
        storage_class = self._class(self.driver if provisions else "kubernetes.io/no-provisioner")
        unnamed = []
        for _ in range(dice.randint(3, 8)):
            volume = self._volume(
                storage_class,
                labels={"speed": dice.one("fast", "slow")},
                phase=dice.one(*["Available"] * 9, "Released", "Pending"),
                capacity={"storage": f"{self.sizes.pop()}Gi"},
                accessModes=dice.one([_ONCE], [_ONCE], [_ONCE, _MANY], [_ONCE, _MANY], [_MANY]),
                **present(
                    nodeAffinity=self._reach(),
                    volumeMode=dice.chance(0.1) and "Block",
                    volumeAttributesClassName=dice.chance(0.05) and "gold",
                ),
            )
            if dice.chance(0.06):
                volume["metadata"]["finalizers"] = ["example.com/keep"]
                terminate(volume)
            unnamed.append(volume)

        def source(subject, name):
            claim = self._claim(
                storage_class,
                size=dice.randint(1, 12),
                accessModes=dice.one([_ONCE], [_ONCE], [_ONCE], [_MANY], [_ONCE, _MANY]),
                **present(
                    selector=dice.chance(0.2) and {"matchLabels": {"speed": dice.one("fast", "slow")}},
                    volumeMode=dice.chance(0.07) and "Block",
                    volumeAttributesClassName=dice.chance(0.04) and "gold",
                ),
            )
            if dice.chance(0.05):
                self._select_a_node(subject, claim)
            if len(unnamed) > 2 and dice.chance(0.12):
                reference = {"namespace": self.world.home, "name": name_of(claim)}
                unnamed.pop()["spec"]["claimRef"] = reference | present(
                    uid=dice.one("", "", "an-earlier-one")
                )
            return _mount(claim)

        return source

    def _dynamic(self):
        classes = [self._provisioning_class() for _ in range(2)]

        def source(subject, name):
            claim = self._claim(self.dice.choice(classes), size=self.dice.one(1, 5, 10, 11))
            if self.dice.chance(0.15):
                self._select_a_node(subject, claim)
            return _mount(claim)

        return source

    def _select_a_node(self, subject, claim):
        subject.uses("volumes", "selected node")
        claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": self.world.any_node()}

    def _provisioning_class(self):
        world, dice = self.world, self.dice
        driver = dice.one(self.driver, f"{world.fresh('other')}.csi.test")
        topologies = [
            {
                "matchLabelExpressions": [
                    {"key": world.key(word), "values": dice.some(values, 2, 2)}
                    for word, values in [("zone", "abc"), ("rack", ("r1", "r2"))][:width]
                ]
            }
            for width in dice.some((1, 2), 0, 2)
        ]
        name = self._class(driver, allowedTopologies=topologies)
        if driver != self.driver:
            world.add(_STORAGE, "CSIDriver", driver, spec={"storageCapacity": dice.chance(0.85)})
            for _ in range(dice.randint(1, 4)):
                places = [{"matchLabels": {world.key("zone"): zone}} for zone in "abc"]
                fields = present(
                    capacity=dice.one("", "4Gi", "10Gi", "10Gi", "100Gi", "100Gi"),
                    maximumVolumeSize=dice.one("", "", "", "5Gi", "20Gi"),
                )
                fields |= {"nodeTopology": dice.one({}, *places)} if dice.chance(0.92) else {}
                kind, namespace = "CSIStorageCapacity", dice.choice(world.namespaces)
                world.add(_STORAGE, kind, world.fresh("room"), namespace, storageClassName=name, **fields)
        return name

    def _ephemeral(self):
        storage_class = self._provisioning_class()

        def source(subject, name):
            spec = _claim_spec(storage_class, self.dice.one(1, 5, 11))
            state = self.dice.one(*["owned"] * 8, "foreign", "missing")

            def claims(pod):
                metadata = {"name": f"{name_of(pod)}-{name}", "namespace": subject.namespace}
                metadata |= {"ownerReferences": [owner(pod)]} if state == "owned" else {}
                claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
                return [] if state == "missing" else [claim | {"spec": spec}]

            subject.dependents.append(claims)
            return {"ephemeral": {"volumeClaimTemplate": {"spec": spec}}}

        return source

    def _for_one_pod(self):
        claims = [self._bound_claim(accessModes=[self.dice.one(_ONE_POD, _ONE_POD, _ONCE)]) for _ in range(4)]
        for claim in claims[:2]:
            namespace = self.dice.one(self.world.home, *self.world.namespaces[:2])
            self.world.settle(namespace, volumes=[{"name": "data", **claim}])
        return lambda subject, name: self.dice.choice(claims)

    def _inline(self):
        dice = self.dice
        kinds = dice.some(("gcePersistentDisk", "awsElasticBlockStore", "iscsi", "rbd"))

        def disk(*_):
            kind, name = dice.choice(kinds), dice.one("one", "one", "two")
            fields = {
                "gcePersistentDisk": {"pdName": name},
                "awsElasticBlockStore": {"volumeID": f"vol-{name}"},
                "iscsi": {
                    "targetPortal": dice.one("127.0.0.1:3260", "127.0.0.2:3260"),
                    "iqn": f"iqn.2001-04.com.example:{name}",
                    "lun": dice.one(0, 1),
                },
                "rbd": {
                    "monitors": dice.some(("m1", "m2", "m3")),
                    "image": name,
                    "pool": dice.one("rbd", "rbd", "other"),
                },
            }
            return {kind: fields[kind] | {"readOnly": dice.chance(0.5)}}

        for _ in range(dice.randint(2, 5)):
            self.world.settle(volumes=[{"name": "disk", **disk()}])
        return disk

    def _limited(self):
        world, dice = self.world, self.dice
        migrated = dice.chance(0.25)
        storage_class = self._class(self.driver)
        for node in world.nodes:
            drivers = [
                {"name": driver, "nodeID": name_of(node)}
                | ({"allocatable": {"count": dice.one(0, 1, 1, 2, 2, 3)}} if dice.chance(0.9) else {})
                for driver in (self.driver, _EBS_DRIVER)
            ]
            plugins = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
            metadata = present(annotations=migrated and dice.chance(0.8) and plugins)
            if dice.chance(0.9):
                world.add(_STORAGE, "CSINode", name_of(node), "", metadata, spec={"drivers": drivers})

        def source(*_):
            if self.in_use and dice.chance(0.3):
                return dice.choice(self.in_use)
            if migrated and dice.chance(0.6):
                disk = {"awsElasticBlockStore": {"volumeID": f"vol-{dice.randrange(8)}"}}
                return disk if dice.chance(0.5) else self._bound_claim(source=disk)
            return _mount(self._claim(storage_class)) if dice.chance(0.3) else self._bound_claim()

        for _ in range(dice.randint(2, 5)):
            self.in_use.append(source())
            world.settle(volumes=[{"name": "data", **self.in_use[-1]}])
        bound = [name_of(each) for each in world.others if each["kind"] == "PersistentVolume"]
        # A volume stays attached for a while after its pod has gone.
        for volume in dice.some([*bound, name_of(self._volume(""))], 0, 2):
            spec = {"attacher": self.driver, "nodeName": world.any_node()}
            spec["source"] = {"persistentVolumeName": volume}
            world.add(_STORAGE, "VolumeAttachment", world.fresh("attached"), spec=spec)
        return source

    def _unusable(self):
        world = self.world
        immediate, waiting = self._class(self.driver, "Immediate"), self._class(self.driver)

        def source(subject, name):
            flaw = self.dice.one("missing", "immediate", "no class", "deleted", "lost", "half bound", "", "")
            if flaw == "missing":
                return {"persistentVolumeClaim": {"claimName": "missing"}}
            absent = self.dice.one("", world.named("absent"))
            claim = self._claim({"immediate": immediate, "no class": absent}.get(flaw, waiting))
            if flaw == "deleted":
                terminate(claim)
            elif flaw == "half bound":
                claim["spec"]["volumeName"] = name_of(self._volume(waiting))
            elif flaw == "lost":
                _bind(claim, world.named("gone"), self.dice.one("Lost", "Bound"))
            return _mount(claim)

        return source

    def _reach(self):
        """Return a volume's node affinity, if it has any."""
        world, dice = self.world, self.dice
        terms = dice.one(
            None,
            node_terms([expression("kubernetes.io/hostname", "In", world.any_node(), world.any_node())]),
            node_terms([expression(world.key("zone"), "In", *dice.some("abc"))]),
            node_selector(world),
        )
        return terms and {"required": terms}

    def _class(self, provisioner, mode=_WAIT, **fields):
        name = self.world.fresh("class")
        self.world.add(
            _STORAGE, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields
        )
        return name

    def _volume(self, storage_class, labels=None, phase="Available", source=None, **fields):
        name = self.world.fresh("pv")
        spec = {"storageClassName": storage_class, "capacity": {"storage": "1Gi"}, "accessModes": [_ONCE]}
        spec |= (source or {"csi": {"driver": self.driver, "volumeHandle": name}}) | fields
        metadata = present(labels=labels)
        return self.world.add(
            "v1", "PersistentVolume", name, "", metadata, spec=spec, status={"phase": phase}
        )

    def _claim(self, storage_class, size=1, **fields):
        world, spec = self.world, _claim_spec(storage_class, size) | fields
        return world.add("v1", "PersistentVolumeClaim", world.fresh("claim"), world.home, spec=spec)

    def _bound_claim(self, labels=None, **fields):
        volume = self._volume("", labels, "Bound", **fields)
        claim = self._claim("", accessModes=volume["spec"]["accessModes"])
        volume["spec"]["claimRef"] = {"namespace": self.world.home, "name": name_of(claim)}
        _bind(claim, name_of(volume))
        return _mount(claim)


def _claim_spec(storage_class, size):
    resources = {"requests": {"storage": f"{size}Gi"}}
    return {"storageClassName": storage_class, "accessModes": [_ONCE], "resources": resources}


def _bind(claim, volume, phase="Bound"):
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    claim["spec"]["volumeName"] = volume
    claim["status"] = {"phase": phase}


def _mount(claim):
    return {"persistentVolumeClaim": {"claimName": name_of(claim)}}
