rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a restart is borne, but not a long absence
    interval: 1m
    input_series:
      - {series: 'up{job="moorage"}', values: '1 0 0 1 0x10'}
    alert_rule_test:
      - {eval_time: 3m, alertname: MoorageDown, exp_alerts: []}
      - eval_time: 10m
        alertname: MoorageDown
        exp_alerts:
          - exp_labels: {severity: critical, job: moorage}
            exp_annotations:
              summary: Moorage cannot be scraped, so new work may not be starting.
              description: Running pods go on. Look at the process's log and at /healthz.

  - name: a target that has vanished counts as down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: '1x10'}
    alert_rule_test:
      - eval_time: 10m
        alertname: MoorageDown
        exp_alerts:
          - exp_labels: {severity: critical, job: moorage}
            exp_annotations:
              summary: Moorage cannot be scraped, so new work may not be starting.
              description: Running pods go on. Look at the process's log and at /healthz.

  - name: a takeover is borne, but not a component that nobody leads
    interval: 1m
    input_series:
      - {series: 'moorage_leader{component="scheduler", instance="a"}', values: '1 0x9'}
      - {series: 'moorage_leader{component="scheduler", instance="b"}', values: '0 0 1x8'}
      - {series: 'moorage_leader{component="kueue", instance="c"}', values: '1x3 0x6'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MoorageNoLeader, exp_alerts: []}
      - eval_time: 8m
        alertname: MoorageNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, component: kueue}
            exp_annotations:
              summary: No replica leads for kueue, so it decides nothing.
              description: The replicas' logs say why they cannot take or renew the Lease.

  - name: only a watch that stays behind counts
    interval: 1m
    input_series:
      - {series: 'moorage_watch_lag_seconds{kind="Pod"}', values: '0+60x10'}
      - {series: 'moorage_watch_lag_seconds{kind="Node"}', values: '0x8 90 90'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MoorageWatchBehind, exp_alerts: []}
      - eval_time: 10m
        alertname: MoorageWatchBehind
        exp_alerts:
          - exp_labels: {severity: critical, kind: Pod}
            exp_annotations:
              summary: The watch of Pod is 10m 0s behind.
              description: Decisions rest on old facts. Check the API server and Moorage's permissions.

  - name: one relist is ordinary
    interval: 1m
    input_series:
      - {series: 'moorage_relists_total{kind="Pod"}', values: '0+1x30'}
      - {series: 'moorage_relists_total{kind="Node"}', values: '0x10 1x20'}
    alert_rule_test:
      - eval_time: 30m
        alertname: MoorageRelistsOften
        exp_alerts:
          - exp_labels: {severity: warning, kind: Pod}
            exp_annotations:
              summary: The watch of Pod keeps losing its place.
              description: Each relist reads every object again. Check the API server's load and Moorage's CPU limit.

  - name: one unreadable object is enough
    interval: 1m
    input_series:
      - {series: 'moorage_unreadable_objects_total{kind="Workload"}', values: '0x5 1x5'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MoorageObjectUnreadable, exp_alerts: []}
      - eval_time: 8m
        alertname: MoorageObjectUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, kind: Workload}
            exp_annotations:
              summary: A Workload could not be read, and is treated as absent.
              description: Its Event with the reason Unreadable says why.

  - name: a refused config that is soon mended is borne
    interval: 1m
    input_series:
      - {series: 'moorage_config_valid', values: '1 0 0 1 0x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MoorageConfigRefused, exp_alerts: []}
      - eval_time: 10m
        alertname: MoorageConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The scheduler's ConfigMaps are refused.
              description: The last good config stays in force, if there is one. Run moorage check on the ConfigMap.

  - name: a drift is reported for an hour
    interval: 1m
    input_series:
      - {series: 'moorage_drifts_total', values: '0x5 1x90'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MoorageBooksDrifted, exp_alerts: []}
      - eval_time: 30m
        alertname: MoorageBooksDrifted
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The books differed from a recomputation, and were rebuilt.
              description: This is a bug in Moorage. Run moorage audit, and report the Event BooksRebuilt.
      - {eval_time: 80m, alertname: MoorageBooksDrifted, exp_alerts: []}

  - name: refused and unanswered binds add up, and a few or none at all are fine
    interval: 1m
    input_series:
      - {series: 'moorage_binds_total{instance="a",result="succeeded"}', values: '0+6x30'}
      - {series: 'moorage_binds_total{instance="a",result="refused"}', values: '0+3x30'}
      - {series: 'moorage_binds_total{instance="a",result="unknown"}', values: '0+3x30'}
      - {series: 'moorage_binds_total{instance="b",result="succeeded"}', values: '0+99x30'}
      - {series: 'moorage_binds_total{instance="b",result="refused"}', values: '0+1x30'}
      - {series: 'moorage_binds_total{instance="c",result="succeeded"}', values: '0x30'}
      - {series: 'moorage_binds_total{instance="c",result="refused"}', values: '0x30'}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageBindsFailing, exp_alerts: []}
      - eval_time: 30m
        alertname: MoorageBindsFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: 50% of binds are refused or unanswered.
              description: Events with the reason PodBindFailure give the API server's answer.

  - name: nodes that stay over-full are counted
    interval: 1m
    input_series:
      - {series: 'moorage_overfull_nodes', values: '2x40'}
    alert_rule_test:
      - {eval_time: 20m, alertname: MoorageNodesOverfull, exp_alerts: []}
      - eval_time: 35m
        alertname: MoorageNodesOverfull
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Pods ask for more than their node has, on 2 of the nodes.
              description: Another scheduler filled them too, or they shrank. The dashboard's node list shows which.

  - name: a queue under its guarantee matters only while pods wait in it
    interval: 1m
    input_series:
      - {series: 'yunikorn_queue_resource{queue="root.starved",resource="vcore",state="allocated"}', values: '1x40'}
      - {series: 'yunikorn_queue_resource{queue="root.starved",resource="vcore",state="guaranteed"}', values: '4x40'}
      - {series: 'yunikorn_queue_resource{queue="root.starved",resource="vcore",state="pending"}', values: '2x40'}
      - {series: 'yunikorn_queue_resource{queue="root.idle",resource="vcore",state="allocated"}', values: '1x40'}
      - {series: 'yunikorn_queue_resource{queue="root.idle",resource="vcore",state="guaranteed"}', values: '4x40'}
      - {series: 'yunikorn_queue_resource{queue="root.idle",resource="vcore",state="pending"}', values: '0x40'}
      - {series: 'yunikorn_queue_resource{queue="root.served",resource="vcore",state="allocated"}', values: '4x40'}
      - {series: 'yunikorn_queue_resource{queue="root.served",resource="vcore",state="guaranteed"}', values: '4x40'}
      - {series: 'yunikorn_queue_resource{queue="root.served",resource="vcore",state="pending"}', values: '2x40'}
    alert_rule_test:
      - {eval_time: 20m, alertname: MoorageGuaranteeUnmet, exp_alerts: []}
      - eval_time: 35m
        alertname: MoorageGuaranteeUnmet
        exp_alerts:
          - exp_labels: {severity: warning, queue: root.starved, resource: vcore}
            exp_annotations:
              summary: Pods wait in root.starved, which has less vcore than its guarantee.
              description: Run moorage explain on one of them to see why preemption does not help.

  - name: one bind by a rival is enough, and the alarm ends when they stop
    interval: 1m
    input_series:
      - {series: moorage_rival_binds_total, values: '0x4 1x25'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MoorageRivalScheduler, exp_alerts: []}
      - eval_time: 5m
        alertname: MoorageRivalScheduler
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Something else binds Moorage's pods, so quotas and nodes can be overrun.
              description: Stop YuniKorn or the second Moorage. Events with the reason BoundByAnother name the pods.
      - {eval_time: 25m, alertname: MoorageRivalScheduler, exp_alerts: []}

  - name: long waits are judged by queue
    interval: 1m
    input_series:
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.slow",le="1800"}', values: '0+5x30'}
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.slow",le="3600"}', values: '0+10x30'}
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.slow",le="+Inf"}', values: '0+10x30'}
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.quick",le="1800"}', values: '0+19x30'}
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.quick",le="3600"}', values: '0+20x30'}
      - {series: 'moorage_pod_wait_seconds_bucket{queue="root.quick",le="+Inf"}', values: '0+20x30'}
    alert_rule_test:
      - eval_time: 30m
        alertname: MoorageLongWaits
        exp_alerts:
          - exp_labels: {severity: info, queue: root.slow}
            exp_annotations:
              summary: A tenth of the pods lately bound in root.slow had waited over 30 minutes.
              description: Compare the queue's usage with its maximum, and the cluster's with its capacity.

  - name: a ClusterQueue that stays pending is named
    interval: 1m
    input_series:
      - {series: 'kueue_cluster_queue_status{cluster_queue="a",status="pending"}', values: '1x20'}
      - {series: 'kueue_cluster_queue_status{cluster_queue="b",status="pending"}', values: '0x20'}
      - {series: 'kueue_cluster_queue_status{cluster_queue="b",status="active"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: MoorageClusterQueueInactive, exp_alerts: []}
      - eval_time: 20m
        alertname: MoorageClusterQueueInactive
        exp_alerts:
          - exp_labels: {severity: warning, cluster_queue: a, status: pending}
            exp_annotations:
              summary: ClusterQueue a admits nothing.
              description: Its condition Active says whether it is stopped, or lacks a flavor or an admission check.
