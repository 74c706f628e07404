package runs

import (
	"context"

	"tollgate/agent"
	"tollgate/tenants"
)

const cancelChannel = "tollgate_cancel"

var errCancelled = &agent.Stop{Subtype: agent.Cancelled}

// Cancel asks a run to stop, wherever it executes. Its result follows on its stream. A finished run is left as it is.
func (s *Service) Cancel(ctx context.Context, caller tenants.Caller, runID string) error {
	// A local run stops even while Postgres is away.
	if e := s.localOf(caller, runID); e != nil {
		e.stop(errCancelled)
		return nil
	}
	if _, err := s.authorize(ctx, caller, runID); err != nil {
		return err
	}
	return s.requestCancel(ctx, "id", runID)
}

// CancelAbandoned is Cancel for a client that has left, and can be told of no failure.
func (s *Service) CancelAbandoned(caller tenants.Caller, runID string) {
	ctx, cancel := context.WithTimeout(s.ctx, admitTimeout)
	defer cancel()
	if err := s.Cancel(ctx, caller, runID); err != nil {
		s.Logger.Warn("could not cancel the run of a client that left", "run_id", runID, "error", err)
	}
}

// CancelAll asks every run of a tenant to stop.
func (s *Service) CancelAll(ctx context.Context, tenant string) error {
	return s.requestCancel(ctx, "tenant_id", tenant)
}

func (s *Service) requestCancel(ctx context.Context, column, value string) error {
	// Locked in order of id, as the event writer does.
	_, err := s.DB.Exec(ctx, `
		WITH asked AS (
			UPDATE runs SET cancel_requested = true
			WHERE id = ANY (ARRAY(SELECT id FROM runs WHERE `+column+` = $1 AND status <> 'finished' ORDER BY id FOR NO KEY UPDATE)) RETURNING id)
		SELECT pg_notify($2, id) FROM asked`, value, cancelChannel)
	if err != nil {
		return err
	}
	return s.endQueued(ctx)
}

func (s *Service) cancelLocal(runID string) {
	if e := s.local(runID); e != nil {
		e.stop(errCancelled)
	}
}
