-- Queries with a lower-case name are steps of the transitions, and only this package can call them.

-- name: lockName :exec
SELECT pg_advisory_xact_lock(hashtextextended(@name::text, 0));

-- name: countUnfinished :one
SELECT count(*) FROM runs WHERE tenant_id = $1 AND status <> 'finished';

-- name: takeRate :one
INSERT INTO run_rates AS r (tenant_id, full_at) VALUES (@tenant, clock_timestamp() + @spacing::interval)
ON CONFLICT (tenant_id) DO UPDATE SET full_at = greatest(r.full_at, clock_timestamp()) + @spacing::interval
RETURNING (full_at - clock_timestamp() - interval '1 minute')::interval AS wait;

-- name: countQueued :one
SELECT count(*) AS total, count(*) FILTER (WHERE tenant_id = $1) AS own FROM runs WHERE status = 'queued';

-- name: resumeOf :one
SELECT id FROM runs WHERE resumed_from = @run_id::text;

-- name: insertRun :exec
INSERT INTO runs (id, tenant_id, session_id, key_id, end_user, model, agent, access, request, request_hash, metadata, workflow,
                  idempotency_key, resumed_from, replica_id, status)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, nullif(@idempotency_key::text, ''), nullif(@resumed_from::text, ''),
        nullif(@replica::text, ''), CASE @replica::text WHEN '' THEN 'queued' ELSE 'running' END);

-- name: runWithKey :one
SELECT id, request_hash FROM runs WHERE tenant_id = $1 AND idempotency_key = @key::text;

-- name: AnyQueued :one
SELECT EXISTS (SELECT FROM runs WHERE status = 'queued' AND NOT cancel_requested);

-- name: claimNext :one
WITH busy AS MATERIALIZED (SELECT tenant_id, count(*) AS runs FROM runs WHERE status <> 'finished' AND status <> 'queued' GROUP BY 1)
UPDATE runs SET status = 'running', replica_id = @replica::text WHERE id = (
    SELECT r.id FROM runs r LEFT JOIN busy USING (tenant_id) WHERE r.status = 'queued' AND NOT r.cancel_requested
    ORDER BY coalesce(busy.runs, 0), r.id LIMIT 1 FOR UPDATE OF r SKIP LOCKED)
RETURNING id, session_id, tenant_id, end_user, created_at, key_id, request;

-- name: shareRun :one
SELECT id FROM runs WHERE id = $1 AND coalesce(replica_id, '') = @replica::text AND status <> 'finished' FOR SHARE;

-- name: setModel :execrows
UPDATE runs SET model = $2, agent = $3 WHERE id = $1 AND replica_id = @replica::text AND status <> 'finished';

-- name: finishRun :execrows
UPDATE runs SET status = 'finished', subtype = $2, text = $3, error = $4, duration_ms = $5, outcome = $6, finished_at = now()
WHERE id = $1 AND coalesce(replica_id, '') = @replica::text AND status <> 'finished';

-- name: RequestCancel :exec
-- RequestCancel marks one run of a tenant or, with no id, all. It locks them in order of id, as the event writer does.
WITH asked AS (
    UPDATE runs SET cancel_requested = true WHERE id = ANY (ARRAY(
        SELECT r.id FROM runs r WHERE r.tenant_id = $1 AND @run_id::text IN ('', r.id) AND r.status <> 'finished' ORDER BY r.id FOR NO KEY UPDATE))
    RETURNING id)
SELECT pg_notify('tollgate_cancel', id) FROM asked;

-- name: Watch :exec
-- Watch has the run's replica send a notification with each of its events.
UPDATE runs SET watched = true WHERE id = $1 AND NOT watched AND status <> 'finished';

-- name: ToStop :many
SELECT r.id, r.status = 'finished' AS finished FROM runs r JOIN tenants t ON t.id = r.tenant_id
WHERE r.id = ANY (@ids::text[]) AND (r.cancel_requested OR r.status = 'finished' OR t.suspended);

-- name: OverdueInQueue :many
SELECT id, session_id, tenant_id, end_user, ''::text AS replica, created_at FROM runs WHERE status = 'queued' AND (cancel_requested OR created_at < @before);

-- name: IsUnfinished :one
SELECT EXISTS (SELECT FROM runs WHERE id = $1 AND status <> 'finished');

-- name: runAccess :one
SELECT access FROM runs WHERE tenant_id = $1 AND id = $2 AND @end_user::text IN ('', end_user);

-- name: StoredRequest :one
SELECT request FROM runs WHERE id = $1;

-- name: ListRuns :many
SELECT * FROM (
    SELECT r.id, session_id, subtype, text, error, end_user, model, agent, access, metadata, created_at, finished_at, duration_ms, workflow, resumed_from, outcome,
           (CASE WHEN status = 'running' AND EXISTS (SELECT FROM questions WHERE run_id = r.id AND answer IS NULL) THEN 'waiting' ELSE status END)::text AS status
    FROM runs r
    WHERE r.tenant_id = $1 AND (sqlc.narg(id)::text IS NULL OR r.id = sqlc.narg(id)) AND (@before::text = '' OR r.id < @before)
      AND (@session_id::text = '' OR session_id = @session_id) AND (@end_user::text = '' OR end_user = @end_user)
      AND (@status::text IN ('', 'finished') OR status <> 'finished')
) listed WHERE @status::text IN ('', status) ORDER BY id DESC LIMIT @most::bigint;

-- name: Exchanges :many
SELECT id, request, text, subtype, created_at, finished_at FROM runs
WHERE session_id = $1 AND id > @after AND @end_user::text IN ('', end_user) ORDER BY id LIMIT @most::bigint;

-- name: deleteRuns :many
DELETE FROM runs WHERE session_id = $1 AND @end_user::text IN ('', end_user) RETURNING id;

-- name: expireRuns :many
WITH expired AS (
    UPDATE runs SET events_expired = true WHERE id = ANY (ARRAY(
        SELECT r.id FROM runs r WHERE r.status = 'finished' AND NOT r.events_expired AND r.finished_at < @before::timestamptz LIMIT @most::bigint FOR UPDATE SKIP LOCKED))
    RETURNING id
), answers AS (DELETE FROM questions WHERE run_id IN (SELECT id FROM expired))
SELECT id FROM expired;
