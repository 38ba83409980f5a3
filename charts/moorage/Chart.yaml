apiVersion: v2
name: moorage
description: A batch scheduler for Kubernetes whose books always match the cluster
type: application
version: 0.1.0
appVersion: "0.1.0"
# The first with ValidatingAdmissionPolicy and the preStop action `sleep`.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, batch, yunikorn, kueue, spark]
