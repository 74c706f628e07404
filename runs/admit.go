package runs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/tenants"
)

const admitTimeout = 10 * time.Second

// Submission is a request and how it arrived.
type Submission struct {
	Caller tenants.Caller
	Job
	IdempotencyKey string
	RequestID      string
}

// Accepted is a run that Submit started, or that an earlier submission with the same idempotency key did.
type Accepted struct {
	RunID string
	// Model is empty for a replay.
	Model    string
	Replayed bool
}

// Submit admits a run, and starts it here or, if it is a background run or this replica is full, queues it.
// The run does not end with ctx. A refusal costs nothing and stores nothing.
func (s *Service) Submit(ctx context.Context, submission Submission) (Accepted, error) {
	var err error
	submission.User, err = submission.Caller.ActingFor(submission.User)
	err = errors.Join(err, submission.validate(), submission.Caller.CheckAccess(submission.Access), ids.CheckLabel("Idempotency-Key", submission.IdempotencyKey))
	if err != nil {
		return Accepted{}, err
	}
	if submission.IdempotencyKey != "" && submission.Caller.User != "" {
		// A newline is in no key, so one user's keys cannot meet another's.
		submission.IdempotencyKey += "\n" + submission.Caller.User
	}
	encoded, err := submission.encode()
	if err != nil {
		return Accepted{}, err
	}
	// A client that hangs up during the commit must not leave a run that nobody executes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), admitTimeout)
	defer cancel()
	if earlier, err := s.findReplay(ctx, submission, encoded); err != nil || earlier.Replayed {
		return earlier, err
	}
	accepted, err := s.admit(ctx, submission, encoded)
	if errors.Is(err, errSessionChanged) {
		accepted, err = s.admit(ctx, submission, encoded)
	}
	if err != nil {
		// The refusal may be the work of a twin that was admitted a moment ago.
		if earlier, replayErr := s.findReplay(ctx, submission, encoded); earlier.Replayed || fault.Is(replayErr, fault.Unprocessable) {
			return earlier, replayErr
		}
	}
	return accepted, err
}

func (s *Service) findReplay(ctx context.Context, submission Submission, encoded []byte) (Accepted, error) {
	if submission.IdempotencyKey == "" {
		return Accepted{}, nil
	}
	var runID string
	var hash []byte
	err := s.DB.QueryRow(ctx, `SELECT id, request_hash FROM runs WHERE tenant_id = $1 AND idempotency_key = $2`,
		submission.Caller.Tenant.ID, submission.IdempotencyKey).Scan(&runID, &hash)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Accepted{}, nil
	case err != nil:
		return Accepted{}, err
	case !bytes.Equal(hash, hashRequest(encoded)):
		return Accepted{}, fault.New(fault.Unprocessable, "idempotency_key_reused", "this Idempotency-Key was used with another body")
	}
	return Accepted{RunID: runID, Replayed: true}, nil
}

func hashRequest(encoded []byte) []byte {
	sum := sha256.Sum256(encoded)
	return sum[:]
}

func (s *Service) admit(ctx context.Context, submission Submission, encoded []byte) (Accepted, error) {
	e, err := s.plan(ctx, submission)
	if err != nil {
		return Accepted{}, err
	}
	if e.endProbe, err = s.Relay.Admit(e.model, e.route); err != nil {
		return Accepted{}, err
	}
	if e.Background || !s.takeSlot() {
		e.endProbe()
		err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error { return e.enqueue(ctx, tx, encoded) })
	} else if err = e.startHere(ctx, encoded); err != nil {
		e.endProbe()
	}
	if err != nil {
		return Accepted{}, err
	}
	return Accepted{RunID: e.id, Model: e.model}, nil
}

func (s *Service) takeSlot() bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// startHere stores the run as this replica's and starts it. It uses or frees the caller's slot.
func (e *execution) startHere(ctx context.Context, encoded []byte) error {
	if err := e.track(e); err != nil {
		<-e.slots
		return err
	}
	var first eventlog.Event
	if err := pgx.BeginFunc(ctx, e.DB, func(tx pgx.Tx) (err error) {
		first, err = e.insert(ctx, tx, encoded, e.Replica)
		return err
	}); err != nil {
		e.untrack(e)
		return err
	}
	e.events = e.Service.events.Writer(e.id, e.session.id, first)
	go e.run()
	return nil
}

// insert stores the run with its first event, under the tenant's admission lock. With no owner it is queued.
func (e *execution) insert(ctx context.Context, tx pgx.Tx, encoded []byte, owner string) (eventlog.Event, error) {
	tenant := e.Caller.Tenant
	if err := takeQuota(ctx, tx, tenant); err != nil {
		return eventlog.Event{}, err
	}
	if err := e.session.claim(ctx, tx, tenant.ID, e.id, e.user); err != nil {
		return eventlog.Event{}, err
	}
	// Now, so that what was taken back stays gone even if the run stores nothing.
	if e.Rewind {
		if _, err := tx.Exec(ctx, `DELETE FROM session_state WHERE session_id = $1`, e.session.id); err != nil {
			return eventlog.Event{}, err
		}
	}
	program := valueOr(e.Program, Program{})
	if program.ResumedFrom != "" {
		if err := checkResumable(ctx, tx, program.ResumedFrom); err != nil {
			return eventlog.Event{}, err
		}
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO runs (id, tenant_id, session_id, key_id, end_user, model, access, request, metadata, idempotency_key, request_hash, status, replica_id, agent, workflow, resumed_from)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, nullif($10, ''), $11, CASE $12 WHEN '' THEN 'queued' ELSE 'running' END, nullif($12, ''), $13, $14, nullif($15, ''))`,
		e.id, tenant.ID, e.session.id, e.Caller.KeyID, e.user, e.model, e.session.access, encoded,
		bytes.ToValidUTF8(e.Metadata, []byte("\uFFFD")), e.IdempotencyKey, hashRequest(encoded), owner, e.agents.Agent, program.Name, program.ResumedFrom)
	if err != nil {
		return eventlog.Event{}, err
	}
	return eventlog.Insert(ctx, tx, agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseInitializing, Seq: 1, RunID: e.id, SessionID: e.session.id})
}
