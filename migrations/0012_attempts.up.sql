-- A run that has started and has no replica waits for its next attempt, which any replica may begin from wake_at on.
ALTER TABLE runs
    -- With replica_id, the fence. It is 0 for a run that an earlier release started.
    ADD attempts    integer NOT NULL DEFAULT 0,
    -- Attempts in a row that were lost without making progress.
    ADD stalls      integer NOT NULL DEFAULT 0,
    ADD released_at timestamptz,
    ADD wake_at     timestamptz,
    -- This does not count against the run's time limit.
    ADD parked_for  interval NOT NULL DEFAULT '0';
CREATE INDEX runs_released ON runs (wake_at) WHERE wake_at IS NOT NULL;

ALTER TABLE sessions
    -- How far the active run had come at its last checkpoint, and whether its current attempt has got further.
    ADD progress   bytea,
    ADD progressed boolean NOT NULL DEFAULT false;

ALTER TABLE questions
    ADD tool_use_id text NOT NULL DEFAULT '',
    ADD expires_at  timestamptz NOT NULL DEFAULT now();

-- Like abandon_run, but the run's later attempts may take holds. A repeat must not estimate their calls.
CREATE FUNCTION abandon_attempt(p_run text, p_attempt integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    estimated integer := 0;
BEGIN
    PERFORM pg_advisory_xact_lock(run_lock(p_run));
    INSERT INTO hold_fences VALUES (p_run || '#' || p_attempt) ON CONFLICT DO NOTHING;
    IF FOUND AND NOT EXISTS (SELECT FROM hold_fences WHERE id = p_run) THEN
        estimated := abandon_run(p_run);
        DELETE FROM hold_fences WHERE id = p_run;
    END IF;
    RETURN estimated;
END $$;

-- Makes take_hold, later in the same transaction, refuse the call of an abandoned attempt.
CREATE FUNCTION fence_call_of_lost_attempt(p_call text, p_run text, p_attempt integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(run_lock(p_run));
    INSERT INTO hold_fences SELECT p_call FROM hold_fences WHERE id = p_run || '#' || p_attempt ON CONFLICT DO NOTHING;
END $$;
