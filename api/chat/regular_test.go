package chat

import (
	"encoding/json"
	"testing"
)

func TestOnlyMessagesThatNeedNoRepairAreRegular(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		calls  = `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	)
	for text, want := range map[string]bool{
		user + `,{"role":"system","content":"late"},` + user:                                    true,
		user + "," + calls + "," + result:                                                       true,
		`{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png"}}]}`: true,
		user + "," + calls + "," + user:                                                         false,
		user + "," + result + "," + user:                                                        false,
		user + `,{"role":"assistant","content":"so"}`:                                           false,
		`{"role":"system","content":"a title"}`:                                                 false,
		`{"role":"assistant","content":[{"type":"think"}]},` + user:                             false,
		`{"role":"user","content":[{"type":"image_url","image_url":{"url":"http://a/b"}}]}`:     false,
	} {
		var messages []Message
		if err := json.Unmarshal([]byte("["+text+"]"), &messages); err != nil || Regular(messages) != want {
			t.Errorf("%s: want %v (%v)", text, want, err)
		}
	}
}
