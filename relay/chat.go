package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"tollgate/agent"
)

// chatWire is OpenAI's chat completions.
type chatWire struct {
	// capField, if set, is the only name of the output cap that the provider knows.
	capField string
	// ownFields are forwarded to this provider alone.
	ownFields []string
}

var chatRules = requestRules{
	// This drops n, whose default is one choice.
	forwarded: []string{
		"model", "messages", "stream", "tools", "tool_choice", "parallel_tool_calls", "response_format",
		"temperature", "top_p", "frequency_penalty", "presence_penalty", "stop", "seed",
		"reasoning_effort", "reasoning", "thinking", "thinking_budget", "verbosity", "prompt_cache_key", "user", "safety_identifier",
	},
	refused: []string{"web_search_options", "data_sources", "plugins", "mcp_servers", "previous_response_id", "conversation", "prediction", "audio"},
	caps:    []string{"max_completion_tokens", "max_tokens"},
}

func (chatWire) newMeter() meter { return &chatMeter{} }

func (w chatWire) parse(data []byte) (*modelRequest, error) {
	rules := chatRules
	rules.forwarded = slices.Concat(rules.forwarded, w.ownFields)
	request, err := rules.parse(data)
	if err != nil {
		return nil, err
	}
	request.capField = cmp.Or(w.capField, request.capField)
	if request.stream {
		request.body["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return request, cmp.Or(
		request.body.each("tools", checkOpenAITool),
		request.body.each("messages", func(message fields) error { return checkChatMessage(request, message) }),
	)
}

func checkChatMessage(request *modelRequest, message fields) error {
	if message.has("audio") {
		return errors.New("stored audio is not allowed")
	}
	return message.eachUnlessText("content", func(part fields) error {
		switch kind := part.text("type"); kind {
		case "text", "refusal", "thinking":
			return nil
		case "image_url":
			image, _ := parseFields(part["image_url"])
			return request.addImage(image.text("url"))
		default:
			return typeNotAllowed(kind)
		}
	})
}

// chatChunk is a chunk of a stream or a whole completion.
type chatChunk struct {
	Choices []struct {
		Delta        chatOutput `json:"delta"`
		Message      chatOutput `json:"message"`
		FinishReason string     `json:"finish_reason"`
	} `json:"choices"`
	Usage        chatUsage       `json:"usage"`
	CopilotUsage copilotUsage    `json:"copilot_usage"`
	Error        json.RawMessage `json:"error"`
}

// chatOutput is a delta or message. Servers disagree on the name and shape of reasoning, so all text in it counts.
type chatOutput map[string]any

func (o chatOutput) textBytes() int64 { return textBytesIn(map[string]any(o)) }

func textBytesIn(value any) (total int64) {
	switch value := value.(type) {
	case string:
		return int64(len(value))
	case []any:
		for _, item := range value {
			total += textBytesIn(item)
		}
	case map[string]any:
		for name, member := range value {
			// Labels that empty chunks repeat.
			if name != "role" && name != "type" && name != "id" && name != "format" && name != "padding" {
				total += textBytesIn(member)
			}
		}
	}
	return total
}

type chatUsage struct {
	Prompt            json.RawMessage `json:"prompt_tokens"`
	Completion        json.RawMessage `json:"completion_tokens"`
	PromptDetails     inputDetails    `json:"prompt_tokens_details"`
	CompletionDetails outputDetails   `json:"completion_tokens_details"`
}

type inputDetails struct {
	Cached        json.RawMessage `json:"cached_tokens"`
	CacheCreation json.RawMessage `json:"cache_creation_tokens"`
	CacheWrite    json.RawMessage `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning json.RawMessage `json:"reasoning_tokens"`
}

// tokens returns the counts, if they can be believed. All zeros is a placeholder: no call is free of tokens.
func (u chatUsage) tokens() (usage agent.Usage, ok bool) {
	input, output := count(u.Prompt, maxReportedTokens), count(u.Completion, maxReportedTokens)
	if input == nil || output == nil || *input+*output == 0 {
		return usage, false
	}
	return agent.Usage{
		InputTokens:      input,
		OutputTokens:     output,
		CacheReadTokens:  count(u.PromptDetails.Cached, *input),
		CacheWriteTokens: cmp.Or(count(u.PromptDetails.CacheCreation, *input), count(u.PromptDetails.CacheWrite, *input)),
		ReasoningTokens:  count(u.CompletionDetails.Reasoning, *output),
	}, true
}

type chatMeter struct{ seen reading }

func (m *chatMeter) event(data []byte) {
	if strings.TrimSpace(string(data)) == "[DONE]" {
		m.seen.finished, m.seen.ended = true, true
		return
	}
	m.take(data)
}

func (m *chatMeter) whole(body []byte) {
	if m.take(body) > 0 {
		m.seen.finished = true
	}
}

func (m *chatMeter) take(data []byte) (choices int) {
	var chunk chatChunk
	// A member of an unexpected type is skipped, and the rest is still read.
	_ = json.Unmarshal(data, &chunk)
	for _, choice := range chunk.Choices {
		m.seen.textBytes += choice.Delta.textBytes() + choice.Message.textBytes()
		m.seen.finished = m.seen.finished || choice.FinishReason != ""
	}
	credits := cmp.Or(chunk.CopilotUsage.credits(), m.seen.usage.Credits)
	if usage, ok := chunk.Usage.tokens(); ok {
		m.seen.usage = usage
	}
	m.seen.usage.Credits = credits
	if chunk.Error != nil && string(chunk.Error) != "null" {
		m.seen.failure = failureIn(data)
	}
	return len(chunk.Choices)
}

func (m *chatMeter) reading() reading {
	seen := m.seen
	if !seen.finished {
		// Some servers put a running count on every chunk, which says too little of a call that was cut.
		seen.usage = agent.Usage{}
	}
	return seen
}
