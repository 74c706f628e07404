package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tollgate/agent"
	"tollgate/internal/gatewaytest"
)

func awaitParked(t *testing.T, gateway *gatewaytest.Gateway, runs int) {
	t.Helper()
	gatewaytest.Eventually(t, func() error {
		metrics := gateway.Metrics(t)
		got := [3]float64{metrics.Sum("gateway_parked_runs"), metrics.Sum("gateway_active_runs"), metrics.Sum("gateway_runtimes", "kind=dedicated")}
		if got != [3]float64{float64(runs), 0, 0} {
			return fmt.Errorf("parked runs, active runs and runtimes: %v", got)
		}
		return nil
	})
}

func TestAParkedRunHoldsNothingAndWakesForEachAnswer(t *testing.T) {
	t.Parallel()
	gateway := gatewaytest.Start(t, env{"GATEWAY_PARK_AFTER": "1s", "GATEWAY_APPROVAL_TIMEOUT": "168h"})
	tenant := gateway.NewTenant(t)
	stream := tenant.Stream(body{"access": "full", "approval": "ask", "tools": callerTools("lookup"), "prompt": script(
		use(bash("echo one >> log"), bash("echo never >> log"), tool("lookup", body{"query": "q"}), tool("glob", body{"pattern": "*"})),
		use(tool("create", body{"path": "/workspace/new/a", "file_text": "made"})), say("done"))})
	runID := stream.Until(agent.TypeApprovalRequest).RunID
	awaitParked(t, gateway, 1)
	gateway.Restart(t)

	pending := map[string]agent.Message{}
	for _, asked := range showRun(tenant, runID).Pending {
		pending[string(asked.Input[:min(len(asked.Input), 20)])] = asked
	}
	equal(t, "status and pending", []any{showRun(tenant, runID).Status, len(pending)}, []any{"waiting", 3})
	wantAccepted(t, decide(tenant, pending[`{"command":"echo one`], body{"approve": true}))
	stream = tenant.Events(runID)
	for stream.Until(agent.TypeToolResult).Tool != "bash" {
	}
	awaitParked(t, gateway, 1)
	equal(t, "pending, and the file so far", []any{len(showRun(tenant, runID).Pending), fileOf(tenant, stream.Seen.SessionID(), "log")}, []any{2, "one\n"})
	wantAccepted(t, decide(tenant, pending[`{"command":"echo nev`], body{"approve": false, "feedback": "Not that."}))
	wantAccepted(t, sendResult(tenant, pending[`{"query":"q"}`], "found"))
	later := stream.Until(agent.TypeApprovalRequest)
	awaitParked(t, gateway, 1)
	wantAccepted(t, decide(tenant, later, body{"approve": true}))

	run := stream.FinishAs(agent.Success)
	wantOneResultEach(t, run)
	read := toolMessages(lastCall(t, tenant))
	wantPrinted(t, read[1], "Not that.")
	equal(t, "the caller's result, and the files", []string{read[2], fileOf(tenant, run.SessionID(), "log"), fileOf(tenant, run.SessionID(), "new/a")}, []string{"found", "one\n", "made"})
	equal(t, "approvals and model calls", []int{len(run.Of(agent.TypeApprovalRequest)), len(tenant.ModelCalls())}, []int{3, 3})
	equal(t, "the usage of all attempts", run.Result().InputTokens, tenant.Usage().InputTokens)
}

func TestAParkedRunTimesOutOrIsCancelledAndItsWaitIsNotRunTime(t *testing.T) {
	t.Parallel()
	const runTimeout = 20 * time.Second
	gateway := gatewaytest.Start(t, env{"GATEWAY_PARK_AFTER": "100ms", "GATEWAY_RUN_TIMEOUT": runTimeout.String(), "GATEWAY_CLIENT_TOOL_TIMEOUT": "25s", "GATEWAY_MAX_RUNS": "1"})
	tenant := gateway.NewTenant(t)
	request := body{"tools": callerTools("lookup"), "prompt": script(use(tool("lookup", nil)), say("done"))}
	waits, cancelled := tenant.Stream(request), tenant.Stream(request)
	call := cancelled.Until(agent.TypeToolUse)
	awaitParked(t, gateway, 2)
	wantAccepted(t, tenant.Cancel(call.RunID))
	cancelled.FinishAs(agent.Cancelled)
	sendResult(tenant, call, "late").WantProblem(http.StatusConflict, "run_finished")
	tenant.Succeed(body{"session_id": call.SessionID, "prompt": "and now?"})

	run := waits.FinishAs(agent.Success)
	wantPrinted(t, only(t, run, agent.TypeToolResult).Text, "timed out")
	equal(t, "it outlasted the run timeout", run.Result().DurationMS > runTimeout.Milliseconds(), true)
}

func TestARunWhoseSubagentWaitsIsNotParked(t *testing.T) {
	t.Parallel()
	gateway := gatewaytest.Start(t, env{"GATEWAY_PARK_AFTER": "10ms", "GATEWAY_DRAIN_TIMEOUT": "3s"})
	tenant := gateway.NewTenant(t)
	approval := tenant.Stream(body{"access": "full", "approval": "ask", "prompt": script(use(task(use(bash("touch never")))), say("done"))}).Until(agent.TypeApprovalRequest)
	gateway.Restart(t)
	run := tenant.Events(approval.RunID).FinishAs(agent.Success)
	wantOneResultEach(t, run)
	equal(t, "the subagent's end", run.Of(agent.TypeSubagent)[1].Phase, agent.PhaseFailed)
	decide(tenant, approval, body{"approve": true}).WantProblem(http.StatusConflict, "already_answered")
	tenant.Get("/v1/sessions/" + run.SessionID() + "/files/never").WantProblem(http.StatusNotFound)
}
