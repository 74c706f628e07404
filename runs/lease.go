package runs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
)

const (
	leaseTerm  = 15 * time.Second
	renewEvery = 2 * time.Second
)

var errLeaseLost = &agent.Stop{Subtype: agent.ErrorInterrupted, Reason: "the gateway that was executing the run stopped before it finished"}

// lockRun is the fence: it locks an unfinished run of owner, or returns errLeaseLost.
// While the run has events to store the mode must be SHARE, or the replica's one event writer would wait.
func lockRun(ctx context.Context, tx pgx.Tx, runID, owner, mode string) (sessionID string, err error) {
	err = tx.QueryRow(ctx, `SELECT session_id FROM runs WHERE id = $1 AND coalesce(replica_id, '') = $2 AND status <> 'finished' FOR `+mode,
		runID, owner).Scan(&sessionID)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", errLeaseLost
	}
	return sessionID, err
}

// wasRescued reports whether another replica is known to have ended the run. While Postgres is away that is not known.
func (e *execution) wasRescued(ctx context.Context) (rescued bool) {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	err := e.DB.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM runs WHERE id = $1 AND status <> 'finished')`, e.id).Scan(&rescued)
	return err == nil && rescued
}

func (s *Service) renewLease(ctx context.Context) error {
	_, err := s.Reserved.Exec(ctx, `
		INSERT INTO replicas (id, expires_at) VALUES ($1, now() + $2)
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`, s.Replica, leaseTerm)
	return err
}

func (s *Service) dropLeases(ctx context.Context, replicas ...string) error {
	_, err := s.DB.Exec(ctx, `DELETE FROM replicas WHERE id = ANY($1)`, replicas)
	return err
}

// keepLease renews this replica's lease, and ends the runs of replicas that have lost theirs.
func (s *Service) keepLease() {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	steadySince, renewed := time.Now(), time.Now()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(s.ctx, leaseTerm/3)
		err := s.renewLease(ctx)
		if err == nil {
			// After an outage every lease looks expired, so the others get time to renew theirs.
			if time.Since(renewed) > 2*renewEvery {
				steadySince = time.Now()
			}
			renewed = time.Now()
			if time.Since(steadySince) > leaseTerm*2/3 {
				_, err = s.DB.Exec(ctx, `DELETE FROM replicas WHERE expires_at < now()`)
			}
			err = errors.Join(err, s.reconcile(ctx), s.rescueOrphans(ctx), s.reclaimHolds(ctx), s.endQueued(ctx))
		}
		cancel()
		if err != nil && s.ctx.Err() == nil {
			s.Logger.Warn("lease upkeep failed", "error", err)
		}
	}
}

// reconcile stops the local runs that were cancelled or rescued without this replica hearing of it.
func (s *Service) reconcile(ctx context.Context) error {
	s.mu.Lock()
	active := maps.Clone(s.active)
	s.mu.Unlock()
	if len(active) == 0 {
		return nil
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT id, status = 'finished' FROM runs WHERE id = ANY($1)
			AND (cancel_requested OR status = 'finished' OR (SELECT suspended FROM tenants WHERE id = tenant_id))`,
		slices.Collect(maps.Keys(active)))
	var runID string
	var finished bool
	_, err := pgx.ForEachRow(rows, []any{&runID, &finished}, func() error {
		if finished {
			active[runID].stop(errLeaseLost)
		} else {
			active[runID].stop(errCancelled)
		}
		return nil
	})
	return err
}

type orphan struct {
	ID, Tenant, Replica string
	Age                 time.Duration
}

// rescueOrphans ends the runs that nobody executes: those of a replica with no lease,
// and this replica's own whose admission committed after the connection had failed.
func (s *Service) rescueOrphans(ctx context.Context) error {
	rows, _ := s.DB.Query(ctx, `
		SELECT id, tenant_id, replica_id, now() - created_at FROM runs
		WHERE status <> 'finished' AND replica_id IS NOT NULL
			AND (replica_id = $1 OR NOT EXISTS (SELECT FROM replicas WHERE id = replica_id))`, s.Replica)
	orphans, err := pgx.CollectRows(rows, pgx.RowToStructByPos[orphan])
	for _, run := range orphans {
		if s.local(run.ID) == nil {
			err = errors.Join(err, s.rescue(ctx, run))
		}
	}
	return err
}

func (s *Service) rescue(ctx context.Context, run orphan) error {
	// A local run may have finished since it was listed; its open calls are then still its own to settle.
	var finished bool
	if err := s.DB.QueryRow(ctx, `SELECT status = 'finished' FROM runs WHERE id = $1`, run.ID).Scan(&finished); err != nil || finished {
		return err
	}
	if err := s.Ledger.AbandonRun(ctx, run.ID); err != nil {
		return err
	}
	return s.endUnexecuted(ctx, run, errLeaseLost, true)
}

// endUnexecuted writes the result of a run that no execution will finish, if run.Replica still has it.
func (s *Service) endUnexecuted(ctx context.Context, run orphan, stop *agent.Stop, lostWork bool) error {
	usage, err := s.Ledger.RunUsage(ctx, []string{run.ID})
	if err != nil {
		return err
	}
	end := ending{rescued: true, interrupted: lostWork,
		result: agent.Message{Type: agent.TypeResult, RunID: run.ID, DurationMS: run.Age.Milliseconds(), Usage: new(usage[run.ID])}}
	end.fail(stop)
	if _, err := s.commitEnding(ctx, run.Replica, end); errors.Is(err, errLeaseLost) {
		return nil
	} else if err != nil {
		return err
	}
	s.countEnding(s.Logger.With("run_id", run.ID, "tenant", run.Tenant, "replica", run.Replica), run.Tenant, end.result)
	s.events.Notify(run.ID)
	return nil
}

// reclaimHolds estimates the calls of runs whose replica stored the result but died before their settlement landed.
func (s *Service) reclaimHolds(ctx context.Context) error {
	holding, err := s.Ledger.RunsWithHolds(ctx)
	if err != nil || len(holding) == 0 {
		return err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT held FROM unnest($1::text[]) held WHERE NOT EXISTS (
			SELECT FROM runs WHERE id = held AND (status <> 'finished' OR replica_id IN (SELECT id FROM replicas)))`, holding)
	stranded, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, runID := range stranded {
		err = errors.Join(err, s.Ledger.AbandonRun(ctx, runID))
	}
	return err
}
