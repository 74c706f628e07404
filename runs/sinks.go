package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/attempt"
	"tollgate/internal/fault"
	"tollgate/internal/metrics"
	"tollgate/internal/retry"
	"tollgate/internal/runplan"
	"tollgate/internal/runstore"
	"tollgate/internal/sessions"
	"tollgate/runner"
)

const (
	saveWithin = 5 * time.Minute
	// answerPoll covers notifications that were lost.
	answerPoll = 2 * time.Second
	// maxOpenQuestions bounds what a sandbox can make the gateway wait on.
	maxOpenQuestions = 256
)

// durableSink stores a run's events, questions, conversation and files.
type durableSink struct {
	run      *localRun
	plan     runplan.Plan
	events   *eventlog.Writer
	store    *runstore.Store
	sessions *sessions.Keeper
	metrics  *metrics.Metrics
	lifetime context.Context

	firstToken sync.Once
	waiting    atomic.Int64
	// unanswered has each runstore.Question that is open.
	unanswered sync.Map
	// files are those that the session's row names. last is to commit with the result, unless saveErr says why it is incomplete.
	files   runstore.Files
	last    runstore.Checkpoint
	saveErr error
}

// Emit stores a question before its event, so that whoever sees the event can answer at once.
func (d *durableSink) Emit(ctx context.Context, message agent.Message) error {
	question, isQuestion := runstore.QuestionIn(message)
	if isQuestion && message.Type == agent.TypeToolResult {
		d.withdraw(question)
	}
	return d.append(message, func(seq int64) error {
		if !isQuestion || message.Type == agent.TypeToolResult {
			return nil
		}
		d.unanswered.Store(question, true)
		return retry.Until(ctx, d.run.log, "store a question", func(ctx context.Context) error {
			err := d.store.Ask(ctx, d.run.Ref, message, seq)
			if errors.Is(err, runstore.ErrFenced) {
				d.run.stop(runstore.ErrFenced)
			}
			return err
		})
	})
}

func (d *durableSink) append(message agent.Message, prepare func(seq int64) error) error {
	switch message.Type {
	case agent.TypeAssistantDelta, agent.TypeReasoningDelta, agent.TypeAssistant, agent.TypeToolUse:
		d.firstToken.Do(func() { d.metrics.TimeToFirstToken.Observe(time.Since(d.run.CreatedAt).Seconds()) })
	}
	err := d.events.AppendAfter(message, prepare)
	if errors.Is(err, eventlog.ErrFenced) {
		return runstore.ErrFenced
	} else if errors.Is(err, eventlog.ErrTooLong) {
		return &agent.Stop{Subtype: agent.ErrorRuntime, Reason: err.Error()}
	}
	return err
}

func (d *durableSink) Await(ctx context.Context, asked agent.Message, limit time.Duration, onTimeout agent.Answer) (agent.Answer, error) {
	question, valid := runstore.QuestionIn(asked)
	defer d.withdraw(question)
	defer d.waiting.Add(-1)
	if d.waiting.Add(1) > maxOpenQuestions || !valid {
		return agent.Answer{Text: fmt.Sprintf("The call has no usable id, or more than %d calls are waiting for the caller.", maxOpenQuestions), Failed: true}, nil
	}
	for deadline := time.Now().Add(limit); ; {
		var answer, fallback *agent.Answer
		if !time.Now().Before(deadline) {
			fallback = &onTimeout
		}
		answered := d.run.nextAnswer()
		if err := retry.Until(ctx, d.run.log, "read an answer", func(ctx context.Context) (err error) {
			answer, err = d.store.AnswerTo(ctx, d.run.ID, question, fallback)
			return err
		}); err != nil {
			return agent.Answer{}, context.Cause(ctx)
		} else if answer != nil {
			d.unanswered.Delete(question)
			return *answer, nil
		}
		select {
		case <-answered:
		case <-time.After(min(answerPoll, time.Until(deadline))):
		case <-ctx.Done():
		}
	}
}

// withdraw closes a question whose tool call has ended without it, such as a stopped subagent's.
func (d *durableSink) withdraw(question runstore.Question) {
	if _, open := d.unanswered.LoadAndDelete(question); open && d.run.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(d.run.ctx, answerPoll)
		defer cancel()
		// If this fails, the run shows as waiting until it ends.
		_, _ = d.store.AnswerTo(ctx, d.run.ID, question, &agent.Answer{Failed: true})
	}
}

func (d *durableSink) Storage() (storage attempt.Storage) {
	storage.Save = func(ctx context.Context, c runner.Checkpoint) error {
		return d.unsaved("the conversation", d.store.Checkpoint(ctx, d.run.Ref, runstore.Checkpoint{Offset: c.Offset, Conversation: c.Data}))
	}
	if !d.plan.Session.IsNew() && !d.plan.Rewind {
		storage.LoadState = func(ctx context.Context) ([]byte, error) { return d.store.Conversation(ctx, d.run.SessionID) }
	}
	if d.files.Key != "" {
		storage.RestoreWorkspace = func(ctx context.Context, dir string) error {
			return d.sessions.Workspaces.Restore(ctx, d.files.Key, dir)
		}
	}
	return storage
}

// unsaved turns a failed write into the reason to stop the run.
func (d *durableSink) unsaved(what string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	d.run.log.Warn("could not save "+what, "error", err)
	return errors.Join(&agent.Stop{Subtype: agent.ErrorInterrupted, Reason: what + " could not be saved to the database"}, err)
}

// TakeSession saves the files and takes the last checkpoint. The session stays warm if both succeed.
func (d *durableSink) TakeSession(session runner.Session) {
	defer session.Discard()
	ctx, cancel := context.WithTimeout(d.lifetime, saveWithin)
	defer cancel()
	writable := d.plan.Session.Access.Includes(agent.AccessWrite)
	// Workspace storage has no fence of its own.
	if writable && d.wasRescued(ctx) {
		return
	}
	checkpoint, err := session.Checkpoint(ctx)
	d.last = runstore.Checkpoint{Offset: checkpoint.Offset, Conversation: checkpoint.Data}
	if err == nil && writable {
		d.last.Files, err = d.sessions.SaveFiles(ctx, d.run.SessionID, session.Workspace(), d.files)
	}
	if err == nil {
		// Before the commit, so that a follow-up sent the moment the result arrives finds it.
		session.Release(d.plan.Session.Version + 1)
		return
	}
	d.run.log.Error("could not save the session", "error", err)
	d.saveErr = &fault.Error{Message: "the session could not be saved; the gateway's log has the cause under this run's id"}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		d.saveErr = &fault.Error{Message: known.Message + "; its changes in this run were not kept"}
	}
}

// wasRescued reports whether another replica is known to have ended the run. While Postgres is away that is not known.
func (d *durableSink) wasRescued(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	unfinished, err := d.store.IsUnfinished(ctx, d.run.ID)
	return err == nil && !unfinished
}

// oneOffSink stores only events, for a session that nobody will continue. The caller answers its tool calls with a new request.
type oneOffSink struct{ durable *durableSink }

func (o oneOffSink) Emit(ctx context.Context, message agent.Message) error {
	if message.Kind != agent.KindClient {
		return o.durable.Emit(ctx, message)
	}
	err := o.durable.append(message, func(int64) error { return nil })
	if message.IsLastClientCall() {
		return cmp.Or[error](err, &agent.Stop{Subtype: agent.Paused})
	}
	return err
}

func (o oneOffSink) Await(ctx context.Context, asked agent.Message, limit time.Duration, onTimeout agent.Answer) (agent.Answer, error) {
	if asked.Kind != agent.KindClient {
		return o.durable.Await(ctx, asked, limit, onTimeout)
	}
	<-ctx.Done()
	return agent.Answer{}, context.Cause(ctx)
}

func (o oneOffSink) Storage() attempt.Storage {
	storage := o.durable.Storage()
	storage.Save = nil
	return storage
}

func (oneOffSink) TakeSession(session runner.Session) { session.Discard() }
