package copilot

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
	"tollgate/runner"
)

// settleTimeout bounds the wait for compaction and open model calls after the runtime is idle.
const settleTimeout = 60 * time.Second

// exitNoticeTime is how much later than a request a runtime may be seen to fail.
const exitNoticeTime = 200 * time.Millisecond

var errTurnEnded = errors.New("the turn has ended")

// turn is one prompt in flight. The SDK's callbacks record what happens, and Run acts on it.
type turn struct {
	runner.Turn
	session *session
	// ctx ends when the run's context does, or the turn is over.
	ctx context.Context
	// over is closed when the turn accepts no more callbacks.
	over chan struct{}
	// changed tells Run to look at progress again.
	changed   chan struct{}
	callbacks sync.WaitGroup

	// emitting keeps messages in order, and committing lets parallel calls share one checkpoint.
	emitting, committing sync.Mutex

	mu sync.Mutex
	progress
	transcript
	outbox
	suspension
	// steering has the events of the messages that were sent to join the turn, and have not yet.
	steering map[string]agent.Message
	// savedTools are the tool calls that a stored checkpoint precedes.
	savedTools map[string]bool
	// madeFolders were made for calls of the create tool that have not succeeded, parents first.
	madeFolders                 []string
	stoppedCommands, savedFirst sync.Once
}

// progress is what Run waits on.
type progress struct {
	idle bool
	// agentIdle is the main agent having finished. A background shell keeps the session from following it.
	agentIdle bool
	// startedTasks is set by any tool that can leave a shell or a subagent running.
	startedTasks bool
	// hasNews is true if the runtime may tell the agent of background work later, so that the session cannot be kept warm.
	hasNews bool
	// sawNothingRunning is true if nothing was running when idleIfNothingRuns last asked.
	sawNothingRunning bool
	tasksChanged      bool
	compacting        bool
	openCalls         int
	awaitsSteering    bool
}

// enterTurn returns the session's live turn on this runtime, which then lasts until leave; or nil.
func (r *runtime) enterTurn(sessionID string) *turn {
	value, _ := r.turns.Load(sessionID)
	t, ok := value.(*turn)
	if !ok {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.over:
		return nil
	default:
		t.callbacks.Add(1)
		return t
	}
}

func (t *turn) leave() { t.callbacks.Done() }

// update makes a change under the lock and wakes Run.
func (t *turn) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// takeProgress returns the current state, and clears the flag that asks for one action.
func (t *turn) takeProgress() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.progress
	t.tasksChanged, now.awaitsSteering = false, len(t.steering) > 0
	return now
}

// Run implements runner.Session.
func (s *session) Run(ctx context.Context, request runner.Turn) (runner.Outcome, error) {
	if ctx.Err() != nil {
		return runner.Outcome{}, context.Cause(ctx)
	}
	turnCtx, cancel := context.WithCancelCause(ctx)
	t := &turn{
		Turn: request, session: s, ctx: turnCtx, over: make(chan struct{}), changed: make(chan struct{}, 1),
		transcript: newTranscript(), savedTools: map[string]bool{}, steering: map[string]agent.Message{},
		suspension: suspension{requested: map[string]bool{}, waiting: map[string]string{}},
	}
	s.runtime.turns.Store(s.id, t)

	err := t.drive()
	if err != nil {
		if ctx.Err() == nil {
			err = s.blame(err)
		}
		if cancel(err); errors.Is(err, runner.ErrSuspended) {
			s.unsettled = true
		} else {
			t.abort()
		}
	}
	t.endBackgroundWork()

	s.runtime.turns.Delete(s.id)
	t.update(func() { close(t.over) })
	cancel(errTurnEnded)
	t.callbacks.Wait()
	t.removeUnusedFolders()
	// Such a message becomes the next run, and this runtime would give it to the model a second time.
	s.unsettled = s.unsettled || len(t.steering) > 0
	// The next attempt will report these calls as its conversation has them.
	if !agent.IsResumable(err) {
		t.release(math.MaxInt)
	}
	if err == nil {
		t.closeOpenTools()
		err = t.verdict(ctx)
		if err != nil && !t.calledModel {
			err = cmp.Or(s.account.err(), err)
		}
	}
	return t.outcome, err
}

// drive sends the prompt and follows the turn until it has settled.
func (t *turn) drive() error {
	s, r := t.session, t.session.runtime
	long := len(t.Prompt) >= longPromptBytes && s.settings.contextTokens == 0 && s.settings.wire != agent.WireGitHub
	// The next run starts from a rebuilt session, which compacts at the usual size.
	s.unsettled = s.unsettled || long
	err := r.call(t.ctx, startTimeout, func(ctx context.Context) error {
		if long {
			if err := s.makeRoomFor(ctx, t.Prompt); err != nil {
				return err
			}
		}
		if earlier := s.unfinished; earlier != nil {
			s.unfinished = nil
			if t.resume(earlier); len(earlier.continued) > 0 {
				return t.continueCalls(ctx, earlier)
			} else if earlier.endsWithAnswer {
				_, err := s.remote.Send(ctx, sdk.MessageOptions{Prompt: restartNotice})
				return err
			}
		}
		if t.Prompt == "" {
			// An empty batch runs a turn over the conversation as it stands.
			_, err := s.remote.RPC.SendMessages(ctx, &rpc.SendMessagesRequest{Messages: []rpc.SendMessageItem{}})
			return err
		}
		_, err := s.remote.Send(ctx, sdk.MessageOptions{Prompt: t.Prompt, Attachments: attachments(t.Images)})
		return err
	})
	if err != nil {
		// The prompt may yet arrive, after the abort that was meant for it.
		s.unsettled = true
		if t.ctx.Err() != nil {
			return context.Cause(t.ctx)
		}
		return runtimeStop("to take the prompt", err)
	}
	var settleBy <-chan time.Time
	rest := rest{turn: t}
	defer rest.end()
	parking, suspend, steered := parking{turn: t}, t.Suspend, true
	for {
		select {
		case <-t.changed:
		case <-rest.expired:
			rest.giveUp()
		case <-rest.lookAgain:
			rest.look()
		case <-suspend:
			suspend = nil
		case <-t.Steered:
			steered = false
		case <-parking.lookAgain:
		case <-t.ctx.Done():
		case <-r.alive.Done():
			if t.ctx.Err() == nil {
				return runtimeStop("during the run", context.Cause(r.alive))
			}
		case <-settleBy:
			s.unsettled = true
			return nil
		}
		if !steered {
			if steered, err = t.steer(); err != nil {
				return err
			}
		}
		now := t.takeProgress()
		switch {
		case t.ctx.Err() != nil:
			return context.Cause(t.ctx)
		case now.idle && !now.compacting && now.openCalls == 0 && !now.awaitsSteering:
			return nil
		case !now.idle:
			settleBy = nil
		case settleBy == nil:
			settleBy = time.After(settleTimeout)
		}
		rest.follow(now)
		// If this fails, the next checkpoint carries the same lines.
		_ = t.commitIfNeeded()
		if parking.shouldSuspend() {
			return t.suspend()
		}
	}
}

// blame marks the failure of a runtime as resumable, unless the run may have caused it.
func (s *session) blame(err error) error {
	r := s.runtime
	stop, _ := errors.AsType[*agent.Stop](err)
	if stop == nil || stop.Subtype != agent.ErrorRuntime {
		return err
	}
	select {
	case <-r.alive.Done():
	case <-time.After(exitNoticeTime):
		return err
	}
	<-r.started
	// No tenant's code runs in a shared runtime. In a run's own, a broken limit or protocol is the run's doing.
	cause := context.Cause(r.alive)
	shared := s.settings.access == agent.AccessNone && !errors.Is(cause, errRetired)
	return &agent.Stop{Subtype: stop.Subtype, Reason: stop.Reason, Resumable: r.server != nil && (shared || errors.Is(cause, errExited))}
}

// abort stops the runtime's work on the turn, and kills a runtime that does not stop.
func (t *turn) abort() {
	s, r := t.session, t.session.runtime
	err := r.call(context.Background(), answerTimeout, func(ctx context.Context) error {
		if t.takeProgress().compacting {
			// Left to fail, a compaction would drop history instead of summarising it.
			_, _ = s.remote.RPC.History.CancelBackgroundCompaction(ctx)
		}
		// An abort that overtakes the start of the turn does nothing, so it is repeated.
		again := time.NewTicker(250 * time.Millisecond)
		defer again.Stop()
		_ = s.remote.Abort(ctx)
		for now := t.takeProgress(); !now.idle; now = t.takeProgress() {
			select {
			case <-t.changed:
			case <-again.C:
				t.cancelAllTasks()
				_ = s.remote.Abort(ctx)
				t.idleIfNothingRuns()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	switch {
	case err == nil:
	case s.settings.access == agent.AccessNone:
		s.unsettled = true
		r.killIfDeaf()
	default:
		r.kill(errUnresponsive)
	}
}
