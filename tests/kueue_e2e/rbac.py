"""The permissions that `moorage run kueue` needs. These tests run it with no others."""

from moorage.model.kueue import GROUP

ACCOUNT = "moorage-kueue"
_READ = ["list", "watch"]
_SUSPENDABLE = {
    "batch": ["jobs"],
    "jobset.x-k8s.io": ["jobsets"],
    "ray.io": ["rayjobs", "rayclusters"],
    "kubeflow.org": ["mpijobs", "pytorchjobs"],
}
# Watched only to tell their owners that they are not served.
_UNSERVED = {
    "apps": ["deployments", "statefulsets"],
    "leaderworkerset.x-k8s.io": ["leaderworkersets"],
    "workload.codeflare.dev": ["appwrappers"],
    "kubeflow.org": ["jaxjobs", "paddlejobs", "tfjobs", "xgboostjobs"],
    "trainer.kubeflow.org": ["trainjobs"],
    "ray.io": ["rayservices"],
    "sparkoperator.k8s.io": ["sparkapplications"],
}


def _rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs}


RULES = [
    _rule("", ["namespaces", "limitranges"], _READ),
    _rule("node.k8s.io", ["runtimeclasses"], _READ),
    _rule("scheduling.k8s.io", ["priorityclasses"], _READ),
    _rule("events.k8s.io", ["events"], ["create", "patch"]),
    _rule(GROUP, ["cohorts", "localqueues", "workloadpriorityclasses"], _READ),
    _rule(GROUP, ["admissionchecks", "clusterqueues", "resourceflavors"], [*_READ, "patch"]),
    _rule(GROUP, ["workloads"], [*_READ, "get", "create", "patch", "delete"]),
    _rule(
        GROUP,
        [
            f"{each}/status"
            for each in ("admissionchecks", "clusterqueues", "cohorts", "localqueues", "workloads")
        ],
        ["patch"],
    ),
    _rule("", ["pods"], [*_READ, "get", "patch", "delete"]),
    _rule("batch", ["jobs/status"], ["patch"]),
    *(_rule(group, kinds, [*_READ, "get", "patch"]) for group, kinds in _SUSPENDABLE.items()),
    *(_rule(group, kinds, _READ) for group, kinds in _UNSERVED.items()),
]


def service_account_token(kube):
    metadata = {"name": ACCOUNT, "namespace": "default"}
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": ACCOUNT}}
    binding = {
        "subjects": [{"kind": "ServiceAccount", **metadata}],
        "roleRef": {"kind": "ClusterRole", "name": ACCOUNT},
    }
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    kube.ensure(head | {"kind": "ClusterRole", "rules": RULES})
    kube.ensure(head | {"kind": "ClusterRoleBinding", **binding})
    path = f"/api/v1/namespaces/default/serviceaccounts/{ACCOUNT}/token"
    return kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
