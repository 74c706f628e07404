package attempt

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"tollgate/agent"
)

// maxOpenQuestions bounds what a sandbox can make the gateway ask and wait on.
const maxOpenQuestions = 256

func (a *Attempt) approve(ctx context.Context, request agent.Message) (agent.Answer, error) {
	// The id follows from the call's, so that a later attempt waits for the same approval.
	id := sha256.Sum256([]byte(a.plan.RunID + " " + request.ToolUseID))
	request.Type, request.ApprovalID = agent.TypeApprovalRequest, fmt.Sprintf("apr_%x", id[:16])
	return a.await(ctx, request, a.executor.ApprovalTimeout, "Nobody approved this within %s: the request timed out, and the tool was not run.")
}

func (a *Attempt) callTool(ctx context.Context, toolUseID string) (agent.Answer, error) {
	call := agent.Message{Type: agent.TypeToolUse, Kind: agent.KindClient, ToolUseID: toolUseID}
	return a.await(ctx, call, a.executor.ClientToolTimeout, "The tool timed out: the caller sent no result within %s. It may or may not have run.")
}

func (a *Attempt) await(ctx context.Context, question agent.Message, limit time.Duration, onTimeout string) (agent.Answer, error) {
	defer a.questions.Add(-1)
	if a.questions.Add(1) > maxOpenQuestions {
		return agent.Answer{Text: fmt.Sprintf("More than %d calls are waiting for the caller.", maxOpenQuestions), Failed: true}, nil
	}
	defer a.watchdog.pause()()
	// The runner emits a call of the caller's tool itself.
	if question.Type == agent.TypeApprovalRequest {
		a.emit(question)
	}
	return a.sink.Await(ctx, question, limit, agent.Answer{Text: fmt.Sprintf(onTimeout, limit), Failed: true})
}
