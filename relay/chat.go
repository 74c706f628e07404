package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tollgate/agent"
)

// chatWire is OpenAI's chat completions.
type chatWire struct{}

var (
	// chatForwarded are the fields that reach the provider. Compatible servers have many others that
	// override the model or the cap, so the rest are dropped.
	chatForwarded = []string{
		"model", "messages", "stream", "tools", "tool_choice", "parallel_tool_calls", "response_format",
		"max_tokens", "max_completion_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty", "stop", "seed",
		"reasoning_effort", "reasoning", "thinking", "thinking_budget", "verbosity", "prompt_cache_key", "user", "safety_identifier",
	}
	// chatRefused ask for provider-side tools, stored context or output that the cap does not bound.
	chatRefused = []string{"web_search_options", "data_sources", "plugins", "mcp_servers", "previous_response_id", "conversation", "prediction", "audio"}
	chatCaps    = []string{"max_completion_tokens", "max_tokens"}
)

func (chatWire) path() string { return "/chat/completions" }

func (chatWire) authorize(header http.Header, key string) { header.Set("Authorization", "Bearer "+key) }

func (chatWire) newMeter() meter { return &chatMeter{} }

func (chatWire) parse(data []byte) (*modelRequest, error) {
	body, err := parseFields(data)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(chatRefused, body.has); i >= 0 {
		return nil, fmt.Errorf("%s is not allowed", chatRefused[i])
	}
	// This also drops n, whose default is one choice.
	maps.DeleteFunc(body, func(name string, _ json.RawMessage) bool {
		return !slices.Contains(chatForwarded, name) || !body.has(name)
	})

	request := &modelRequest{model: body.text("model")}
	if body.has("stream") && json.Unmarshal(body["stream"], &request.stream) != nil {
		return nil, errors.New("stream must be true or false")
	}
	if request.stream {
		body["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	capField := chatCaps[0]
	for _, name := range chatCaps {
		if !body.has(name) {
			continue
		}
		own := count(body[name], maxReportedTokens)
		if own == nil || *own == 0 {
			return nil, fmt.Errorf("%s must be a whole number from 1 to %d", name, maxReportedTokens)
		}
		if request.outputCap == 0 || *own < request.outputCap {
			request.outputCap, capField = *own, name
		}
		delete(body, name)
	}
	request.encode = func(outputCap int64) ([]byte, error) {
		if outputCap = cmp.Or(outputCap, request.outputCap); outputCap > 0 {
			body[capField] = strconv.AppendInt(nil, outputCap, 10)
		}
		return body.encode()
	}
	if err := body.each("tools", checkChatTool); err != nil {
		return nil, err
	}
	return request, body.each("messages", func(message fields) error {
		images, err := checkChatMessage(message)
		request.images += images
		return err
	})
}

func checkChatTool(tool fields) error {
	if kind := tool.text("type"); kind != "function" && kind != "custom" {
		return fmt.Errorf("type %.64q would run at the provider, which is not allowed", kind)
	}
	return nil
}

func checkChatMessage(message fields) (images int64, err error) {
	if message.has("audio") {
		return 0, errors.New("stored audio is not allowed")
	}
	if !message.has("content") || message["content"][0] == '"' {
		return 0, nil
	}
	err = message.each("content", func(part fields) error {
		switch kind := part.text("type"); kind {
		case "text", "refusal", "thinking":
			return nil
		case "image_url":
			// A provider that fetches a URL would be the sandbox's way to the network.
			if image, err := parseFields(part["image_url"]); err != nil || !strings.HasPrefix(image.text("url"), "data:") {
				return errors.New("an image must be a data: URL")
			}
			images++
			return nil
		default:
			return fmt.Errorf("type %.64q is not allowed", kind)
		}
	})
	return images, err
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
	Prompt        json.RawMessage `json:"prompt_tokens"`
	Completion    json.RawMessage `json:"completion_tokens"`
	PromptDetails struct {
		Cached        json.RawMessage `json:"cached_tokens"`
		CacheCreation json.RawMessage `json:"cache_creation_tokens"`
		CacheWrite    json.RawMessage `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning json.RawMessage `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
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
		m.seen.failure = cmp.Or(errorMessage(data), "no message")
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
