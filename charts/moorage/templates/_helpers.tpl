{{/* The components that run, as a JSON list. */}}
{{- define "moorage.components" -}}
{{- $running := list }}
{{- range list "scheduler" "kueue" "spark" "webhook" }}
  {{- if and (get $.Values .).enabled (not (and $.Values.dryRun (eq . "webhook"))) }}
    {{- $running = append $running . }}
  {{- end }}
{{- end }}
{{- toJson $running }}
{{- end }}

{{- define "moorage.labels" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of a component's own objects. Takes (list $ component). */}}
{{- define "moorage.metadata" -}}
{{- $root := first . -}}
name: moorage-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "moorage.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Also the name of port 9080, from which the command line learns whether to speak TLS. */}}
{{- define "moorage.scheme" -}}
{{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
{{- end }}

{{- define "moorage.image" -}}
{{- $image := .Values.image -}}
{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The name of a component's Lease. Takes (list $ component). */}}
{{- define "moorage.lease" -}}
{{- $names := (first .).Values.scheduler.names -}}
moorage-{{ last . }}
{{- if and (eq (last .) "scheduler") $names (not (has "yunikorn" $names)) }}-{{ first (sortAlpha $names) }}{{ end }}
{{- end }}

{{/* Kueue's Configuration, or nothing. */}}
{{- define "moorage.kueueConfig" -}}
{{- if and .Values.kueue.enabled .Values.kueue.config }}
{{- $head := dict "apiVersion" "config.kueue.x-k8s.io/v1beta2" "kind" "Configuration" }}
{{- merge (deepCopy .Values.kueue.config) $head | toYaml }}
{{- end }}
{{- end }}

{{/* A component's volumes, each mounted at /etc/moorage/NAME, as YAML by name. Takes (list $ component). */}}
{{- define "moorage.volumes" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- with $root.Values.tls.secretName }}
tls: {secret: {secretName: {{ quote . }}}}
{{- end }}
{{- if and (eq $component "scheduler") $root.Values.scheduler.ldap.secretName }}
ldap: {secret: {secretName: {{ quote $root.Values.scheduler.ldap.secretName }}}}
{{- end }}
{{- if and (eq $component "webhook") $root.Values.webhook.certSecretName }}
webhook: {secret: {secretName: {{ quote $root.Values.webhook.certSecretName }}}}
{{- end }}
{{- if and (has $component (list "kueue" "webhook")) (include "moorage.kueueConfig" $root) }}
kueue: {configMap: {name: moorage-kueue}}
{{- end }}
{{- end }}

{{/* A component's arguments. Takes (list $ component). */}}
{{- define "moorage.args" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $values := $root.Values }}
{{- $volumes := include "moorage.volumes" . | fromYaml -}}
- run
- {{ $component }}
- --namespace={{ $root.Release.Namespace }}
- --listen={{ $values.listenHost }}:9080
- --auth={{ $values.auth }}
- --log-format={{ $values.log.format }}
- --log-level={{ $values.log.level }}
{{- if $volumes.tls }}
- --tls-cert-file=/etc/moorage/tls/tls.crt
- --tls-key-file=/etc/moorage/tls/tls.key
{{- end }}
{{- if $volumes.kueue }}
- --kueue-config=/etc/moorage/kueue/controller_manager_config.yaml
{{- end }}
{{- if $volumes.ldap }}
- --ldap-dir=/etc/moorage/ldap
{{- end }}
{{- if $volumes.webhook }}
- --webhook-cert-dir=/etc/moorage/webhook
{{- end }}
{{- if $values.dryRun }}
- --dry-run
{{- else if ne $component "webhook" }}
- --advertise-address=$(POD_IP)
{{- end }}
{{- if has $component (list "scheduler" "webhook") }}
{{- /* With no scheduler, the webhook must not send every pod to one. A canary's takes only those that name it. */}}
{{- range $values.scheduler.names | default (ternary list (list "moorage") $values.scheduler.enabled) }}
- --scheduler-name={{ . }}
{{- end }}
{{- end }}
{{- if eq $component "spark" }}
{{- range $values.scheduler.names }}
- --scheduler-name={{ . }}
{{- end }}
{{- range $values.spark.namespaces }}
- --spark-namespace={{ . }}
{{- end }}
{{- with $values.spark.operatorName }}
- --spark-operator-name={{ . }}
{{- end }}
{{- if not $values.spark.kueue }}
- --no-spark-kueue
{{- end }}
{{- if $values.spark.requireQueue }}
- --spark-require-queue
{{- end }}
{{- end }}
{{- if eq $component "webhook" }}
- --webhook-listen={{ $values.listenHost }}:9089
{{- with $values.webhook.url }}
- {{ printf "--webhook-url=%s" . | quote }}
{{- else }}
- --webhook-service=moorage-webhook
{{- end }}
{{- if $values.kueue.enabled }}
- --webhook-kueue
{{- end }}
{{- end }}
{{- end }}
