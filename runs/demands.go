package runs

import (
	"encoding/json"
	"errors"
	"fmt"

	"tollgate/agent"
	"tollgate/internal/output"
	"tollgate/relay"
	"tollgate/runner"
)

func (r Job) hasOutputSchema() bool {
	return len(r.OutputSchema) > 0 && string(r.OutputSchema) != "null"
}

// demands are what the run's answer must be.
func (r Job) demands() agent.Demands {
	demands := r.Demands
	if r.hasOutputSchema() {
		demands.Format = &agent.Format{Schema: r.OutputSchema, Strict: true, AfterTools: true}
	}
	return demands
}

// answer runs the prompt. If the answer does not meet the run's demands, the model is told why and has one more try.
// The provider is asked to enforce them too, but not every provider can.
func (e *execution) answer(lent runner.Session, gate *relay.Gate) (outcome runner.Outcome, value json.RawMessage, err error) {
	demands, turn := e.demands(), e.turn(gate)
	if e.hasOutputSchema() {
		turn.Prompt += "\n\n" + demands.Instructions()
	}
	for corrected := false; ; corrected = true {
		gate.BeginTurn(agent.PastMessage{Text: turn.Prompt, Images: turn.Images}, demands)
		latest, err := lent.Run(e.ctx, turn)
		outcome.Usage = outcome.Usage.Plus(latest.Usage)
		// A correction that fails leaves the first answer standing.
		if latest.Text != "" || isPause(err) {
			outcome.Text = latest.Text
		}
		if stop, _ := errors.AsType[*agent.Stop](err); demands.CallTool && stop != nil && stop.Subtype == agent.ErrorMaxTurns {
			return outcome, nil, &agent.Stop{Subtype: agent.ErrorOutput, Reason: "the model kept calling other tools than the one that was required"}
		} else if err != nil {
			return outcome, nil, err
		}
		value, unmet := checkAnswer(latest.Text, demands)
		if unmet == nil {
			return outcome, value, nil
		} else if corrected {
			return outcome, nil, &agent.Stop{Subtype: agent.ErrorOutput, Reason: unmet.Error() + ", after one correction"}
		}
		e.emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseWarning, Text: unmet.Error() + "; the model is asked to correct it"})
		turn.Prompt, turn.Images = fmt.Sprintf("That answer is not usable: %v. %s", unmet, demands.Instructions()), nil
		// Some servers ignore a tool that is required by name, and obey when any is required.
		if demands.ToolName = ""; demands.Format != nil {
			demands.Format = &agent.Format{Name: demands.Format.Name, Schema: demands.Format.Schema, Strict: demands.Format.Strict}
		}
	}
}

func isPause(err error) bool {
	stop, ok := errors.AsType[*agent.Stop](err)
	return ok && stop.Subtype == agent.Paused
}

// checkAnswer is given the text of a turn that has ended. A call of the caller's tool would have paused it instead.
func checkAnswer(text string, demands agent.Demands) (json.RawMessage, error) {
	switch format := demands.Format; {
	case demands.CallTool:
		return nil, errors.New("the model answered without the tool call that was required")
	case format == nil:
		return nil, nil
	case format.Schema == nil:
		return output.Check(text, json.RawMessage(`{"type":"object"}`))
	default:
		return output.Check(text, format.Schema)
	}
}

func isUnmet(err error) bool {
	stop, ok := errors.AsType[*agent.Stop](err)
	return ok && stop.Subtype == agent.ErrorOutput
}
