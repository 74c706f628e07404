package runs

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tollgate/internal/fault"
	"tollgate/internal/jobs"
	"tollgate/tenants"
)

// Retention is how long content is kept after its last use. Zero is for ever. The ledger is always kept.
type Retention struct {
	Events, Workspaces, Sessions time.Duration
}

func (r Retention) sweepEvery() time.Duration {
	every := 10 * time.Minute
	for _, keep := range []time.Duration{r.Events, r.Workspaces, r.Sessions} {
		if keep > 0 {
			every = min(every, max(keep/2, time.Second))
		}
	}
	return every
}

type retentionJob struct{}

func (retentionJob) Kind() string { return "apply_retention" }

const sweepBatch = 200

// applyRetention works in short batches, so that it never holds many locks, and hands over to a new attempt if there is much to do.
func (s *Service) applyRetention(ctx context.Context, _ *river.Job[retentionJob]) error {
	until := time.Now().Add(jobs.Timeout / 2)
	for _, sweep := range []struct {
		keep  time.Duration
		batch func(context.Context, time.Duration) (int, error)
	}{{s.Retention.Events, s.expireEvents}, {s.Retention.Workspaces, s.expireWorkspaces}, {s.Retention.Sessions, s.expireSessions}} {
		for count := sweepBatch; sweep.keep > 0 && count == sweepBatch; {
			if time.Now().After(until) {
				return river.JobSnooze(time.Second)
			}
			var err error
			if count, err = sweep.batch(ctx, sweep.keep); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) expireEvents(ctx context.Context, keep time.Duration) (count int, err error) {
	err = s.DB.QueryRow(ctx, `
		WITH expired AS (
			UPDATE runs SET events_expired = true WHERE id = ANY (ARRAY(
				SELECT id FROM runs WHERE status = 'finished' AND NOT events_expired AND finished_at < now() - $1::interval LIMIT $2 FOR UPDATE SKIP LOCKED))
			RETURNING id
		), answers AS (DELETE FROM questions WHERE run_id IN (SELECT id FROM expired)
		), deleted AS (DELETE FROM events WHERE run_id IN (SELECT id FROM expired))
		SELECT count(*) FROM expired`, keep, sweepBatch).Scan(&count)
	return count, err
}

// eachIdleSession calls drop for sessions that were last used before keep ago, each locked in a transaction of its own.
func (s *Service) eachIdleSession(ctx context.Context, keep time.Duration, condition string, drop func(tx pgx.Tx, tenant, id string) error) (int, error) {
	idle := ` active_run_id IS NULL AND updated_at < now() - $1::interval AND ` + condition
	rows, _ := s.DB.Query(ctx, `SELECT id FROM sessions WHERE`+idle+` LIMIT $2`, keep, sweepBatch)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, id := range found {
		err = errors.Join(err, pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
			var tenant string
			if err := tx.QueryRow(ctx, `SELECT tenant_id FROM sessions WHERE`+idle+` AND id = $2 FOR UPDATE`, keep, id).Scan(&tenant); errors.Is(err, pgx.ErrNoRows) {
				return nil
			} else if err != nil {
				return err
			}
			return drop(tx, tenant, id)
		}))
	}
	return len(found), err
}

func (s *Service) expireWorkspaces(ctx context.Context, keep time.Duration) (int, error) {
	return s.eachIdleSession(ctx, keep, `workspace_key <> ''`, func(tx pgx.Tx, tenant, id string) error {
		_, err := tx.Exec(ctx, `UPDATE sessions SET workspace_key = '', agent_files = NULL, version = version + 1, interrupted = true WHERE id = $1`, id)
		if err == nil {
			err = forgetWarmCopies(ctx, tx, tenant, id)
		}
		if err != nil {
			return err
		}
		return s.Workspaces.DeleteAll(ctx, id)
	})
}

func (s *Service) expireSessions(ctx context.Context, keep time.Duration) (int, error) {
	return s.eachIdleSession(ctx, keep, "true", func(tx pgx.Tx, tenant, id string) error { return s.deleteSession(ctx, tx, tenant, id) })
}

// Erasure is what EraseUser removed.
type Erasure struct {
	DeletedSessions int `json:"deleted_sessions"`
	// ClearedSessions are others' sessions that the user wrote in. They lose the user's runs and the model's memory.
	ClearedSessions int `json:"cleared_sessions"`
}

// EraseUser removes what one end user wrote and was told, and their GitHub token. The ledger keeps their usage.
// A session with a run is left, and reported as busy after the others are done.
func (s *Service) EraseUser(ctx context.Context, tenant, user string) (Erasure, error) {
	rows, _ := s.DB.Query(ctx, `
		SELECT id FROM sessions WHERE tenant_id = $1 AND end_user = $2 UNION SELECT session_id FROM runs WHERE tenant_id = $1 AND end_user = $2`, tenant, user)
	sessions, err := pgx.CollectRows(rows, pgx.RowTo[string])
	var erased Erasure
	for _, id := range sessions {
		err = errors.Join(err, pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
			var owner string
			var activeRun *string
			switch err := tx.QueryRow(ctx, `SELECT end_user, active_run_id FROM sessions WHERE id = $1 FOR UPDATE`, id).Scan(&owner, &activeRun); {
			case errors.Is(err, pgx.ErrNoRows):
				return nil
			case err != nil:
				return err
			case activeRun != nil:
				return sessionBusy().With("run_id", *activeRun)
			case owner == user:
				erased.DeletedSessions++
				return s.deleteSession(ctx, tx, tenant, id)
			}
			erased.ClearedSessions++
			return clearUser(ctx, tx, tenant, id, user)
		}))
	}
	if tokenErr := s.Tenants.DeleteSecret(ctx, tenants.SecretRef{Tenant: tenant, Kind: tenants.GitHubToken, Name: user}); !fault.Is(tokenErr, fault.NotFound) {
		err = errors.Join(err, tokenErr)
	}
	return erased, err
}

// clearUser drops a shared session's conversation whole, since the runtime's record cannot be edited.
func clearUser(ctx context.Context, tx pgx.Tx, tenant, sessionID, user string) error {
	_, err := tx.Exec(ctx, `
		WITH deleted AS (DELETE FROM runs WHERE session_id = $1 AND end_user = $2 RETURNING id),
			their_events AS (DELETE FROM events WHERE run_id IN (SELECT id FROM deleted)),
			memory AS (DELETE FROM session_state WHERE session_id = $1)
		UPDATE sessions SET version = version + 1 WHERE id = $1`, sessionID, user)
	if err != nil {
		return err
	}
	return forgetWarmCopies(ctx, tx, tenant, sessionID)
}
