---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sparkapplications.spark.apache.org
spec:
  group: spark.apache.org
  scope: Namespaced
  names:
    kind: SparkApplication
    listKind: SparkApplicationList
    plural: sparkapplications
    singular: sparkapplication
    shortNames:
    - sparkapp
  versions:
  - name: v1
    storage: true
    served: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Current State
      jsonPath: .status.currentState.currentStateSummary
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.currentState.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              runtimeVersions:
                type: object
                properties:
                  sparkVersion:
                    type: string
                  scalaVersion:
                    type: string
                  jdkVersion:
                    type: string
                required:
                - sparkVersion
              mainClass:
                type: string
              jars:
                type: string
              pyFiles:
                type: string
              sparkRFiles:
                type: string
              files:
                type: string
              driverArgs:
                type: array
                items:
                  type: string
              proxyUser:
                type: string
              deploymentMode:
                type: string
                enum:
                - ClientMode
                - ClusterMode
                default: ClusterMode
              sparkConf:
                type: object
                additionalProperties:
                  type: string
              driverSpec:
                type: object
                properties:
                  podTemplateSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              executorSpec:
                type: object
                properties:
                  podTemplateSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              configMapSpecs:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    data:
                      type: object
                      additionalProperties:
                        type: string
              driverServiceIngressList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ingressMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ingressSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              driverHttpRouteList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    httpRouteMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    httpRouteSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              driverGrpcRouteList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    grpcRouteMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    grpcRouteSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              applicationTolerations:
                type: object
                properties:
                  restartConfig:
                    type: object
                    properties:
                      restartPolicy:
                        type: string
                        enum:
                        - Always
                        - Never
                        - OnFailure
                        - OnInfrastructureFailure
                        default: Never
                      maxRestartAttempts:
                        type: integer
                        format: int64
                        default: 3
                      maxRestartOnFailure:
                        type: integer
                        format: int64
                      maxRestartOnSchedulingFailure:
                        type: integer
                        format: int64
                      restartBackoffMillis:
                        type: integer
                        format: int64
                        default: 30000
                      restartBackoffMillisForFailure:
                        type: integer
                        format: int64
                      restartBackoffMillisForSchedulingFailure:
                        type: integer
                        format: int64
                      restartCounterResetMillis:
                        type: integer
                        format: int64
                        default: -1
                  applicationTimeoutConfig:
                    type: object
                    properties:
                      driverStartTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      driverReadyTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      executorStartTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      forceTerminationGracePeriodMillis:
                        type: integer
                        format: int64
                        default: 300000
                      terminationRequeuePeriodMillis:
                        type: integer
                        format: int64
                        default: 2000
                  instanceConfig:
                    type: object
                    properties:
                      initExecutors:
                        type: integer
                        format: int64
                      minExecutors:
                        type: integer
                        format: int64
                      maxExecutors:
                        type: integer
                        format: int64
                  resourceRetainPolicy:
                    type: string
                    enum:
                    - Always
                    - Never
                    - OnFailure
                    default: Never
                  resourceRetainDurationMillis:
                    type: integer
                    format: int64
                    default: -1
                  ttlAfterStopMillis:
                    type: integer
                    format: int64
                    default: -1
              suspend:
                type: boolean
                default: false
            required:
            - runtimeVersions
          status:
            type: object
            properties:
              currentState:
                type: object
                properties:
                  currentStateSummary:
                    type: string
                    enum:
                    - DriverEvicted
                    - DriverReady
                    - DriverReadyTimedOut
                    - DriverRequested
                    - DriverStartTimedOut
                    - DriverStarted
                    - ExecutorsStartTimedOut
                    - Failed
                    - InitializedBelowThresholdExecutors
                    - ResourceReleased
                    - RunningHealthy
                    - RunningWithBelowThresholdExecutors
                    - RunningWithPartialCapacity
                    - ScheduledToRestart
                    - SchedulingFailure
                    - Submitted
                    - Succeeded
                    - Suspended
                    - TerminatedWithoutReleaseResources
                  lastTransitionTime:
                    type: string
                  message:
                    type: string
                  lastObservedDriverStatus:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  suspendReason:
                    type: string
                    enum:
                    - KueueEviction
                    - SpecSuspend
              stateTransitionHistory:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    currentStateSummary:
                      type: string
                      enum:
                      - DriverEvicted
                      - DriverReady
                      - DriverReadyTimedOut
                      - DriverRequested
                      - DriverStartTimedOut
                      - DriverStarted
                      - ExecutorsStartTimedOut
                      - Failed
                      - InitializedBelowThresholdExecutors
                      - ResourceReleased
                      - RunningHealthy
                      - RunningWithBelowThresholdExecutors
                      - RunningWithPartialCapacity
                      - ScheduledToRestart
                      - SchedulingFailure
                      - Submitted
                      - Succeeded
                      - Suspended
                      - TerminatedWithoutReleaseResources
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    lastObservedDriverStatus:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspendReason:
                      type: string
                      enum:
                      - KueueEviction
                      - SpecSuspend
              currentAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
              previousAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
        required:
        - spec
  - name: v1beta1
    storage: false
    served: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Current State
      jsonPath: .status.currentState.currentStateSummary
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.currentState.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              runtimeVersions:
                type: object
                properties:
                  sparkVersion:
                    type: string
                  scalaVersion:
                    type: string
                  jdkVersion:
                    type: string
                required:
                - sparkVersion
              mainClass:
                type: string
              jars:
                type: string
              pyFiles:
                type: string
              sparkRFiles:
                type: string
              files:
                type: string
              driverArgs:
                type: array
                items:
                  type: string
              proxyUser:
                type: string
              deploymentMode:
                type: string
                enum:
                - ClientMode
                - ClusterMode
                default: ClusterMode
              sparkConf:
                type: object
                additionalProperties:
                  type: string
              driverSpec:
                type: object
                properties:
                  podTemplateSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              executorSpec:
                type: object
                properties:
                  podTemplateSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              configMapSpecs:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    data:
                      type: object
                      additionalProperties:
                        type: string
              driverServiceIngressList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ingressMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ingressSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              driverHttpRouteList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    httpRouteMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    httpRouteSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              driverGrpcRouteList:
                type: array
                items:
                  type: object
                  properties:
                    serviceMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    serviceSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    grpcRouteMetadata:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    grpcRouteSpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              applicationTolerations:
                type: object
                properties:
                  restartConfig:
                    type: object
                    properties:
                      restartPolicy:
                        type: string
                        enum:
                        - Always
                        - Never
                        - OnFailure
                        - OnInfrastructureFailure
                        default: Never
                      maxRestartAttempts:
                        type: integer
                        format: int64
                        default: 3
                      maxRestartOnFailure:
                        type: integer
                        format: int64
                      maxRestartOnSchedulingFailure:
                        type: integer
                        format: int64
                      restartBackoffMillis:
                        type: integer
                        format: int64
                        default: 30000
                      restartBackoffMillisForFailure:
                        type: integer
                        format: int64
                      restartBackoffMillisForSchedulingFailure:
                        type: integer
                        format: int64
                      restartCounterResetMillis:
                        type: integer
                        format: int64
                        default: -1
                  applicationTimeoutConfig:
                    type: object
                    properties:
                      driverStartTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      driverReadyTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      executorStartTimeoutMillis:
                        type: integer
                        format: int64
                        default: 300000
                      forceTerminationGracePeriodMillis:
                        type: integer
                        format: int64
                        default: 300000
                      terminationRequeuePeriodMillis:
                        type: integer
                        format: int64
                        default: 2000
                  instanceConfig:
                    type: object
                    properties:
                      initExecutors:
                        type: integer
                        format: int64
                      minExecutors:
                        type: integer
                        format: int64
                      maxExecutors:
                        type: integer
                        format: int64
                  resourceRetainPolicy:
                    type: string
                    enum:
                    - Always
                    - Never
                    - OnFailure
                    default: Never
                  resourceRetainDurationMillis:
                    type: integer
                    format: int64
                    default: -1
                  ttlAfterStopMillis:
                    type: integer
                    format: int64
                    default: -1
              suspend:
                type: boolean
                default: false
            required:
            - runtimeVersions
          status:
            type: object
            properties:
              currentState:
                type: object
                properties:
                  currentStateSummary:
                    type: string
                    enum:
                    - DriverEvicted
                    - DriverReady
                    - DriverReadyTimedOut
                    - DriverRequested
                    - DriverStartTimedOut
                    - DriverStarted
                    - ExecutorsStartTimedOut
                    - Failed
                    - InitializedBelowThresholdExecutors
                    - ResourceReleased
                    - RunningHealthy
                    - RunningWithBelowThresholdExecutors
                    - RunningWithPartialCapacity
                    - ScheduledToRestart
                    - SchedulingFailure
                    - Submitted
                    - Succeeded
                    - Suspended
                    - TerminatedWithoutReleaseResources
                  lastTransitionTime:
                    type: string
                  message:
                    type: string
                  lastObservedDriverStatus:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  suspendReason:
                    type: string
                    enum:
                    - KueueEviction
                    - SpecSuspend
              stateTransitionHistory:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    currentStateSummary:
                      type: string
                      enum:
                      - DriverEvicted
                      - DriverReady
                      - DriverReadyTimedOut
                      - DriverRequested
                      - DriverStartTimedOut
                      - DriverStarted
                      - ExecutorsStartTimedOut
                      - Failed
                      - InitializedBelowThresholdExecutors
                      - ResourceReleased
                      - RunningHealthy
                      - RunningWithBelowThresholdExecutors
                      - RunningWithPartialCapacity
                      - ScheduledToRestart
                      - SchedulingFailure
                      - Submitted
                      - Succeeded
                      - Suspended
                      - TerminatedWithoutReleaseResources
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    lastObservedDriverStatus:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspendReason:
                      type: string
                      enum:
                      - KueueEviction
                      - SpecSuspend
              currentAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
              previousAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
        required:
        - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sparkclusters.spark.apache.org
spec:
  group: spark.apache.org
  scope: Namespaced
  names:
    kind: SparkCluster
    listKind: SparkClusterList
    plural: sparkclusters
    singular: sparkcluster
    shortNames:
    - sparkcluster
  versions:
  - name: v1
    storage: true
    served: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Current State
      jsonPath: .status.currentState.currentStateSummary
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.currentState.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              runtimeVersions:
                type: object
                properties:
                  sparkVersion:
                    type: string
                  scalaVersion:
                    type: string
                  jdkVersion:
                    type: string
                required:
                - sparkVersion
              clusterTolerations:
                type: object
                properties:
                  instanceConfig:
                    type: object
                    properties:
                      initWorkers:
                        type: integer
                        format: int64
                      minWorkers:
                        type: integer
                        format: int64
                      maxWorkers:
                        type: integer
                        format: int64
                    required:
                    - initWorkers
                    - minWorkers
                    - maxWorkers
                required:
                - instanceConfig
              sparkConf:
                type: object
                additionalProperties:
                  type: string
              masterSpec:
                type: object
                properties:
                  serviceMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              workerSpec:
                type: object
                properties:
                  serviceMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  horizontalPodAutoscalerSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              suspend:
                type: boolean
                default: false
            required:
            - runtimeVersions
            - clusterTolerations
          status:
            type: object
            properties:
              currentState:
                type: object
                properties:
                  currentStateSummary:
                    type: string
                    enum:
                    - DriverEvicted
                    - DriverReady
                    - DriverReadyTimedOut
                    - DriverRequested
                    - DriverStartTimedOut
                    - DriverStarted
                    - ExecutorsStartTimedOut
                    - Failed
                    - InitializedBelowThresholdExecutors
                    - ResourceReleased
                    - RunningHealthy
                    - RunningWithBelowThresholdExecutors
                    - RunningWithPartialCapacity
                    - ScheduledToRestart
                    - SchedulingFailure
                    - Submitted
                    - Succeeded
                    - Suspended
                    - TerminatedWithoutReleaseResources
                  lastTransitionTime:
                    type: string
                  message:
                    type: string
                  lastObservedDriverStatus:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  suspendReason:
                    type: string
                    enum:
                    - KueueEviction
                    - SpecSuspend
              stateTransitionHistory:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    currentStateSummary:
                      type: string
                      enum:
                      - DriverEvicted
                      - DriverReady
                      - DriverReadyTimedOut
                      - DriverRequested
                      - DriverStartTimedOut
                      - DriverStarted
                      - ExecutorsStartTimedOut
                      - Failed
                      - InitializedBelowThresholdExecutors
                      - ResourceReleased
                      - RunningHealthy
                      - RunningWithBelowThresholdExecutors
                      - RunningWithPartialCapacity
                      - ScheduledToRestart
                      - SchedulingFailure
                      - Submitted
                      - Succeeded
                      - Suspended
                      - TerminatedWithoutReleaseResources
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    lastObservedDriverStatus:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspendReason:
                      type: string
                      enum:
                      - KueueEviction
                      - SpecSuspend
              currentAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
              previousAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
        required:
        - spec
  - name: v1beta1
    storage: false
    served: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Current State
      jsonPath: .status.currentState.currentStateSummary
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.currentState.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              runtimeVersions:
                type: object
                properties:
                  sparkVersion:
                    type: string
                  scalaVersion:
                    type: string
                  jdkVersion:
                    type: string
                required:
                - sparkVersion
              clusterTolerations:
                type: object
                properties:
                  instanceConfig:
                    type: object
                    properties:
                      initWorkers:
                        type: integer
                        format: int64
                      minWorkers:
                        type: integer
                        format: int64
                      maxWorkers:
                        type: integer
                        format: int64
                    required:
                    - initWorkers
                    - minWorkers
                    - maxWorkers
                required:
                - instanceConfig
              sparkConf:
                type: object
                additionalProperties:
                  type: string
              masterSpec:
                type: object
                properties:
                  serviceMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              workerSpec:
                type: object
                properties:
                  serviceMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetMetadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  statefulSetSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  horizontalPodAutoscalerSpec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              suspend:
                type: boolean
                default: false
            required:
            - runtimeVersions
            - clusterTolerations
          status:
            type: object
            properties:
              currentState:
                type: object
                properties:
                  currentStateSummary:
                    type: string
                    enum:
                    - DriverEvicted
                    - DriverReady
                    - DriverReadyTimedOut
                    - DriverRequested
                    - DriverStartTimedOut
                    - DriverStarted
                    - ExecutorsStartTimedOut
                    - Failed
                    - InitializedBelowThresholdExecutors
                    - ResourceReleased
                    - RunningHealthy
                    - RunningWithBelowThresholdExecutors
                    - RunningWithPartialCapacity
                    - ScheduledToRestart
                    - SchedulingFailure
                    - Submitted
                    - Succeeded
                    - Suspended
                    - TerminatedWithoutReleaseResources
                  lastTransitionTime:
                    type: string
                  message:
                    type: string
                  lastObservedDriverStatus:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  suspendReason:
                    type: string
                    enum:
                    - KueueEviction
                    - SpecSuspend
              stateTransitionHistory:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    currentStateSummary:
                      type: string
                      enum:
                      - DriverEvicted
                      - DriverReady
                      - DriverReadyTimedOut
                      - DriverRequested
                      - DriverStartTimedOut
                      - DriverStarted
                      - ExecutorsStartTimedOut
                      - Failed
                      - InitializedBelowThresholdExecutors
                      - ResourceReleased
                      - RunningHealthy
                      - RunningWithBelowThresholdExecutors
                      - RunningWithPartialCapacity
                      - ScheduledToRestart
                      - SchedulingFailure
                      - Submitted
                      - Succeeded
                      - Suspended
                      - TerminatedWithoutReleaseResources
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    lastObservedDriverStatus:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspendReason:
                      type: string
                      enum:
                      - KueueEviction
                      - SpecSuspend
              currentAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
              previousAttemptSummary:
                type: object
                properties:
                  attemptInfo:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      restartCounter:
                        type: integer
                        format: int64
                      failureRestartCounter:
                        type: integer
                        format: int64
                      schedulingFailureRestartCounter:
                        type: integer
                        format: int64
                  stateTransitionHistory:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        currentStateSummary:
                          type: string
                          enum:
                          - DriverEvicted
                          - DriverReady
                          - DriverReadyTimedOut
                          - DriverRequested
                          - DriverStartTimedOut
                          - DriverStarted
                          - ExecutorsStartTimedOut
                          - Failed
                          - InitializedBelowThresholdExecutors
                          - ResourceReleased
                          - RunningHealthy
                          - RunningWithBelowThresholdExecutors
                          - RunningWithPartialCapacity
                          - ScheduledToRestart
                          - SchedulingFailure
                          - Submitted
                          - Succeeded
                          - Suspended
                          - TerminatedWithoutReleaseResources
                        lastTransitionTime:
                          type: string
                        message:
                          type: string
                        lastObservedDriverStatus:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        suspendReason:
                          type: string
                          enum:
                          - KueueEviction
                          - SpecSuspend
        required:
        - spec
