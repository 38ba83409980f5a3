# Research may still borrow everything, but production takes back what it is guaranteed.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: production
            resources:
              guaranteed: {vcore: 48, memory: 256Gi, nvidia.com/gpu: 4}
          - name: research
