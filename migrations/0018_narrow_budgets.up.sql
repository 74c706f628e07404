-- In the order in which holds and settlements lock them, so that this cannot deadlock with a replica that is still serving.
LOCK calls, ledger, budgets, holds;

-- A budget with a subject counts one user, key or model.
ALTER TABLE budgets
    ADD subject text NOT NULL DEFAULT '',
    ADD set_by  text NOT NULL DEFAULT 'operator' CHECK (set_by IN ('operator', 'owner')),
    DROP CONSTRAINT budgets_scope_check,
    ADD CHECK (scope = 'user' OR scope = 'tenant' AND subject = '' OR scope IN ('key', 'model') AND subject <> '');

ALTER TABLE holds ADD key_id text NOT NULL DEFAULT '', ADD model text NOT NULL DEFAULT '';
UPDATE holds SET key_id = c.key_id, model = c.model FROM calls c WHERE c.id = call_id;

-- What user_id holds in spend and budget_crossings. Some providers take a model's name in any letter case.
CREATE FUNCTION counter_name(scope text, user_id text, key_id text, model text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN CASE scope WHEN 'user' THEN user_id WHEN 'key' THEN key_id WHEN 'model' THEN lower(model) ELSE '' END;

-- The new counters start from all that has been spent. Only what strict budgets count for an estimate is not in the daily sums.
INSERT INTO spend
SELECT tenant_id, scope, period, window_start(period, day), counter_name(scope, '', key_id, model), sum(tokens), sum(strict_tokens), sum(credits)
FROM (SELECT tenant_id, day, key_id, model,
             coalesce(sum(input_tokens), 0) + coalesce(sum(output_tokens), 0) + coalesce(sum(estimated_tokens), 0) AS tokens,
             coalesce(sum(input_tokens), 0) + coalesce(sum(output_tokens), 0) AS strict_tokens,
             coalesce(sum(credits), 0) + coalesce(sum(estimated_credits), 0) AS credits
      FROM daily_usage GROUP BY 1, 2, 3, 4
      UNION ALL
      SELECT tenant_id, utc_day(counted_at), key_id, model, 0, worst_case_tokens, 0 FROM ledger WHERE worst_case_tokens IS NOT NULL) days,
     unnest(ARRAY['key', 'model']) scope, unnest(ARRAY['day', 'week', 'month', 'total']) period
GROUP BY 1, 2, 3, 4, 5;

-- Has a row if a budget applies to the counter of that name. A person's own budget replaces those for each user that have
-- its unit and period and were set by the same side, so an owner can never lift the operator's. It returns a set so that it is inlined.
CREATE FUNCTION binding(b budgets, counter text) RETURNS SETOF boolean LANGUAGE sql STABLE AS $$
    SELECT true WHERE CASE
        WHEN b.subject <> '' THEN counter = counter_name(b.scope, b.subject, b.subject, b.subject)
        ELSE counter = '' OR NOT EXISTS (
            SELECT FROM budgets own
            WHERE (own.tenant_id, own.scope, own.subject, own.unit, own.period, own.set_by) = (b.tenant_id, 'user', counter, b.unit, b.period, b.set_by)) END
$$;

-- What each counter that a budget applies to has spent, in the window of that day.
CREATE FUNCTION watched_spend(b budgets, p_day date) RETURNS TABLE (counter spend, spent bigint) LANGUAGE sql STABLE AS $$
    SELECT s, spent_against(b, s) FROM spend s, binding(b, s.user_id)
    WHERE (s.tenant_id, s.scope, s.period, s.starts_on) = (b.tenant_id, b.scope, b.period, window_start(b.period, p_day))
$$;

-- One counter's standing against a budget. Spent and held come from one snapshot,
-- so a call that settles meanwhile is in exactly one of them and settling needs no admission lock.
CREATE FUNCTION counter_standing(b budgets, counter text, p_day date)
RETURNS TABLE (spent bigint, held bigint, holds_unknown_credits boolean, resets_at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT spent_against(b, s) FROM spend s
                     WHERE (s.tenant_id, s.scope, s.period, s.starts_on, s.user_id) = (b.tenant_id, b.scope, b.period, window_start(b.period, p_day), counter)), 0),
           open.held, open.unknown_credits,
           (window_start(b.period, p_day) + ('1 ' || nullif(b.period, 'total'))::interval) AT TIME ZONE 'UTC'
    FROM (SELECT coalesce(sum(CASE b.unit WHEN 'tokens' THEN h.tokens ELSE h.credits END), 0)::bigint AS held,
                 coalesce(bool_or(h.credits IS NULL), false) AS unknown_credits
          FROM holds h
          WHERE h.tenant_id = b.tenant_id AND counter_name(b.scope, h.user_id, h.key_id, h.model) = counter
            AND window_start(b.period, h.day) = window_start(b.period, p_day)) open
$$;

-- The budgets that apply to a call. A replica of an earlier release passes no key or model.
DROP FUNCTION budget_standing;
CREATE FUNCTION budget_standing(p_tenant text, p_user text, p_day date, p_key text DEFAULT '', p_model text DEFAULT '')
RETURNS TABLE (name text, unit text, period text, scope text, is_strict boolean, allowance bigint,
               spent bigint, held bigint, holds_unknown_credits boolean, resets_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT b.name, b.unit, b.period, b.scope, b.is_strict, b.allowance, standing.*
    FROM budgets b, binding(b, counter_name(b.scope, p_user, p_key, p_model)), counter_standing(b, counter_name(b.scope, p_user, p_key, p_model), p_day) standing
    WHERE b.tenant_id = p_tenant
$$;

CREATE OR REPLACE FUNCTION record_crossings(s spend) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO budget_crossings (tenant_id, budget, unit, period, scope, starts_on, user_id, percent, allowance, spent)
    SELECT b.tenant_id, b.name, b.unit, b.period, b.scope, s.starts_on, s.user_id, percent, b.allowance, spent_against(b, s)
    FROM budgets b, binding(b, s.user_id), (VALUES (80), (100)) thresholds (percent)
    WHERE (b.tenant_id, b.scope, b.period) = (s.tenant_id, s.scope, s.period) AND has_reached(percent, spent_against(b, s), b.allowance)
    ORDER BY b.name, percent
    ON CONFLICT DO NOTHING;
END $$;

CREATE OR REPLACE FUNCTION count_entries() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    counters spend[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(counters_lock(tenant_id)) FROM (SELECT DISTINCT tenant_id FROM entries) tenants;
    -- Sorted, so that concurrent writers lock rows in one order.
    WITH changed AS (
    INSERT INTO spend AS s
    SELECT tenant_id, scope, period, window_start(period, utc_day(counted_at)), counter_name(scope, user_id, key_id, model),
           sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(estimated_tokens, 0)),
           sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(worst_case_tokens, 0)),
           sum(coalesce(credits, 0) + coalesce(estimated_credits, 0))
    FROM entries, (VALUES ('tenant'), ('user'), ('key'), ('model')) scopes (scope),
         (VALUES ('day'), ('week'), ('month'), ('total')) periods (period)
    GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
    ON CONFLICT ON CONSTRAINT spend_pkey DO UPDATE SET
        tokens = s.tokens + excluded.tokens,
        strict_tokens = s.strict_tokens + excluded.strict_tokens,
        credits = s.credits + excluded.credits
    RETURNING s AS counter)
    SELECT array_agg(counter) INTO counters FROM changed
    WHERE EXISTS (SELECT FROM budgets b
                  WHERE (b.tenant_id, b.scope, b.period) = ((counter).tenant_id, (counter).scope, (counter).period)
                    AND has_reached(80, spent_against(b, counter), b.allowance));
    PERFORM record_crossings(c) FROM unnest(counters) c;

    INSERT INTO daily_usage AS d
    SELECT tenant_id, utc_day(counted_at), user_id, key_id, agent, model, sum(calls),
           sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(reasoning_tokens),
           sum(credits), sum(premium_requests), sum(unreported_calls), sum(estimated_tokens), sum(estimated_credits)
    FROM entries GROUP BY 1, 2, 3, 4, 5, 6
    ON CONFLICT ON CONSTRAINT daily_usage_pkey DO UPDATE SET
        calls = d.calls + excluded.calls,
        input_tokens = sum_known(d.input_tokens, excluded.input_tokens),
        output_tokens = sum_known(d.output_tokens, excluded.output_tokens),
        cache_read_tokens = sum_known(d.cache_read_tokens, excluded.cache_read_tokens),
        cache_write_tokens = sum_known(d.cache_write_tokens, excluded.cache_write_tokens),
        reasoning_tokens = sum_known(d.reasoning_tokens, excluded.reasoning_tokens),
        credits = sum_known(d.credits, excluded.credits),
        premium_requests = sum_known(d.premium_requests, excluded.premium_requests),
        unreported_calls = d.unreported_calls + excluded.unreported_calls,
        estimated_tokens = sum_known(d.estimated_tokens, excluded.estimated_tokens),
        estimated_credits = sum_known(d.estimated_credits, excluded.estimated_credits);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION take_hold(
    p_call text, p_tenant text, p_user text, p_key text, p_run text, p_session text, p_agent text, p_model text,
    p_now timestamptz, p_input_bound bigint, p_request_estimate bigint, p_cap bigint, p_min_cap bigint, p_lease interval,
    p_run_tokens bigint, p_run_credits bigint,
    OUT verdict text, OUT granted_cap bigint, OUT credit_hold bigint,
    OUT budget text, OUT budget_resets_at timestamptz, OUT budget_has_room boolean, OUT queue text, OUT place bigint)
LANGUAGE plpgsql AS $$
DECLARE
    b record;
    blockers text[] := '{}';
    per_user boolean := false;
    per_run boolean := false;
    needed bigint;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(run_lock(p_run));
    PERFORM pg_advisory_xact_lock_shared(budgets_lock(p_tenant));
    IF EXISTS (SELECT FROM hold_fences WHERE id IN (p_run, p_call)) THEN
        verdict := 'fenced';
        RETURN;
    END IF;
    SELECT 'admitted', output_cap, hold_credits INTO verdict, granted_cap, credit_hold FROM calls WHERE id = p_call;
    IF FOUND THEN
        RETURN;
    END IF;

    -- Without a budget or a limit there is nothing to decide, so such calls do not queue for the lock.
    IF coalesce(p_run_tokens, p_run_credits) IS NOT NULL OR EXISTS (SELECT FROM budgets WHERE tenant_id = p_tenant) THEN
        PERFORM pg_advisory_xact_lock(admission_lock(p_tenant));
        DELETE FROM hold_waiters WHERE call_id IN (
            SELECT call_id FROM hold_waiters WHERE tenant_id = p_tenant AND expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED);
        SELECT ticket INTO place FROM hold_waiters WHERE call_id = p_call;
    END IF;
    SELECT CASE WHEN credits[1] IS NULL THEN 0 ELSE (SELECT max(c) FROM unnest(credits) c) END INTO credit_hold
    FROM recent_credits WHERE tenant_id = p_tenant AND model = p_model;

    FOR b IN SELECT * FROM budget_standing(p_tenant, p_user, utc_day(p_now), p_key, p_model)
             UNION ALL SELECT * FROM limit_standing(p_tenant, p_run, p_run_tokens, p_run_credits)
             ORDER BY resets_at DESC NULLS FIRST, name
    LOOP
        needed := CASE WHEN b.is_strict THEN p_input_bound + least(p_cap, p_min_cap) ELSE 1 END;
        IF b.spent + needed > b.allowance THEN
            DELETE FROM hold_waiters WHERE call_id = p_call;
            SELECT 'exhausted', b.name, b.resets_at, b.spent < b.allowance INTO verdict, budget, budget_resets_at, budget_has_room;
            RETURN;
        END IF;
        IF b.spent + b.held + needed > b.allowance
            OR (b.unit = 'credits' AND credit_hold IS NULL AND b.holds_unknown_credits)
            OR EXISTS (SELECT FROM hold_waiters w
                       WHERE w.tenant_id = p_tenant AND (place IS NULL OR w.ticket < place)
                         AND b.name = ANY (w.blocked_by)
                         AND CASE b.scope WHEN 'user' THEN w.user_id = p_user WHEN 'run' THEN w.run_id = p_run ELSE true END)
        THEN
            blockers := blockers || b.name;
            per_user := per_user OR b.scope = 'user';
            per_run := per_run OR b.scope = 'run';
        ELSIF b.unit = 'tokens' THEN
            granted_cap := least(granted_cap, p_cap, CASE WHEN b.is_strict THEN b.allowance - b.spent - b.held - p_input_bound END);
        END IF;
    END LOOP;

    IF blockers <> '{}' THEN
        INSERT INTO hold_waiters AS w (call_id, tenant_id, user_id, run_id, blocked_by, expires_at)
        VALUES (p_call, p_tenant, p_user, p_run, blockers, clock_timestamp() + p_lease)
        ON CONFLICT (call_id) DO UPDATE SET blocked_by = excluded.blocked_by, expires_at = excluded.expires_at
        RETURNING w.ticket INTO place;
        verdict := 'wait';
        queue := blockers::text || CASE WHEN per_run THEN p_run WHEN per_user THEN p_user ELSE '' END;
        -- Nothing that must survive a crash was written.
        SET LOCAL synchronous_commit = off;
        RETURN;
    END IF;

    DELETE FROM hold_waiters WHERE call_id = p_call;
    INSERT INTO calls VALUES (p_call, p_tenant, p_user, p_key, p_run, p_session, p_agent, p_model, p_now,
                              p_input_bound + coalesce(granted_cap, p_cap), credit_hold, granted_cap, p_request_estimate,
                              'held', false, p_run_tokens, p_run_credits);
    INSERT INTO holds VALUES (p_call, p_tenant, p_user, p_run, utc_day(p_now), p_input_bound + coalesce(granted_cap, p_cap), credit_hold, p_key, p_model);
    verdict := 'admitted';
END $$;

CREATE OR REPLACE FUNCTION warn_run(p_call text, p_creditless boolean) RETURNS SETOF run_warnings LANGUAGE plpgsql AS $$
DECLARE
    c calls;
BEGIN
    SELECT * INTO c FROM calls WHERE id = p_call AND state <> 'released';
    WITH standing AS (
        SELECT * FROM budget_standing(c.tenant_id, c.user_id, utc_day(c.held_at), c.key_id, c.model)
        UNION ALL SELECT * FROM limit_standing(c.tenant_id, c.run_id, c.run_tokens, c.run_credits))
    INSERT INTO run_warnings
    SELECT c.run_id, name, p_call, name, unit, allowance, spent FROM standing WHERE has_reached(80, spent, allowance)
    UNION ALL
    (SELECT c.run_id, '', p_call, name, unit, allowance, spent FROM standing WHERE p_creditless AND unit = 'credits' ORDER BY name LIMIT 1)
    ORDER BY 2
    ON CONFLICT DO NOTHING;
    RETURN QUERY SELECT * FROM run_warnings WHERE run_id = c.run_id AND call_id = p_call ORDER BY subject;
END $$;

CREATE OR REPLACE VIEW report_budgets AS
SELECT b.tenant_id AS tenant, b.name AS budget, b.unit, b.period, b.scope, b.is_strict,
       b.allowance * scale AS allowance,
       spent * scale AS spent,
       CASE b.allowance WHEN 0 THEN 1 ELSE spent::numeric / b.allowance END AS used_ratio,
       CASE WHEN b.period <> 'total'
            THEN (window_start(b.period, utc_day(now())) + ('1 ' || b.period)::interval) AT TIME ZONE 'UTC' END AS resets_at
FROM budgets b,
     LATERAL (SELECT CASE b.unit WHEN 'credits' THEN 1e-9 ELSE 1 END AS scale) units,
     -- This repeats watched_spend, since a function would read the tables with the rights of whoever queries the view.
     LATERAL (SELECT coalesce(max(spent_against(b, s)), 0) AS spent FROM spend s
              WHERE (s.tenant_id, s.scope, s.period, s.starts_on) = (b.tenant_id, b.scope, b.period, window_start(b.period, utc_day(now())))
                AND CASE WHEN b.subject <> '' THEN s.user_id = counter_name(b.scope, b.subject, b.subject, b.subject)
                         ELSE s.user_id = '' OR NOT EXISTS (
                             SELECT FROM budgets own
                             WHERE (own.tenant_id, own.scope, own.subject, own.unit, own.period, own.set_by) = (b.tenant_id, 'user', s.user_id, b.unit, b.period, b.set_by)) END) standing;
