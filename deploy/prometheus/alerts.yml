groups:
  - name: tollgate
    rules:
      - alert: TollgateGatewayDown
        expr: up{job="tollgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: TollgateSilentStreams
        expr: sum by (stage) (increase(gateway_silent_stream_aborts_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs were ended by silence at the {{ $labels.stage }} stage."

      - alert: TollgateRunsFailing
        expr: sum(rate(gateway_runs_total{subtype=~"error_(provider|runtime|silent_stream|interrupted)"}[10m])) / sum(rate(gateway_runs_total[10m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 10% of runs fail through the provider or the gateway."

      - alert: TollgateSlowFirstToken
        expr: histogram_quantile(0.95, sum by (le) (rate(gateway_time_to_first_token_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of runs wait more than 30 s for their first token."

      - alert: TollgateServerErrors
        expr: sum(rate(gateway_http_request_duration_seconds_count{status=~"5.."}[10m])) / sum(rate(gateway_http_request_duration_seconds_count[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of responses are 5xx."

      - alert: TollgateBreakerOpen
        expr: max by (provider, model) (gateway_breaker_state) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.model }} on {{ $labels.provider }} has not closed."

      - alert: TollgateRunsGivenUp
        expr: sum(increase(gateway_runs_given_up_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A run was given up after three attempts that made no progress."

      - alert: TollgateRuntimesCrashing
        expr: sum(increase(gateway_runtime_crashes_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "More than 3 runtimes were lost in 15 minutes."

      - alert: TollgateUsageMismatch
        expr: sum(increase(gateway_usage_mismatch_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The runtime and the relay counted different tokens for a run."

      - alert: TollgateUsageUnreported
        expr: sum(increase(gateway_unreported_calls_total[15m])) / sum(increase(gateway_model_call_duration_seconds_count[15m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 20% of model calls are estimated, because no usage was reported."

      - alert: TollgateBudgetNearlySpent
        expr: max by (tenant, budget) (gateway_budget_used_ratio) >= 0.8 < 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.tenant }} has used 80% of {{ $labels.budget }}."

      - alert: TollgateBudgetSpent
        expr: max by (tenant, budget) (gateway_budget_used_ratio) >= 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used all of {{ $labels.budget }}."
