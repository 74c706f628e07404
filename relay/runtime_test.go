package relay

import (
	"context"
	"os"
	"testing"
	"time"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/internal/copilotcli"
	"tollgate/internal/ids"
	"tollgate/internal/sandbox"
	"tollgate/internal/scriptedmodel"
	"tollgate/runner"
	"tollgate/runner/copilot"
)

func newRuntimePool(t *testing.T) *copilot.Pool {
	cli, err := copilotcli.Locate()
	if err != nil {
		t.Fatal(err)
	}
	// Not t.TempDir, which the sandbox's user cannot enter.
	scratch, err := os.MkdirTemp("/var/tmp", "tollgate-test-")
	if err == nil {
		t.Cleanup(func() { _ = sandbox.Remove(scratch) })
		err = os.Chmod(scratch, 0o711)
	}
	if err != nil {
		t.Fatal(err)
	}
	pool, err := copilot.New(t.Context(), copilot.Config{PackageDir: cli.PackageDir, ScratchDir: scratch, Spares: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// The relay picks its responses for how the runtime reacts to them, which only the real runtime can confirm.
func TestTheRealRuntimeRetriesWhatTheRelayCuts(t *testing.T) {
	t.Parallel()
	pool := newRuntimePool(t)
	for _, wire := range []agent.Wire{agent.WireOpenAI, agent.WireResponses, agent.WireAnthropic} {
		testRetries(t, pool, wire)
	}
}

func testRetries(t *testing.T, pool *copilot.Pool, wire agent.Wire) {
	for name, step := range map[string]scriptedmodel.Step{
		"silence before headers": {Text: "ok", Stall: scriptedmodel.BeforeHeaders, Times: 1},
		"silence in the stream":  {Text: "ok", Stall: scriptedmodel.MidStream, KeepAlive: true, Times: 1},
		"a broken stream":        {Text: "ok", Cut: true, Times: 1},
	} {
		t.Run(string(wire)+"/"+name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setup{
				wire:    wire,
				silence: time.Second, budget: &billing.BudgetSpec{Unit: "tokens", Limit: "1e6", Period: "day", Strict: true},
				grant: func(g *Grant) { g.MaxTurns = 1 },
			}, scriptedmodel.New().ServeHTTP)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			session, err := pool.Open(ctx, runner.Spec{
				ID: ids.New("ses"), Tenant: "acme", Access: agent.AccessNone, Wire: wire, Model: scriptedmodel.Name,
				LoadState: func(context.Context) ([]byte, error) { return nil, nil },
			})
			f.must(err)
			defer session.Discard()
			outcome, err := session.Run(ctx, runner.Turn{
				Prompt: scriptedmodel.Prompt(step), Transport: f.Gate, Emit: func(agent.Message) {}, Progress: func() {},
				Save: func(context.Context, runner.Checkpoint) error { return nil },
			})
			f.must(err)
			s := f.finish()
			if outcome.Text != "ok" || s.Calls != 2 || s.Usage.UnreportedCalls != 1 || s.Failure != nil || *s.Comparable.InputTokens != *outcome.Usage.InputTokens {
				t.Errorf("outcome %s, summary %s", compact(outcome), compact(s))
			}
		})
	}
}
