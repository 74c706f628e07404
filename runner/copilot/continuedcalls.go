package copilot

import (
	"context"
	"fmt"
	"slices"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
	"tollgate/runner"
)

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
				result := resultFor(t.answerFor(call, u.Waiting[call.ToolCallID]))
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

// answerFor returns the result of a call that the runtime does not run by itself.
func (t *turn) answerFor(call continuedCall, targets string) agent.Answer {
	s := t.session
	if !s.isFreeText(call.AssistantMessageToolRequest) {
		return t.askForResult(t.ctx, call.ToolCallID)
	}
	// Its paths are checked as any call's are, and the runtime asks again for each file.
	call.permission = &rpc.PermissionRequestWrite{ToolCallID: &call.ToolCallID, FileName: insideWorkspace}
	if refusal := t.permitAgain(call, targets); refusal != "" {
		return agent.Answer{Text: refusal, Failed: true}
	}
	result, err := s.remote.RPC.Tools.Execute(t.ctx, &rpc.ToolsExecuteRequest{Name: call.Name, Arguments: call.Arguments, ToolCallID: &call.ToolCallID})
	switch result := result.(type) {
	case *rpc.ToolResultExpanded:
		return agent.Answer{Text: result.TextResultForLlm, Failed: result.ResultType != rpc.ToolResultTypeSuccess}
	case rpc.ToolStringResult:
		return agent.Answer{Text: string(result)}
	}
	return agent.Answer{Text: fmt.Sprintf("The tool failed: %.500v", err), Failed: true}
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
