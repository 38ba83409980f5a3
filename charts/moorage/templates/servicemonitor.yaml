{{- if .Values.serviceMonitor.enabled }}
{{- $scheme := include "moorage.scheme" . }}
{{- $given := .Values.serviceMonitor.endpoint }}
{{- $endpoint := dict "port" $scheme "scheme" $scheme "path" "/metrics" }}
{{- with .Values.tls.secretName }}
{{- /* Prometheus dials pod addresses, which are in no certificate. */}}
{{- $ca := dict "secret" (dict "name" . "key" "ca.crt") }}
{{- $_ := set $endpoint "tlsConfig" (dict "ca" $ca "serverName" (printf "moorage-scheduler.%s.svc" $.Release.Namespace)) }}
{{- end }}
{{- if and (eq .Values.auth "kubernetes") (not $given.authorization) }}
{{- $_ := set $endpoint "bearerTokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- end }}
{{- range $key, $value := $given }}
{{- $_ := set $endpoint $key $value }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: moorage
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "moorage.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # The alert rules expect the job `moorage`.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: moorage
  endpoints:
    {{- list $endpoint | toYaml | nindent 4 }}
{{- end }}
