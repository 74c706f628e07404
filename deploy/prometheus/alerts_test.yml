# Each alert has a case that fires it, and a near miss that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: TollgateGatewayDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="tollgate",instance="a"}', values: 0x30}
    alert_rule_test:
      - alertname: TollgateGatewayDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: tollgate, instance: a, severity: critical}
            exp_annotations: {summary: "a does not answer scrapes."}
  - name: TollgateGatewayDown stays quiet
    interval: 1m
    input_series:
      - {series: 'up{job="tollgate",instance="a"}', values: 1x28 0 0}
    alert_rule_test:
      - alertname: TollgateGatewayDown
        eval_time: 30m
        exp_alerts: []

  - name: TollgateSilentStreams fires
    interval: 1m
    input_series:
      - {series: 'gateway_silent_stream_aborts_total{stage="model"}', values: 0x25 1x4}
    alert_rule_test:
      - alertname: TollgateSilentStreams
        eval_time: 30m
        exp_alerts:
          - exp_labels: {stage: model, severity: warning}
            exp_annotations: {summary: "Runs were ended by silence at the model stage."}
  - name: TollgateSilentStreams stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_silent_stream_aborts_total{stage="model"}', values: 5x25 0x4}
    alert_rule_test:
      - alertname: TollgateSilentStreams
        eval_time: 30m
        exp_alerts: []

  - name: TollgateRunsFailing fires
    interval: 1m
    input_series:
      - {series: 'gateway_runs_total{subtype="success"}', values: 0+80x30}
      - {series: 'gateway_runs_total{subtype="error_provider"}', values: 0+20x30}
      - {series: 'gateway_runs_total{subtype="error_budget"}', values: 0x30}
    alert_rule_test:
      - alertname: TollgateRunsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 10% of runs fail through the provider or the gateway."}
  - name: TollgateRunsFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_runs_total{subtype="success"}', values: 0+50x30}
      - {series: 'gateway_runs_total{subtype="error_provider"}', values: 0+5x30}
      - {series: 'gateway_runs_total{subtype="error_budget"}', values: 0+45x30}
    alert_rule_test:
      - alertname: TollgateRunsFailing
        eval_time: 30m
        exp_alerts: []

  - name: TollgateSlowFirstToken fires
    interval: 1m
    input_series:
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="30"}', values: 0+90x30}
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="60"}', values: 0+100x30}
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: TollgateSlowFirstToken
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 5% of runs wait more than 30 s for their first token."}
  - name: TollgateSlowFirstToken stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="30"}', values: 0+99x30}
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="60"}', values: 0+100x30}
      - {series: 'gateway_time_to_first_token_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: TollgateSlowFirstToken
        eval_time: 30m
        exp_alerts: []

  - name: TollgateServerErrors fires
    interval: 1m
    input_series:
      - {series: 'gateway_http_request_duration_seconds_count{status="503"}', values: 0+10x30}
      - {series: 'gateway_http_request_duration_seconds_count{status="402"}', values: 0+90x30}
    alert_rule_test:
      - alertname: TollgateServerErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of responses are 5xx."}
  - name: TollgateServerErrors stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_http_request_duration_seconds_count{status="503"}', values: 0+1x30}
      - {series: 'gateway_http_request_duration_seconds_count{status="402"}', values: 0+99x30}
    alert_rule_test:
      - alertname: TollgateServerErrors
        eval_time: 30m
        exp_alerts: []

  - name: TollgateBreakerOpen fires
    interval: 1m
    input_series:
      - {series: 'gateway_breaker_state{provider="_default",model="m"}', values: 2x27 1 2 2}
    alert_rule_test:
      - alertname: TollgateBreakerOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {provider: _default, model: m, severity: warning}
            exp_annotations: {summary: "The breaker of m on _default has not closed."}
  - name: TollgateBreakerOpen stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_breaker_state{provider="_default",model="m"}', values: 0x27 2 2 2}
    alert_rule_test:
      - alertname: TollgateBreakerOpen
        eval_time: 30m
        exp_alerts: []

  - name: TollgateRunsGivenUp fires
    interval: 1m
    input_series:
      - {series: gateway_runs_given_up_total, values: 0x25 1x4}
    alert_rule_test:
      - alertname: TollgateRunsGivenUp
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A run was given up after three attempts that made no progress."}
  - name: TollgateRunsGivenUp stays quiet
    interval: 1m
    input_series:
      - {series: gateway_runs_given_up_total, values: 0x5 1x24}
    alert_rule_test:
      - alertname: TollgateRunsGivenUp
        eval_time: 30m
        exp_alerts: []

  - name: TollgateRuntimesCrashing fires
    interval: 1m
    input_series:
      - {series: 'gateway_runtime_crashes_total', values: 0+1x30}
    alert_rule_test:
      - alertname: TollgateRuntimesCrashing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than 3 runtimes were lost in 15 minutes."}
  - name: TollgateRuntimesCrashing stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_runtime_crashes_total', values: 0x25 1x4}
    alert_rule_test:
      - alertname: TollgateRuntimesCrashing
        eval_time: 30m
        exp_alerts: []

  - name: TollgateUsageMismatch fires
    interval: 1m
    input_series:
      - {series: 'gateway_usage_mismatch_total', values: 0x25 1x4}
    alert_rule_test:
      - alertname: TollgateUsageMismatch
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The runtime and the relay counted different tokens for a run."}
  - name: TollgateUsageMismatch stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_usage_mismatch_total', values: 1x30}
    alert_rule_test:
      - alertname: TollgateUsageMismatch
        eval_time: 30m
        exp_alerts: []

  - name: TollgateUsageUnreported fires
    interval: 1m
    input_series:
      - {series: 'gateway_unreported_calls_total', values: 0+5x30}
      - {series: 'gateway_model_call_duration_seconds_count{model="m"}', values: 0+10x30}
    alert_rule_test:
      - alertname: TollgateUsageUnreported
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over 20% of model calls are estimated, because no usage was reported."}
  - name: TollgateUsageUnreported stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_unreported_calls_total', values: 0+1x30}
      - {series: 'gateway_model_call_duration_seconds_count{model="m"}', values: 0+10x30}
    alert_rule_test:
      - alertname: TollgateUsageUnreported
        eval_time: 30m
        exp_alerts: []

  - name: TollgateBudgetNearlySpent fires
    interval: 1m
    input_series:
      - {series: 'gateway_budget_used_ratio{tenant="t",budget="b"}', values: 0.8x30}
      - {series: 'gateway_budget_used_ratio{tenant="spent",budget="b"}', values: 1x30}
    alert_rule_test:
      - alertname: TollgateBudgetNearlySpent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {tenant: t, budget: b, severity: info}
            exp_annotations: {summary: "t has used 80% of b."}
  - name: TollgateBudgetNearlySpent stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_budget_used_ratio{tenant="t",budget="b"}', values: 0.79x30}
      - {series: 'gateway_budget_used_ratio{tenant="spent",budget="b"}', values: 1x30}
    alert_rule_test:
      - alertname: TollgateBudgetNearlySpent
        eval_time: 30m
        exp_alerts: []

  - name: TollgateBudgetSpent fires
    interval: 1m
    input_series:
      - {series: 'gateway_budget_used_ratio{tenant="t",budget="b"}', values: 1x30}
    alert_rule_test:
      - alertname: TollgateBudgetSpent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {tenant: t, budget: b, severity: warning}
            exp_annotations: {summary: "t has used all of b."}
  - name: TollgateBudgetSpent stays quiet
    interval: 1m
    input_series:
      - {series: 'gateway_budget_used_ratio{tenant="t",budget="b"}', values: 0.99x30}
    alert_rule_test:
      - alertname: TollgateBudgetSpent
        eval_time: 30m
        exp_alerts: []
