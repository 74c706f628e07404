package relay

import (
	"strings"
	"testing"
)

type wireRequest struct{ wire, body string }

var refusedOnOtherWires = map[wireRequest]string{
	{"responses", `{"previous_response_id":"r"}`}:                                                        "previous_response_id",
	{"responses", `{"prompt":{"id":"p"}}`}:                                                               "prompt",
	{"responses", `{"tools":[{"type":"mcp"}]}`}:                                                          "at the provider",
	{"responses", `{"input":[{"type":"item_reference","id":"m"}]}`}:                                      "not allowed",
	{"responses", `{"input":[{"id":"m"}]}`}:                                                              "stored",
	{"responses", `{"input":[{"role":"user","content":[{"type":"input_file"}]}]}`}:                       "not allowed",
	{"responses", `{"input":[{"type":"function_call_output","output":[{"type":"input_image"}]}]}`}:       "data:",
	{"responses", `{"max_output_tokens":0}`}:                                                             "max_output_tokens",
	{"anthropic", `{"mcp_servers":[]}`}:                                                                  "mcp_servers",
	{"anthropic", `{"container":"c"}`}:                                                                   "container",
	{"anthropic", `{"tools":[{"type":"web_search_20250305"}]}`}:                                          "at the provider",
	{"anthropic", `{"system":[{"type":"document"}]}`}:                                                    "not allowed",
	{"anthropic", `{"messages":[{"content":[{"type":"image","source":{"type":"url"}}]}]}`}:               "base64",
	{"anthropic", `{"messages":[{"content":[{"type":"tool_result","content":[{"type":"document"}]}]}]}`}: "not allowed",
}

func TestEveryWireRefusesWhatAHoldWouldNotBound(t *testing.T) {
	for request, want := range refusedOnOtherWires {
		if _, err := wiresByName[request.wire].parse([]byte(request.body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", request, err, want)
		}
	}
}

const thinking = `{"max_tokens":9000,"thinking":{"budget_tokens":5000,"type":"enabled"}}`

func TestEveryWireSetsItsCap(t *testing.T) {
	for _, tc := range []struct {
		format    wire
		body      string
		outputCap int64
		want      string
	}{
		{chatWire{capField: "max_tokens"}, `{"max_completion_tokens":900}`, 50, `{"max_tokens":50}`},
		{responsesWire{}, `{"store":true,"background":true,"input":"hi"}`, 50, `{"input":"hi","max_output_tokens":50,"store":false}`},
		{responsesWire{}, `{"input":[{"type":"reasoning","id":"a","content":[ ]},{"type":"reasoning","encrypted_content":"e"}]}`, 0,
			`{"input":[{"type":"reasoning","encrypted_content":"e"}],"store":false}`},
		{anthropicWire{}, thinking, 0, thinking},
		{anthropicWire{}, thinking, 5001, `{"max_tokens":5001,"thinking":{"budget_tokens":5000,"type":"enabled"}}`},
		{anthropicWire{}, thinking, 5000, `{"max_tokens":5000,"thinking":{"budget_tokens":2500,"type":"enabled"}}`},
		{anthropicWire{}, thinking, 1025, `{"max_tokens":1025,"thinking":{"budget_tokens":1024,"type":"enabled"}}`},
		{anthropicWire{}, thinking, 1024, `{"max_tokens":1024}`},
	} {
		request, err := tc.format.parse([]byte(tc.body))
		if err != nil {
			t.Fatalf("%s: %v", tc.body, err)
		}
		if got, _ := request.encode(tc.outputCap); string(got) != tc.want {
			t.Errorf("%s under %d became %s", tc.body, tc.outputCap, got)
		}
	}
}

func TestImagesInToolResultsAreCounted(t *testing.T) {
	for name, body := range map[string]string{
		"responses": `{"input":[{"type":"function_call_output","output":[{"type":"input_image","image_url":"data:,"}]}]}`,
		"anthropic": `{"messages":[{"content":[{"type":"tool_result","content":[{"type":"image","source":{"type":"base64"}}]}]}]}`,
	} {
		if request, err := wiresByName[name].parse([]byte(body)); err != nil || request.images != 1 {
			t.Errorf("%s: %+v, %v", name, request, err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(streamed)
	f.Add(thinking)
	for body := range refusedRequests {
		f.Add(body)
	}
	for request := range refusedOnOtherWires {
		f.Add(request.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for name, format := range wiresByName {
			checked, err := format.parse([]byte(body))
			if err != nil {
				continue
			}
			sent, _ := checked.encode(2000)
			if again, err := format.parse(sent); err != nil || again.model != checked.model || again.outputCap != 2000 || again.images != checked.images {
				t.Errorf("%s sent %s: %v", name, sent, err)
			}
		}
	})
}
