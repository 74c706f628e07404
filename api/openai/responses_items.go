package openai

import (
	"encoding/json"
	"fmt"
	"strings"

	"tollgate/agent"
)

// Kinds of output item.
const (
	kindMessage   = "message"
	kindReasoning = "reasoning"
	kindCall      = "function_call"
)

var idPrefixes = map[string]string{kindMessage: "msg", kindReasoning: "rs", kindCall: "fc"}

// item is one member of a response's output.
type item struct {
	kind, id, status string
	index            int
	// text is a message's, the summary of reasoning, or a call's arguments.
	text         strings.Builder
	callID, name string
	// state is the encrypted_content of reasoning.
	state string
}

// origin is all that decides a response's output. An item's id holds it, so that a reference to the item
// can be resolved without reading the response's record, which has the whole conversation.
type origin struct {
	runID   string
	checked bool
	// unstored marks the ids, so that no reference matches them.
	unstored bool
}

const checkedMark = "c"

func (o origin) itemID(kind string, index int) string {
	id := fmt.Sprintf("%s%s_%d", idPrefixes[kind], strings.TrimPrefix(o.runID, "run"), index)
	if o.checked {
		id += checkedMark
	}
	if o.unstored {
		id += "u"
	}
	return id
}

func originOf(itemID string) origin {
	_, rest, _ := strings.Cut(itemID, "_")
	digits, place, _ := strings.Cut(rest, "_")
	return origin{runID: "run_" + digits, checked: strings.HasSuffix(place, checkedMark)}
}

func (i *item) size() int { return i.text.Len() + len(i.state) }

// part is the one part of a message or of reasoning.
func (i *item) part() object {
	if i.kind == kindReasoning {
		return object{"type": "summary_text", "text": i.text.String()}
	}
	return object{"type": "output_text", "text": i.text.String(), "annotations": []any{}, "logprobs": []any{}}
}

func (i *item) body() object {
	body, parts := object{"type": i.kind, "id": i.id}, []object{}
	if i.text.Len() > 0 {
		parts = append(parts, i.part())
	}
	switch i.kind {
	case kindMessage:
		body["status"], body["role"], body["content"] = i.status, agent.RoleAssistant, parts
	case kindCall:
		body["status"], body["call_id"], body["name"], body["arguments"] = i.status, i.callID, i.name, i.text.String()
	case kindReasoning:
		if body["summary"] = parts; i.state != "" {
			body["encrypted_content"] = i.state
		}
	}
	return body
}

// asInput is the item as a client would send it back.
func (i *item) asInput() inputItem {
	text, _ := json.Marshal(i.text.String())
	return inputItem{Type: i.kind, Role: agent.RoleAssistant, Content: text, CallID: i.callID, Name: i.name, Arguments: i.text.String(), EncryptedContent: i.state}
}

// event returns the members that place an event in the item, and one more.
func (i *item) event(name string, value any) object {
	event := object{"item_id": i.id, "output_index": i.index, name: value}
	switch {
	case i.kind == kindReasoning:
		event["summary_index"] = 0
	case i.kind == kindMessage && name == "part":
		event["content_index"] = 0
	case i.kind == kindMessage:
		event["content_index"], event["logprobs"] = 0, []any{}
	default:
		event["name"] = i.name
	}
	return event
}

// itemEvents has, for each kind, the names of the events about its part and its text, and the member that holds the whole text.
var itemEvents = map[string]struct{ part, text, whole string }{
	kindMessage:   {"response.content_part", "response.output_text", "text"},
	kindReasoning: {"response.reasoning_summary_part", "response.reasoning_summary_text", "text"},
	kindCall:      {"", "response.function_call_arguments", "arguments"},
}
