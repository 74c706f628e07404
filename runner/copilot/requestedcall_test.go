package copilot

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
	"tollgate/internal/scriptedmodel"
	"tollgate/runner"
)

// askingTurn has no runtime, so that a test can play its events in any order.
func askingTurn(t *testing.T) *turn {
	approve := func(context.Context, agent.Message) (agent.Answer, error) { return agent.Answer{}, nil }
	return &turn{Turn: runner.Turn{Approve: approve}, session: &session{}, ctx: t.Context(), transcript: newTranscript()}
}

func (t *turn) play(agentID string, data rpc.SessionEventData) {
	t.update(func() {
		t.follow(agentID, data)
		t.translate(agentID, data)
	})
}

// request plays a permission request for call "1", and lets its handler get as far as it can.
func (t *turn) request(agentID string) <-chan *openTool {
	request, found := &rpc.PermissionRequestShell{ToolCallID: new("1")}, make(chan *openTool, 1)
	t.play(agentID, &rpc.PermissionRequestedData{PermissionRequest: request})
	go func() { found <- t.awaitToolCall(request) }()
	synctest.Wait()
	return found
}

func started(command string) *rpc.ToolExecutionStartData {
	return &rpc.ToolExecutionStartData{ToolCallID: "1", ToolName: "bash", Arguments: command}
}

func wantCall(t *testing.T, got *openTool, input string) {
	t.Helper()
	if got == nil || string(got.use.Input) != input {
		t.Errorf("the request was taken to be for %+v, want the call with %s", got, input)
	}
}

func TestSubagentsRequestThatOvertakesItsCallWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn := askingTurn(t)
		found := turn.request("worker")
		turn.play("other", started("another agent's"))
		synctest.Wait()
		turn.play("worker", started("its own"))
		wantCall(t, <-found, `"its own"`)
	})
}

func TestSubagentsRequestIsNotTakenForAnEarlierCallWithItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn := askingTurn(t)
		turn.play("worker", started("approved"))
		turn.beforeModelCall(t.Context(), agent.CallOrigin{AgentID: "worker"})
		found := turn.request("worker")
		turn.play("worker", &rpc.ToolExecutionCompleteData{ToolCallID: "1"})
		turn.play("worker", started("not yet approved"))
		wantCall(t, <-found, `"not yet approved"`)
	})
}

func TestRequestForACallThatIsNeverAnnouncedIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, agentID := range []string{"", "worker"} {
			if found := <-askingTurn(t).request(agentID); found != nil {
				t.Errorf("agent %q: found %+v", agentID, found)
			}
		}
	})
}

func TestDifferentCallsWithOneIDAreRefusedUnasked(t *testing.T) {
	t.Parallel()
	c := newConversation(t, newPool(t, Config{}), agent.AccessFull)
	c.approve = func(_ context.Context, asked agent.Message) (agent.Answer, error) {
		t.Errorf("asked about %s", asked.Input)
		return agent.Answer{}, nil
	}
	first, second := scriptedmodel.Bash("echo 1"), scriptedmodel.Bash("echo 2")
	first.ID, second.ID = "same", "same"
	if results := c.play(scriptedmodel.Use(first, second)).ofType(agent.TypeToolResult); len(results) != 1 || !results[0].Denied {
		t.Errorf("want one refusal, got %+v", results)
	}
}
