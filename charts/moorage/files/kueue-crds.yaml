---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionchecks.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: AdmissionCheck
    listKind: AdmissionCheckList
    plural: admissionchecks
    singular: admissioncheck
    shortNames:
    - ac
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              controllerName:
                type: string
                maxLength: 253
                minLength: 1
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
              parameters:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  apiGroup:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  kind:
                    type: string
                    maxLength: 63
                    pattern: ^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$
                  name:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                required:
                - apiGroup
                - kind
                - name
            required:
            - controllerName
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      type: string
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                      format: int64
                      minimum: 0
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    singular: clusterqueue
    shortNames:
    - cq
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cohort
      jsonPath: .spec.cohortName
      type: string
    - name: Strategy
      jsonPath: .spec.queueingStrategy
      type: string
      priority: 1
    - name: Pending Workloads
      jsonPath: .status.pendingWorkloads
      type: integer
    - name: Admitted Workloads
      jsonPath: .status.admittedWorkloads
      type: integer
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              resourceGroups:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                    flavors:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          resources:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                borrowingLimit:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                lendingLimit:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                            minItems: 1
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                        required:
                        - name
                        - resources
                      maxItems: 64
                      minItems: 1
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - coveredResources
                  - flavors
                  x-kubernetes-validations:
                  - rule: self.flavors.all(f, f.resources.size() == self.coveredResources.size())
                    message: each flavor must list as many resources as coveredResources
                      does
                maxItems: 16
              cohortName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              queueingStrategy:
                type: string
                enum:
                - BestEffortFIFO
                - StrictFIFO
                default: BestEffortFIFO
              namespaceSelector:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                x-kubernetes-map-type: atomic
              flavorFungibility:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  whenCanBorrow:
                    type: string
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    default: MayStopSearch
                  whenCanPreempt:
                    type: string
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    default: TryNextFlavor
                  preference:
                    type: string
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                x-kubernetes-validations:
                - rule: '!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt].all(p,
                    p == ''TryNextFlavor'')'
                  message: preference needs both whenCanBorrow and whenCanPreempt
                    to be TryNextFlavor
                default: {}
              preemption:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  withinClusterQueue:
                    type: string
                    enum:
                    - LowerOrNewerEqualPriority
                    - LowerPriority
                    - Never
                    default: Never
                  reclaimWithinCohort:
                    type: string
                    enum:
                    - Any
                    - LowerPriority
                    - Never
                    default: Never
                  borrowWithinCohort:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      policy:
                        type: string
                        enum:
                        - LowerPriority
                        - Never
                        default: Never
                      maxPriorityThreshold:
                        type: integer
                        format: int32
                    default: {}
                x-kubernetes-validations:
                - rule: '!(has(self.borrowWithinCohort) && has(self.borrowWithinCohort.policy)
                    && self.borrowWithinCohort.policy == ''LowerPriority'') || self.reclaimWithinCohort
                    != ''Never'''
                  message: borrowWithinCohort needs a reclaimWithinCohort other than
                    Never
                default: {}
              admissionChecksStrategy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  admissionChecks:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          type: string
                          maxLength: 316
                          minLength: 1
                        onFlavors:
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          maxItems: 64
                          x-kubernetes-list-type: set
                      required:
                      - name
                    maxItems: 64
                    minItems: 1
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                required:
                - admissionChecks
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight:
                    x-kubernetes-int-or-string: true
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    default: 1
              admissionScope:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  admissionMode:
                    type: string
                    enum:
                    - NoAdmissionFairSharing
                    - UsageBasedAdmissionFairSharing
                required:
                - admissionMode
              concurrentAdmissionPolicy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  migration:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      mode:
                        type: string
                        enum:
                        - RetainFirstAdmission
                        - TryPreferredFlavors
                        maxLength: 253
                    required:
                    - mode
                required:
                - migration
            x-kubernetes-validations:
            - rule: has(self.cohortName) || !has(self.resourceGroups) || !self.resourceGroups.exists(g,
                g.flavors.exists(f, f.resources.exists(r, has(r.borrowingLimit))))
              message: borrowingLimit needs a cohortName
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      type: string
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                      format: int64
                      minimum: 0
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              pendingWorkloads:
                type: integer
                format: int32
              reservingWorkloads:
                type: integer
                format: int32
              admittedWorkloads:
                type: integer
                format: int32
              flavorsReservation:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    resources:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                          total:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          borrowed:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                        required:
                        - name
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - name
                  - resources
                maxItems: 64
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              flavorsUsage:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    resources:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                          total:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          borrowed:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                        required:
                        - name
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - name
                  - resources
                maxItems: 64
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weightedShare:
                    type: integer
                    format: int64
                required:
                - weightedShare
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: Cohort
    listKind: CohortList
    plural: cohorts
    singular: cohort
    shortNames:
    - co
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              parentName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              resourceGroups:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                    flavors:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          resources:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                borrowingLimit:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                lendingLimit:
                                  x-kubernetes-int-or-string: true
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                            minItems: 1
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                        required:
                        - name
                        - resources
                      maxItems: 64
                      minItems: 1
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - coveredResources
                  - flavors
                  x-kubernetes-validations:
                  - rule: self.flavors.all(f, f.resources.size() == self.coveredResources.size())
                    message: each flavor must list as many resources as coveredResources
                      does
                maxItems: 16
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight:
                    x-kubernetes-int-or-string: true
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weightedShare:
                    type: integer
                    format: int64
                required:
                - weightedShare
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: LocalQueue
    listKind: LocalQueueList
    plural: localqueues
    singular: localqueue
    shortNames:
    - queue
    - queues
    - lq
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: ClusterQueue
      jsonPath: .spec.clusterQueue
      type: string
    - name: Pending Workloads
      jsonPath: .status.pendingWorkloads
      type: integer
    - name: Admitted Workloads
      jsonPath: .status.admittedWorkloads
      type: integer
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              clusterQueue:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: field is immutable
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight:
                    x-kubernetes-int-or-string: true
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      type: string
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                      format: int64
                      minimum: 0
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              pendingWorkloads:
                type: integer
                format: int32
              reservingWorkloads:
                type: integer
                format: int32
              admittedWorkloads:
                type: integer
                format: int32
              flavorsReservation:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    resources:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                          total:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          borrowed:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                        required:
                        - name
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - name
                  - resources
                maxItems: 64
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              flavorsUsage:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    resources:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                          total:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          borrowed:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                        required:
                        - name
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                  required:
                  - name
                  - resources
                maxItems: 64
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weightedShare:
                    type: integer
                    format: int64
                required:
                - weightedShare
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    singular: resourceflavor
    shortNames:
    - flavor
    - flavors
    - rf
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              nodeLabels:
                type: object
                additionalProperties:
                  type: string
                maxProperties: 8
                x-kubernetes-map-type: atomic
              nodeTaints:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    key:
                      type: string
                    value:
                      type: string
                    effect:
                      type: string
                      enum:
                      - NoExecute
                      - NoSchedule
                      - PreferNoSchedule
                    timeAdded:
                      type: string
                      format: date-time
                  required:
                  - key
                  - effect
                maxItems: 8
              tolerations:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    key:
                      type: string
                    operator:
                      type: string
                      enum:
                      - Equal
                      - Exists
                    value:
                      type: string
                    effect:
                      type: string
                      enum:
                      - NoExecute
                      - NoSchedule
                      - PreferNoSchedule
                    tolerationSeconds:
                      type: integer
                      format: int64
                  x-kubernetes-validations:
                  - rule: has(self.key) || (has(self.operator) && self.operator ==
                      'Exists')
                    message: a toleration without a key needs the operator Exists
                  - rule: '!has(self.value) || !(has(self.operator) && self.operator
                      == ''Exists'')'
                    message: a toleration with the operator Exists takes no value
                  - rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect
                      == ''NoExecute'')'
                    message: tolerationSeconds needs the effect NoExecute
                maxItems: 8
              topologyName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
            x-kubernetes-validations:
            - rule: '!has(self.topologyName) || (has(self.nodeLabels) && self.nodeLabels.size()
                > 0)'
              message: topologyName needs at least one node label
            - rule: '(has(oldSelf.topologyName) ? has(self.topologyName) && self.topologyName
                == oldSelf.topologyName : !(has(self.topologyName))) || !(has(oldSelf.topologyName))'
              message: topologyName is immutable once set
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    singular: workload
    shortNames:
    - kwl
    - kueueworkload
    - kueueworkloads
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Queue
      jsonPath: .spec.queueName
      type: string
    - name: Reserved in
      jsonPath: .status.admission.clusterQueue
      type: string
    - name: Admitted
      jsonPath: .status.conditions[?(@.type=='Admitted')].status
      type: string
    - name: Finished
      jsonPath: .status.conditions[?(@.type=='Finished')].status
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              podSets:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            containers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name:
                                    type: string
                                  resources:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      requests:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      limits:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                required:
                                - name
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                              - name
                            initContainers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  name:
                                    type: string
                                  resources:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      requests:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      limits:
                                        type: object
                                        additionalProperties:
                                          x-kubernetes-int-or-string: true
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                required:
                                - name
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                              - name
                            overhead:
                              type: object
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                            nodeSelector:
                              type: object
                              additionalProperties:
                                type: string
                              x-kubernetes-map-type: atomic
                          required:
                          - containers
                    name:
                      type: string
                      default: main
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    count:
                      type: integer
                      format: int32
                      default: 1
                      minimum: 0
                    minCount:
                      type: integer
                      format: int32
                      minimum: 1
                    topologyRequest:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        required:
                          type: string
                          maxLength: 63
                        preferred:
                          type: string
                          maxLength: 63
                        unconstrained:
                          type: boolean
                        subGroupCount:
                          type: integer
                          format: int32
                          minimum: 0
                        podSetSliceSize:
                          type: integer
                          format: int32
                          minimum: 1
                        podsetSliceRequiredTopologyConstraints:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              topology:
                                type: string
                                maxLength: 63
                                minLength: 1
                              size:
                                type: integer
                                format: int32
                                minimum: 1
                            required:
                            - topology
                            - size
                          maxItems: 3
                  required:
                  - template
                  x-kubernetes-validations:
                  - rule: '!has(self.minCount) || self.minCount <= self.count'
                    message: minCount must not exceed count
                maxItems: 18
                minItems: 1
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              queueName:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              priority:
                type: integer
                format: int32
              priorityClassRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  group:
                    type: string
                    enum:
                    - kueue.x-k8s.io
                    - scheduling.k8s.io
                  kind:
                    type: string
                    enum:
                    - PriorityClass
                    - WorkloadPriorityClass
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                required:
                - group
                - kind
                - name
                x-kubernetes-validations:
                - rule: (self.group == 'scheduling.k8s.io') == (self.kind == 'PriorityClass')
                  message: the kind is PriorityClass in scheduling.k8s.io, and WorkloadPriorityClass
                    in kueue.x-k8s.io
              active:
                type: boolean
                default: true
              maximumExecutionTimeSeconds:
                type: integer
                format: int32
                minimum: 1
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      minLength: 1
                  required:
                  - name
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            x-kubernetes-validations:
            - rule: has(self.priority) || !has(self.priorityClassRef)
              message: priorityClassRef needs a priority
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      type: string
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                    message:
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                      format: int64
                      minimum: 0
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              admission:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  clusterQueue:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  podSetAssignments:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          default: main
                        flavors:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        resourceUsage:
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                        count:
                          type: integer
                          format: int32
                          minimum: 0
                        topologyAssignment:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            levels:
                              type: array
                              items:
                                type: string
                                maxLength: 317
                              maxItems: 16
                              minItems: 1
                            slices:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  valuesPerLevel:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 16
                                    minItems: 1
                                required:
                                - valuesPerLevel
                              maxItems: 1000
                          required:
                          - levels
                          - slices
                          x-kubernetes-validations:
                          - rule: self.slices.all(s, s.valuesPerLevel.size() == self.levels.size())
                            message: each slice needs one value for each level
                        delayedTopologyRequest:
                          type: string
                          enum:
                          - Pending
                          - Ready
                          maxLength: 7
                    maxItems: 18
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
              admissionChecks:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 316
                      minLength: 1
                    state:
                      type: string
                      enum:
                      - Pending
                      - Ready
                      - Rejected
                      - Retry
                    message:
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      type: string
                      format: date-time
                    podSetUpdates:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          nodeSelector:
                            type: object
                            additionalProperties:
                              type: string
                          tolerations:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                  enum:
                                  - Equal
                                  - Exists
                                value:
                                  type: string
                                effect:
                                  type: string
                                  enum:
                                  - NoExecute
                                  - NoSchedule
                                  - PreferNoSchedule
                                tolerationSeconds:
                                  type: integer
                                  format: int64
                              x-kubernetes-validations:
                              - rule: has(self.key) || (has(self.operator) && self.operator
                                  == 'Exists')
                                message: a toleration without a key needs the operator
                                  Exists
                              - rule: '!has(self.value) || !(has(self.operator) &&
                                  self.operator == ''Exists'')'
                                message: a toleration with the operator Exists takes
                                  no value
                              - rule: '!has(self.tolerationSeconds) || (has(self.effect)
                                  && self.effect == ''NoExecute'')'
                                message: tolerationSeconds needs the effect NoExecute
                            maxItems: 8
                        required:
                        - name
                      maxItems: 18
                    requeueAfterSeconds:
                      type: integer
                      format: int32
                      minimum: 0
                    retryCount:
                      type: integer
                      format: int32
                      minimum: 0
                  required:
                  - name
                  - state
                  - message
                  - lastTransitionTime
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              requeueState:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  count:
                    type: integer
                    format: int32
                    minimum: 0
                  requeueAt:
                    type: string
                    format: date-time
              reclaimablePods:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    count:
                      type: integer
                      format: int32
                      minimum: 0
                  required:
                  - name
                  - count
                maxItems: 18
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              resourceRequests:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    resources:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                  required:
                  - name
                maxItems: 18
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              accumulatedPastExecutionTimeSeconds:
                type: integer
                format: int32
              schedulingStats:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  evictions:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        reason:
                          type: string
                          maxLength: 316
                        underlyingCause:
                          type: string
                          maxLength: 316
                        count:
                          type: integer
                          format: int32
                          minimum: 0
                      required:
                      - reason
                      - underlyingCause
                      - count
                    maxItems: 256
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - reason
                    - underlyingCause
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      minLength: 1
                    position:
                      type: string
                      enum:
                      - Closed
                      - Open
                    lastTransitionTime:
                      type: string
                      format: date-time
                  required:
                  - name
                  - position
                  - lastTransitionTime
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              clusterName:
                type: string
                maxLength: 256
              nominatedClusterNames:
                type: array
                items:
                  type: string
                  maxLength: 256
                maxItems: 20
              unhealthyNodes:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      minLength: 1
                  required:
                  - name
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            x-kubernetes-validations:
            - rule: '(has(oldSelf.clusterName) ? has(self.clusterName) && self.clusterName
                == oldSelf.clusterName : !(has(self.clusterName))) || !(has(oldSelf.clusterName)
                && has(self.clusterName))'
              message: clusterName is immutable once set
            - rule: '!has(self.clusterName) || !has(self.nominatedClusterNames) ||
                self.nominatedClusterNames == []'
              message: clusterName excludes nominatedClusterNames
        x-kubernetes-validations:
        - rule: '!(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True'')) || !has(self.status.admission)
            || self.status.admission.podSetAssignments.size() == self.spec.podSets.size()'
          message: a reservation needs one of podSetAssignments for each of podSets
        - rule: '(has(oldSelf.spec) && has(oldSelf.spec.priorityClassRef) && has(oldSelf.spec.priorityClassRef.kind)
            ? has(self.spec) && has(self.spec.priorityClassRef) && has(self.spec.priorityClassRef.kind)
            && self.spec.priorityClassRef.kind == oldSelf.spec.priorityClassRef.kind
            : !(has(self.spec) && has(self.spec.priorityClassRef) && has(self.spec.priorityClassRef.kind)))
            || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True''))'
          message: priorityClassRef is immutable while workload quota reserved
        - rule: '(has(oldSelf.spec) && has(oldSelf.spec.priorityClassRef) && has(oldSelf.spec.priorityClassRef.name)
            ? has(self.spec) && has(self.spec.priorityClassRef) && has(self.spec.priorityClassRef.name)
            && self.spec.priorityClassRef.name == oldSelf.spec.priorityClassRef.name
            : !(has(self.spec) && has(self.spec.priorityClassRef) && has(self.spec.priorityClassRef.name)))
            || !((has(self.spec) && has(self.spec.priorityClassRef) && has(self.spec.priorityClassRef.kind)
            && self.spec.priorityClassRef.kind == ''PriorityClass'') && has(oldSelf.status)
            && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True''))'
          message: priorityClassRef.name of a PriorityClass is immutable while workload
            quota reserved
        - rule: '(has(oldSelf.spec) && has(oldSelf.spec.queueName) ? has(self.spec)
            && has(self.spec.queueName) && self.spec.queueName == oldSelf.spec.queueName
            : !(has(self.spec) && has(self.spec.queueName))) || !(has(oldSelf.status)
            && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True'') && has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(c, c.type
            == ''QuotaReserved'' && c.status == ''True''))'
          message: queueName is immutable while workload quota reserved
        - rule: '(has(oldSelf.spec) && has(oldSelf.spec.maximumExecutionTimeSeconds)
            ? has(self.spec) && has(self.spec.maximumExecutionTimeSeconds) && self.spec.maximumExecutionTimeSeconds
            == oldSelf.spec.maximumExecutionTimeSeconds : !(has(self.spec) && has(self.spec.maximumExecutionTimeSeconds)))
            || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''Admitted'' && c.status == ''True'') && has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(c, c.type
            == ''Admitted'' && c.status == ''True''))'
          message: maximumExecutionTimeSeconds is immutable while the workload is
            admitted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: WorkloadPriorityClass
    listKind: WorkloadPriorityClassList
    plural: workloadpriorityclasses
    singular: workloadpriorityclass
    shortNames:
    - wpc
  versions:
  - name: v1beta2
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Value
      jsonPath: .value
      type: integer
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          value:
            type: integer
            format: int32
          description:
            type: string
            maxLength: 2048
        required:
        - value
