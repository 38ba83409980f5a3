{{- if and .Values.policy.enabled (not .Values.dryRun) }}
{{- $account := printf "system:serviceaccount:%s:moorage-" .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A built-in kind's status can change its metadata, and a Binding's is copied onto the pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [statefulsets, statefulsets/status]
      - apiGroups: [kueue.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [workloads]
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [leases]
        resourceNames: [{{ include "moorage.lease" (list . "scheduler") }}, moorage-kueue, moorage-spark]
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [resourceclaims]
      {{- range (.Files.Get "files/frameworks.yaml" | fromYaml).suspendable }}
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [{{ .resource }}, {{ .resource }}/status]
      {{- end }}
  matchConditions:
    - name: not-allowed-everything
      expression: |-
        !(request.userInfo.username in {{ toJson .Values.policy.allowedUsers }}) &&
        !request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson .Values.policy.allowedGroups }})
  variables:
    # Each component may write only its own keys, since it also creates objects from users' templates.
    - name: component
      expression: |-
        request.userInfo.username.startsWith({{ quote $account }}) ? request.userInfo.username.substring({{ len $account }}) : ""
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: isNew
      expression: request.operation == "CREATE" && request.kind.kind != "Binding"
    - name: isUnbound
      expression: request.kind.kind == "Pod" && dyn(object).spec.?nodeName.orValue("") == ""
    # Keys that nobody else may add, change or remove. The bind overwrites an unbound pod's stamps, and a gang's
    # record names its pod's UID, so a new pod may be a copy of an old one.
    - name: kept
      expression: |-
        (variables.component == "scheduler" || variables.isUnbound ? [] : [
          "moorage.io/queue", "moorage.io/application", "moorage.io/user", "moorage.io/group", "moorage.io/configured-queue"
        ]) +
        (variables.component == "scheduler" || variables.isNew ? [] : ["moorage.io/gang"]) +
        (variables.component == "kueue" ? [] : ["moorage.io/succeeded"]) +
        (variables.component == "spark" ? [] : [
          "moorage.io/attempt", "moorage.io/generation", "moorage.io/admission", "moorage.io/main-container"
        ])
    # Keys whose loss harms nobody else, so that a job can be replaced by its manifest. A new job may have them, as
    # operators copy a job's annotations to its children.
    - name: removable
      expression: |-
        (variables.component == "scheduler" || variables.isNew ? [] : ["moorage.io/fence"]) +
        (variables.component == "kueue" || variables.isNew ? [] : ["moorage.io/stopped-for", "moorage.io/placed"]) +
        (variables.component in ["scheduler", "kueue", "spark"] ? [] : ["moorage.io/leader"])
    - name: refused
      expression: |-
        (variables.kept + variables.removable.filter(key, key in variables.after))
          .filter(key, variables.after[?key] != variables.before[?key])
  validations:
    - expression: size(variables.refused) == 0
      messageExpression: '"only Moorage may set, change or remove these annotations: " + variables.refused.join(", ")'
      reason: Forbidden
    - expression: |-
        variables.component == "scheduler" ||
        object.metadata.?labels[?"moorage.io/signal"] == (oldObject == null ? optional.none() : oldObject.metadata.?labels[?"moorage.io/signal"])
      message: only Moorage may set, change or remove the label moorage.io/signal
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  policyName: moorage
  validationActions: [Deny]
{{- end }}
