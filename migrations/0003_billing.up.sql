-- Credits are integer nano-credits. NULL is "not reported", which is not 0.
-- Nothing here refers to runs or sessions: the ledger outlives them.

CREATE TABLE budgets (
    tenant_id text NOT NULL REFERENCES tenants,
    name      text NOT NULL,
    unit      text NOT NULL CHECK (unit IN ('tokens', 'credits')),
    period    text NOT NULL CHECK (period IN ('day', 'week', 'month', 'total')),
    scope     text NOT NULL CHECK (scope IN ('tenant', 'user')),
    is_strict boolean NOT NULL CHECK (unit = 'tokens' OR NOT is_strict),
    allowance bigint NOT NULL CHECK (allowance >= 0),
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE calls (
    id           text PRIMARY KEY,
    tenant_id    text NOT NULL,
    user_id      text NOT NULL,
    key_id       text NOT NULL,
    run_id       text NOT NULL,
    session_id   text NOT NULL,
    agent        text NOT NULL,
    model        text NOT NULL,
    held_at      timestamptz NOT NULL,
    hold_tokens  bigint NOT NULL,
    hold_credits bigint,
    output_cap   bigint,
    -- What the call is estimated at if its process dies.
    request_estimate bigint NOT NULL,
    state        text NOT NULL DEFAULT 'held' CHECK (state IN ('held', 'reported', 'estimated', 'released')),
    -- Estimated by another process. The call's own settlement, if it comes, replaces that.
    abandoned    boolean NOT NULL DEFAULT false
);

-- The calls in state 'held'. Admission sums them, so they are kept apart from the ever-growing calls.
CREATE TABLE holds (
    call_id   text PRIMARY KEY,
    tenant_id text NOT NULL,
    user_id   text NOT NULL,
    run_id    text NOT NULL,
    day       date NOT NULL,
    tokens    bigint NOT NULL,
    credits   bigint
);
CREATE INDEX ON holds (tenant_id);

-- Calls that wait for holds to settle. Unlogged: a waiter that loses its row asks again.
CREATE UNLOGGED TABLE hold_waiters (
    call_id    text PRIMARY KEY,
    ticket     bigint GENERATED ALWAYS AS IDENTITY,
    tenant_id  text NOT NULL,
    user_id    text NOT NULL,
    run_id     text NOT NULL,
    blocked_by text[] NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON hold_waiters (tenant_id, ticket);

-- Ids of runs and calls that may take no further hold.
CREATE TABLE hold_fences (id text PRIMARY KEY);

-- What a tenant's latest completed calls on a model cost, newest first. NULL reported no credits.
CREATE TABLE recent_credits (
    tenant_id text NOT NULL,
    model     text NOT NULL,
    credits   bigint[] NOT NULL,
    last_used date NOT NULL,
    PRIMARY KEY (tenant_id, model)
);

CREATE TABLE ledger (
    id                 bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind               text NOT NULL CHECK (kind IN ('charge', 'reversal', 'adjustment')),
    tenant_id          text NOT NULL,
    user_id            text NOT NULL DEFAULT '',
    key_id             text NOT NULL DEFAULT '',
    agent              text NOT NULL DEFAULT '',
    model              text NOT NULL DEFAULT '',
    run_id             text,
    call_id            text,
    -- The moment whose windows the entry counts in: for a call, that of its hold.
    counted_at         timestamptz NOT NULL,
    recorded_at        timestamptz NOT NULL DEFAULT now(),
    calls              bigint NOT NULL DEFAULT 0,
    input_tokens       bigint,
    output_tokens      bigint,
    cache_read_tokens  bigint,
    cache_write_tokens bigint,
    reasoning_tokens   bigint,
    credits            bigint,
    premium_requests   numeric,
    unreported_calls   bigint NOT NULL DEFAULT 0,
    estimated_tokens   bigint,
    estimated_credits  bigint,
    -- An unreported call's whole hold, which strict budgets count in place of the estimate.
    worst_case_tokens  bigint,
    note               text
);
CREATE INDEX ON ledger (tenant_id, counted_at);
CREATE INDEX ON ledger (run_id);

CREATE FUNCTION refuse_ledger_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the ledger is append-only: correct it with an adjustment';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_ledger_change();

-- Spend in every window and scope, whether or not a budget watches it, so a new or edited budget needs no backfill.
CREATE TABLE spend (
    tenant_id     text NOT NULL,
    scope         text NOT NULL,
    period        text NOT NULL,
    starts_on     date NOT NULL,
    user_id       text NOT NULL,
    tokens        bigint NOT NULL,
    strict_tokens bigint NOT NULL,
    credits       bigint NOT NULL,
    PRIMARY KEY (tenant_id, scope, period, starts_on, user_id)
) WITH (fillfactor = 70);

-- The ledger summed by day, for reports.
CREATE TABLE daily_usage (
    tenant_id          text NOT NULL,
    day                date NOT NULL,
    user_id            text NOT NULL,
    key_id             text NOT NULL,
    agent              text NOT NULL,
    model              text NOT NULL,
    calls              bigint NOT NULL,
    input_tokens       bigint,
    output_tokens      bigint,
    cache_read_tokens  bigint,
    cache_write_tokens bigint,
    reasoning_tokens   bigint,
    credits            bigint,
    premium_requests   numeric,
    unreported_calls   bigint NOT NULL,
    estimated_tokens   bigint,
    estimated_credits  bigint,
    PRIMARY KEY (tenant_id, day, user_id, key_id, agent, model)
) WITH (fillfactor = 85);

CREATE FUNCTION utc_day(moment timestamptz) RETURNS date LANGUAGE sql IMMUTABLE
    RETURN (moment AT TIME ZONE 'UTC')::date;

CREATE FUNCTION window_start(period text, day date) RETURNS date LANGUAGE sql IMMUTABLE
    RETURN CASE period WHEN 'total' THEN '-infinity' ELSE date_trunc(period, day::timestamp)::date END;

CREATE FUNCTION sum_known(a numeric, b numeric) RETURNS numeric LANGUAGE sql IMMUTABLE
    RETURN coalesce(a + b, a, b);

-- Counters follow the ledger in its own transaction, whoever writes to it.
CREATE FUNCTION count_entries() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Sorted, so that concurrent writers lock rows in one order.
    INSERT INTO spend AS s
    SELECT tenant_id, scope, period, window_start(period, utc_day(counted_at)), CASE scope WHEN 'user' THEN user_id ELSE '' END,
           sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(estimated_tokens, 0)),
           sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(worst_case_tokens, 0)),
           sum(coalesce(credits, 0) + coalesce(estimated_credits, 0))
    FROM entries, (VALUES ('tenant'), ('user')) scopes (scope), (VALUES ('day'), ('week'), ('month'), ('total')) periods (period)
    GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
    ON CONFLICT ON CONSTRAINT spend_pkey DO UPDATE SET
        tokens = s.tokens + excluded.tokens,
        strict_tokens = s.strict_tokens + excluded.strict_tokens,
        credits = s.credits + excluded.credits;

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
CREATE TRIGGER counted AFTER INSERT ON ledger REFERENCING NEW TABLE AS entries
    FOR EACH STATEMENT EXECUTE FUNCTION count_entries();

CREATE FUNCTION spent_against(b budgets, s spend) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN coalesce(CASE WHEN b.unit = 'credits' THEN s.credits WHEN b.is_strict THEN s.strict_tokens ELSE s.tokens END, 0);

-- A tenant's budgets as they apply to one user on one day. Spent and held come from one snapshot,
-- so a call that settles meanwhile is in exactly one of them and settling needs no admission lock.
CREATE FUNCTION budget_standing(p_tenant text, p_user text, p_day date)
RETURNS TABLE (name text, unit text, period text, scope text, is_strict boolean, allowance bigint,
               spent bigint, held bigint, holds_unknown_credits boolean, resets_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT b.name, b.unit, b.period, b.scope, b.is_strict, b.allowance,
           coalesce((SELECT spent_against(b, s) FROM spend s
                     WHERE (s.tenant_id, s.scope, s.period, s.starts_on, s.user_id) =
                           (b.tenant_id, b.scope, b.period, window_start(b.period, p_day), CASE b.scope WHEN 'user' THEN p_user ELSE '' END)), 0),
           open.held, open.unknown_credits,
           (window_start(b.period, p_day) + ('1 ' || nullif(b.period, 'total'))::interval) AT TIME ZONE 'UTC'
    FROM budgets b, LATERAL (
        SELECT coalesce(sum(CASE b.unit WHEN 'tokens' THEN h.tokens ELSE h.credits END), 0)::bigint AS held,
               coalesce(bool_or(h.credits IS NULL), false) AS unknown_credits
        FROM holds h
        WHERE h.tenant_id = b.tenant_id AND (b.scope = 'tenant' OR h.user_id = p_user)
          AND window_start(b.period, h.day) = window_start(b.period, p_day)) open
    WHERE b.tenant_id = p_tenant
$$;

-- Advisory locks, always taken in this order.
CREATE FUNCTION run_lock(run_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(run_id, 1);
CREATE FUNCTION budgets_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 2);
CREATE FUNCTION admission_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 3);

-- Decides one call against all of its budgets. The verdict is admitted, wait, exhausted or fenced.
-- Asking again for an admitted call gives the same answer.
CREATE FUNCTION take_hold(
    p_call text, p_tenant text, p_user text, p_key text, p_run text, p_session text, p_agent text, p_model text,
    p_now timestamptz, p_input_bound bigint, p_request_estimate bigint, p_cap bigint, p_min_cap bigint, p_lease interval,
    OUT verdict text, OUT granted_cap bigint, OUT credit_hold bigint,
    OUT budget text, OUT budget_resets_at timestamptz, OUT budget_has_room boolean, OUT queue text, OUT place bigint)
LANGUAGE plpgsql AS $$
DECLARE
    b record;
    blockers text[] := '{}';
    per_user boolean := false;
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

    -- A tenant without budgets has nothing to decide, so its calls do not queue for the lock.
    IF EXISTS (SELECT FROM budgets WHERE tenant_id = p_tenant) THEN
        PERFORM pg_advisory_xact_lock(admission_lock(p_tenant));
        DELETE FROM hold_waiters WHERE call_id IN (
            SELECT call_id FROM hold_waiters WHERE tenant_id = p_tenant AND expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED);
        SELECT ticket INTO place FROM hold_waiters WHERE call_id = p_call;
    END IF;
    SELECT CASE WHEN credits[1] IS NULL THEN 0 ELSE (SELECT max(c) FROM unnest(credits) c) END INTO credit_hold
    FROM recent_credits WHERE tenant_id = p_tenant AND model = p_model;

    FOR b IN SELECT * FROM budget_standing(p_tenant, p_user, utc_day(p_now)) ORDER BY resets_at DESC NULLS FIRST, name LOOP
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
                         AND b.name = ANY (w.blocked_by) AND (b.scope = 'tenant' OR w.user_id = p_user))
        THEN
            blockers := blockers || b.name;
            per_user := per_user OR b.scope = 'user';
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
        queue := blockers::text || CASE WHEN per_user THEN p_user ELSE '' END;
        -- Nothing that must survive a crash was written.
        SET LOCAL synchronous_commit = off;
        RETURN;
    END IF;

    DELETE FROM hold_waiters WHERE call_id = p_call;
    INSERT INTO calls VALUES (p_call, p_tenant, p_user, p_key, p_run, p_session, p_agent, p_model, p_now,
                              p_input_bound + coalesce(granted_cap, p_cap), credit_hold, granted_cap, p_request_estimate);
    INSERT INTO holds VALUES (p_call, p_tenant, p_user, p_run, utc_day(p_now), p_input_bound + coalesce(granted_cap, p_cap), credit_hold);
    verdict := 'admitted';
END $$;

-- Ends a call's hold and charges it, reversing an estimate that this replaces. A repeat is not applied.
-- now_unenforced is true when this call shows that a credit budget has stopped covering its model.
CREATE FUNCTION settle_call(
    p_call text, p_state text, p_completed boolean DEFAULT false,
    p_input bigint DEFAULT NULL, p_output bigint DEFAULT NULL, p_cache_read bigint DEFAULT NULL,
    p_cache_write bigint DEFAULT NULL, p_reasoning bigint DEFAULT NULL, p_credits bigint DEFAULT NULL,
    p_premium numeric DEFAULT NULL, p_estimated_tokens bigint DEFAULT NULL, p_estimated_credits bigint DEFAULT NULL,
    OUT applied boolean, OUT now_unenforced boolean)
LANGUAGE plpgsql AS $$
DECLARE
    c calls;
    latest bigint[];
BEGIN
    SELECT * INTO c FROM calls WHERE id = p_call FOR UPDATE;
    applied := FOUND AND (c.state = 'held' OR c.abandoned OR (c.state = 'estimated' AND p_state = 'reported'));
    now_unenforced := false;
    IF NOT applied THEN
        RETURN;
    END IF;
    UPDATE calls SET state = p_state, abandoned = false WHERE id = p_call;
    DELETE FROM holds WHERE call_id = p_call;

    IF c.state = 'estimated' THEN
        INSERT INTO ledger (kind, tenant_id, user_id, key_id, agent, model, run_id, call_id, counted_at, calls,
                            credits, premium_requests, unreported_calls, estimated_tokens, estimated_credits, worst_case_tokens)
        SELECT 'reversal', tenant_id, user_id, key_id, agent, model, run_id, call_id, counted_at, -calls,
               -credits, -premium_requests, -unreported_calls, -estimated_tokens, -estimated_credits, -worst_case_tokens
        FROM (SELECT * FROM ledger WHERE run_id = c.run_id AND call_id = p_call AND kind = 'charge'
              OFFSET 0) charges -- OFFSET keeps the planner from walking the whole ledger backwards by id
        ORDER BY id DESC LIMIT 1;
    END IF;
    IF p_state = 'released' THEN
        RETURN;
    END IF;
    INSERT INTO ledger (kind, tenant_id, user_id, key_id, agent, model, run_id, call_id, counted_at, calls,
                        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, credits, premium_requests,
                        unreported_calls, estimated_tokens, estimated_credits, worst_case_tokens)
    VALUES ('charge', c.tenant_id, c.user_id, c.key_id, c.agent, c.model, c.run_id, p_call, c.held_at, 1,
            p_input, p_output, p_cache_read, p_cache_write, p_reasoning, p_credits, p_premium,
            (p_state = 'estimated')::int, p_estimated_tokens, p_estimated_credits, CASE p_state WHEN 'estimated' THEN c.hold_tokens END);

    IF p_completed OR p_credits IS NOT NULL THEN
        INSERT INTO recent_credits AS r VALUES (c.tenant_id, c.model, ARRAY[p_credits], utc_day(c.held_at))
        ON CONFLICT (tenant_id, model) DO UPDATE SET credits = p_credits || r.credits[1:19], last_used = excluded.last_used
        RETURNING r.credits INTO latest;
        now_unenforced := p_credits IS NULL AND (cardinality(latest) = 1 OR latest[2] IS NOT NULL)
            AND EXISTS (SELECT FROM budgets WHERE tenant_id = c.tenant_id AND unit = 'credits');
    END IF;
END $$;

-- Undoes a take_hold whose answer was lost, even one that has not reached the server yet.
CREATE FUNCTION void_hold(p_call text, p_run text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(run_lock(p_run));
    INSERT INTO hold_fences VALUES (p_call) ON CONFLICT DO NOTHING;
    DELETE FROM hold_waiters WHERE call_id = p_call;
    PERFORM settle_call(p_call, 'released');
END $$;

-- Fences a run whose process died, estimates its open calls, and returns how many there were.
CREATE FUNCTION abandon_run(p_run text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    open_calls calls[];
    c calls;
BEGIN
    PERFORM pg_advisory_xact_lock(run_lock(p_run));
    INSERT INTO hold_fences VALUES (p_run) ON CONFLICT DO NOTHING;
    DELETE FROM hold_waiters WHERE run_id = p_run;
    -- Every call is locked before any counter, or this would deadlock with a late settlement.
    open_calls := ARRAY(SELECT calls FROM calls
                        WHERE id = ANY (ARRAY(SELECT call_id FROM holds WHERE run_id = p_run)) AND state = 'held'
                        ORDER BY id FOR UPDATE);
    FOREACH c IN ARRAY open_calls LOOP
        PERFORM settle_call(c.id, 'estimated', p_estimated_tokens => c.request_estimate, p_estimated_credits => nullif(c.hold_credits, 0));
        UPDATE calls SET abandoned = true WHERE id = c.id;
    END LOOP;
    RETURN cardinality(open_calls);
END $$;
