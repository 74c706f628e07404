package runs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/relay"
	"tollgate/runner"
)

// Subagent is an agent that a Program starts. It has a session of its own on the Program's workspace.
type Subagent struct {
	// ID is the parent_tool_use_id of its events.
	ID string
	Settings
	// MayCall is asked before each of its model calls. An error ends the agent.
	MayCall func() error
}

// Send gives a Subagent a prompt and returns its answer.
type Send func(prompt string) (answer string, err error)

// Converse starts a subagent, lets talk send it prompts, and ends it. An error is that agent's failure alone,
// unless it is one that ends the whole run, such as a budget's: then the run's context has ended too.
func (s *Stage) Converse(ctx context.Context, sub Subagent, talk func(Send) error) error {
	parent := s.run
	s.saving.Lock()
	files := savedWorkspace{agentFiles: s.saved.agentFiles}
	s.saving.Unlock()
	e := &execution{
		Service: parent.Service, id: parent.id, accepted: parent.accepted, tenant: parent.tenant, user: parent.user, log: parent.log,
		Submission: Submission{Caller: parent.Caller, Job: Job{OneOff: true, Request: Request{Limits: parent.Limits, MaxTurns: parent.MaxTurns}}},
		session:    session{id: ids.New("ses"), access: s.AgentAccess, settings: sub.Settings, workspace: files},
		stage:      s, parentToolUse: sub.ID,
	}
	e.ctx, e.stop = context.WithCancelCause(ctx)
	defer e.stop(nil)
	err := e.talk(sub, talk)
	stop, _ := errors.AsType[*agent.Stop](err)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		stop = &agent.Stop{Subtype: subtypeOf(refusal), Reason: refusal.Message}
	}
	if stop != nil && (stop.Subtype == agent.ErrorBudget || stop.Subtype == agent.ErrorInterrupted) {
		parent.stop(stop)
	}
	return err
}

func (e *execution) talk(sub Subagent, talk func(Send) error) error {
	if effort := valueOr(sub.Effort, ""); effort != "" && !slices.Contains(efforts, effort) {
		return fault.Field("reasoningEffort", "must be one of %q", efforts)
	}
	err := cmp.Or(ids.CheckLabel("model", valueOr(sub.Model, "")), e.resolve(e.ctx))
	if err == nil {
		e.endProbe, err = e.Relay.Admit(e.model, e.route)
	}
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return err
	} else if err != nil {
		e.log.Warn("could not start a workflow's agent", "error", err)
		return &agent.Stop{Subtype: agent.ErrorInterrupted, Reason: "the gateway's database is unavailable, so the next agent was not started"}
	}
	var claimed agent.Usage
	lent, calls, err := e.withSession(func(lent runner.Session, gate *relay.Gate) error {
		turn := e.turn(askFirst{gate, sub.MayCall, e.stop})
		return talk(func(prompt string) (string, error) {
			turn.Prompt = prompt
			outcome, err := lent.Run(e.ctx, turn)
			claimed = claimed.Plus(outcome.Usage)
			return outcome.Text, err
		})
	})
	if lent != nil {
		lent.Discard()
	}
	// Any other error is the Program's own verdict on an answer.
	if _, stopped := errors.AsType[*agent.Stop](err); stopped || lent == nil {
		err = e.explain(err, calls.Failure)
	} else if err == nil {
		e.crossCheck(calls.Comparable, claimed)
	}
	return err
}

// askFirst lets a Program refuse a model call.
type askFirst struct {
	gate    http.RoundTripper
	mayCall func() error
	stop    context.CancelCauseFunc
}

func (a askFirst) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := a.mayCall(); err != nil {
		// With its context ended, the gate refuses the call in the way that the runtime understands.
		a.stop(err)
	}
	return a.gate.RoundTrip(request)
}

// inheritedModel is the Program's model, for its agents that have none of their own.
func (e *execution) inheritedModel() string {
	if e.stage == nil {
		return ""
	}
	return e.stage.run.model
}
