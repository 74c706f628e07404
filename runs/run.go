package runs

// This file is the life of a run, in order: Submit, admit, execute, converse, finish.
// POST /v1/runs calls Submit, and then streams what the run appends to its event log.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/attempt"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/retry"
	"tollgate/internal/runplan"
	"tollgate/internal/runstore"
)

const admitTimeout = 10 * time.Second

// Submit admits a run, and starts it here or, if it is a background run or this replica is full, queues it.
// The run does not end with ctx. A refusal costs nothing and stores nothing.
func (s *Service) Submit(ctx context.Context, submission Submission) (Accepted, error) {
	request, err := submission.check()
	if err != nil {
		return Accepted{}, err
	}
	// A client that hangs up during the commit must not leave a run that nobody executes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), admitTimeout)
	defer cancel()
	tenant, key := submission.Caller.Tenant.ID, submission.IdempotencyKey
	if earlier, err := s.store.Replayed(ctx, tenant, key, request); err != nil || earlier != "" {
		return Accepted{RunID: earlier, Replayed: err == nil}, err
	}
	accepted, err := s.admit(ctx, submission, request)
	if errors.Is(err, runstore.ErrSessionChanged) {
		accepted, err = s.admit(ctx, submission, request)
	}
	if err != nil {
		// The same request, sent twice at once, is refused because its twin has just been admitted.
		if earlier, conflict := s.store.Replayed(ctx, tenant, key, request); earlier != "" || fault.Is(conflict, fault.Unprocessable) {
			return Accepted{RunID: earlier, Replayed: conflict == nil}, conflict
		}
	}
	return accepted, err
}

// admit plans the run and stores it. If a slot is free, the run then starts in a goroutine of its own.
func (s *Service) admit(ctx context.Context, submission Submission, request []byte) (_ Accepted, err error) {
	session, err := s.store.SessionFor(ctx, submission.Caller, submission.SessionID, submission.Conversation, submission.User)
	if err != nil {
		return Accepted{}, err
	}
	ref := runstore.Ref{ID: ids.New("run"), SessionID: session.ID, Tenant: session.Tenant, User: cmp.Or(submission.User, session.User), CreatedAt: time.Now()}
	plan, err := s.plan(ctx, ref, submission, session)
	if err != nil {
		return Accepted{}, err
	}
	// This refuses a run whose provider is known to be down. One run at a time is let through to probe it.
	endProbe, err := s.Relay.Admit(plan.Model, plan.Route)
	if err != nil {
		return Accepted{}, err
	}
	admission := submission.admission(ref, plan, request)
	admission.MaxQueued, admission.Dispatch = s.MaxQueued, func(tx pgx.Tx) error { return addDispatchJob(ctx, s.Jobs, tx) }
	accepted := Accepted{RunID: ref.ID, Model: plan.Model}

	if submission.Background || !s.local.takeSlot(nil) {
		// Stored with no replica, the run waits in the queue. It comes back to execute by way of queue.go.
		endProbe()
		_, err := s.store.Admit(ctx, admission)
		return accepted, err
	}
	admission.Replica = s.Replica
	run, err := s.local.add(admission.Ref, submission.RequestID)
	if err != nil {
		endProbe()
		return Accepted{}, err
	}
	run.endProbe = endProbe
	firstEvent, err := s.store.Admit(ctx, admission)
	if err != nil {
		s.local.remove(run)
		return Accepted{}, err
	}
	events := s.events.Writer(run.ID, run.SessionID, firstEvent)
	go s.execute(run, events, plan, submission.Job)
	return accepted, nil
}

// plan works out the run's model, provider, agents and limits.
func (s *Service) plan(ctx context.Context, ref runstore.Ref, submission Submission, session runstore.Session) (runplan.Plan, error) {
	request, err := submission.planRequest(ref, session)
	if err != nil {
		return runplan.Plan{}, err
	}
	return s.planner.Resolve(ctx, request)
}

// execute does the run's work under its time limit, and stores its one result.
func (s *Service) execute(run *localRun, events *eventlog.Writer, plan runplan.Plan, job Job) {
	defer s.local.remove(run)
	defer events.Close()
	s.Metrics.ActiveRuns.Inc()
	run.log.Info("run started", "model", plan.Model, "access", plan.Session.Access)
	deadline := time.AfterFunc(s.RunTimeout-time.Since(run.CreatedAt), func() {
		run.stop(&agent.Stop{Subtype: agent.ErrorTimeout, Reason: fmt.Sprintf("the run passed its time limit of %s", s.RunTimeout)})
	})
	defer deadline.Stop()

	sink := &durableSink{run: run, events: events, store: s.store, sessions: s.sessions, metrics: s.Metrics, lifetime: s.lifetime, plan: plan, files: plan.Session.Files()}
	var ending runstore.Ending
	switch {
	case job.Program != nil:
		ending = s.runProgram(sink, *job.Program)
	case job.OneOff:
		ending = s.converse(sink, oneOffSink{sink})
	default:
		ending = s.converse(sink, sink)
	}
	s.Metrics.ActiveRuns.Dec()
	s.finish(sink, ending)
}

// converse has the agent answer the prompt. The attempt borrows a runtime from the runner, sends its model calls
// through the relay, which meters them, and gives each message and checkpoint to the sink.
func (s *Service) converse(stored *durableSink, sink attempt.Sink) runstore.Ending {
	run, attempts := stored.run, s.attempts
	attempts.Log = run.log
	result := attempts.Run(run.ctx, stored.plan, sink, attempt.Answer)

	ending := runstore.Ending{Checkpoint: stored.last, Result: agent.Message{Subtype: agent.Success, Text: result.Text, Usage: &result.Calls.Usage}}
	ending.Result.FinishReason, ending.Result.Output = result.Calls.FinishReason, result.Output
	if err := cmp.Or(result.Err, stored.saveErr); err != nil {
		fail(&ending.Result, attempt.StopFor(run.log, err))
	}
	// The notice of an earlier interruption was in this run's prompt, so any model call has delivered it.
	if stored.saveErr != nil || result.Calls.Calls > 0 {
		ending.Interrupted = new(stored.saveErr != nil)
	}
	return ending
}

// finish commits the result together with the session's last checkpoint, and only then lets the streams see it.
func (s *Service) finish(sink *durableSink, ending runstore.Ending) {
	ctx, run := s.lifetime, sink.run
	var event eventlog.Event
	var fenced bool
	seq, err := sink.events.Seal(ctx)
	if err == nil {
		ending.Result.Seq, ending.Result.DurationMS = seq, time.Since(run.CreatedAt).Milliseconds()
		err = retry.Until(ctx, run.log, "store the result", func(ctx context.Context) (err error) {
			event, err = s.store.Finish(ctx, run.Ref, ending)
			if fenced = errors.Is(err, runstore.ErrFenced); fenced {
				// Another replica took this one for dead, and has written the result.
				return nil
			}
			return err
		})
	}
	if err != nil || fenced {
		run.log.Warn("this replica did not store the run's result", "error", err)
		return
	}
	countEnding(s.Metrics, run.log, run.Tenant, ending.Result)
	sink.events.Publish(event)
	if ending.Files != nil {
		s.sessions.DeleteReplaced(ctx, sink.files, *ending.Files)
	}
}
