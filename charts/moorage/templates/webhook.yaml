{{- /*
The webhook fills these in. They are here so that its RBAC can go by name, and so that uninstalling removes them.
They must not name `webhooks` or `data`, even as empty, or an upgrade would reset those.
*/}}
{{- if has "webhook" (include "moorage.components" . | fromJsonArray) }}
{{- range list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: moorage
  labels:
    {{- include "moorage.labels" $ | nindent 4 }}
{{- end }}
{{- if not .Values.webhook.certSecretName }}
---
apiVersion: v1
kind: Secret
metadata:
  name: moorage-webhook-certs
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
{{- end }}
{{- end }}
