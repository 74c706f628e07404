package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"tollgate/agent"
)

// responsesWire is OpenAI's Responses API.
type responsesWire struct{}

var responsesRules = requestRules{
	forwarded: []string{
		"model", "input", "instructions", "stream", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning",
		"include", "temperature", "top_p", "truncation", "prompt_cache_key", "user", "safety_identifier",
	},
	refused: []string{"previous_response_id", "conversation", "prompt"},
	caps:    []string{"max_output_tokens"},
}

func (responsesWire) newMeter() meter { return &responsesMeter{} }

func (responsesWire) parse(data []byte) (*modelRequest, error) {
	request, err := responsesRules.parse(data)
	if err != nil {
		return nil, err
	}
	body := request.body
	// The provider stores every response unless it is told not to.
	body["store"] = json.RawMessage("false")
	if err := body.each("tools", checkOpenAITool); err != nil {
		return nil, err
	}
	if err := dropStoredReasoning(body); err != nil {
		return nil, err
	}
	checkPart := func(part fields) error {
		switch kind := part.text("type"); {
		case kind == "input_text", kind == "output_text", kind == "refusal", kind == "reasoning_text":
			return nil
		case kind == "input_image" && !part.has("file_id"):
			return request.addImage(part.text("image_url"))
		default:
			return typeNotAllowed(kind)
		}
	}
	return request, body.eachUnlessText("input", func(item fields) error {
		switch kind := item.text("type"); kind {
		case "", "message":
			// An id alone refers to a stored item.
			if !item.has("role") || !item.has("content") {
				return errors.New("a message needs a role and content; stored items are not allowed")
			}
			return item.eachUnlessText("content", checkPart)
		case "reasoning":
			return item.each("content", checkPart)
		case "function_call", "custom_tool_call":
			return nil
		case "function_call_output", "custom_tool_call_output":
			return item.eachUnlessText("output", checkPart)
		default:
			return typeNotAllowed(kind)
		}
	})
}

// dropStoredReasoning removes reasoning items that do not carry their reasoning, which the provider would look up by id.
func dropStoredReasoning(body fields) (err error) {
	var items []json.RawMessage
	_ = json.Unmarshal(body["input"], &items)
	kept := slices.DeleteFunc(items, func(raw json.RawMessage) bool {
		item, _ := parseFields(raw)
		var content []json.RawMessage
		return item.text("type") == "reasoning" && item.text("encrypted_content") == "" &&
			(json.Unmarshal(item["content"], &content) != nil || len(content) == 0)
	})
	if len(kept) < len(items) {
		body["input"], err = encodeJSON(kept)
	}
	return err
}

// responsesEvent is an event of a stream.
type responsesEvent struct {
	Type         string          `json:"type"`
	Delta        string          `json:"delta"`
	Response     responsesAnswer `json:"response"`
	CopilotUsage copilotUsage    `json:"copilot_usage"`
	Error        any             `json:"error"`
}

// responsesAnswer is a whole response, alone or inside an event.
type responsesAnswer struct {
	Status       string       `json:"status"`
	Output       any          `json:"output"`
	Error        any          `json:"error"`
	CopilotUsage copilotUsage `json:"copilot_usage"`
	Usage        struct {
		Input         json.RawMessage `json:"input_tokens"`
		Output        json.RawMessage `json:"output_tokens"`
		InputDetails  inputDetails    `json:"input_tokens_details"`
		OutputDetails outputDetails   `json:"output_tokens_details"`
	} `json:"usage"`
}

func (a responsesAnswer) usage() agent.Usage {
	usage, _ := chatUsage{a.Usage.Input, a.Usage.Output, a.Usage.InputDetails, a.Usage.OutputDetails}.tokens()
	usage.Credits = a.CopilotUsage.credits()
	return usage
}

type responsesMeter struct{ seen reading }

func (m *responsesMeter) event(data []byte) {
	var event responsesEvent
	// A member of an unexpected type is skipped, and the rest is still read.
	_ = json.Unmarshal(data, &event)
	switch event.Type {
	// An answer that reached the output cap is incomplete, and charged like any other.
	case "response.completed", "response.incomplete", "response.failed":
		m.seen.usage = event.Response.usage()
		m.seen.usage.Credits = cmp.Or(event.CopilotUsage.credits(), m.seen.usage.Credits)
		m.seen.finished, m.seen.ended = true, true
		if event.Type == "response.failed" {
			outer, _ := parseFields(data)
			m.seen.failure = failureIn(outer["response"])
		}
	case "response.output_item.added", "response.output_item.done":
		m.seen.steps++
	default:
		if event.Type == "error" || event.Error != nil {
			m.seen.failure = failureIn(data)
		} else if strings.HasSuffix(event.Type, ".delta") {
			m.seen.textBytes += int64(len(event.Delta))
		}
	}
}

func (m *responsesMeter) whole(body []byte) {
	var answer responsesAnswer
	_ = json.Unmarshal(body, &answer)
	m.seen = reading{usage: answer.usage(), textBytes: textBytesIn(answer.Output), finished: answer.Status == "completed" || answer.Status == "incomplete"}
	if answer.Status == "failed" || answer.Error != nil {
		m.seen.failure = failureIn(body)
	}
}

func (m *responsesMeter) reading() reading { return m.seen }
