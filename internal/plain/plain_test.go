package plain

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tollgate/agent"
	"tollgate/runner"
)

// gate gives its answers in turn, and the last one from then on. Each is a delta, or a status and a Retry-After.
type gate struct {
	answers, asked []string
}

func (g *gate) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	answer := g.answers[min(len(g.asked), len(g.answers)-1)]
	g.asked = append(g.asked, string(body))
	first, rest, _ := strings.Cut(answer, " ")
	if status, err := strconv.Atoi(first); err == nil {
		return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {rest}}, Body: http.NoBody}, nil
	}
	delta, cut := strings.CutSuffix(answer, "...")
	stream := `data: {"choices":[{"delta":` + delta + "}]}\n\n"
	if !cut {
		stream += "data: [DONE]\n\n"
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(stream))}, nil
}

func TestWhatIsRetriedAndWhatTheClientSees(t *testing.T) {
	const hello = `{"content":"hi"}`
	calling := func(name, arguments string) string {
		return `{"tool_calls":[{"id":"1","function":{"name":"` + name + `","arguments":"` + arguments + `"}}]}`
	}
	for name, c := range map[string]struct {
		answers []string
		seen    string
		calls   int
		took    time.Duration
		fails   bool
	}{
		"a cut stream":   {[]string{hello + "...", hello}, "assistant_delta status assistant_delta assistant", 2, firstPause, false},
		"a short wait":   {[]string{"429 3", hello}, "status assistant_delta assistant", 2, 3 * time.Second, false},
		"a long wait":    {[]string{"429 600"}, "", 1, 0, true},
		"a refusal":      {[]string{"400"}, "", 1, 0, true},
		"an outage":      {[]string{"503"}, "status status status status status", maxTries, 31 * firstPause, true},
		"unusable calls": {[]string{calling("other", "{}"), calling("f", "{"), calling("f", "{}")}, "tool_use", 3, 0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, _ := Open(runner.Spec{ClientTools: []agent.ClientTool{{Name: "f"}}}, map[string]json.RawMessage{"messages": []byte(`[{"role":"user","content":"<a>"}]`)})
			g, started := &gate{answers: c.answers}, time.Now()
			var seen []string
			_, err := s.Run(t.Context(), runner.Turn{Prompt: "<a>", Transport: g, Progress: func() {}, Emit: func(m agent.Message) { seen = append(seen, string(m.Type)) }})
			if strings.Join(seen, " ") != c.seen || len(g.asked) != c.calls || time.Since(started) != c.took || (err != nil) != c.fails || strings.Count(g.asked[0], "<a>") != 1 {
				t.Errorf("%s: %v after %s, with %v and the calls %v", name, err, time.Since(started), seen, g.asked)
			}
		})
	}
}
