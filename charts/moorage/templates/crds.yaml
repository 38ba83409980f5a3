{{- /*
Helm 4 applies a folder `crds` over what is there, and a release's own objects are upgraded and deleted with it.
So each CRD is a hook, which no release owns, and is rendered only if the cluster is seen to lack it.
`helm template` sees no cluster, and so renders none.
*/}}
{{- if and (or .Values.kueue.enabled .Values.spark.enabled) (lookup "v1" "Namespace" "" "kube-system") }}
{{- /* The default policy would first delete an object of the same name. */}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed" }}
{{- range $api := list "kueue" "spark" }}
{{- if (get $.Values $api).enabled }}
{{- range regexSplit "(?m)^---$" ($.Files.Get (printf "files/%s-crds.yaml" $api)) -1 | compact }}
{{- $crd := fromYaml . }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
{{- $_ := set $crd.metadata "annotations" (merge dict $hook ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
