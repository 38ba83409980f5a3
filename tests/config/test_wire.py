"""The ConfigSource against a real API server."""

import base64
import gzip
from contextlib import contextmanager

from moorage.lab import manifests
from moorage.model.kinds import CONFIG_MAP, EVENT
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.saved import SAVED
from moorage.scheduler.config.source import ConfigSource
from tests.config.following import BROKEN, ONE, TWO
from tests.fixtures import eventually
from tests.runtime.harness import Running


@contextmanager
def following(plane):
    source = ConfigSource("default")
    running = Running(plane.kubeconfig, [source])
    try:
        yield source
    finally:
        running.stop()


def test_a_zipped_reload_is_saved_and_outlasts_a_restart_under_a_broken_config(plane, kube):
    def saved_text():
        packed = kube.get(CONFIG_MAP, SAVED)["binaryData"]["queues.yaml.gz"]
        return gzip.decompress(base64.b64decode(packed)).decode()

    def store_zipped(text):
        packed = base64.b64encode(gzip.compress(text.encode())).decode()
        kube.patch(CONFIG_MAP, CONFIGS, {"binaryData": {"queues.yaml.gz": packed}})

    uid = kube.create(manifests.config_map(CONFIGS, {"queues.yaml": ONE}))["metadata"]["uid"]
    with following(plane):
        eventually(lambda: saved_text() == ONE)
        store_zipped(TWO)
        eventually(lambda: saved_text() == TWO)
        kube.delete(CONFIG_MAP, SAVED)
        eventually(lambda: saved_text() == TWO)

    store_zipped(BROKEN)
    with following(plane) as source:
        assert eventually(lambda: source.config).text == TWO
        (event,) = eventually(lambda: kube.list(EVENT, fields=f"regarding.uid={uid},reason=ConfigRefused"))
    assert event["type"] == "Warning"
    assert "queues.yaml line 6, queue root.a.b" in event["note"]
