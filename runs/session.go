package runs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/runner"
	"tollgate/tenants"
)

// session is a row of the sessions table, or one that the run's admission will insert.
type session struct {
	id           string
	isNew        bool
	user         string
	conversation string
	access       agent.Access
	settings     Settings
	version      int64
	interrupted  bool
	workspaceKey string
}

// findSession returns the session that a request continues or would create.
func (s *Service) findSession(ctx context.Context, caller tenants.Caller, request Request) (session, error) {
	fresh := session{id: ids.New("ses"), isNew: true, user: request.User, conversation: request.Conversation, access: request.Access}
	column, value := "id", request.SessionID
	if request.Conversation != "" {
		column, value = "conversation", request.Conversation
	}
	if value == "" {
		return fresh, nil
	}
	var found session
	var settings []byte
	err := s.DB.QueryRow(ctx, `SELECT id, end_user, access, settings FROM sessions WHERE tenant_id = $1 AND `+column+` = $2`,
		caller.Tenant.ID, value).Scan(&found.id, &found.user, &found.access, &settings)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && request.SessionID == "":
		return fresh, nil
	case errors.Is(err, pgx.ErrNoRows):
		return session{}, fault.Missing("session", request.SessionID)
	case err != nil:
		return session{}, err
	case request.Access != "" && request.Access != found.access:
		return session{}, fault.New(fault.Conflict, "access_mismatch",
			"session %s has access %q and keeps it; leave access out, or start a new session for %q", found.id, found.access, request.Access)
	}
	err = json.Unmarshal(settings, &found.settings)
	return found, err
}

// claim makes a run the session's one writer, and reads the version that it starts from.
func (sess *session) claim(ctx context.Context, tx pgx.Tx, tenant, runID string) error {
	settings, err := json.Marshal(sess.settings)
	if err != nil {
		return err
	}
	const returning = ` RETURNING version, interrupted, workspace_key`
	var row pgx.Row
	if sess.isNew {
		row = tx.QueryRow(ctx, `
			INSERT INTO sessions (id, active_run_id, settings, tenant_id, end_user, conversation, access)
			VALUES ($1, $2, $3, $4, $5, nullif($6, ''), $7) ON CONFLICT DO NOTHING`+returning,
			sess.id, runID, settings, tenant, sess.user, sess.conversation, sess.access)
	} else {
		row = tx.QueryRow(ctx, `
			UPDATE sessions SET active_run_id = $2, settings = $3, updated_at = now()
			WHERE id = $1 AND active_run_id IS NULL`+returning, sess.id, runID, settings)
	}
	err = row.Scan(&sess.version, &sess.interrupted, &sess.workspaceKey)
	if !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	busy := fault.New(fault.Conflict, "session_busy", "the session has a run that has not finished; wait for its result or cancel it")
	var activeRun *string
	if tx.QueryRow(ctx, `SELECT active_run_id FROM sessions WHERE tenant_id = $1 AND (id = $2 OR conversation = $3)`,
		tenant, sess.id, sess.conversation).Scan(&activeRun) == nil && activeRun != nil {
		return busy.With("run_id", *activeRun)
	}
	return busy
}

func (s *Service) loadState(ctx context.Context, sessionID string) ([]byte, error) {
	rows, _ := s.DB.Query(ctx, `SELECT data FROM session_state WHERE session_id = $1 ORDER BY byte_offset`, sessionID)
	pieces, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	return bytes.Join(pieces, nil), err
}

func storeCheckpoint(ctx context.Context, tx pgx.Tx, sessionID string, checkpoint runner.Checkpoint) error {
	if len(checkpoint.Data) == 0 {
		return nil
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM session_state WHERE session_id = $1 AND byte_offset >= $2`, sessionID, checkpoint.Offset)
	batch.Queue(`INSERT INTO session_state (session_id, byte_offset, data) VALUES ($1, $2, $3)`, sessionID, checkpoint.Offset, checkpoint.Data)
	return tx.SendBatch(ctx, batch).Close()
}
