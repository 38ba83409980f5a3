groups:
  - name: moorage-process
    rules:
      - alert: MoorageDown
        expr: up{job="moorage"} == 0 or absent(up{job="moorage"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Moorage cannot be scraped, so new work may not be starting.
          description: Running pods go on. Look at the process's log and at /healthz.
      - alert: MoorageNoLeader
        expr: max by (job, component) (moorage_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica leads for {{ $labels.component }}, so it decides nothing.
          description: The replicas' logs say why they cannot take or renew the Lease.
      - alert: MoorageWatchBehind
        expr: moorage_watch_lag_seconds > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The watch of {{ $labels.kind }} is {{ $value | humanizeDuration }} behind.
          description: Decisions rest on old facts. Check the API server and Moorage's permissions.
      - alert: MoorageRelistsOften
        expr: increase(moorage_relists_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.kind }} keeps losing its place.
          description: Each relist reads every object again. Check the API server's load and Moorage's CPU limit.
      - alert: MoorageObjectUnreadable
        expr: increase(moorage_unreadable_objects_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} could not be read, and is treated as absent.
          description: Its Event with the reason Unreadable says why.

  - name: moorage-scheduler
    rules:
      - alert: MoorageConfigRefused
        expr: moorage_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The scheduler's ConfigMaps are refused.
          description: The last good config stays in force, if there is one. Run moorage check on the ConfigMap.
      - alert: MoorageBooksDrifted
        expr: increase(moorage_drifts_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The books differed from a recomputation, and were rebuilt.
          description: This is a bug in Moorage. Run moorage audit, and report the Event BooksRebuilt.
      - alert: MoorageBindsFailing
        expr: |
          sum without (result) (rate(moorage_binds_total{result!="succeeded"}[10m]))
            / sum without (result) (rate(moorage_binds_total[10m])) > 0.2
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of binds are refused or unanswered."
          description: Events with the reason PodBindFailure give the API server's answer.
      - alert: MoorageRivalScheduler
        expr: increase(moorage_rival_binds_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Something else binds Moorage's pods, so quotas and nodes can be overrun.
          description: Stop YuniKorn or the second Moorage. Events with the reason BoundByAnother name the pods.
      - alert: MoorageNodesOverfull
        expr: moorage_overfull_nodes > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pods ask for more than their node has, on {{ $value }} of the nodes.
          description: Another scheduler filled them too, or they shrank. The dashboard's node list shows which.
      - alert: MoorageGuaranteeUnmet
        expr: |
          yunikorn_queue_resource{state="allocated"}
            < ignoring (state) yunikorn_queue_resource{state="guaranteed"}
          and ignoring (state) yunikorn_queue_resource{state="pending"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pods wait in {{ $labels.queue }}, which has less {{ $labels.resource }} than its guarantee.
          description: Run moorage explain on one of them to see why preemption does not help.
      - alert: MoorageLongWaits
        expr: histogram_quantile(0.9, rate(moorage_pod_wait_seconds_bucket[1h])) > 1800
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A tenth of the pods lately bound in {{ $labels.queue }} had waited over 30 minutes.
          description: Compare the queue's usage with its maximum, and the cluster's with its capacity.

  - name: moorage-kueue
    rules:
      - alert: MoorageClusterQueueInactive
        expr: kueue_cluster_queue_status{status="pending"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: ClusterQueue {{ $labels.cluster_queue }} admits nothing.
          description: Its condition Active says whether it is stopped, or lacks a flavor or an admission check.
