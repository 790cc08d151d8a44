# A Prometheus rule file. The chart narrows job="workerpool" to its own release.
groups:
  - name: workerpool
    rules:
      - alert: WorkerPoolNoLeader
        expr: absent(workerpool_leader{job="workerpool"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No WorkerPool controller is leading, so lost machines are not replaced.
      - alert: WorkerPoolLoopSlow
        expr: workerpool_longest_wait_seconds{job="workerpool"} > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Reconciles have been waiting or running for over a minute.
      - alert: WorkerPoolStalled
        expr: max by (pool_namespace, pool) (workerpool_pool_stalled{job="workerpool"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A pool needs a person: kubectl describe wp {{ $labels.pool }} -n {{ $labels.pool_namespace }}'
      - alert: WorkerPoolShort
        expr: |-
          max by (pool_namespace, pool) (workerpool_pool_machines{job="workerpool", phase="Ready"})
            < max by (pool_namespace, pool) (workerpool_pool_desired_machines{job="workerpool"})
          and max by (pool_namespace, pool) (workerpool_pool_ready{job="workerpool"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pool_namespace }}/{{ $labels.pool }} has too few Ready machines, and no fallback covers it.'
      - alert: WorkerPoolOnFallback
        expr: max by (pool_namespace, pool) (workerpool_pool_shortfall_machines{job="workerpool"}) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.pool_namespace }}/{{ $labels.pool }} has been asking its fallback for machines for six hours.'
      - alert: WorkerPoolCloudThrottled
        expr: sum by (cloud) (rate(workerpool_cloud_throttled_total{job="workerpool"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.cloud }} keeps throttling the controller. Something else may be spending the same API budget.'
      - alert: WorkerPoolCloudFailing
        expr: |-
          sum by (cloud) (rate(workerpool_cloud_requests_total{job="workerpool", code=~"none|5.."}[10m]))
            / sum by (cloud) (rate(workerpool_cloud_requests_total{job="workerpool"}[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Over a quarter of the calls to {{ $labels.cloud }} fail or get no reply.'
