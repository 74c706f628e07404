package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/jobs"
	"tollgate/tenants"
)

// dispatchJob has a replica with room start queued runs. It names no run: whose turn it is gets decided when there is room.
type dispatchJob struct{}

func (dispatchJob) Kind() string { return "dispatch_runs" }

// enqueue stores a run that no replica owns yet.
func (e *execution) enqueue(ctx context.Context, tx pgx.Tx, encoded []byte) error {
	if _, err := e.insert(ctx, tx, encoded, ""); err != nil {
		return err
	}
	var all, own int
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('queue', 0))`)
	batch.Queue(`SELECT count(*), count(*) FILTER (WHERE tenant_id = $1) FROM runs WHERE status = 'queued'`, e.Caller.Tenant.ID).
		QueryRow(func(row pgx.Row) error { return row.Scan(&all, &own) })
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	// Half, so that one tenant cannot shut the others out.
	if all > e.MaxQueued || own > (e.MaxQueued+1)/2 {
		return fault.New(fault.Unavailable, "queue_full", "the gateway is at capacity, and its queue has no room for this tenant").After(5 * time.Second)
	}
	if _, err := eventlog.Insert(ctx, tx, agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseQueued, Seq: 2, RunID: e.id, SessionID: e.session.id}); err != nil {
		return err
	}
	_, err := e.Jobs.InsertTx(ctx, tx, dispatchJob{}, &river.InsertOpts{Queue: jobs.QueueRuns})
	return err
}

// dispatch starts queued runs until none is left. While it waits for room it is ahead of new requests.
func (s *Service) dispatch(ctx context.Context, _ *river.Job[dispatchJob]) error {
	const waitForRoom, waitForLock = 500 * time.Millisecond, 20 * time.Millisecond
	for until := time.Now().Add(jobs.Timeout / 2); time.Now().Before(until); {
		var queued bool
		err := s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT FROM runs WHERE status = 'queued' AND NOT cancel_requested)`).Scan(&queued)
		if err != nil || !queued {
			return err
		}
		select {
		case s.slots <- struct{}{}:
		case <-time.After(waitForRoom):
			// Another replica may have room.
			return river.JobSnooze(0)
		}
		if started, err := s.startNext(ctx); errors.Is(err, errDraining) {
			return river.JobSnooze(waitForRoom)
		} else if err != nil {
			return err
		} else if !started {
			// A run that is locked for a moment, as by its first reader, is skipped but still queued.
			time.Sleep(waitForLock)
		}
	}
	return river.JobSnooze(0)
}

// startNext takes over the oldest queued run of the tenant with the fewest executing. It uses or frees the caller's slot.
func (s *Service) startNext(ctx context.Context) (started bool, err error) {
	// A queued run can wait for a replica that will stay to finish it.
	if s.isLeaving() {
		<-s.slots
		return false, errDraining
	}
	var e *execution
	err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		next := &execution{Service: s}
		var encoded []byte
		err := tx.QueryRow(ctx, `
			WITH busy AS MATERIALIZED (SELECT tenant_id, count(*) FROM runs WHERE status <> 'finished' AND status <> 'queued' GROUP BY 1)
			SELECT id, tenant_id, key_id, session_id, end_user, request, created_at FROM runs LEFT JOIN busy USING (tenant_id)
			WHERE status = 'queued' AND NOT cancel_requested ORDER BY coalesce(busy.count, 0), id LIMIT 1 FOR UPDATE OF runs SKIP LOCKED`).
			Scan(&next.id, &next.Caller.Tenant.ID, &next.Caller.KeyID, &next.session.id, &next.user, &encoded, &next.accepted)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(encoded, &next.Job); err != nil {
			return err
		}
		if err := s.track(next); err != nil {
			return err
		}
		e = next
		_, err = tx.Exec(ctx, `UPDATE runs SET status = 'running', replica_id = $2 WHERE id = $1`, e.id, s.Replica)
		return err
	})
	switch {
	case err == nil:
		go e.runQueued()
		return true, nil
	case e != nil:
		s.untrack(e)
	default:
		<-s.slots
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return false, err
}

// runQueued checks a run again, since much may have changed while it waited, and executes it.
func (e *execution) runQueued() {
	ctx, cancel := context.WithTimeout(e.Service.ctx, admitTimeout)
	defer cancel()
	err := e.replan(ctx)
	if err == nil {
		// A queued run has its initializing and queued events.
		e.events = e.Service.events.Writer(e.id, e.session.id, eventlog.Event{Seq: 2})
		e.run()
		return
	}
	defer e.untrack(e)
	stop := errLeaseLost
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		stop = &agent.Stop{Subtype: subtypeOf(refusal), Reason: refusal.Message}
	} else {
		e.log.Error("could not start a queued run", "error", err)
	}
	// If this fails too, lease upkeep finds the run and ends it.
	_ = e.endUnexecuted(ctx, orphan{ID: e.id, Tenant: e.Caller.Tenant.ID, Replica: e.Replica, Age: time.Since(e.accepted)}, stop, false)
}

func (e *execution) replan(ctx context.Context) error {
	tenant, err := e.Tenants.Get(ctx, e.Caller.Tenant.ID)
	if err != nil {
		return err
	}
	if tenant.Suspended {
		return fault.New(fault.Forbidden, "tenant_suspended", "the tenant was suspended while the run was queued")
	}
	var revoked bool
	if err := e.DB.QueryRow(ctx, `SELECT EXISTS (SELECT FROM api_keys WHERE id = $1 AND revoked_at IS NOT NULL)`, e.Caller.KeyID).Scan(&revoked); err != nil {
		return err
	}
	if revoked {
		return fault.New(fault.Unauthorized, "key_revoked", "the API key was revoked while the run was queued")
	}
	sess, err := e.findSession(ctx, tenants.Caller{Tenant: tenant}, Request{SessionID: e.session.id})
	if err != nil {
		return err
	}
	// Only these fields: others are read by whoever cancels or follows the run.
	e.tenant, e.session = tenant, sess
	if err := e.resolve(ctx); err != nil {
		return err
	}
	e.endProbe, err = e.Relay.Admit(e.model, e.route)
	return err
}

func subtypeOf(refusal *fault.Error) agent.Subtype {
	switch {
	case refusal.Kind == fault.OverBudget:
		return agent.ErrorBudget
	case refusal.Kind == fault.Unavailable:
		return agent.ErrorProvider
	case refusal.Code == "tenant_suspended", refusal.Code == "key_revoked":
		return agent.Cancelled
	}
	return agent.ErrorRuntime
}

// endQueued ends the queued runs that were cancelled or have waited out their time limit.
func (s *Service) endQueued(ctx context.Context) error {
	timedOut := &agent.Stop{Subtype: agent.ErrorTimeout, Reason: fmt.Sprintf("the run was still queued at its time limit of %s", s.RunTimeout)}
	rows, _ := s.DB.Query(ctx, `
		SELECT id, tenant_id, '', now() - created_at FROM runs WHERE status = 'queued' AND (cancel_requested OR created_at < now() - $1::interval)`, s.RunTimeout)
	ended, err := pgx.CollectRows(rows, pgx.RowToStructByPos[orphan])
	for _, run := range ended {
		stop := errCancelled
		if run.Age >= s.RunTimeout {
			stop = timedOut
		}
		err = errors.Join(err, s.endUnexecuted(ctx, run, stop, false))
	}
	return err
}
