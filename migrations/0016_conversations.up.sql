ALTER TABLE runs
    -- It is queued behind its session's active run, and gets the session when that has finished.
    ADD follows boolean NOT NULL DEFAULT false,
    -- The run that its prompt is to join. It finishes when the prompt has, or else becomes a run of its own.
    ADD steers  text,
    -- It was sent to steer, but needs a run of its own. Later steering messages join it, so that they do not overtake it.
    ADD leads   boolean NOT NULL DEFAULT false,
    -- The start of the prompt, for searches and titles.
    ADD prompt  text NOT NULL DEFAULT '';
CREATE INDEX runs_following ON runs (session_id, id) WHERE follows AND status <> 'finished';

-- Postgres cannot read JSON that has a NUL or broken UTF-8. Such a run is only left out of searches.
CREATE FUNCTION prompt_of_request(request bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(left(convert_from(request, 'UTF8')::json ->> 'prompt', 1000), '');
EXCEPTION WHEN data_exception THEN
    RETURN '';
END $$;
UPDATE runs SET prompt = prompt_of_request(request);
DROP FUNCTION prompt_of_request;

ALTER TABLE sessions ADD title text NOT NULL DEFAULT '', ADD metadata bytea;
CREATE INDEX sessions_by_activity ON sessions (tenant_id, updated_at, id);

ALTER TABLE questions DROP CONSTRAINT questions_kind_check, ADD CHECK (kind IN ('approval', 'tool_use', 'question'));
