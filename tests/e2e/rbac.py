"""The permissions that the scheduler needs. Every end-to-end test runs with these and no others."""

from moorage.lab import manifests

NAMESPACE = "yunikorn"
ACCOUNT = "moorage"
SAVED = "moorage-last-good-config"


def _rule(resources, verbs, group="", names=()):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs, "resourceNames": list(names)}


CLUSTER_RULES = [
    _rule(["namespaces", "nodes", "pods"], ["list", "watch"]),
    _rule(["poddisruptionbudgets"], ["list", "watch"], group="policy"),
    _rule(["priorityclasses"], ["list", "watch"], group="scheduling.k8s.io"),
    _rule(["persistentvolumeclaims", "persistentvolumes"], ["list", "watch", "patch"]),
    _rule(
        ["csidrivers", "csinodes", "csistoragecapacities", "storageclasses", "volumeattachments"],
        ["list", "watch"],
        group="storage.k8s.io",
    ),
    _rule(["deviceclasses", "resourceclaims", "resourceslices"], ["list", "watch"], group="resource.k8s.io"),
    _rule(["resourceclaims", "resourceclaims/status"], ["patch"], group="resource.k8s.io"),
    _rule(["pods/binding"], ["create"]),
    _rule(["pods"], ["create", "delete"]),
    _rule(["pods", "pods/status"], ["patch"]),
    _rule(["events"], ["create", "patch"], group="events.k8s.io"),
]
NAMESPACE_RULES = [
    _rule(["configmaps"], ["list", "watch"], names=["yunikorn-defaults", "yunikorn-configs", SAVED]),
    # RBAC cannot narrow `create` to a name.
    _rule(["configmaps"], ["create"]),
    _rule(["configmaps"], ["patch"], names=[SAVED]),
    _rule(["leases"], ["create"], group="coordination.k8s.io"),
    _rule(["leases"], ["get", "list", "watch", "patch"], "coordination.k8s.io", ["moorage-scheduler"]),
]


def service_account_token(kube):
    metadata = {"name": ACCOUNT, "namespace": NAMESPACE}
    kube.ensure(manifests.namespace(NAMESPACE))
    kube.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": metadata}
    subjects = [{"kind": "ServiceAccount", **metadata}]
    for kind, rules in (("ClusterRole", CLUSTER_RULES), ("Role", NAMESPACE_RULES)):
        kube.ensure(head | {"kind": kind, "rules": rules})
        kube.ensure(
            head
            | {"kind": f"{kind}Binding", "subjects": subjects, "roleRef": {"kind": kind, "name": ACCOUNT}}
        )
    path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{ACCOUNT}/token"
    return kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]
