# Two queues with no quotas: whoever comes first keeps the room.
partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: production
          - name: research
