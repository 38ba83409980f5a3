"""Our CRDs against upstream's, on a real API server that is given one set and then the other."""

import json
import subprocess
import sys

import pytest
import yaml

from moorage.kueue.crds import definitions
from moorage.lab import crds
from moorage.lab.kube import KubeError
from moorage.model import kueue
from tests.crds import writes
from tests.fixtures import kueue_crds

KINDS = {kind.name: kind for kind in kueue.KINDS}
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


def attempt(kube, manifest, *patches):
    """Return the stored object and its table, or the number of the write that was invalid."""
    kind, done = KINDS[manifest["kind"]], 0
    try:
        stored = kube.create(manifest)
        for patch in patches:
            done += 1
            stored = kube.patch(kind, "x", patch, subresource="status" if "status" in patch else "")
        path = kind.path(stored.pop("metadata").get("namespace", ""), "x")
        table = json.loads(kube.send("GET", path, headers=TABLE))
        cells = zip(table["columnDefinitions"], table["rows"][0]["cells"], strict=True)
        return stored, [(c["name"], c["type"], c["priority"], c["name"] == "Age" or v) for c, v in cells]
    except KubeError as error:
        if error.status != 422:
            raise
        return done
    finally:
        kube.delete_many(kind, [manifest])


def behaviour(plane, data=None):
    with plane.client() as kube, kueue_crds(kube, data):
        found = {name: attempt(kube, *steps) for name, steps in (writes.ACCEPTED | writes.REFUSED).items()}
        resources = kube.request("GET", f"/apis/{kueue.API_VERSION}")["resources"]
        return found | {"discovery": sorted(resources, key=lambda each: each["name"])}


@pytest.fixture(scope="module")
def ours(plane):
    return behaviour(plane)


@pytest.fixture(scope="module")
def upstream(plane, data):
    return behaviour(plane, data)


@pytest.mark.parametrize("name", writes.ACCEPTED)
def test_both_sets_store_and_show_a_valid_object_alike(ours, upstream, name):
    assert not isinstance(ours[name], int)
    assert ours[name] == upstream[name]


@pytest.mark.parametrize("name", writes.REFUSED)
def test_both_sets_refuse_the_same_write(ours, upstream, name):
    assert ours[name] == upstream[name] == len(writes.REFUSED[name]) - 1


def test_both_sets_have_the_same_names_scopes_and_subresources(ours, upstream):
    assert ours["discovery"] == upstream["discovery"]


def fields(schema, path=""):
    yield path, schema
    inner = schema.get("properties", {}) | {k: schema.get(k) for k in ("items", "additionalProperties")}
    for name, child in inner.items():
        if child:
            yield from fields(child, f"{path}.{name}")


def test_each_field_in_both_sets_has_the_same_type_default_bounds_and_merge_keys(data):
    def facts(definition):
        (version,) = (each for each in definition["spec"]["versions"] if each["name"] == "v1beta2")
        keys = ["type", "format", "default", "minimum", "maxLength", "minItems", "maxItems", "maxProperties"]
        keys += ["x-kubernetes-list-map-keys", "x-kubernetes-map-type"]
        return {
            path: {key: schema[key] for key in keys if key in schema}
            for path, schema in fields(version["schema"]["openAPIV3Schema"])
        }

    for definition in definitions():
        plural = definition["spec"]["names"]["plural"]
        mine, theirs = map(facts, [definition, *crds.read([data / f"crds/kueue.x-k8s.io_{plural}.yaml"])])
        # Only the model's status of a LocalQueue has `borrowed`, which it shares with a ClusterQueue.
        shared = [path for path in mine if not (plural == "localqueues" and path.endswith(".borrowed"))]
        assert {path: mine[path] for path in shared} == {path: theirs.get(path) for path in shared}


def test_unknown_fields_are_kept_and_two_controllers_can_each_apply_their_own_check(kube):
    path = kueue.WORKLOAD.path("default", "x", "status")
    with kueue_crds(kube):
        created = kube.create(writes.workload(writes.make.pod_set() | {"new": 1}, newer={"a": 2}))
        for name in ("first", "second"):
            body = {"apiVersion": kueue.API_VERSION, "kind": "Workload", **writes.check(name=name)}
            stored = kube.request(
                "PATCH", f"{path}?fieldManager={name}", body, "application/apply-patch+yaml"
            )

    assert (created["spec"]["podSets"][0]["new"], created["spec"]["newer"]) == (1, {"a": 2})
    assert [each["name"] for each in stored["status"]["admissionChecks"]] == ["first", "second"]


def test_the_command_prints_each_small_enough_for_the_annotation_of_kubectl_apply():
    printed = subprocess.run(
        [sys.executable, "-m", "moorage", "crds", "kueue"], capture_output=True, check=True
    ).stdout

    assert list(yaml.safe_load_all(printed)) == definitions()
    assert max(len(json.dumps(each)) for each in definitions()) < 256 * 1024
