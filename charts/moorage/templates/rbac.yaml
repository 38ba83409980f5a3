{{- $running := include "moorage.components" . | fromJsonArray }}

{{- /*
A role is named moorage-NAME, and has the rules moorage.rules.NAME. It is bound to the accounts `to`: in the release's
namespace if it is `local`, else in `namespaces`, else everywhere. One that is `harmless` changes nothing in the cluster.
*/}}
{{- $roles := list }}
{{- range $running }}
  {{- $namespaces := eq . "spark" | ternary $.Values.spark.namespaces list }}
  {{- $roles = append $roles (dict "name" . "to" (list .) "namespaces" $namespaces) }}
  {{- if has . (list "scheduler" "webhook") }}
    {{- $roles = append $roles (dict "name" (print . "-config") "to" (list .) "local" true) }}
  {{- end }}
  {{- if not (or $.Values.dryRun (eq . "webhook")) }}
    {{- $rules := include "moorage.rules.lease" (include "moorage.lease" (list $ .)) }}
    {{- $roles = append $roles (dict "name" (print . "-lease") "to" (list .) "local" true "rules" $rules) }}
  {{- end }}
{{- end }}
{{- if and (has "spark" $running) .Values.spark.kueue }}
  {{- $roles = append $roles (dict "name" "spark-kueue" "to" (list "spark")) }}
{{- end }}
{{- if has "scheduler" $running }}
  {{- $roles = append $roles (dict "name" "explain" "to" (list "scheduler")) }}
  {{- $roles = append $roles (dict "name" "cli" "local" true "harmless" true) }}
{{- else }}
  {{- $roles = append $roles (dict "name" "explain") }}
{{- end }}
{{- $accounts := $running }}
{{- if eq .Values.auth "kubernetes" }}
  {{- $accounts = append $accounts "viewer" }}
  {{- $roles = append $roles (dict "name" "reviews" "to" $running "harmless" true) }}
  {{- $roles = append $roles (dict "name" "viewer" "to" (list "viewer") "harmless" true) }}
  {{- $roles = append $roles (dict "name" "metrics") }}
{{- end }}

{{- range $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorage.metadata" (list $ .) | nindent 2 }}
{{- end }}

{{- range $role := $roles }}
{{- $kind := $role.local | default false | ternary "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: moorage-{{ $role.name }}
  {{- if $role.local }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "moorage.labels" $ | nindent 4 }}
rules:
  {{- $text := $role.rules }}
  {{- if not $text }}
    {{- $text = include (print "moorage.rules." $role.name) $ }}
  {{- end }}
  {{- range $rule := fromYamlArray $text }}
    {{- if and $.Values.dryRun (not $role.harmless) }}
      {{- $reading := list }}
      {{- range $rule.verbs }}
        {{- if has . (list "get" "list" "watch") }}{{ $reading = append $reading . }}{{ end }}
      {{- end }}
      {{- $_ := set $rule "verbs" $reading }}
    {{- end }}
    {{- if $rule.verbs }}
      {{- list $rule | toYaml | nindent 2 }}
    {{- end }}
  {{- end }}
{{- if $role.to }}
{{- $scopes := $role.namespaces | default (list "") }}
{{- if $role.local }}{{ $scopes = list $.Release.Namespace }}{{ end }}
{{- range $scopes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not . }}Cluster{{ end }}RoleBinding
metadata:
  name: moorage-{{ $role.name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "moorage.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: moorage-{{ $role.name }}}
subjects:
  {{- range $role.to }}
  - {kind: ServiceAccount, name: moorage-{{ . }}, namespace: {{ $.Release.Namespace | quote }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
