package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
	"tollgate/tenants"
)

// Session is a conversation and its workspace, as the API shows it.
type Session struct {
	ID           string  `json:"id"`
	Conversation *string `json:"conversation"`
	User         string  `json:"user,omitempty"`
	// Access is nil until it is given, or the first run decides it.
	Access      *agent.Access `json:"access"`
	ActiveRunID *string       `json:"active_run_id"`
	CreatedAt   time.Time     `json:"created_at"`
	UpdatedAt   time.Time     `json:"updated_at"`
}

const sessionColumns = "id, conversation, end_user, nullif(access, ''), active_run_id, created_at, updated_at"

// NewSession is the request to create a session ahead of its first run, so that files can be put in it.
type NewSession struct {
	Conversation string       `json:"conversation"`
	User         string       `json:"user"`
	Access       agent.Access `json:"access"`
}

// CreateSession adds an empty session.
func (s *Service) CreateSession(ctx context.Context, caller tenants.Caller, spec NewSession) (Session, error) {
	user, err := caller.ActingFor(spec.User)
	err = errors.Join(err, ids.CheckLabel("conversation", spec.Conversation), ids.CheckLabel("user", user), caller.CheckAccess(spec.Access))
	if err != nil {
		return Session{}, err
	}
	rows, _ := s.DB.Query(ctx, `
		INSERT INTO sessions (id, tenant_id, end_user, conversation, access, conversation_owner, settings) VALUES ($1, $2, $3, nullif($4, ''), $5, $6, '{}')
		ON CONFLICT DO NOTHING RETURNING `+sessionColumns, ids.New("ses"), caller.Tenant.ID, user, spec.Conversation, spec.Access, caller.User)
	return oneSession(rows, fault.New(fault.Conflict, "conversation_exists", "conversation %q already has a session; GET /v1/sessions?conversation= finds it", spec.Conversation))
}

func oneSession(rows pgx.Rows, ifNone error) (Session, error) {
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Session])
	if errors.Is(err, pgx.ErrNoRows) {
		return Session{}, ifNone
	}
	return found, err
}

// Session returns one of the caller's sessions.
func (s *Service) Session(ctx context.Context, caller tenants.Caller, id string) (Session, error) {
	rows, _ := s.DB.Query(ctx, `SELECT `+sessionColumns+` FROM sessions WHERE tenant_id = $1 AND id = $2 AND $3 IN ('', end_user)`, caller.Tenant.ID, id, caller.User)
	return oneSession(rows, fault.Missing("session", id))
}

// Sessions lists the caller's sessions, newest first. An empty user or conversation matches all.
func (s *Service) Sessions(ctx context.Context, caller tenants.Caller, user, conversation string, request page.Request) (page.List[Session], error) {
	user, err := caller.ActingFor(user)
	if err := errors.Join(err, request.CheckCursor(func(cursor string) bool { return ids.Valid("ses", cursor) })); err != nil {
		return page.List[Session]{}, err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT `+sessionColumns+` FROM sessions
		WHERE tenant_id = $1 AND ($2 = '' OR id < $2) AND ($3 = '' OR end_user = $3) AND ($4 = '' OR conversation = $4)
		ORDER BY id DESC LIMIT $5`, pgx.QueryExecModeExec, caller.Tenant.ID, request.Cursor, user, conversation, request.Limit+1)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Session])
	return page.Of(found, request, func(found Session) string { return found.ID }), err
}

// HistoryMessage is a run's prompt, or its answer.
type HistoryMessage struct {
	Role      string         `json:"role"`
	Text      string         `json:"text"`
	RunID     string         `json:"run_id"`
	Subtype   *agent.Subtype `json:"subtype,omitempty"`
	CreatedAt time.Time      `json:"created_at"`
}

// History returns a session's prompts and answers, oldest first. The page's limit counts runs.
func (s *Service) History(ctx context.Context, caller tenants.Caller, id string, request page.Request) (page.List[HistoryMessage], error) {
	_, err := s.Session(ctx, caller, id)
	if err := errors.Join(err, request.CheckCursor(func(cursor string) bool { return ids.Valid("run", cursor) })); err != nil {
		return page.List[HistoryMessage]{}, err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT id, request, text, subtype, created_at, finished_at FROM runs WHERE session_id = $1 AND id > $2 AND $4 IN ('', end_user) ORDER BY id LIMIT $3`,
		id, request.Cursor, request.Limit+1, caller.User)
	exchanges, err := pgx.CollectRows(rows, scanExchange)
	ofRuns := page.Of(exchanges, request, func(exchange []HistoryMessage) string { return exchange[0].RunID })
	history := page.List[HistoryMessage]{Data: []HistoryMessage{}, NextCursor: ofRuns.NextCursor}
	for _, exchange := range ofRuns.Data {
		history.Data = append(history.Data, exchange...)
	}
	return history, err
}

func scanExchange(row pgx.CollectableRow) ([]HistoryMessage, error) {
	prompt, answer := HistoryMessage{Role: "user"}, HistoryMessage{Role: "assistant"}
	var encoded, text []byte
	var finishedAt *time.Time
	var request struct{ Prompt string }
	if err := row.Scan(&prompt.RunID, &encoded, &text, &answer.Subtype, &prompt.CreatedAt, &finishedAt); err != nil {
		return nil, err
	}
	err := json.Unmarshal(encoded, &request)
	prompt.Text = request.Prompt
	if finishedAt == nil {
		return []HistoryMessage{prompt}, err
	}
	answer.RunID, answer.Text, answer.CreatedAt = prompt.RunID, string(text), *finishedAt
	return []HistoryMessage{prompt, answer}, err
}

// DeleteSession removes an idle session with its runs, events and files. The ledger keeps what they cost.
func (s *Service) DeleteSession(ctx context.Context, caller tenants.Caller, id string) error {
	if _, err := s.Session(ctx, caller, id); err != nil {
		return err
	}
	err := pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error { return s.deleteSession(ctx, tx, caller.Tenant.ID, id) })
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.Missing("session", id)
	}
	return err
}

func (s *Service) deleteSession(ctx context.Context, tx pgx.Tx, tenant, id string) error {
	var activeRun *string
	if err := tx.QueryRow(ctx, `DELETE FROM sessions WHERE id = $1 RETURNING active_run_id`, id).Scan(&activeRun); err != nil {
		return err
	}
	if activeRun != nil {
		return sessionBusy().With("run_id", *activeRun)
	}
	if _, err := tx.Exec(ctx, `
		WITH deleted AS (DELETE FROM runs WHERE session_id = $1 RETURNING id)
		DELETE FROM events WHERE run_id IN (SELECT id FROM deleted)`, id); err != nil {
		return err
	}
	if err := forgetWarmCopies(ctx, tx, tenant, id); err != nil {
		return err
	}
	// Before the commit: if the files cannot be deleted, the session is still there to delete again.
	return s.Workspaces.DeleteAll(ctx, id)
}

const forgetChannel = "tollgate_forget"

// forgetWarmCopies tells every replica to drop what it holds of a session.
func forgetWarmCopies(ctx context.Context, tx pgx.Tx, tenant, id string) error {
	_, err := tx.Exec(ctx, `SELECT pg_notify($1, $2)`, forgetChannel, tenant+" "+id)
	return err
}
