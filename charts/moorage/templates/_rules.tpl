{{/* Each role's rules. docs/running.md gives the reasons. */}}

{{- define "moorage.rules.scheduler" }}
- {apiGroups: [""], resources: [namespaces, nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods/binding], verbs: [create]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch, patch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaims/status], verbs: [patch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- end }}

{{/* Here and below, `create` stands alone because RBAC cannot narrow it to a name. */}}
{{- define "moorage.rules.scheduler-config" }}
{{- $saved := include "moorage.lease" (list . "scheduler") | trimPrefix "moorage-scheduler" | print "moorage-last-good-config" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [yunikorn-defaults, yunikorn-configs, {{ $saved }}]
  verbs: [list, watch]
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $saved }}], verbs: [patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{/* Takes the Lease's name. */}}
{{- define "moorage.rules.lease" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, list, watch, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- end }}

{{- define "moorage.rules.explain" }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloads]
  verbs: [list, watch]
- {apiGroups: [spark.apache.org], resources: [sparkapplications, sparkclusters], verbs: [list, watch]}
{{- end }}

{{- define "moorage.rules.kueue" }}
- {apiGroups: [""], resources: [limitranges, namespaces], verbs: [list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [kueue.x-k8s.io], resources: [cohorts, localqueues, workloadpriorityclasses], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [admissionchecks, clusterqueues, resourceflavors], verbs: [list, watch, patch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch, create, patch, delete]}
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, workloads/status]
  verbs: [patch]
{{- $table := .Files.Get "files/frameworks.yaml" | fromYaml }}
{{- $chosen := concat (keys $table.suspendable) (keys $table.unserved) (list "pod") }}
{{- with .Values.kueue.config }}
{{- $chosen = dig "integrations" "frameworks" list . | default (list "batch/job") }}
{{- end }}
{{- range $name, $it := $table.suspendable }}
{{- if has $name $chosen }}
- {apiGroups: [{{ $it.group }}], resources: [{{ $it.resource }}], verbs: [get, list, watch, patch]}
{{- if $.Values.rbac.finalizers }}
- {apiGroups: [{{ $it.group }}], resources: [{{ $it.resource }}/finalizers], verbs: [update]}
{{- end }}
{{- end }}
{{- end }}
{{- if has "batch/job" $chosen }}
- {apiGroups: [batch], resources: [jobs/status], verbs: [patch]}
{{- end }}
{{- $pods := has "pod" $chosen }}
{{- range $name, $it := $table.unserved }}
{{- if has $name $chosen }}
{{- $pods = or $pods $it.throughPods }}
- {apiGroups: [{{ $it.group }}], resources: [{{ $it.resource }}], verbs: [list, watch]}
{{- end }}
{{- end }}
{{- if $pods }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
{{- if .Values.rbac.finalizers }}
- {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
{{- end }}
{{- end }}
{{- end }}

{{/* Only namespaced resources, so that RoleBindings can confine it. */}}
{{- define "moorage.rules.spark" }}
- {apiGroups: [spark.apache.org], resources: [sparkapplications, sparkclusters], verbs: [list, watch, patch]}
- {apiGroups: [spark.apache.org], resources: [sparkapplications], verbs: [delete]}
- {apiGroups: [spark.apache.org], resources: [sparkapplications/status, sparkclusters/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims, services], verbs: [get, create, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, create, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, delete]}
- {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [get, create, delete]}
- {apiGroups: [gateway.networking.k8s.io], resources: [grpcroutes, httproutes], verbs: [get, create, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- if .Values.spark.secrets }}
- {apiGroups: [""], resources: [secrets], verbs: [get, create, delete]}
{{- end }}
{{- if .Values.spark.kueue }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads/status], verbs: [patch]}
{{- end }}
{{- if .Values.rbac.finalizers }}
- {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
- {apiGroups: [spark.apache.org], resources: [sparkapplications/finalizers, sparkclusters/finalizers], verbs: [update]}
{{- end }}
{{- end }}

{{- define "moorage.rules.spark-kueue" }}
- {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors], verbs: [get, list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloadpriorityclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
{{- end }}

{{- define "moorage.rules.webhook" }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [moorage]
  verbs: [list, watch, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [yunikorn-admission-controller-mutations]
  verbs: [list, watch]
{{- if .Values.kueue.enabled }}
- {apiGroups: [kueue.x-k8s.io], resources: [localqueues], resourceNames: [default], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "moorage.rules.webhook-config" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [yunikorn-defaults, yunikorn-configs], verbs: [list, watch]}
{{- if not .Values.webhook.certSecretName }}
- {apiGroups: [""], resources: [secrets], resourceNames: [moorage-webhook-certs], verbs: [list, watch, patch]}
{{- end }}
{{- end }}

{{- define "moorage.rules.reviews" }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "moorage.rules.viewer" }}
- {nonResourceURLs: ["/ws/v1/*", "/moorage/v1/*", /debug/fullstatedump, /openapi.json], verbs: [get]}
- {nonResourceURLs: [/ws/v1/validate-conf], verbs: [post]}
{{- end }}

{{- define "moorage.rules.metrics" }}
- {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}

{{- define "moorage.rules.cli" }}
- {apiGroups: [""], resources: [services], verbs: [list]}
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["moorage-scheduler:http", "https:moorage-scheduler:https"]
  verbs: [get]
{{- if eq .Values.auth "kubernetes" }}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [moorage-viewer], verbs: [create]}
{{- end }}
{{- end }}
