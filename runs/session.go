package runs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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
	// owner is the user whose conversation names these are, under a token.
	owner       string
	access      agent.Access
	settings    Settings
	version     int64
	interrupted bool
	workspace   savedWorkspace
	activeRun   *string
}

// findSession returns the session that a request continues or would create.
func (s *Service) findSession(ctx context.Context, caller tenants.Caller, request Request) (session, error) {
	fresh := session{id: ids.New("ses"), isNew: true, user: request.User, conversation: request.Conversation, owner: caller.User, access: request.Access}
	condition, value := "id = $2 AND $3 IN ('', end_user)", request.SessionID
	if request.Conversation != "" {
		condition, value = "conversation = $2 AND conversation_owner = $3", request.Conversation
	}
	if value == "" {
		return fresh, nil
	}
	var found session
	var settings []byte
	err := s.DB.QueryRow(ctx, `
		SELECT id, end_user, access, settings, version, interrupted, workspace_key, agent_files, active_run_id
		FROM sessions WHERE tenant_id = $1 AND `+condition, caller.Tenant.ID, value, caller.User).
		Scan(&found.id, &found.user, &found.access, &settings, &found.version, &found.interrupted, &found.workspace.key, &found.workspace.agentFiles, &found.activeRun)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && request.SessionID == "":
		return fresh, nil
	case errors.Is(err, pgx.ErrNoRows):
		return session{}, fault.Missing("session", request.SessionID)
	case err != nil:
		return session{}, err
	case found.access == "":
		found.access = request.Access
	case request.Access != "" && request.Access != found.access:
		return session{}, fault.New(fault.Conflict, "access_mismatch",
			"session %s has access %q and keeps it; leave access out, or start a new session for %q", found.id, found.access, request.Access)
	}
	err = json.Unmarshal(settings, &found.settings)
	return found, err
}

func sessionBusy() *fault.Error {
	return fault.New(fault.Conflict, "session_busy", "the session has a run that has not finished; wait for its result or cancel it")
}

// errSessionChanged asks for the admission to be planned again.
var errSessionChanged = sessionBusy()

// claim makes a run the session's one writer, unless the session is no longer as it was read.
func (sess *session) claim(ctx context.Context, tx pgx.Tx, tenant, runID, user string) error {
	settings, err := json.Marshal(sess.settings)
	if err != nil {
		return err
	}
	var claimed pgconn.CommandTag
	if sess.isNew {
		claimed, err = tx.Exec(ctx, `
			INSERT INTO sessions (id, active_run_id, settings, access, tenant_id, end_user, conversation, conversation_owner)
			VALUES ($1, $2, $3, $4, $5, $6, nullif($7, ''), $8) ON CONFLICT DO NOTHING`,
			sess.id, runID, settings, sess.access, tenant, sess.user, sess.conversation, sess.owner)
	} else {
		// Once a second user has written in a session it is nobody's own, so no token reaches the other's words.
		claimed, err = tx.Exec(ctx, `
			UPDATE sessions SET active_run_id = $2, settings = $3, access = $4, updated_at = now(),
				end_user = CASE end_user WHEN $6 THEN end_user ELSE '' END,
				conversation = CASE WHEN end_user = $6 OR conversation_owner = '' THEN conversation END
			WHERE id = $1 AND active_run_id IS NULL AND version = $5`, sess.id, runID, settings, sess.access, sess.version, user)
	}
	if err == nil && claimed.RowsAffected() == 0 {
		return errSessionChanged
	}
	return err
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
