package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/output"
	"tollgate/runs"
)

// agentOptions are those of ctx.agent. With the prompt they are a call's identity.
type agentOptions struct {
	Label           string  `json:"label,omitempty"`
	Schema          any     `json:"schema,omitempty"`
	Model           *string `json:"model,omitempty"`
	Agent           *string `json:"agent,omitempty"`
	ReasoningEffort *string `json:"reasoningEffort,omitempty"`
	ContextTier     string  `json:"contextTier,omitempty"`
}

// agents starts an attempt's subagents, within its limits.
type agents struct {
	*host
	slots    chan struct{}
	inFlight singleflight.Group
	// spentEarlier is what earlier attempts used of maxAiCredits.
	spentEarlier agent.Usage
	unenforced   sync.Once

	mu     sync.Mutex
	spawns int
}

func (h *host) newAgents(spawns int) (*agents, error) {
	a := &agents{host: h, slots: make(chan struct{}, h.Limits.concurrency()), spawns: spawns}
	earlier, err := h.Ledger.RunUsage(h.work, h.Earlier)
	if err != nil {
		return nil, errDatabase
	}
	for _, usage := range earlier {
		a.spentEarlier = a.spentEarlier.Plus(usage)
	}
	return a, nil
}

// call returns an agent's result, which is null if it failed. Identical calls share one agent, in this attempt and later ones.
func (a *agents) call(prompt string, options agentOptions) (json.RawMessage, error) {
	shape, _, err := parseSchema(mustJSON(options.Schema))
	switch {
	case err != nil:
		return nil, &rpcError{codeFailed, "ctx.agent: schema " + err.Error()}
	case strings.TrimSpace(prompt) == "" || len(prompt) > runs.MaxPromptBytes:
		return nil, &rpcError{codeFailed, "ctx.agent: the prompt must not be empty, or longer than 1 MiB"}
	}
	key := string(mustJSON([]any{prompt, options}))
	value, err, _ := a.inFlight.Do(key, func() (any, error) {
		value, err := a.journal.get(a.work, entryAgent, key)
		if value != nil {
			a.Metrics.WorkflowAgents.WithLabelValues("replayed").Inc()
		}
		if value != nil || err != nil {
			return value, err
		}
		select {
		case a.slots <- struct{}{}:
			defer func() { <-a.slots }()
		case <-a.ending.Done():
		}
		if value, err = a.run(prompt, options, shape); err != nil {
			// Before the slot is freed, so that no waiting agent starts in it.
			a.end(err)
			return value, err
		}
		// What has been paid for is kept, even if the attempt is being stopped at this moment.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(a.work), time.Minute)
		defer cancel()
		return value, a.journal.finish(ctx, entryAgent, key, value)
	})
	return value.(json.RawMessage), err
}

// mayStart returns why no further agent may start.
func (a *agents) mayStart() error {
	return cmp.Or(context.Cause(a.ending), a.Limits.reached(maxTotal, float64(a.spawns)), a.mayCall())
}

// count adds an agent to the total, if allowed agrees. A correction passes nil: refusing it would waste the answer that was paid for.
func (a *agents) count(allowed func() error) (err error) {
	a.mu.Lock()
	if allowed != nil {
		err = allowed()
	}
	if err == nil {
		a.spawns++
	}
	a.mu.Unlock()
	if err != nil {
		return err
	}
	return a.journal.put(a.work, entrySpawn, ids.New("spawn"), mustJSON(true))
}

func (a *agents) mayCall() error {
	spent := a.spentEarlier.Plus(a.stage.Usage())
	if _, limited := a.Limits[maxCredits]; limited && spent.Credits == nil && spent.InputTokens != nil {
		a.unenforced.Do(func() {
			a.stage.Emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseBudgetWarning, Budget: maxCredits,
				Text: "the provider reports no credits, so " + maxCredits + " limits nothing"})
		})
	}
	credits := *cmp.Or(spent.Credits, new(agent.Credits)) + *cmp.Or(spent.EstimatedCredits, new(agent.Credits))
	return a.Limits.reached(maxCredits, float64(credits)/float64(agent.Credit))
}

// run returns an error only if the attempt must end.
func (a *agents) run(prompt string, options agentOptions, shape *schema) (json.RawMessage, error) {
	if err := a.count(a.mayStart); err != nil {
		return nil, err
	}
	started := time.Now()
	event := agent.Message{Type: agent.TypeSubagent, Phase: agent.PhaseStarted, ToolUseID: ids.New("agent"), Agent: fmt.Sprintf("%.200s", cmp.Or(options.Label, "agent"))}
	a.stage.Emit(event)
	value := json.RawMessage("null")
	var hard error
	failure := a.stage.Converse(a.work, runs.Subagent{
		ID: event.ToolUseID, Settings: runs.Settings{Model: options.Model, Agent: options.Agent, Effort: options.ReasoningEffort},
		MayCall: func() error {
			err := a.mayCall()
			if err != nil {
				a.end(err)
			}
			return err
		},
	}, func(send runs.Send) error {
		if options.Schema == nil {
			answer, err := send(prompt)
			if err == nil && answer != "" {
				value = mustJSON(answer)
			}
			return err
		}
		answer, err := send(prompt + "\n\nAnswer with one JSON value and nothing else. It must match this JSON Schema:\n" + string(mustJSON(options.Schema)))
		for retried := false; err == nil; retried = true {
			parsed, mismatch := parseAnswer(answer, shape)
			if mismatch == nil {
				value = parsed
				return nil
			} else if retried {
				return mismatch
			} else if hard = a.count(nil); hard != nil {
				return hard
			}
			answer, err = send("That answer is not usable: " + mismatch.Error() + ". Answer again, with only a JSON value that matches the schema.")
		}
		return err
	})
	event.Phase, event.DurationMS = agent.PhaseCompleted, time.Since(started).Milliseconds()
	if failure != nil {
		event.Phase, event.Error = agent.PhaseFailed, explain(failure)
		if _, atLimit := errors.AsType[*limitError](failure); atLimit {
			hard = failure
		}
		hard = cmp.Or(hard, context.Cause(a.work))
	}
	a.stage.Emit(event)
	a.Metrics.WorkflowAgents.WithLabelValues(event.Phase).Inc()
	return value, hard
}

func explain(failure error) string {
	if stop, ok := errors.AsType[*agent.Stop](failure); ok {
		return cmp.Or(stop.Reason, "it was stopped")
	}
	if refusal, ok := errors.AsType[*fault.Error](failure); ok {
		return refusal.Message
	}
	return failure.Error()
}

func parseAnswer(answer string, shape *schema) (json.RawMessage, error) {
	encoded, err := output.Extract(answer)
	var value any
	if err == nil {
		err = json.Unmarshal(encoded, &value)
	}
	if err != nil {
		return nil, err
	}
	return encoded, shape.check(value, "the answer")
}
