import pytest

from moorage.scheduler.config.namespaces import NamespaceConfig, read_namespace
from moorage.scheduler.config.schema import Quota


def read(annotations):
    return read_namespace({f"yunikorn.apache.org/{key}": value for key, value in annotations.items()})


def test_a_namespace_without_annotations_asks_for_nothing():
    assert read_namespace({"owner": "ann"}) == NamespaceConfig()


def test_annotations_use_kubernetes_names_and_quantities():
    config = read(
        {
            "namespace.quota": '{"cpu": "1.5", "memory": "1Gi", "nvidia.com/gpu": "0"}',
            "namespace.guaranteed": '{"cpu": "500m"}',
            "namespace.maxApps": "3",
            "parentqueue": "root.teams",
        }
    )
    quota = Quota({"vcore": 1500, "memory": 2**30, "nvidia.com/gpu": 0}, {"vcore": 500}, 3)
    assert config == NamespaceConfig(quota, "root.teams")


def test_the_deprecated_annotations_apply_only_without_a_quota():
    old = {"namespace.max.cpu": "2", "namespace.max.memory": "1k"}
    assert read(old) == NamespaceConfig(Quota({"vcore": 2000, "memory": 1000}))
    both = read(old | {"namespace.quota": '{"pods": "1"}'})
    assert (both.quota, len(both.problems)) == (Quota({"pods": 1}), 2)


@pytest.mark.parametrize(
    "quota",
    [
        "cpu: 1",
        "[" * 10_000,
        '{"cpu": 1}',
        '{"cpu": "1", "memory": "1GB"}',
        '{"cpu": "-1"}',
        '{"cpu": "1E"}',
        '{"cpu": "0"}',
        '{"cpu": "1", "vcore": "2"}',
    ],
    ids=lambda quota: quota[:30],
)
def test_one_bad_entry_voids_its_annotation_and_no_other(quota):
    config = read({"namespace.quota": quota, "namespace.guaranteed": '{"pods": "1"}'})
    assert config.quota == Quota(guaranteed={"pods": 1})
    (problem,) = config.problems
    assert problem.startswith("yunikorn.apache.org/namespace.quota is ignored: ")


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "many", "9" * 30])
def test_max_apps_must_be_a_positive_integer(text):
    config = read({"namespace.maxApps": text})
    assert (config.quota, len(config.problems)) == (Quota(), 1)
