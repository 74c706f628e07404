-- What dashboards may read. A view runs with its owner's rights, so its reader needs none on the tables.
-- Credits are whole credits here. NULL is "not reported", which is not 0. No view names an end user or a key.

CREATE VIEW report_tenants AS SELECT id AS tenant FROM tenants;

-- The ledger by UTC day, with its reversals and adjustments.
CREATE VIEW report_usage AS
SELECT tenant_id AS tenant, day, agent, model,
       sum(calls) AS calls,
       sum_known(sum(input_tokens), sum(output_tokens)) AS tokens,
       sum(input_tokens) AS input_tokens,
       sum(output_tokens) AS output_tokens,
       sum(cache_read_tokens) AS cache_read_tokens,
       sum(cache_write_tokens) AS cache_write_tokens,
       sum(reasoning_tokens) AS reasoning_tokens,
       sum(credits) * 1e-9 AS credits,
       sum(premium_requests) AS premium_requests,
       sum(unreported_calls) AS unreported_calls,
       sum(estimated_tokens) AS estimated_tokens,
       sum(estimated_credits) * 1e-9 AS estimated_credits
FROM daily_usage
GROUP BY tenant_id, day, agent, model;

-- Each budget in its current window, as admission counts it: with estimates, and by the highest user if it is per user.
CREATE VIEW report_budgets AS
SELECT b.tenant_id AS tenant, b.name AS budget, b.unit, b.period, b.scope, b.is_strict,
       b.allowance * scale AS allowance,
       spent * scale AS spent,
       CASE b.allowance WHEN 0 THEN 1 ELSE spent::numeric / b.allowance END AS used_ratio,
       CASE WHEN b.period <> 'total'
            THEN (window_start(b.period, utc_day(now())) + ('1 ' || b.period)::interval) AT TIME ZONE 'UTC' END AS resets_at
FROM budgets b,
     LATERAL (SELECT CASE b.unit WHEN 'credits' THEN 1e-9 ELSE 1 END AS scale) units,
     LATERAL (SELECT coalesce(max(spent_against(b, s)), 0) AS spent FROM spend s
              WHERE (s.tenant_id, s.scope, s.period, s.starts_on) =
                    (b.tenant_id, b.scope, b.period, window_start(b.period, utc_day(now())))) standing;
