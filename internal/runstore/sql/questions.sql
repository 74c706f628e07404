-- name: insertQuestion :execrows
INSERT INTO questions (run_id, kind, id, seq) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: answerQuestion :execrows
WITH answered AS (
    UPDATE questions q SET answer = $4 WHERE q.run_id = $1 AND q.kind = $2 AND q.id = $3 AND q.answer IS NULL
        AND EXISTS (SELECT FROM runs r WHERE r.id = $1 AND r.status <> 'finished') RETURNING q.run_id)
SELECT pg_notify('tollgate_answer', run_id) FROM answered;

-- name: closeQuestion :one
INSERT INTO questions AS q (run_id, kind, id, answer) VALUES ($1, $2, $3, $4)
ON CONFLICT (run_id, kind, id) DO UPDATE SET answer = coalesce(q.answer, excluded.answer) RETURNING answer;

-- name: answerOf :one
SELECT answer FROM questions WHERE run_id = $1 AND kind = $2 AND id = $3;

-- name: OpenToolCalls :many
SELECT id, seq FROM questions WHERE run_id = $1 AND kind = 'tool_use' AND answer IS NULL ORDER BY seq;
