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
