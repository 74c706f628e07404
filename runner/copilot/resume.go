package copilot

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"
	"github.com/google/uuid"

	"tollgate/agent"
	"tollgate/runner"
)

const restartNotice = "[Notice from the gateway: it was interrupted, and whatever was running in the background has been cut off. Go on from there.]"

const notBegun = "This call was not run: it was queued behind another on the same file, which waited for approval. Make it again if it is still needed."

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

// isFreeText is true of a native call whose input is not JSON, such as a patch. The runtime fails one that it picks up itself,
// so it is made to wait for the call's result as for one of the caller's, and is asked to execute the call apart from that.
func (s *session) isFreeText(call rpc.AssistantMessageToolRequest) bool {
	_, isText := call.Arguments.(string)
	return isText && !s.isClientTool(call.Name)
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
		if prompt, isPrompt := event.Data.(*rpc.UserMessageData); isPrompt && byMainAgent {
			if !strings.HasPrefix(valueOf(prompt.Source), steeringSource) {
				break
			}
			// A steering message is part of the turn, and no answer before it ends that.
			sawAnswer = true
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
		case s.isClientTool(call.Name) && next.requestID == "", s.isFreeText(call) && waits && next.permission != nil:
			if next.permission != nil {
				added.add("permission.completed", object{"requestId": next.requestID, "toolCallId": call.ToolCallID, "result": object{"kind": "approved"}})
			}
			next.requestID, next.permission = uuid.NewString(), nil
			added.add("external_tool.requested", object{
				"requestId": next.requestID, "sessionId": s.id, "toolCallId": call.ToolCallID, "toolName": call.Name, "arguments": call.Arguments})
		case s.isFreeText(call) && waits && next.requestID != "":
		case !s.isClientTool(call.Name) && (!waits || next.permission == nil):
			why := runner.CutOff
			if waits {
				why = notBegun
			}
			added.add("tool.execution_complete", object{"toolCallId": call.ToolCallID, "success": false, "error": object{"message": why}})
			u.results[call.ToolCallID] = &rpc.ToolExecutionCompleteData{ToolCallID: call.ToolCallID, Error: &rpc.ToolExecutionCompleteError{Message: why}}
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
			use := t.toolUse("", &rpc.ToolExecutionStartData{ToolCallID: call.ToolCallID, ToolName: call.Name, Arguments: call.Arguments, MCPServerName: call.MCPServerName, MCPToolName: call.MCPToolName})
			t.waiting[call.ToolCallID] = u.Waiting[call.ToolCallID]
			if !slices.ContainsFunc(u.OpenCalls, func(open agent.Message) bool { return open.ToolUseID == call.ToolCallID }) {
				t.enqueue("", use)
			}
		}
	})
}
