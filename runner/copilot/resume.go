package copilot

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"
	"github.com/google/uuid"

	"tollgate/agent"
	"tollgate/runner"
)

const restartNotice = "[Notice from the gateway: it was interrupted, and whatever was running in the background has been cut off. Go on from there.]"

// unfinishedTurn is the turn in which a stored conversation stops.
type unfinishedTurn struct {
	runner.Resume
	results map[string]*rpc.ToolExecutionCompleteData
	// continued are the main agent's calls that go on.
	continued []continuedCall
	// endsWithAnswer is true if the agent had said all that it had to, and was waiting for background work.
	endsWithAnswer bool
}

type continuedCall struct {
	rpc.AssistantMessageToolRequest
	requestID string
	// permission is nil for a call of the caller's tool.
	permission sdk.PermissionRequest
}

// readUnfinished reads the last turn of a conversation. It also returns the events to add to it: a result for each call
// that was cut off, and a request for each call of the caller's tools that the runtime had not come to.
func (s *session) readUnfinished(state []byte, resume runner.Resume) (*unfinishedTurn, []byte, error) {
	u := &unfinishedTurn{Resume: resume, results: map[string]*rpc.ToolExecutionCompleteData{}}
	var calls []rpc.AssistantMessageToolRequest
	var added eventFile
	pending, sawAnswer := map[string]continuedCall{}, false
	for _, line := range slices.Backward(bytes.Split(state, []byte("\n"))) {
		var event sdk.SessionEvent
		if json.Unmarshal(line, &event) != nil {
			continue
		} else if added.parent == nil {
			added.parent = &event.ID
		}
		byMainAgent := valueOf(event.AgentID) == ""
		if _, isPrompt := event.Data.(*rpc.UserMessageData); isPrompt && byMainAgent {
			break
		}
		switch data := event.Data.(type) {
		case *rpc.AssistantMessageData:
			if byMainAgent {
				calls = append(slices.Clone(data.ToolRequests), calls...)
				u.endsWithAnswer, sawAnswer = u.endsWithAnswer || !sawAnswer && len(data.ToolRequests) == 0, true
			}
		case *rpc.ToolExecutionCompleteData:
			u.results[data.ToolCallID] = data
		case *rpc.PermissionRequestedData:
			// The latest request of a call is the one that is open.
			if id := toolCallOf(data.PermissionRequest); pending[id].requestID == "" {
				pending[id] = continuedCall{requestID: data.RequestID, permission: data.PermissionRequest}
			}
		case *rpc.ExternalToolRequestedData:
			pending[data.ToolCallID] = continuedCall{requestID: data.RequestID}
		}
	}
	for _, call := range calls {
		next := pending[call.ToolCallID]
		next.AssistantMessageToolRequest = call
		switch _, waits := resume.Waiting[call.ToolCallID]; {
		case u.results[call.ToolCallID] != nil:
			continue
		case s.isClientTool(call.Name) && next.requestID == "":
			next.requestID = uuid.NewString()
			added.add("external_tool.requested", object{
				"requestId": next.requestID, "sessionId": s.id, "toolCallId": call.ToolCallID, "toolName": call.Name, "arguments": call.Arguments})
		case !s.isClientTool(call.Name) && (!waits || next.permission == nil):
			added.add("tool.execution_complete", object{"toolCallId": call.ToolCallID, "success": false, "error": object{"message": runner.CutOff}})
			u.endsWithAnswer = false
			continue
		}
		u.continued = append(u.continued, next)
	}
	events, err := added.encode()
	return u, events, err
}

// resume gives a result to each call that the client still sees as open, and opens those that go on.
func (t *turn) resume(u *unfinishedTurn) {
	defer t.release(0)
	t.update(func() {
		t.prompted = len(u.continued) > 0
		for _, use := range u.OpenCalls {
			if slices.ContainsFunc(u.continued, func(call continuedCall) bool { return call.ToolCallID == use.ToolUseID }) {
				continue
			}
			result := u.results[use.ToolUseID]
			if result == nil {
				result = &rpc.ToolExecutionCompleteData{ToolCallID: use.ToolUseID, Error: &rpc.ToolExecutionCompleteError{Message: runner.CutOff}}
			}
			t.openTools[toolKey{"", use.ToolUseID}] = &openTool{use: use, started: time.Now(), close: func() {}}
			message := t.toolResult("", result)
			message.ParentToolUseID = use.ParentToolUseID
			t.enqueue("", message)
		}
		answer := &rpc.AssistantMessageData{}
		for _, call := range u.continued {
			answer.ToolRequests = append(answer.ToolRequests, call.AssistantMessageToolRequest)
		}
		t.expectCalls("", answer)
		for _, call := range u.continued {
			use := t.toolUse("", &rpc.ToolExecutionStartData{ToolCallID: call.ToolCallID, ToolName: call.Name, Arguments: call.Arguments, MCPServerName: call.MCPServerName})
			t.waiting[call.ToolCallID] = u.Waiting[call.ToolCallID]
			if !slices.ContainsFunc(u.OpenCalls, func(open agent.Message) bool { return open.ToolUseID == call.ToolCallID }) {
				t.enqueue("", use)
			}
		}
	})
}

// continueCalls answers the runtime's open requests, for which a resumed runtime calls no handler.
func (t *turn) continueCalls(ctx context.Context, u *unfinishedTurn) error {
	s := t.session
	open, err := s.remote.RPC.Permissions.PendingRequests(ctx)
	if err != nil {
		return err
	}
	decide := func(ctx context.Context, requestID, refusal string) error {
		_, err := s.remote.RPC.Permissions.HandlePendingPermissionRequest(ctx, &rpc.PermissionDecisionRequest{RequestID: requestID, Result: decisionFor(refusal)})
		return err
	}
	for _, request := range open.Items {
		if !slices.ContainsFunc(u.continued, func(call continuedCall) bool { return call.requestID == request.RequestID }) {
			_ = decide(ctx, request.RequestID, runner.CutOff)
		}
	}
	for _, call := range u.continued {
		if s.runtime.enterTurn(s.id) == nil {
			return errTurnEnded
		}
		// If an answer does not reach the runtime, the watchdog ends the run.
		go func() {
			defer t.leave()
			var send func(context.Context) error
			if call.permission != nil {
				refusal := t.permitAgain(call, u.Waiting[call.ToolCallID])
				send = func(ctx context.Context) error { return decide(ctx, call.requestID, refusal) }
			} else {
				result := resultFor(t.askForResult(t.ctx, call.ToolCallID))
				send = func(ctx context.Context) error {
					_, err := s.remote.RPC.Tools.HandlePendingToolCall(ctx, &rpc.HandlePendingToolCallRequest{RequestID: call.requestID, Result: &rpc.ExternalToolTextResultForLlm{
						TextResultForLlm: result.TextResultForLLM, ResultType: &result.ResultType, Error: orNil(result.Error)}})
					return err
				}
			}
			if t.ctx.Err() == nil {
				_ = s.runtime.call(t.ctx, answerTimeout, send)
			}
		}()
	}
	return nil
}

// permitAgain also makes the checks of beforeTool, which the runtime does not call for a call that it picks up.
func (t *turn) permitAgain(call continuedCall, targets string) (refusal string) {
	t.mu.Lock()
	tool := t.openTools[toolKey{"", call.ToolCallID}]
	t.mu.Unlock()
	if tool == nil {
		return refusedUnclearCall
	}
	if refusal = t.prepareTargets(call.Name, call.Arguments); refusal != "" {
		_ = t.endWait(call.ToolCallID, false)
		return refusal
	}
	tool.targets = targets
	return t.permit(tool, call.permission)
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
