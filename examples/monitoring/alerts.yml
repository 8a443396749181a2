groups:
  - name: coppice
    rules:
      - alert: CoppiceDown
        expr: up{job="coppice"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is unreachable."

      - alert: CoppiceCheckpointsFailing
        expr: increase(coppice_checkpoint_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write a checkpoint. Check whether its disk is full."

      - alert: CoppiceInternalErrors
        expr: increase(coppice_errors_total{class=~"XX|58"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reports internal or I/O errors. See its log."

      - alert: CoppiceMemoryNearLimit
        expr: coppice_memory_used_bytes / (coppice_memory_limit_bytes > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit."

      - alert: CoppiceConnectionsNearLimit
        expr: sum without (state) (coppice_connections) / coppice_max_connections > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its connections in use."

      - alert: CoppiceSlowQueries
        expr: histogram_quantile(0.99, rate(coppice_query_duration_seconds_bucket[5m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile of query latency exceeds 10 s. See the plan viewer's slowest queries."

      - alert: CoppiceBrokenDeclaration
        expr: increase(coppice_broken_declarations_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The data violates a declared cardinality, so a join is not pruned. See coppice.model_advice."

      - alert: CoppiceHugeIntermediateResult
        expr: |
          increase(coppice_statement_operator_rows_total{direction="out"}[15m])
            / ignoring (node, operator, direction) group_left () (increase(coppice_statement_calls_total[15m]) > 0) > 1e8
        labels: {severity: info}
        annotations:
          summary: "Operator {{ $labels.node }} ({{ $labels.operator }}) of statement {{ $labels.fingerprint }} yields {{ $value | humanize }} rows per call."
