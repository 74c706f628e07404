package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/jobs"
	"tollgate/internal/runplan"
	"tollgate/internal/runstore"
)

// dispatchJob has a replica with room start queued runs. It names no run: whose turn it is gets decided when there is room.
type dispatchJob struct{}

func (dispatchJob) Kind() string { return "dispatch_runs" }

func addDispatchJob(ctx context.Context, queue *jobs.Queue, tx pgx.Tx) error {
	_, err := queue.InsertTx(ctx, tx, dispatchJob{}, &river.InsertOpts{Queue: jobs.QueueRuns})
	return err
}

// dispatcher claims queued runs for this replica.
type dispatcher struct {
	store   *runstore.Store
	local   *localRuns
	replica string
	start   func(run *localRun, keyID string, request []byte)
}

func (d dispatcher) schedule(queue *jobs.Queue) {
	jobs.Handle(queue, d.dispatch)
	// Each queued run adds a job of its own; this one stands in for any that died with its replica.
	queue.Every(5*time.Second, jobs.QueueRuns, dispatchJob{})
}

// dispatch starts queued runs until none is left. While it waits for a slot it is ahead of new requests.
func (d dispatcher) dispatch(ctx context.Context, _ *river.Job[dispatchJob]) error {
	const waitForSlot, waitForLock = 500 * time.Millisecond, 20 * time.Millisecond
	for until := time.Now().Add(jobs.Timeout / 2); time.Now().Before(until); {
		if queued, err := d.store.AnyQueued(ctx); err != nil || !queued {
			return fault.Wrap(err, "look at the queue")
		} else if d.local.leaving.Load() {
			// A queued run can wait for a replica that will stay to finish it.
			return river.JobSnooze(waitForSlot)
		} else if !d.local.takeSlot(time.After(waitForSlot)) {
			break
		}
		var run *localRun
		var start func()
		err := d.store.Claim(ctx, d.replica, func(ref runstore.Ref, keyID string, request []byte) (err error) {
			run, err = d.local.add(ref, "")
			start = func() { d.start(run, keyID, request) }
			return err
		})
		switch {
		case start == nil:
			d.local.freeSlot()
			// A run that is locked for a moment, as by its first reader, is skipped but still queued.
			time.Sleep(waitForLock)
		case err == nil:
			go start()
		case run != nil:
			d.local.remove(run)
		}
		if err != nil && !errors.Is(err, errDraining) {
			return err
		}
	}
	// Another replica may have room.
	return river.JobSnooze(0)
}

// startQueued plans a claimed run again, since much may have changed while it waited, and executes it.
func (s *Service) startQueued(run *localRun, keyID string, request []byte) {
	ctx, cancel := context.WithTimeout(s.lifetime, admitTimeout)
	defer cancel()
	plan, job, err := s.replan(ctx, run, keyID, request)
	if err == nil {
		s.execute(run, s.events.Writer(run.ID, run.SessionID, eventlog.Event{Seq: runstore.QueuedSeq}), plan, job)
		return
	}
	defer s.local.remove(run)
	stop := stopForRefusal(err)
	if stop == nil {
		run.log.Error("could not start a queued run", "error", err)
		stop = runstore.ErrFenced
	}
	// If this fails too, the sweep for orphans finds the run and ends it.
	_ = s.rescuer.end(ctx, run.Ref, stop, nil)
}

func (s *Service) replan(ctx context.Context, run *localRun, keyID string, request []byte) (plan runplan.Plan, _ Job, err error) {
	var submission Submission
	if err := json.Unmarshal(request, &submission.Job); err != nil {
		return plan, Job{}, fault.Wrap(err, "read the stored request")
	} else if submission.Caller, err = s.Tenants.Reauthenticate(ctx, run.Tenant, keyID); err != nil {
		return plan, Job{}, err
	}
	session, err := s.store.Session(ctx, submission.Caller, run.SessionID)
	if err != nil {
		return plan, Job{}, err
	} else if plan, err = s.plan(ctx, run.Ref, submission, session); err != nil {
		return plan, Job{}, err
	}
	endProbe, err := s.Relay.Admit(plan.Model, plan.Route)
	if err != nil {
		return plan, Job{}, err
	}
	run.endProbe = endProbe
	return plan, submission.Job, s.store.SetModel(ctx, run.Ref, plan.Model, plan.Spec.Agent)
}

// stopForRefusal returns how work ends that would now be refused as a request, or nil if err is no refusal.
func stopForRefusal(err error) *agent.Stop {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return nil
	}
	stop := &agent.Stop{Subtype: agent.ErrorRuntime, Reason: refusal.Message}
	switch {
	case refusal.Kind == fault.OverBudget:
		stop.Subtype = agent.ErrorBudget
	case refusal.Kind == fault.Unavailable:
		stop.Subtype = agent.ErrorProvider
	case refusal.Kind == fault.Unauthorized, refusal.Code == "tenant_suspended":
		stop.Subtype = agent.Cancelled
	}
	return stop
}
