"""The CRDs that `moorage crds` prints, in place of upstream's."""

import subprocess

import yaml

from moorage.lab import crds
from moorage.lab import kueue_manifests as make
from moorage.model.kueue import WORKLOAD
from tests.e2e.harness import MOORAGE, becomes
from tests.kueue_e2e.harness import KueueProcess, Queues


def test_a_missing_crd_is_named_and_with_ours_a_workload_preempts_another(plane, kube, tmp_path, request):
    printed = subprocess.run([*MOORAGE, "crds", "kueue"], capture_output=True, check=True, timeout=60).stdout
    *others, missing = definitions = list(yaml.safe_load_all(printed))
    request.addfinalizer(lambda: crds.uninstall(kube, definitions))
    crds.install(kube, others)
    queues = Queues(kube)

    with KueueProcess(plane, kube, tmp_path) as process:
        refused = subprocess.run(process.command, capture_output=True, text=True, timeout=60)
        assert refused.returncode == 2
        assert [it for it in definitions if it["metadata"]["name"] in refused.stderr] == [missing]
        assert "moorage crds kueue | kubectl apply" in refused.stderr

        crds.install(kube, [missing])
        process.start()
        queues.queue("ours", cpu=1, preemption={"withinClusterQueue": "LowerPriority"})
        queues.add(make.workload("low", "ours"))
        queues.wait("low", Admitted="True/Admitted")
        queues.add(make.workload("high", "ours", priority=1))
        queues.wait("low", Evicted="True/Preempted")
        queues.release("low")
        queues.wait("high", Admitted="True/Admitted")

        becomes(lambda: queues.counts("ours"), (1, 1, 1))
        assert queues.row(WORKLOAD, "high", "default")["Reserved in"] == "ours"
        process.assert_nothing_was_rejected()
