package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/catalog"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/metrics"
	"tollgate/relay"
	"tollgate/runner"
	"tollgate/tenants"
)

// settleWithin bounds the wait for calls that are still open when the runtime goes idle.
const settleWithin = 60 * time.Second

// commandWait bounds the wait for a command that the agent has left running: it may be a server that never ends.
const commandWait = 10 * time.Minute

const interruptedNotice = "[Notice from the gateway: the previous turn was interrupted, or the workspace has expired. A tool that was " +
	"running may not have finished, and the workspace is as it was last saved, so files or changes may be missing. Check before relying on them.]\n\n"

// execution is a run on the replica that executes it.
type execution struct {
	*Service
	Submission
	id       string
	accepted time.Time
	// tenant has the settings that the run starts under, which for a queued run are newer than Caller's.
	tenant  tenants.Tenant
	session session
	user    string
	model   string
	route   relay.Route
	agents  catalog.Plan
	images  []agent.Image
	log     *slog.Logger

	// stop latches the first reason, an *agent.Stop, for which the run must end.
	ctx  context.Context
	stop context.CancelCauseFunc

	events *eventlog.Writer
	gate   *relay.Gate
	// endProbe lets another run probe a resting provider, if this one was admitted to.
	endProbe   func()
	watchdog   watchdog
	askers     askers
	firstToken sync.Once

	// These are set if it is not the run itself, but one of its Program's agents.
	stage         *Stage
	parentToolUse string
}

func (e *execution) run() {
	defer e.untrack(e)
	defer e.events.Close()
	e.Metrics.ActiveRuns.Inc()
	e.log.Info("run started", "model", e.model, "access", e.session.access)
	deadline := time.AfterFunc(e.RunTimeout-time.Since(e.accepted), func() {
		e.stop(&agent.Stop{Subtype: agent.ErrorTimeout, Reason: fmt.Sprintf("the run passed its time limit of %s", e.RunTimeout)})
	})
	defer deadline.Stop()
	act := e.converse
	if e.Program != nil {
		act = e.perform
	}
	ending := act()
	e.Metrics.ActiveRuns.Dec()
	e.finish(ending)
}

// withSession lends use the run's session and the gate for its model calls, under the watchdog.
// The calls have settled when it returns. If lent is not nil, the caller must release or discard it.
func (e *execution) withSession(use func(runner.Session, *relay.Gate) error) (lent runner.Session, calls relay.Summary, err error) {
	defer e.endProbe()
	var pastCalls []agent.PastCall
	for _, message := range e.Job.History {
		pastCalls = append(pastCalls, message.Calls...)
	}
	gate := e.Relay.Open(e.ctx, relay.Grant{
		Tenant: e.tenant.ID, User: e.user, KeyID: e.Caller.KeyID, RunID: e.id, SessionID: e.session.id, Agent: e.agents.Agent,
		Provider: e.route.Targets[0].Provider, Route: e.routeOf, Aliases: map[string]string{e.runtimeModel(): e.model}, PastCalls: pastCalls, KeepHistory: e.OneOff,
		Models: e.tenant.AllowedModels, Limits: e.Limits, MaxTurns: valueOr(e.MaxTurns, DefaultMaxTurns),
		Emit: e.emit, Stop: func(stop *agent.Stop) { e.stop(stop) },
	})
	e.gate = gate
	for _, warning := range e.agents.Warnings {
		e.emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseWarning, Text: warning})
	}
	stopWatching := e.watch(gate)
	if lent, err = e.openSession(); err == nil {
		err = use(lent, gate)
	}
	stopWatching()
	// A subagent that has answered keeps its answer, which has been paid for.
	if cause := context.Cause(e.ctx); cause != nil && (err != nil || e.stage == nil) && !isUnmet(err) {
		err = cause
	}
	settleCtx, cancel := context.WithTimeout(e.Service.ctx, settleWithin)
	defer cancel()
	calls = gate.Close(settleCtx)
	// The relay hands over an incomplete answer as if it were whole, so that the runtime keeps it.
	if stop, _ := errors.AsType[*agent.Stop](err); calls.Stop != nil && (err == nil || stop != nil && stop.Subtype == agent.ErrorProvider) {
		err = calls.Stop
	} else if stop != nil && stop.Subtype == agent.ErrorOutput && calls.FinishReason == agent.FinishLength {
		err = &agent.Stop{Subtype: stop.Subtype, Reason: "the output cap cut the answer, so " + stop.Reason}
	}
	return lent, calls, err
}

// converse runs the prompt on the runtime and returns everything that the run's last transaction stores.
func (e *execution) converse() ending {
	var outcome runner.Outcome
	var value json.RawMessage
	lent, calls, err := e.withSession(func(lent runner.Session, gate *relay.Gate) (err error) {
		e.emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseReady, Model: e.model})
		outcome, value, err = e.answer(lent, gate)
		return err
	})
	end := ending{
		result:      agent.Message{Type: agent.TypeResult, Subtype: agent.Success, Text: outcome.Text, Usage: &calls.Usage},
		workspace:   e.session.workspace,
		interrupted: e.session.interrupted && calls.Calls == 0,
	}
	if end.result.FinishReason = calls.FinishReason; err != nil {
		end.fail(e.explain(err, calls.Failure))
	} else {
		end.result.Output = value
		e.crossCheck(calls.Comparable, outcome.Usage)
	}
	if lent != nil && e.OneOff {
		lent.Discard()
	} else if lent != nil {
		e.putAway(lent, &end)
	}
	return end
}

func (e *execution) openSession() (runner.Session, error) {
	// A wait too short to notice is not worth an event.
	queued := time.AfterFunc(500*time.Millisecond, func() { e.emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseQueued}) })
	defer queued.Stop()
	first := e.route.Targets[0]
	spec := runner.Spec{
		ID: e.session.id, Tenant: e.tenant.ID, Access: e.session.access, Version: e.session.version,
		Wire: first.Provider.Wire, Model: e.runtimeModel(), Models: e.tenant.AllowedModels, ContextTokens: e.route.Context(),
		Credential: first.Identity(), Account: e.Relay.Account(first.Provider),
		SystemPrompt: valueOr(e.session.settings.SystemPrompt, ""), Effort: valueOr(e.session.settings.Effort, ""),
		Agents: e.agents.Agents, Agent: e.agents.Agent, Skills: e.agents.Skills, ClientTools: e.Tools, AllowedHosts: e.tenant.AllowedHosts,
		Placed:    func() { queued.Stop(); e.watchdog.setQueued(false) },
		LoadState: func(ctx context.Context) ([]byte, error) { return e.loadState(ctx, e.session.id) },
	}
	if !e.tenant.Allows(spec.Model) {
		spec.Models = append(slices.Clip(spec.Models), spec.Model)
	}
	if e.stage != nil {
		spec.SharedWorkspace = e.stage.Workspace
	}
	if e.session.version == 0 || e.Rewind {
		spec.History = e.Job.History
	}
	if e.session.isNew || e.Rewind {
		spec.LoadState = nil
	}
	if e.Rewind {
		spec.Version = runner.NoVersion
	}
	if key := e.session.workspace.key; key != "" {
		spec.RestoreWorkspace = func(ctx context.Context, dir string) error { return e.Workspaces.Restore(ctx, key, dir) }
	}
	return e.Runner.Open(e.ctx, spec)
}

func (e *execution) turn(gate http.RoundTripper) runner.Turn {
	turn := runner.Turn{
		Prompt: e.Prompt, Images: e.images, Transport: gate,
		Emit: e.emit, Progress: e.watchdog.progress, Save: e.saveCheckpoint, CallTool: e.callTool,
		AwaitCommands: func() (time.Duration, func()) { return min(e.ToolTimeout, commandWait), e.watchdog.pause() },
	}
	if e.session.interrupted && e.session.access != agent.AccessNone {
		turn.Prompt = interruptedNotice + turn.Prompt
	}
	if e.OneOff {
		turn.Save = nil
		turn.CallTool = func(ctx context.Context, _ string) (agent.Answer, error) {
			<-ctx.Done()
			return agent.Answer{}, context.Cause(ctx)
		}
	}
	if valueOr(e.session.settings.Approval, "") == "ask" {
		turn.Approve = e.approve
	}
	return turn
}

func (e *execution) emit(message agent.Message) {
	e.watchdog.observe(message)
	if e.stage != nil {
		message.ParentToolUseID = cmp.Or(message.ParentToolUseID, e.parentToolUse)
		e.stage.Emit(message)
		return
	}
	switch message.Type {
	case agent.TypeAssistantDelta, agent.TypeReasoningDelta, agent.TypeAssistant, agent.TypeToolUse:
		e.firstToken.Do(func() { e.Metrics.TimeToFirstToken.Observe(time.Since(e.accepted).Seconds()) })
	}
	if e.OneOff && message.Type == agent.TypeToolUse && message.Kind == agent.KindClient && message.ParentToolUseID == "" {
		// This session ends here, so the caller must keep it for the next request.
		message.ProviderState = e.gate.StateOf(message.ToolUseID)
	}
	if err := e.events.Append(message); errors.Is(err, eventlog.ErrFenced) {
		e.stop(errLeaseLost)
	} else if err != nil {
		e.stop(&agent.Stop{Subtype: agent.ErrorRuntime, Reason: err.Error()})
	}
	if e.OneOff && message.IsLastClientCall() {
		e.stop(&agent.Stop{Subtype: agent.Paused})
	}
}

// saveCheckpoint stops the run if it fails: a tool that ran unrecorded could be run again after a crash.
func (e *execution) saveCheckpoint(ctx context.Context, checkpoint runner.Checkpoint) error {
	return e.writeFenced(ctx, "the conversation", func(tx pgx.Tx) error { return storeCheckpoint(ctx, tx, e.session.id, checkpoint) })
}

// writeFenced commits change only while the run is this replica's, and stops the run if it cannot.
func (e *execution) writeFenced(ctx context.Context, what string, change func(pgx.Tx) error) error {
	err := pgx.BeginFunc(ctx, e.DB, func(tx pgx.Tx) error {
		if _, err := lockRun(ctx, tx, e.id, e.Replica, "SHARE"); err != nil {
			return err
		}
		return change(tx)
	})
	if err != nil && ctx.Err() == nil {
		e.log.Warn("could not save "+what, "error", err)
		e.stop(&agent.Stop{Subtype: agent.ErrorInterrupted, Reason: what + " could not be saved to the database"})
	}
	return err
}

// explain turns whatever ended the run into the subtype and reason that the tenant sees.
func (e *execution) explain(err error, failure *relay.Failure) *agent.Stop {
	stop, ok := errors.AsType[*agent.Stop](err)
	known, isKnown := errors.AsType[*fault.Error](err)
	switch {
	case isKnown:
		return &agent.Stop{Subtype: agent.ErrorRuntime, Reason: known.Message}
	case !ok:
		e.log.Error("the runtime failed", "error", err)
		return &agent.Stop{Subtype: agent.ErrorRuntime, Reason: "the agent runtime could not start the session; the gateway's log has the cause under this run's id"}
	case stop.Subtype == agent.ErrorProvider && failure != nil:
		// The relay saw the provider's answer; the runtime saw only the relay's.
		return &agent.Stop{Subtype: agent.ErrorProvider, Reason: failure.Reason, Code: failure.Code}
	case stop.Subtype == agent.ErrorSilentStream:
		stage := metrics.StageModel
		if silence, ok := errors.AsType[*silence](err); ok {
			stage = silence.stage
		}
		e.Metrics.SilentStreamAborts.WithLabelValues(stage).Inc()
	}
	return stop
}

func (e *execution) crossCheck(metered, claimed agent.Usage) {
	tokens := func(u agent.Usage) [2]int64 { return [2]int64{valueOr(u.InputTokens, 0), valueOr(u.OutputTokens, 0)} }
	if tokens(metered) != tokens(claimed) {
		e.Metrics.UsageMismatches.Inc()
		e.log.Warn("the runtime's token count differs from the relay's", "relay", tokens(metered), "runtime", tokens(claimed))
	}
}
