package runs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
	"tollgate/tenants"
)

// Run is the stored state of a run. Its usage is the ledger's, so it grows while the run goes on.
type Run struct {
	ID          string          `json:"id"`
	SessionID   string          `json:"session_id"`
	Status      string          `json:"status"`
	Subtype     *agent.Subtype  `json:"subtype"`
	IsError     bool            `json:"is_error"`
	Text        string          `json:"text"`
	Error       string          `json:"error,omitempty"`
	User        string          `json:"user,omitempty"`
	Model       string          `json:"model"`
	Agent       string          `json:"agent,omitempty"`
	Access      agent.Access    `json:"access"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	CreatedAt   time.Time       `json:"created_at"`
	FinishedAt  *time.Time      `json:"finished_at"`
	DurationMS  *int64          `json:"duration_ms"`
	Workflow    string          `json:"workflow,omitempty"`
	ResumedFrom *string         `json:"resumed_from,omitempty"`
	agent.Outcome
	agent.Usage
}

// Filter narrows a list of runs. An empty field matches all.
type Filter struct {
	SessionID, User, Status string
}

// Get returns one of the caller's runs.
func (s *Service) Get(ctx context.Context, caller tenants.Caller, runID string) (Run, error) {
	found, err := s.queryRuns(ctx, `tenant_id = $1 AND id = $2 AND $3 IN ('', end_user)`, caller.Tenant.ID, runID, caller.User)
	if err != nil {
		return Run{}, err
	}
	if len(found) == 0 {
		return Run{}, fault.Missing("run", runID)
	}
	return found[0], nil
}

// List returns the caller's runs, newest first.
func (s *Service) List(ctx context.Context, caller tenants.Caller, filter Filter, request page.Request) (page.List[Run], error) {
	user, err := caller.ActingFor(filter.User)
	if err := errors.Join(err, request.CheckCursor(func(cursor string) bool { return ids.Valid("run", cursor) })); err != nil {
		return page.List[Run]{}, err
	}
	if !slices.Contains([]string{"", "queued", "running", "waiting", "finished"}, filter.Status) {
		return page.List[Run]{}, fault.Field("status", "must be queued, running, waiting or finished")
	}
	// Planned for each call: a cached plan could use no index for the filters that may be empty.
	found, err := s.queryRuns(ctx, `
		tenant_id = $1 AND ($2 = '' OR id < $2) AND ($3 = '' OR session_id = $3) AND ($4 = '' OR end_user = $4) AND ($5 = '' OR status = $5)
		ORDER BY id DESC LIMIT $6`, pgx.QueryExecModeExec, caller.Tenant.ID, request.Cursor, filter.SessionID, user, filter.Status, request.Limit+1)
	return page.Of(found, request, func(run Run) string { return run.ID }), err
}

func (s *Service) queryRuns(ctx context.Context, where string, args ...any) ([]Run, error) {
	rows, _ := s.DB.Query(ctx, `
		SELECT id, session_id, status, subtype, text, error, end_user, model, agent, access, metadata, created_at, finished_at, duration_ms,
			workflow, resumed_from, coalesce(outcome, '{}')
		FROM runs WHERE `+where, args...)
	var runIDs []string
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (Run, error) {
		var run Run
		var text, reason, metadata, outcome []byte
		err := row.Scan(&run.ID, &run.SessionID, &run.Status, &run.Subtype, &text, &reason, &run.User, &run.Model, &run.Agent, &run.Access,
			&metadata, &run.CreatedAt, &run.FinishedAt, &run.DurationMS, &run.Workflow, &run.ResumedFrom, &outcome)
		if err == nil {
			err = json.Unmarshal(outcome, &run.Outcome)
		}
		run.Text, run.Error, run.Metadata = string(text), string(reason), metadata
		run.IsError = run.Subtype != nil && run.Subtype.IsError()
		runIDs = append(runIDs, run.ID)
		return run, err
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	usage, err := s.Ledger.RunUsage(ctx, runIDs)
	for i := range found {
		found[i].Usage = usage[found[i].ID]
	}
	return found, err
}

// authorize returns a run's access level, if the run is the caller's.
func (s *Service) authorize(ctx context.Context, caller tenants.Caller, runID string) (access agent.Access, err error) {
	err = s.DB.QueryRow(ctx, `SELECT access FROM runs WHERE tenant_id = $1 AND id = $2 AND $3 IN ('', end_user)`,
		caller.Tenant.ID, runID, caller.User).Scan(&access)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", fault.Missing("run", runID)
	}
	return access, err
}

// localOf returns the run if it executes here and is the caller's. That needs no database.
func (s *Service) localOf(caller tenants.Caller, runID string) *execution {
	if e := s.local(runID); e != nil && e.Caller.Tenant.ID == caller.Tenant.ID && (caller.User == "" || caller.User == e.user) {
		return e
	}
	return nil
}

// Follow returns a reader of a run's events after a seq, or nil if the run has finished and none are left.
func (s *Service) Follow(ctx context.Context, caller tenants.Caller, runID string, after int64) (*eventlog.Reader, error) {
	if after == 0 && s.localOf(caller, runID) != nil {
		return s.events.Follow(runID, 0), nil
	}
	if _, err := s.authorize(ctx, caller, runID); err != nil {
		return nil, err
	}
	switch newest, finished, err := s.events.Head(ctx, runID); {
	case err != nil:
		return nil, err
	case newest == 0:
		return nil, fault.New(fault.Gone, "events_expired", "the events of run %s have expired", runID)
	case after > newest:
		return nil, fault.New(fault.Invalid, "invalid_cursor", "cursor %d is past the run's newest event, %d", after, newest)
	case after == newest && finished:
		return nil, nil
	}
	return s.events.Follow(runID, after), nil
}

// Ends describes where a session's conversation starts and stops.
type Ends struct {
	// FirstMetadata and LatestMetadata are those of its runs, or nil.
	FirstMetadata, LatestMetadata []byte
	// Blank is true if no conversation is stored.
	Blank bool
}

// EndsOf describes one of the caller's sessions.
func (s *Service) EndsOf(ctx context.Context, caller tenants.Caller, sessionID string) (ends Ends, err error) {
	err = s.DB.QueryRow(ctx, `
		SELECT (SELECT metadata FROM runs WHERE session_id = $1 ORDER BY id LIMIT 1),
		       (SELECT metadata FROM runs WHERE session_id = $1 ORDER BY id DESC LIMIT 1),
		       NOT EXISTS (SELECT FROM session_state WHERE session_id = $1)
		FROM sessions WHERE id = $1 AND tenant_id = $2`, sessionID, caller.Tenant.ID).Scan(&ends.FirstMetadata, &ends.LatestMetadata, &ends.Blank)
	return ends, err
}
