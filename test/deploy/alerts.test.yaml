rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy fleet, with a rollout and a pool that its fallback covers
    interval: 1m
    input_series:
      - {series: 'workerpool_leader{job="workerpool", pod="a"}', values: 1x60}
      - {series: 'workerpool_leader{job="workerpool", pod="b"}', values: 0x60}
      - {series: 'workerpool_longest_wait_seconds{job="workerpool"}', values: 2x60}
      - {series: 'workerpool_pool_stalled{job="workerpool", pool="rolling"}', values: 0x60}
      - {series: 'workerpool_pool_ready{job="workerpool", pool="rolling"}', values: 0x60}
      - {series: 'workerpool_pool_desired_machines{job="workerpool", pool="rolling"}', values: 3x60}
      - {series: 'workerpool_pool_machines{job="workerpool", pool="rolling", phase="Ready"}', values: 3x60}
      - {series: 'workerpool_pool_ready{job="workerpool", pool="covered"}', values: 1x60}
      - {series: 'workerpool_pool_desired_machines{job="workerpool", pool="covered"}', values: 3x60}
      - {series: 'workerpool_pool_machines{job="workerpool", pool="covered", phase="Ready"}', values: 1x60}
      - {series: 'workerpool_pool_shortfall_machines{job="workerpool", pool="covered"}', values: 2x60}
      - {series: 'workerpool_cloud_throttled_total{job="workerpool", cloud="gcp"}', values: 0x45 3x15}
      - {series: 'workerpool_cloud_requests_total{job="workerpool", cloud="gcp", code="200"}', values: 0+20x60}
      - {series: 'workerpool_cloud_requests_total{job="workerpool", cloud="gcp", code="503"}', values: 0+1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 55m, exp_samples: []}

  - name: everything wrong
    interval: 1m
    input_series:
      - {series: 'workerpool_leader{job="workerpool", pod="b"}', values: 0x400}
      - {series: 'workerpool_longest_wait_seconds{job="workerpool"}', values: 90x400}
      - {series: 'workerpool_pool_stalled{job="workerpool", pool="web"}', values: 1x400}
      - {series: 'workerpool_pool_ready{job="workerpool", pool="web"}', values: 0x400}
      - {series: 'workerpool_pool_desired_machines{job="workerpool", pool="web"}', values: 3x400}
      - {series: 'workerpool_pool_machines{job="workerpool", pool="web", phase="Ready"}', values: 2x400}
      - {series: 'workerpool_pool_shortfall_machines{job="workerpool", pool="web"}', values: 1x400}
      - {series: 'workerpool_cloud_throttled_total{job="workerpool", cloud="gcp"}', values: 0+1x400}
      - {series: 'workerpool_cloud_requests_total{job="workerpool", cloud="gcp", code="200"}', values: 0+2x400}
      - {series: 'workerpool_cloud_requests_total{job="workerpool", cloud="gcp", code="none"}', values: 0+1x400}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 370m
        exp_samples:
          - {labels: '{alertname="WorkerPoolNoLeader"}', value: 1}
          - {labels: '{alertname="WorkerPoolLoopSlow"}', value: 1}
          - {labels: '{alertname="WorkerPoolStalled"}', value: 1}
          - {labels: '{alertname="WorkerPoolShort"}', value: 1}
          - {labels: '{alertname="WorkerPoolOnFallback"}', value: 1}
          - {labels: '{alertname="WorkerPoolCloudThrottled"}', value: 1}
          - {labels: '{alertname="WorkerPoolCloudFailing"}', value: 1}
