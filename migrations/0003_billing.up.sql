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
    abandoned    boolean NOT NULL DEFAULT false,
    -- The limits of its run.
    run_tokens   bigint,
    run_credits  bigint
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
    note               text,
    -- An adjustment's Idempotency-Key, and a hash of the request that came with it.
    idempotency_key    text,
    request_hash       bytea
);
CREATE UNIQUE INDEX ON ledger (tenant_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX ON ledger (tenant_id, counted_at, id);
CREATE INDEX ON ledger (counted_at, id);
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

-- One row for each time a budget's spend first stood at 80% or 100% of its limit in a window.
CREATE TABLE budget_crossings (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id  text NOT NULL,
    budget     text NOT NULL,
    unit       text NOT NULL,
    period     text NOT NULL,
    scope      text NOT NULL,
    starts_on  date NOT NULL,
    user_id    text NOT NULL,
    percent    integer NOT NULL,
    allowance  bigint NOT NULL,
    spent      bigint NOT NULL,
    crossed_at timestamptz NOT NULL DEFAULT now(),
    -- For a reader to set, in the transaction that acts on the row. Ids do not commit in order, so they are no cursor.
    handled    boolean NOT NULL DEFAULT false,
    UNIQUE (tenant_id, budget, unit, period, scope, starts_on, user_id, percent)
);
CREATE INDEX ON budget_crossings (id) WHERE NOT handled;

-- What each run has been warned of, and after which call. The subject is a budget's name, or '' for missing credits.
CREATE TABLE run_warnings (
    run_id    text NOT NULL,
    subject   text NOT NULL,
    call_id   text NOT NULL,
    budget    text NOT NULL,
    unit      text NOT NULL,
    allowance bigint NOT NULL,
    spent     bigint NOT NULL,
    PRIMARY KEY (run_id, subject)
);

-- Advisory locks, always taken in this order.
CREATE FUNCTION run_lock(run_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(run_id, 1);
CREATE FUNCTION budgets_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 2);
CREATE FUNCTION admission_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 3);
CREATE FUNCTION rebuild_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 4);
CREATE FUNCTION counters_lock(tenant_id text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 5);

CREATE FUNCTION utc_day(moment timestamptz) RETURNS date LANGUAGE sql IMMUTABLE
    RETURN (moment AT TIME ZONE 'UTC')::date;

CREATE FUNCTION window_start(period text, day date) RETURNS date LANGUAGE sql IMMUTABLE
    RETURN CASE period WHEN 'total' THEN '-infinity' ELSE date_trunc(period, day::timestamp)::date END;

CREATE FUNCTION sum_known(a numeric, b numeric) RETURNS numeric LANGUAGE sql IMMUTABLE
    RETURN coalesce(a + b, a, b);

CREATE FUNCTION spent_against(b budgets, s spend) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN coalesce(CASE WHEN b.unit = 'credits' THEN s.credits WHEN b.is_strict THEN s.strict_tokens ELSE s.tokens END, 0);

CREATE FUNCTION has_reached(percent integer, spent bigint, allowance bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN spent::numeric * 100 >= allowance::numeric * percent;

-- Records the thresholds that a counter stands at, for the budgets that watch it.
CREATE FUNCTION record_crossings(s spend) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO budget_crossings (tenant_id, budget, unit, period, scope, starts_on, user_id, percent, allowance, spent)
    SELECT b.tenant_id, b.name, b.unit, b.period, b.scope, s.starts_on, s.user_id, percent, b.allowance, spent_against(b, s)
    FROM budgets b, (VALUES (80), (100)) thresholds (percent)
    WHERE (b.tenant_id, b.scope, b.period) = (s.tenant_id, s.scope, s.period) AND has_reached(percent, spent_against(b, s), b.allowance)
    ORDER BY b.name, percent
    ON CONFLICT DO NOTHING;
END $$;

-- Counters follow the ledger in its own transaction, whoever writes to it.
CREATE FUNCTION count_entries() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    counters spend[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(counters_lock(tenant_id)) FROM (SELECT DISTINCT tenant_id FROM entries) tenants;
    -- Sorted, so that concurrent writers lock rows in one order.
    WITH changed AS (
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
CREATE TRIGGER counted AFTER INSERT ON ledger REFERENCING NEW TABLE AS entries
    FOR EACH STATEMENT EXECUTE FUNCTION count_entries();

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

-- A run's own limits, in the shape of budget_standing. A NULL limit does not apply.
CREATE FUNCTION limit_standing(p_tenant text, p_run text, p_tokens bigint, p_credits bigint)
RETURNS TABLE (name text, unit text, period text, scope text, is_strict boolean, allowance bigint,
               spent bigint, held bigint, holds_unknown_credits boolean, resets_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT 'limits.' || l.unit, l.unit, 'total', 'run', false, l.allowance,
           (SELECT coalesce(sum(CASE l.unit
                WHEN 'tokens' THEN coalesce(input_tokens, 0) + coalesce(output_tokens, 0) + coalesce(estimated_tokens, 0)
                ELSE coalesce(credits, 0) + coalesce(estimated_credits, 0) END), 0)::bigint
            FROM ledger WHERE run_id = p_run),
           open.held, open.unknown_credits, NULL::timestamptz
    FROM (VALUES ('tokens', p_tokens), ('credits', p_credits)) l (unit, allowance), LATERAL (
        SELECT coalesce(sum(CASE l.unit WHEN 'tokens' THEN h.tokens ELSE h.credits END), 0)::bigint AS held,
               coalesce(bool_or(h.credits IS NULL), false) AS unknown_credits
        FROM holds h WHERE h.tenant_id = p_tenant AND h.run_id = p_run) open
    WHERE l.allowance IS NOT NULL
$$;

-- Decides one call against all of its budgets. The verdict is admitted, wait, exhausted or fenced.
-- Asking again for an admitted call gives the same answer.
CREATE FUNCTION take_hold(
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

    FOR b IN SELECT * FROM budget_standing(p_tenant, p_user, utc_day(p_now))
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
    INSERT INTO holds VALUES (p_call, p_tenant, p_user, p_run, utc_day(p_now), p_input_bound + coalesce(granted_cap, p_cap), credit_hold);
    verdict := 'admitted';
END $$;

-- Ends a call's hold and charges it, reversing an estimate that this replaces. A repeat is not applied.
CREATE FUNCTION settle_call(
    p_call text, p_state text, p_completed boolean DEFAULT false,
    p_input bigint DEFAULT NULL, p_output bigint DEFAULT NULL, p_cache_read bigint DEFAULT NULL,
    p_cache_write bigint DEFAULT NULL, p_reasoning bigint DEFAULT NULL, p_credits bigint DEFAULT NULL,
    p_premium numeric DEFAULT NULL, p_estimated_tokens bigint DEFAULT NULL, p_estimated_credits bigint DEFAULT NULL,
    OUT applied boolean)
LANGUAGE plpgsql AS $$
DECLARE
    c calls;
BEGIN
    SELECT * INTO c FROM calls WHERE id = p_call FOR UPDATE;
    applied := FOUND AND (c.state = 'held' OR c.abandoned OR (c.state = 'estimated' AND p_state = 'reported'));
    IF NOT applied THEN
        RETURN;
    END IF;
    UPDATE calls SET state = p_state, abandoned = false WHERE id = p_call;
    DELETE FROM holds WHERE call_id = p_call;

    IF c.state = 'estimated' THEN
        INSERT INTO ledger (kind, tenant_id, user_id, key_id, agent, model, run_id, call_id, counted_at, calls,
                            credits, premium_requests, unreported_calls, estimated_tokens, estimated_credits, worst_case_tokens)
        -- What is left of the estimate: an adjustment may have cancelled some of it already.
        SELECT 'reversal', c.tenant_id, c.user_id, c.key_id, c.agent, c.model, c.run_id, p_call, c.held_at, -1,
               -sum(credits) FILTER (WHERE kind <> 'adjustment'), -sum(premium_requests), -1,
               -sum(estimated_tokens), -sum(estimated_credits), -sum(worst_case_tokens)
        FROM ledger WHERE run_id = c.run_id AND call_id = p_call;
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
        ON CONFLICT (tenant_id, model) DO UPDATE SET credits = p_credits || r.credits[1:19], last_used = excluded.last_used;
    END IF;
END $$;

-- Returns what a settled call's run has not been warned of before. Asking again for that call gives the same answer.
CREATE FUNCTION warn_run(p_call text, p_creditless boolean) RETURNS SETOF run_warnings LANGUAGE plpgsql AS $$
DECLARE
    c calls;
BEGIN
    SELECT * INTO c FROM calls WHERE id = p_call AND state <> 'released';
    WITH standing AS (
        SELECT * FROM budget_standing(c.tenant_id, c.user_id, utc_day(c.held_at))
        UNION ALL SELECT * FROM limit_standing(c.tenant_id, c.run_id, c.run_tokens, c.run_credits))
    INSERT INTO run_warnings
    SELECT c.run_id, name, p_call, name, unit, allowance, spent FROM standing WHERE has_reached(80, spent, allowance)
    UNION ALL
    (SELECT c.run_id, '', p_call, name, unit, allowance, spent FROM standing WHERE p_creditless AND unit = 'credits' ORDER BY name LIMIT 1)
    ORDER BY 2
    ON CONFLICT DO NOTHING;
    RETURN QUERY SELECT * FROM run_warnings WHERE run_id = c.run_id AND call_id = p_call ORDER BY subject;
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

-- Appends an adjustment. The verdict is done, key_reused, no_tenant, no_call, call_open, or the
-- name of a figure of the call that would fall below 0.
CREATE FUNCTION adjust_usage(
    p_tenant text, p_key text, p_hash bytea, p_call text, p_user text, p_model text, p_at timestamptz, p_note text,
    p_input bigint, p_output bigint, p_credits bigint, p_estimated_tokens bigint, p_estimated_credits bigint,
    OUT verdict text, OUT entry bigint)
LANGUAGE plpgsql AS $$
DECLARE
    c calls;
    worst_case bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM tenants WHERE id = p_tenant) THEN
        verdict := 'no_tenant';
        RETURN;
    END IF;
    IF p_key IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(p_tenant || ' ' || p_key, 6));
        SELECT CASE request_hash WHEN p_hash THEN 'done' ELSE 'key_reused' END, id INTO verdict, entry
        FROM ledger WHERE tenant_id = p_tenant AND idempotency_key = p_key;
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    IF p_call IS NOT NULL THEN
        SELECT * INTO c FROM calls WHERE id = p_call AND tenant_id = p_tenant FOR UPDATE;
        SELECT CASE WHEN c.id IS NULL THEN 'no_call'
                    WHEN c.state = 'held' THEN 'call_open'
                    WHEN p_input < 0 AND coalesce(sum(input_tokens), 0) + p_input < 0 THEN 'input_tokens'
                    WHEN p_output < 0 AND coalesce(sum(output_tokens), 0) + p_output < 0 THEN 'output_tokens'
                    WHEN p_credits < 0 AND coalesce(sum(credits), 0) + p_credits < 0 THEN 'credits'
                    WHEN coalesce(sum(estimated_tokens), 0) + p_estimated_tokens < 0 THEN 'estimated_tokens'
                    WHEN coalesce(sum(estimated_credits), 0) + p_estimated_credits < 0 THEN 'estimated_credits' END,
               -- Cancelling the whole estimate also frees the whole hold that strict budgets counted for it.
               CASE WHEN sum(estimated_tokens) + p_estimated_tokens = 0 THEN -sum(worst_case_tokens) ELSE p_estimated_tokens END
        INTO verdict, worst_case FROM ledger WHERE run_id = c.run_id AND call_id = p_call;
        IF verdict IS NOT NULL THEN
            RETURN;
        END IF;
    ELSE
        -- Spend below zero would be room in every budget, so a slip of the keyboard could switch them off.
        PERFORM pg_advisory_xact_lock(admission_lock(p_tenant));
        SELECT CASE WHEN coalesce(sum(tokens), 0) + coalesce(p_input, 0) + coalesce(p_output, 0) < 0 AND least(p_input, p_output) < 0
                      OR coalesce(sum(credits), 0) + p_credits < 0 AND p_credits < 0 THEN 'overdrawn' END
        INTO verdict FROM spend
        WHERE (tenant_id, scope, period, starts_on, user_id) =
              (p_tenant, CASE p_user WHEN '' THEN 'tenant' ELSE 'user' END, 'month', window_start('month', utc_day(p_at)), p_user);
        IF verdict IS NOT NULL THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO ledger (kind, tenant_id, user_id, key_id, agent, model, run_id, call_id, counted_at, input_tokens, output_tokens,
                        credits, estimated_tokens, estimated_credits, worst_case_tokens, note, idempotency_key, request_hash)
    VALUES ('adjustment', p_tenant, coalesce(c.user_id, p_user), coalesce(c.key_id, ''), coalesce(c.agent, ''), coalesce(c.model, p_model),
            c.run_id, p_call, coalesce(c.held_at, p_at), p_input, p_output,
            p_credits, p_estimated_tokens, p_estimated_credits, worst_case, p_note, p_key, p_hash)
    RETURNING 'done', id INTO verdict, entry;
END $$;
