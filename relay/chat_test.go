package relay

import (
	"strings"
	"testing"
)

func TestRequestsAreRewritten(t *testing.T) {
	for _, tc := range []struct {
		body      string
		outputCap int64
		want      string
	}{
		{`{"model":"m","stream":true,"stream_options":{"include_usage":false},"n":8,"n_predict":-1,"models":["x"],"store":true}`, 0,
			`{"model":"m","stream":true,"stream_options":{"include_usage":true}}`},
		{`{"model":"m","max_tokens":null}`, 50, `{"max_completion_tokens":50,"model":"m"}`},
		{`{"Model":"m","MAX_TOKENS":900}`, 50, `{"max_tokens":50,"model":"m"}`},
		{`{"model":"m","max_tokens":7,"max_completion_tokens":900}`, 0, `{"max_tokens":7,"model":"m"}`},
		{`{"model":"m","messages":[{"content":"<a> \u0000"}]} {"model":"x"}`, 0, `{"messages":[{"content":"<a> \u0000"}],"model":"m"}`},
	} {
		request, err := chatWire{}.parse([]byte(tc.body))
		if err != nil {
			t.Fatalf("%s: %v", tc.body, err)
		}
		if got, _ := request.encode(tc.outputCap); strings.TrimSpace(string(got)) != tc.want {
			t.Errorf("%s became %s", tc.body, got)
		}
	}
	request, err := chatWire{}.parse([]byte(`{"messages":[{"content":[{"type":"text"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]}]}`))
	if err != nil || request.images != 1 {
		t.Errorf("an inline image gave %+v, %v", request, err)
	}
}

var refusedRequests = map[string]string{
	`[]`:                                           "JSON object",
	`{"model":"m"`:                                 "EOF",
	`{"model":"m","model":"x"}`:                    "twice",
	`{"model":"m","MODEL":"x"}`:                    "twice",
	`{"model":"m","mod\u0065l":"x"}`:               "twice",
	`{"max_tokens":1,"max_toKenſ":99}`:             "twice",
	`{"max_tokens":-1}`:                            "max_tokens",
	`{"max_tokens":"9"}`:                           "max_tokens",
	`{"stream":"true"}`:                            "stream",
	`{"web_search_options":{}}`:                    "web_search_options",
	`{"tools":[{"type":"web_search"}]}`:            "at the provider",
	`{"tools":[{"type":"x","Type":"function"}]}`:   "twice",
	`{"messages":[{"audio":{"id":"a"}}]}`:          "stored",
	`{"messages":[{"content":[{"type":"file"}]}]}`: "not allowed",
	`{"messages":[{"content":[{"type":"image_url","image_url":{"url":"https://example.invalid/a"}}]}]}`: "data:",
}

func TestRequestsThatAHoldWouldNotBoundAreRefused(t *testing.T) {
	for body, want := range refusedRequests {
		if _, err := (chatWire{}).parse([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}
