{{- $scheme := include "moorage.scheme" . }}
{{- range include "moorage.components" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" (list $ .) | nindent 2 }}
spec:
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
  ports:
    - {name: {{ $scheme }}, port: 9080, targetPort: {{ $scheme }}}
    {{- if eq . "webhook" }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
{{- end }}
