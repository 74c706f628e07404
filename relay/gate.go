package relay

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tollgate/agent"
	"tollgate/billing"
)

// Grant is what one run may do, and whom it is charged to.
type Grant struct {
	Tenant, User, KeyID, RunID, SessionID, Agent string

	Provider Provider
	// Models are the allowed models. Empty allows any.
	Models []string
	// MaxTurns counts subagents' calls, but not retries or compaction. Zero is no limit.
	MaxTurns int
	// Limits are the run's own budgets.
	Limits billing.Limits
	// Emit gets one usage message for each charged call, and then any budget warnings, possibly concurrently.
	Emit func(agent.Message)
	// Stop is called at most once, with the reason why every later call is refused.
	// Neither it nor Emit is called after Close returns, and neither may call Close.
	Stop func(*agent.Stop)
}

// Summary is what a run's calls came to.
type Summary struct {
	Usage agent.Usage
	// Comparable is the part that the runtime counts too: fully delivered, reported calls other than compaction.
	Comparable agent.Usage
	// Calls is the number of charged calls.
	Calls int
	// Failure is that of the most recent call, or nil if it succeeded.
	Failure *Failure
}

// Gate is the http.RoundTripper for one run's model calls.
type Gate struct {
	relay *Relay
	grant Grant
	log   *slog.Logger

	// Open calls last as long as callCtx. New and waiting ones are refused once admitCtx, its child, ends.
	callCtx, admitCtx context.Context
	cutCalls          context.CancelFunc
	stopAdmitting     context.CancelCauseFunc
	calls             sync.WaitGroup

	mu           sync.Mutex
	open         int
	lastActivity time.Time
	firstSilence time.Time
	turns        turnCounter
	summary      Summary
	settlements  []billing.Settlement
}

var errRunEnded = errors.New("the run has ended")

// Open returns the gate of one run, which the caller must Close. When ctx ends, open calls are cut and settled.
func (r *Relay) Open(ctx context.Context, grant Grant) *Gate {
	g := &Gate{relay: r, grant: grant, lastActivity: time.Now(), turns: turnCounter{limit: grant.MaxTurns},
		log: r.opts.Logger.With("tenant", grant.Tenant, "run_id", grant.RunID)}
	g.callCtx, g.cutCalls = context.WithCancel(ctx)
	g.admitCtx, g.stopAdmitting = context.WithCancelCause(g.callCtx)
	return g
}

// Activity reports whether a call is open or waiting for a hold, and when one last began, gave output or ended.
func (g *Gate) Activity() (busy bool, last time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.open > 0, g.lastActivity
}

// Close refuses new and waiting calls, waits for open ones to settle until ctx ends, and then cuts them.
// With Postgres away it returns within seconds of that, and the ledger goes on retrying.
func (g *Gate) Close(ctx context.Context) Summary {
	g.mu.Lock()
	g.stopAdmitting(errRunEnded)
	g.mu.Unlock()
	defer g.cutCalls()
	defer context.AfterFunc(ctx, g.cutCalls)()
	g.calls.Wait()

	for _, settlement := range g.settlements {
		select {
		case <-settlement.Done:
		case <-ctx.Done():
		}
		g.warn(settlement)
	}
	g.settlements = nil
	return g.summary
}

// enter registers a call unless the gate is shut. The call ends with leave.
func (g *Gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.admitCtx.Err() != nil {
		return false
	}
	g.calls.Add(1)
	g.open++
	g.lastActivity = time.Now()
	return true
}

func (g *Gate) leave() {
	g.mu.Lock()
	g.open--
	g.lastActivity = time.Now()
	g.mu.Unlock()
	g.calls.Done()
}

func (g *Gate) progress() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastActivity = time.Now()
}

// latch shuts the gate and tells the run why, unless it is shut already.
func (g *Gate) latch(subtype agent.Subtype, reason string) {
	stop := &agent.Stop{Subtype: subtype, Reason: reason}
	g.mu.Lock()
	first := g.admitCtx.Err() == nil
	g.stopAdmitting(stop)
	g.mu.Unlock()
	if !first {
		return
	}
	if metrics := g.relay.opts.Metrics; subtype == agent.ErrorBudget {
		metrics.BudgetRejections.WithLabelValues(metrics.Tenant(g.grant.Tenant)).Inc()
	}
	if g.grant.Stop != nil {
		g.grant.Stop(stop)
	}
}

// silenced lets the run's first silence be retried. Calls that were already open then share that silence.
func (g *Gate) silenced(started time.Time, reason string) {
	g.mu.Lock()
	if g.firstSilence.IsZero() {
		g.firstSilence = time.Now()
	}
	second := started.After(g.firstSilence)
	g.mu.Unlock()
	if second {
		g.latch(agent.ErrorSilentStream, reason+", for the second time in this run")
	}
}

// Retrying reports whether the most recent call failed, so that the runtime may be resting before it tries again.
func (g *Gate) Retrying() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.summary.Failure != nil
}
