{{- $scheduler := .Values.scheduler }}
{{- if or $scheduler.queues $scheduler.settings }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
data:
  {{- range $key, $value := $scheduler.settings }}
  {{- /* toString would write a million as 1e+06. */}}
  {{ quote $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
  {{- with $scheduler.queues }}
  {{- dict "queues.yaml" . | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- with include "moorage.kueueConfig" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list $ "kueue") | nindent 2 }}
data:
  controller_manager_config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
