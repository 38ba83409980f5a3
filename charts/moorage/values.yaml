# docs/install.md explains these. Objects have fixed names, so a cluster has one release.

image:
  # No image is published. Build the Dockerfile, and name your copy here.
  repository: moorage
  # The chart's appVersion if empty.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Keep the books and write nothing. RBAC becomes read-only, and the webhook and the policy are left out.
dryRun: false

# none or kubernetes: whether REST, the dashboard and metrics need a token.
auth: none

tls:
  # A Secret with tls.crt and tls.key. It turns port 9080 of every component to HTTPS.
  secretName: ""

log:
  # text or json.
  format: text
  level: info

# "[::]" in a cluster whose pods have IPv6 addresses first.
listenHost: 0.0.0.0

scheduler:
  enabled: true
  replicas: 2
  # The values of schedulerName to serve, for a canary. Empty for yunikorn and moorage.
  names: []
  # The text of queues.yaml, and the ConfigMap's other keys. If either is set, the chart owns the
  # ConfigMap yunikorn-configs. Leave both empty to go on with the one that you have.
  queues: ""
  settings: {}
  ldap:
    # The Secret with the LDAP settings, for `usergroupresolver: {type: ldap}`.
    secretName: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}

webhook:
  enabled: true
  replicas: 2
  # A Secret with tls.crt, tls.key and ca.crt, for moorage-webhook.NAMESPACE.svc. If empty, the webhook
  # makes and rotates its own.
  certSecretName: ""
  # Where the API server reaches the webhook, if it cannot use the Service.
  url: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

kueue:
  enabled: false
  replicas: 2
  # Kueue's Configuration. apiVersion and kind may be left out.
  config: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

spark:
  enabled: false
  replicas: 2
  # The only namespaces to serve and to have permissions in. They must exist. Empty for all.
  namespaces: []
  # The value of the label spark.operator/name, if not upstream's default.
  operatorName: ""
  # Whether resources with a queue label wait for Kueue's admission, ours or upstream's.
  kueue: true
  # Start nothing that has no queue label.
  requireQueue: false
  # Grants get, create and delete on Secrets, for spark.kubernetes.authenticate.driver.oauthToken.
  secrets: false
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

rbac:
  # For clusters with the admission plugin OwnerReferencesPermissionEnforcement, such as OpenShift.
  finalizers: false

# The ValidatingAdmissionPolicy that guards moorage.io/* annotations.
policy:
  enabled: true
  # Who else may write them, such as system:serviceaccount:velero:velero.
  allowedUsers: []
  allowedGroups: []

serviceMonitor:
  enabled: false
  labels: {}
  # Fields to add to the endpoint or to replace in it, such as interval, tlsConfig or authorization.
  endpoint: {}

# For every component's pods.
pod:
  labels: {}
  annotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # If empty, a component's replicas prefer different nodes.
  affinity: {}
  topologySpreadConstraints: []
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
