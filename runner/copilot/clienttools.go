package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// maxResultBytes is the longest result that a caller may send.
const maxResultBytes = 1 << 20

// addClientTools offers the caller's tools to the session and to each of its custom agents.
func (s *session) addClientTools(config *sdk.SessionConfig) {
	if s.settings.access == agent.AccessNone {
		// No tool could read a result that was put in a file.
		config.LargeOutput = &sdk.LargeToolOutputConfig{Enabled: new(false)}
	} else if len(s.spec.ClientTools) > 0 {
		// The runtime has one threshold for all tools, past which it shows the model a file's name instead.
		config.LargeOutput.MaxSizeBytes = new(int64(maxResultBytes + 1))
	}
	for _, tool := range s.spec.ClientTools {
		var schema map[string]any
		if json.Unmarshal(tool.Parameters, &schema) != nil || len(schema) == 0 {
			schema = map[string]any{"type": "object", "properties": map[string]any{}}
		}
		config.Tools = append(config.Tools, sdk.Tool{
			Name: tool.Name, Description: cmp.Or(tool.Description, tool.Name), Parameters: schema, Handler: s.onClientTool,
			OverridesBuiltInTool: true, SkipPermission: true, Defer: sdk.ToolDeferNever,
		})
		// The bare name would also let in a native tool of that name.
		config.AvailableTools = append(config.AvailableTools, "custom:"+tool.Name)
		for i := range config.CustomAgents {
			if custom := &config.CustomAgents[i]; custom.Tools != nil {
				custom.Tools = append(slices.Clip(custom.Tools), tool.Name)
			}
		}
	}
}

func (s *session) isClientTool(name string) bool {
	return slices.ContainsFunc(s.spec.ClientTools, func(tool agent.ClientTool) bool { return tool.Name == name })
}

// isClientCall reports whether a call is the caller's to answer. One whose arguments are not JSON is not: the runtime
// empties them and tells the model itself, and the caller would act on the empty ones.
func (t *turn) isClientCall(key toolKey, name string, arguments any) bool {
	parsed, _ := arguments.(map[string]any)
	return t.session.isClientTool(name) && (len(parsed) > 0 || !t.hadInput[key])
}

// expectCalls notes the tool calls in a model's answer, which may come as several messages.
func (t *turn) expectCalls(agentID string, answer *rpc.AssistantMessageData) {
	if valueOf(answer.ChunkIndex) == 0 {
		delete(t.dueCalls, agentID)
	}
	for _, call := range answer.ToolRequests {
		if agentID == "" {
			t.requested[call.ToolCallID] = true
		}
		if t.isClientCall(toolKey{agentID, call.ToolCallID}, call.Name, call.Arguments) && len(t.dueCalls[agentID]) < maxTracked {
			t.dueCalls[agentID] = append(t.dueCalls[agentID], call.ToolCallID)
		}
	}
}

// startCall reports whether calls of the caller's tools in the same answer are still to start.
func (t *turn) startCall(key toolKey) (more bool) {
	due := slices.DeleteFunc(t.dueCalls[key.agentID], func(id string) bool { return id == key.toolCallID })
	if t.dueCalls[key.agentID] = due; len(due) == 0 {
		delete(t.dueCalls, key.agentID)
	}
	return len(due) > 0
}

// onClientTool is called by the SDK on a goroutine of its own, so waiting here holds up nothing else.
func (s *session) onClientTool(call sdk.ToolInvocation) (sdk.ToolResult, error) {
	answer := agent.Answer{Text: refusedNoTurn, Failed: true}
	if t := s.runtime.enterTurn(s.id); t != nil {
		defer t.leave()
		answer = t.askForResult(call.TraceContext, call.ToolCallID)
	}
	return resultFor(answer), nil
}

func resultFor(answer agent.Answer) sdk.ToolResult {
	if answer.Failed {
		text := cmp.Or(answer.Text, "The tool failed.")
		return sdk.ToolResult{ResultType: "failure", TextResultForLLM: text, Error: text}
	}
	return sdk.ToolResult{ResultType: "success", TextResultForLLM: answer.Text}
}

// askForResult waits for the caller until the turn or the call ends.
func (t *turn) askForResult(call context.Context, toolCallID string) agent.Answer {
	ctx, cancel := t.during(call)
	defer cancel()
	answer, err := t.CallTool(ctx, toolCallID)
	if err != nil || t.endWait(toolCallID, false) != "" {
		return agent.Answer{Text: "The run ended before the caller sent a result. The tool may or may not have run.", Failed: true}
	}
	answer.Text = t.session.fitToContext(answer.Text)
	return answer
}
