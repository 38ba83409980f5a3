{{- range $component := include "moorage.components" . | fromJsonArray }}
{{- $own := get $.Values $component }}
{{- $pod := $.Values.pod }}
{{- $scheme := include "moorage.scheme" $ }}
{{- $volumes := include "moorage.volumes" (list $ $component) | fromYaml }}
{{- $labels := include "moorage.labels" $ | fromYaml }}
{{- /* YuniKorn's admission controller gives its own schedulerName to every pod that lacks this label. */}}
{{- $labels = merge (dict "app" "yunikorn" "app.kubernetes.io/component" $component) $labels $pod.labels }}
{{- $annotations := deepCopy $pod.annotations }}
{{- if $volumes.kueue }}
{{- /* The file is read once, so a change must restart the pods. */}}
{{- $_ := set $annotations "checksum/kueue-config" (include "moorage.kueueConfig" $ | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" (list $ $component) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "moorage.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # Moorage cannot start itself.
      schedulerName: default-scheduler
      serviceAccountName: moorage-{{ $component }}
      enableServiceLinks: false
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range list "priorityClassName" "securityContext" "nodeSelector" "tolerations" "topologySpreadConstraints" "affinity" }}
      {{- if get $pod . }}
      {{- pick $pod . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $pod.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "moorage.selector" $component | nindent 20 }}
      {{- end }}
      containers:
        - name: {{ $component }}
          image: {{ include "moorage.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "moorage.args" (list $ $component) | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: {{ $scheme }}, containerPort: 9080}
            {{- if eq $component "webhook" }}
            - {name: webhook, containerPort: 9089}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if eq $component "webhook" }}
          # The API server goes on calling until it has seen the endpoint go.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with $volumes }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - {name: {{ $name }}, mountPath: /etc/moorage/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $source := . }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorage.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "moorage.selector" $component | nindent 6 }}
{{- end }}
