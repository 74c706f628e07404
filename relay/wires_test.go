package relay

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/internal/scriptedmodel"
)

var providerTypes = map[string]agent.Wire{"chat": agent.WireAzure, "responses": agent.WireResponses, "anthropic": agent.WireAnthropic}

func TestEveryWireIsMeteredStreamedOrNot(t *testing.T) {
	t.Parallel()
	step := scriptedmodel.Step{Text: "key " + decoyKey, Usage: &scriptedmodel.Usage{Input: 100, Output: 20, CacheRead: 60, CacheWrite: 10}, NanoCredits: new(int64(15e8))}
	for _, wire := range providerTypes {
		model := scriptedmodel.New()
		model.Key, model.Unscripted = decoyKey, func(scriptedmodel.Request) scriptedmodel.Step { return step }
		f := newFixture(t, setup{wire: wire}, model.ServeHTTP)
		for _, stream := range []string{"true", "false"} {
			got := f.post(`{"model":"m","max_tokens":99,"stream":` + stream + `}`)
			if got.status != http.StatusOK || got.err != nil || strings.Contains(got.body, decoyKey) || !strings.Contains(got.body, "[redacted]") {
				t.Errorf("%s, stream %s: %+v", wire, stream, got)
			}
		}
		s := f.finish()
		s.Comparable.ReasoningTokens = nil
		if got := compact(s.Comparable); got != `{"cache_read_tokens":120,"cache_write_tokens":20,"credits":3,"input_tokens":200,"output_tokens":40,"unreported_calls":0}` {
			t.Errorf("%s: %s", wire, got)
		}
	}
}

func TestAnErrorInsideAStreamFailsTheCallAndIsCharged(t *testing.T) {
	t.Parallel()
	for name, unreported := range map[string]int64{"responses/failed.sse": 0, "responses/error.sse": 1, "anthropic/error.sse": 1} {
		f := newFixture(t, setup{wire: providerTypes[path.Dir(name)]}, respond(http.StatusOK, eventStream, wireFile(t, name)))
		got, s := f.post(streamed), f.finish()
		if got.err == nil || strings.Contains(got.body, decoyKey) || s.Calls != 1 || s.Usage.UnreportedCalls != unreported ||
			s.Failure == nil || !strings.HasSuffix(s.Failure.Reason, "overloaded for [redacted]") {
			t.Errorf("%s: got %+v, summary %s", name, got, compact(s))
		}
	}
}

func TestAnOverloadedProviderCostsNothingAndItsRetryAfterIsPassedOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{wire: agent.WireAnthropic}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "7")
		respond(529, "application/json", `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)(w, r)
	})
	got, s := f.post(streamed), f.finish()
	if got.status != 529 || got.header.Get("Retry-After") != "7" || s.Calls != 0 || !s.Failure.Outage || !strings.HasSuffix(s.Failure.Reason, "Overloaded") {
		t.Errorf("got %+v, summary %s", got, compact(s))
	}
}

func TestAWarningFollowsTheUsageThatCausedIt(t *testing.T) {
	t.Parallel()
	for budget, s := range map[string]setup{
		"b":             {budget: &billing.BudgetSpec{Unit: "tokens", Limit: "140", Period: "day"}},
		"limits.tokens": {grant: func(g *Grant) { g.Limits.Tokens = new(int64(140)) }},
	} {
		f := newFixture(t, s, succeed(t))
		for range 3 {
			f.post(streamed)
		}
		f.wantStop(agent.ErrorBudget)
		f.Close(t.Context())
		var got []string
		for len(f.messages) > 0 {
			m := <-f.messages
			got = append(got, strings.TrimSpace(string(m.Type)+" "+m.Phase+" "+m.Budget))
		}
		if want := "usage, status budget_warning " + budget + ", usage"; strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
