package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"tollgate/agent"
	"tollgate/billing"
)

func TestACallIsRewrittenRelayedAndCharged(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	f := newFixture(t, setup{budget: &billing.BudgetSpec{Unit: "tokens", Limit: "1e6", Period: "day"}}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprint(r.URL, r.Header["Authorization"], r.Header["Openai-Project"], strings.Contains(string(body), `"max_completion_tokens":16384`))
		w.Header().Set("Set-Cookie", "a=b")
		succeed(t)(w, r)
	})
	req := f.request(agent.WithCallOrigin(t.Context(), agent.CallOrigin{ParentToolUseID: "t1"}), streamed)
	req.URL.RawQuery = "model=other"
	req.Header = http.Header{"Authorization": {"Bearer sandbox"}, "Openai-Project": {"other"}, "User-Agent": {"a\nb"}}
	got := f.do(req)
	if got.err != nil || !strings.Contains(got.body, "héllo") || !strings.HasSuffix(got.body, "data: [DONE]\n\n") || len(got.header) != 1 {
		t.Fatalf("the runtime got %+v", got)
	}
	if request := <-seen; request != "/v1/chat/completions [Bearer "+decoyKey+"] [] true" {
		t.Errorf("the provider got %s", request)
	}
	message := <-f.messages
	if message.Type != agent.TypeUsage || message.Model != "m" || message.ParentToolUseID != "t1" {
		t.Errorf("emitted %+v", message)
	}
	f.messages <- message
	want := streamFixtures["chat/credits.sse"].usage
	if s := f.finish(); compact(s.Usage) != want || compact(s.Comparable) != want || s.Failure != nil {
		t.Errorf("summary %s", compact(s))
	}
}

func TestHowEachAnswerIsChargedAndExplained(t *testing.T) {
	const (
		free    = `{"unreported_calls":0}`
		asJSON  = "application/json"
		echoing = `{"error":{"code":"c1","message":"bad key ` + decoyKey + ` or sk-\u0064ecoy\/0123456789abcdef"}}`
	)
	estimate := func(textBytes int) string {
		return fmt.Sprintf(`{"estimated_tokens":%d,"unreported_calls":1}`, (len(streamed)+textBytes+3)/4)
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	for name, tc := range map[string]struct {
		provider       http.HandlerFunc
		url            string
		status         int
		usage, reason  string
		outage, broken bool
	}{
		"not streamed": {provider: respond(200, asJSON, wireFile(t, "chat/whole.json")), status: 200, usage: `{"input_tokens":12,"output_tokens":3,"unreported_calls":0}`},
		"no usage":     {provider: respond(200, "text/plain", wireFile(t, "chat/no_usage.sse")), status: 200, usage: estimate(6)},
		"cut":          {provider: respond(200, eventStream, textChunk), status: 200, usage: estimate(4), reason: "broke off", outage: true, broken: true},
		"error event":  {provider: respond(200, eventStream, `data: {"error":"no `+decoyKey+`"}`), status: 200, usage: estimate(0), reason: "no [redacted]", broken: true},
		"huge event":   {provider: respond(200, eventStream, "data: "+strings.Repeat("x", MaxEventBytes)), status: 200, usage: estimate(0), reason: "too large", broken: true},
		"HTML":         {provider: respond(200, "text/html", "<html>"), status: 400, usage: estimate(0), reason: "text/html"},
		"401":          {provider: respond(401, asJSON, `{"error":{"message":"wrong key sk-decoy***"}}`), status: 401, usage: free, reason: "key was rejected"},
		"400":          {provider: respond(400, asJSON, echoing), status: 400, usage: free, reason: "bad key [redacted] or [redacted]"},
		"404":          {provider: http.NotFound, status: 404, usage: free, reason: "check the provider URL"},
		"503":          {provider: respond(503, "text/plain", decoyKey), status: 503, usage: free, reason: "503", outage: true},
		"redirect":     {provider: http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP, status: 400, usage: free, reason: "redirects are not followed"},
		"refused": {url: strings.Replace(closed.URL, "//", "//decoy:decoy@", 1) + "?key=decoy", status: 200, usage: free,
			reason: "connection refused", outage: true, broken: true},
		"bad URL": {url: "decoy:decoy@host", status: 400, usage: free, reason: "must be like"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setup{grant: func(g *Grant) {
				if tc.url != "" {
					g.Provider.URL = tc.url
				}
			}}, tc.provider)
			got, summary := f.post(streamed), f.finish()
			if got.status != tc.status || (got.err != nil) != tc.broken || compact(summary.Usage) != tc.usage || f.requests.Load() > 1 {
				t.Errorf("got %+v, charged %s", got, compact(summary.Usage))
			}
			if failure := summary.Failure; (failure == nil) != (tc.reason == "") || failure != nil && (!strings.Contains(failure.Reason, tc.reason) || failure.Outage != tc.outage) {
				t.Errorf("failure is %+v", failure)
			}
			if all := fmt.Sprint(got, summary.Failure); strings.Contains(all, "ecoy") {
				t.Errorf("a credential leaked: %s", all)
			}
		})
	}
}

func TestSilenceIsRetriedOnceThenStopsTheRun(t *testing.T) {
	for name, idle := range map[string]string{
		"before headers": "",
		"keep-alives":    ": ping\n\n",
		"empty chunks":   `data: {"choices":[{"delta":{"role":"assistant","content":""}}]}` + "\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setup{silence: 300 * time.Millisecond, grant: func(g *Grant) { g.MaxTurns = 1 }}, func(w http.ResponseWriter, r *http.Request) {
				for ; r.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
					if idle != "" {
						send(w, idle)
					}
				}
			})
			if got := f.post(streamed); got.status != 200 || got.err == nil || len(f.stops) != 0 {
				t.Fatalf("the first silence gave %+v", got)
			}
			f.post(streamed)
			f.wantStop(agent.ErrorSilentStream)
			if s := f.finish(); s.Usage.UnreportedCalls != 2 || !s.Failure.Outage {
				t.Errorf("summary %s", compact(s))
			}
		})
	}
}

func TestSlowOutputAndASlowReaderAreNotSilence(t *testing.T) {
	t.Parallel()
	const silence = 600 * time.Millisecond
	f := newFixture(t, setup{silence: silence}, func(w http.ResponseWriter, _ *http.Request) {
		for range 50 {
			send(w, textChunk)
			time.Sleep(silence / 15)
		}
		send(w, wireFile(t, "chat/credits.sse"))
	})
	response, err := f.RoundTrip(f.request(t.Context(), streamed))
	f.must(err)
	defer func() { _ = response.Body.Close() }()
	time.Sleep(silence * 3 / 2)
	_, err = io.ReadAll(response.Body)
	f.must(err)
	if s := f.finish(); s.Failure != nil || s.Comparable.InputTokens == nil {
		t.Errorf("summary %s", compact(s))
	}
}

func TestACutCallIsChargedOnce(t *testing.T) {
	for _, by := range []string{"runtime", "body", "run", "Close"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setup{}, func(w http.ResponseWriter, r *http.Request) {
				send(w, textChunk)
				<-r.Context().Done()
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			response, err := f.RoundTrip(f.request(ctx, streamed))
			f.must(err)
			// Half an event, so the relay is still writing.
			_, err = io.ReadFull(response.Body, make([]byte, 5))
			f.must(err)
			if busy, _ := f.Activity(); !busy {
				t.Error("an open call is not activity")
			}
			switch by {
			case "runtime":
				cancel()
			case "body":
				f.must(response.Body.Close())
			case "run":
				f.endRun()
			case "Close":
				ended, end := context.WithCancel(t.Context())
				end()
				f.Close(ended)
			}
			s := f.finish()
			if busy, _ := f.Activity(); busy || s.Calls != 1 || *s.Usage.EstimatedTokens != int64(len(streamed)+4+3)/4 || s.Failure != nil || s.Comparable != (agent.Usage{}) {
				t.Errorf("busy %v, summary %s", busy, compact(s))
			}
		})
	}
}
