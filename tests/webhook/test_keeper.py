"""Replicas keep the Secret and the two configurations, in the simulator."""

from base64 import b64decode, b64encode

import pytest

from moorage.lab import manifests
from moorage.lab.sim.clock import Clock
from moorage.lab.sim.network import Network
from moorage.lab.sim.process import Process
from moorage.lab.sim.store import Store, StoreError
from moorage.web.webhook import certificates
from moorage.web.webhook.hooks import Hook, Resource
from moorage.web.webhook.keeper import Keeper
from moorage.web.webhook.registration import MUTATING, NAME, VALIDATING, Endpoint
from moorage.web.webhook.sources import OVERLAP_SECONDS, SECRET_NAME, MountedCertificates, OwnCertificates

DAY = 86_400
ENDPOINT = Endpoint("moorage", service="moorage-webhook")
HOOKS = [Hook(f"hook-{each}", each, (Resource("", "pods"),), None, "Fail") for each in (True, False)]


class Replicas:
    def __init__(self, *sources):
        self.clock, self.writes = Clock(), []
        self.store = Store(lambda: self.clock.now)
        self.store.create(manifests.namespace("moorage"))
        self.store.listeners.append(lambda kind, old, new: self.writes.append((self.clock.now, kind)))
        self.sources = sources or [OwnCertificates("moorage", ENDPOINT.host) for _ in range(3)]
        self.processes = [
            Process(lambda it=each: Keeper(ENDPOINT, it, HOOKS), self.store, self.clock, Network())
            for each in self.sources
        ]
        self.clock.run(5)

    @property
    def secret(self):
        return self.store.get("Secret", "moorage", SECRET_NAME)

    def files(self):
        return {name: b64decode(text) for name, text in self.secret["data"].items()}

    def bundle(self):
        configurations = (self.store.get(kind.name, "", NAME) for kind in (MUTATING, VALIDATING))
        (same,) = {each["webhooks"][0]["clientConfig"]["caBundle"] for each in configurations}
        return b64decode(same)

    def trusts(self, files):
        return certificates.read_pair(files | {"ca.crt": self.bundle()}, "tls") is not None

    def agree(self):
        pair = certificates.read_pair(self.files(), "tls")
        same = all(each.expires_at == pair.expires_at for each in self.sources)
        return (
            same and self.trusts(self.files()) and all(each.controller.registered for each in self.processes)
        )


def test_replicas_that_start_together_write_each_object_once_and_then_rest():
    replicas = Replicas()
    replicas.clock.run(200 * DAY)

    assert sorted(kind for _, kind in replicas.writes) == [MUTATING.name, "Secret", VALIDATING.name]
    assert replicas.agree()
    assert certificates.read_pair(replicas.files(), "tls").hosts == ("moorage-webhook.moorage.svc",)


def test_a_successor_is_trusted_before_it_is_served_and_the_old_one_after():
    replicas = Replicas()
    for _ in range(6):
        old = replicas.files()
        replicas.clock.run(
            certificates.read_pair(old, "tls").renew_at - replicas.clock.now + OVERLAP_SECONDS - 1
        )
        waiting = replicas.files()
        assert waiting["tls.crt"] == old["tls.crt"]
        assert replicas.trusts({"tls.crt": waiting["next.crt"], "tls.key": waiting["next.key"]})

        replicas.clock.run(5)
        assert (replicas.files()["tls.crt"], "next.crt" in replicas.files()) == (waiting["next.crt"], False)
        assert replicas.agree()
        assert replicas.trusts(old)
    assert replicas.bundle().count(b"BEGIN") == 2


def test_a_successor_waits_for_as_long_as_it_cannot_be_registered():
    def refuse(obj):
        if obj["kind"] == VALIDATING.name:
            raise StoreError(403, "forbidden")

    replicas = Replicas()
    old = replicas.files()
    replicas.store.validators.append(refuse)
    replicas.clock.run(certificates.read_pair(old, "tls").renew_at - replicas.clock.now + 3 * OVERLAP_SECONDS)
    assert replicas.files()["tls.crt"] == old["tls.crt"]

    replicas.store.validators.clear()
    replicas.clock.run(2 * OVERLAP_SECONDS)
    assert replicas.files()["tls.crt"] != old["tls.crt"]
    assert replicas.agree()


@pytest.mark.parametrize("name", ["tls.crt", "tls.key", "ca.crt", None])
def test_a_damaged_or_deleted_secret_is_made_anew(name):
    replicas = Replicas()
    if name:
        replicas.store.patch(replicas.secret, {"data": {name: b64encode(b"junk").decode()}})
    else:
        replicas.store.delete(replicas.secret)
    replicas.clock.run(5)

    assert replicas.agree()


def test_mounted_files_that_reach_the_replicas_one_by_one_are_all_trusted(tmp_path):
    def mount(folder, files):
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return folder

    old, new = (certificates.with_new_pair({}, "tls", ENDPOINT.host, Clock().now) for _ in range(2))
    replicas = Replicas(*(MountedCertificates(mount(tmp_path / it, old), ENDPOINT.host) for it in "ab"))

    mount(tmp_path / "a", new)
    replicas.clock.run(120)

    assert (replicas.trusts(old), replicas.trusts(new)) == (True, True)
    assert sorted(kind for _, kind in replicas.writes) == [MUTATING.name] * 2 + [VALIDATING.name] * 2
