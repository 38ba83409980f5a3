{{- /* Combinations that the schema could refuse only with an obscure message. */}}
{{- if not (include "moorage.components" . | fromJsonArray) }}
{{- fail "no component would run: enable scheduler, kueue or spark, or webhook without dryRun" }}
{{- end }}
{{- if and .Values.dryRun (or .Values.scheduler.queues .Values.scheduler.settings) }}
{{- fail "dryRun excludes scheduler.queues and scheduler.settings: a running YuniKorn would load that ConfigMap too" }}
{{- end }}
{{- if and .Values.spark.requireQueue (not .Values.spark.kueue) }}
{{- fail "spark.requireQueue needs spark.kueue" }}
{{- end }}

{{- /* The originals, under the names that their own charts give them. `helm template` sees none. */}}
{{- $scheduler := .Values.scheduler }}
{{- $replaced := dict
  "yunikorn-scheduler" (and $scheduler.enabled (or (not $scheduler.names) (has "yunikorn" $scheduler.names)) | ternary "scheduler" "")
  "kueue-controller-manager" (.Values.kueue.enabled | ternary "kueue" "")
  "spark-kubernetes-operator" (and .Values.spark.enabled (not .Values.spark.namespaces) | ternary "spark" "")
}}
{{- if not .Values.dryRun }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- if and (hasKey $replaced .metadata.name) .spec.replicas }}
{{- $original := printf "Deployment %s/%s" .metadata.namespace .metadata.name }}
{{- with get $replaced .metadata.name }}
{{- fail (printf "%s would run beside %s, and both would do the same work: scale that to 0, or set %s.enabled=false or dryRun=true; see docs/migrating.md" . $original .) }}
{{- end }}
{{- if and (eq .metadata.name "yunikorn-scheduler") (eq .metadata.namespace $.Release.Namespace) (or $scheduler.queues $scheduler.settings) }}
{{- if not (lookup "v1" "ConfigMap" $.Release.Namespace "yunikorn-configs") }}
{{- fail (printf "scheduler.queues and scheduler.settings would create yunikorn-configs, which %s would load too: leave both empty" $original) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
