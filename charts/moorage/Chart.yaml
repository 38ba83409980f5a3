apiVersion: v2
name: moorage
description: A batch scheduler for Kubernetes whose books always match the cluster
type: application
version: 0.1.0
appVersion: "0.1.0"
# The first with ValidatingAdmissionPolicy and the preStop action `sleep`.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, batch, yunikorn, kueue, spark]
# A folder `crds` is all that Helm never upgrades or deletes, and only a subchart's can be switched off.
dependencies:
  - {name: kueue-crds, version: 0.1.0, condition: kueue.enabled}
  - {name: spark-crds, version: 0.1.0, condition: spark.enabled}
