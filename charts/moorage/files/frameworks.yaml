# What each of Kueue's integrations.frameworks stands for, apart from `pod`. RBAC and the policy are made from it.
suspendable:
  batch/job: {group: batch, resource: jobs}
  jobset.x-k8s.io/jobset: {group: jobset.x-k8s.io, resource: jobsets}
  kubeflow.org/mpijob: {group: kubeflow.org, resource: mpijobs}
  kubeflow.org/pytorchjob: {group: kubeflow.org, resource: pytorchjobs}
  ray.io/raycluster: {group: ray.io, resource: rayclusters}
  ray.io/rayjob: {group: ray.io, resource: rayjobs}
# Watched only to tell their owners that they are not served.
unserved:
  deployment: {group: apps, resource: deployments, throughPods: true}
  statefulset: {group: apps, resource: statefulsets, throughPods: true}
  leaderworkerset.x-k8s.io/leaderworkerset: {group: leaderworkerset.x-k8s.io, resource: leaderworkersets, throughPods: true}
  kubeflow.org/jaxjob: {group: kubeflow.org, resource: jaxjobs}
  kubeflow.org/paddlejob: {group: kubeflow.org, resource: paddlejobs}
  kubeflow.org/tfjob: {group: kubeflow.org, resource: tfjobs}
  kubeflow.org/xgboostjob: {group: kubeflow.org, resource: xgboostjobs}
  ray.io/rayservice: {group: ray.io, resource: rayservices}
  sparkoperator.k8s.io/sparkapplication: {group: sparkoperator.k8s.io, resource: sparkapplications}
  trainer.kubeflow.org/trainjob: {group: trainer.kubeflow.org, resource: trainjobs}
  workload.codeflare.dev/appwrapper: {group: workload.codeflare.dev, resource: appwrappers}
