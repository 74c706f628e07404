package runs

import (
	"context"
	"testing"

	"tollgate/agent"
	"tollgate/internal/runnertest"
	"tollgate/runner"
)

// queuedWhile returns a run that waited in the queue while a statement ran.
func queuedWhile(t *testing.T, statement string) Run {
	f := newFixture(t, func(ctx context.Context, turn runner.Turn) (string, error) {
		if turn.Prompt == "block" {
			return runnertest.Hang(ctx, turn)
		}
		return "done", nil
	})
	blocker, queued := f.submit(Request{Prompt: "block"}), f.submit(Request{Prompt: "hi"})
	must(f.DB.Exec(f.ctx, statement))
	must(0, f.Cancel(f.ctx, f.caller, blocker))
	f.until(queued, agent.TypeResult)
	return must(f.Get(f.ctx, f.caller, queued))
}

func TestAQueuedRunShowsTheModelThatItRanOn(t *testing.T) {
	if run := queuedWhile(t, `UPDATE tenants SET default_model = 'second'`); run.Model != "second" || run.Text != "done" {
		t.Errorf("got %+v", run)
	}
}

func TestAQueuedRunEndsWithItsKey(t *testing.T) {
	for _, column := range []string{"expires_at", "revoked_at"} {
		t.Run(column, func(t *testing.T) {
			if run := queuedWhile(t, `UPDATE api_keys SET `+column+` = now()`); *run.Subtype != agent.Cancelled || run.Error == "" {
				t.Errorf("it ended as %s: %q", *run.Subtype, run.Error)
			}
		})
	}
}
