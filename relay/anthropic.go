package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"

	"tollgate/agent"
)

// anthropicWire is Anthropic's Messages API.
type anthropicWire struct{}

const minThinkingBudget = 1024

var anthropicRules = requestRules{
	forwarded: []string{
		"model", "messages", "system", "stream", "tools", "tool_choice", "thinking", "output_config", "cache_control",
		"temperature", "top_p", "top_k", "stop_sequences", "metadata",
	},
	refused: []string{"mcp_servers", "container"},
	caps:    []string{"max_tokens"},
}

func (anthropicWire) newMeter() meter { return &anthropicMeter{} }

func (anthropicWire) parse(data []byte) (*modelRequest, error) {
	request, err := anthropicRules.parse(data)
	if err != nil {
		return nil, err
	}
	checkContent := func(block fields) error { return checkAnthropicBlock(request, block, true) }
	return request, cmp.Or(
		request.body.each("tools", checkAnthropicTool),
		request.body.eachUnlessText("system", checkContent),
		request.body.each("messages", func(message fields) error { return message.eachUnlessText("content", checkContent) }),
	)
}

// checkAnthropicTool also refuses Anthropic's own client tools, whose definitions are input that the request does not hold.
func checkAnthropicTool(tool fields) error {
	if kind := tool.text("type"); tool.has("type") && kind != "custom" {
		return providerSideTool(kind)
	}
	return nil
}

func checkAnthropicBlock(request *modelRequest, block fields, outermost bool) error {
	switch kind := block.text("type"); {
	case kind == "text", kind == "thinking", kind == "redacted_thinking", kind == "tool_use", kind == "tool_reference":
		return nil
	case kind == "tool_result" && outermost:
		return block.eachUnlessText("content", func(inner fields) error { return checkAnthropicBlock(request, inner, false) })
	case kind == "image":
		if source, err := parseFields(block["source"]); err != nil || source.text("type") != "base64" {
			return errors.New("an image must be base64 data")
		}
		request.images++
		return nil
	default:
		return typeNotAllowed(kind)
	}
}

// fitThinking keeps a thinking budget below the output cap, as Anthropic requires, and leaves half of
// a lowered cap for the answer. Where the smallest budget does not fit, the call goes without thinking.
func fitThinking(body fields, outputCap int64) error {
	thinking, _ := parseFields(body["thinking"])
	if budget := count(thinking["budget_tokens"], maxReportedTokens); budget == nil || *budget < outputCap {
		return nil
	}
	if outputCap <= minThinkingBudget {
		delete(body, "thinking")
		return nil
	}
	thinking["budget_tokens"] = strconv.AppendInt(nil, max(outputCap/2, minThinkingBudget), 10)
	var err error
	body["thinking"], err = encodeJSON(thinking)
	return err
}

// anthropicEvent is an event of a stream, or a whole message.
type anthropicEvent struct {
	Type    string `json:"type"`
	Message struct {
		Usage anthropicUsage `json:"usage"`
	} `json:"message"`
	Delta        map[string]any `json:"delta"`
	Content      any            `json:"content"`
	ContentBlock any            `json:"content_block"`
	Usage        anthropicUsage `json:"usage"`
	CopilotUsage copilotUsage   `json:"copilot_usage"`
	Error        any            `json:"error"`
}

type anthropicUsage struct {
	Input         json.RawMessage `json:"input_tokens"`
	Output        json.RawMessage `json:"output_tokens"`
	CacheRead     json.RawMessage `json:"cache_read_input_tokens"`
	CacheWrite    json.RawMessage `json:"cache_creation_input_tokens"`
	OutputDetails struct {
		Thinking json.RawMessage `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type anthropicMeter struct {
	seen reading
	// uncached is the wire's input_tokens, which leaves out both cache counts.
	uncached, cacheRead, cacheWrite *int64
	output, thinking                *int64
	credits                         *agent.Credits
}

func (m *anthropicMeter) event(data []byte) {
	switch event := m.decode(data); event.Type {
	case "message_start":
		// Its output count is only the first token or so.
		m.takeInput(event.Message.Usage)
	case "content_block_start":
		m.seen.steps++
		m.seen.textBytes += textBytesIn(event.ContentBlock)
	case "content_block_delta":
		m.seen.textBytes += textBytesIn(event.Delta)
	case "message_delta":
		m.takeTotals(event)
		m.seen.finished = m.seen.finished || event.Delta["stop_reason"] != nil
	case "message_stop":
		m.seen.finished, m.seen.ended = true, true
	}
}

func (m *anthropicMeter) whole(body []byte) {
	if message := m.decode(body); message.Type == "message" {
		m.takeTotals(message)
		m.seen.textBytes, m.seen.finished = textBytesIn(message.Content), true
	}
}

func (m *anthropicMeter) decode(data []byte) (event anthropicEvent) {
	// A member of an unexpected type is skipped, and the rest is still read.
	_ = json.Unmarshal(data, &event)
	if event.Type == "error" || event.Error != nil {
		m.seen.failure = failureIn(data)
	}
	m.credits = cmp.Or(event.CopilotUsage.credits(), m.credits)
	return event
}

// takeInput replaces counts and never adds them: each report is cumulative. Some servers put 0 for a count that they gave before.
func (m *anthropicMeter) takeInput(usage anthropicUsage) {
	latest := func(before *int64, raw json.RawMessage) *int64 {
		if now := count(raw, maxReportedTokens); now != nil && (*now > 0 || before == nil) {
			return now
		}
		return before
	}
	m.uncached, m.cacheRead, m.cacheWrite = latest(m.uncached, usage.Input), latest(m.cacheRead, usage.CacheRead), latest(m.cacheWrite, usage.CacheWrite)
}

func (m *anthropicMeter) takeTotals(event anthropicEvent) {
	m.takeInput(event.Usage)
	if output := count(event.Usage.Output, maxReportedTokens); output != nil {
		m.output, m.thinking = output, count(event.Usage.OutputDetails.Thinking, *output)
	}
}

func (m *anthropicMeter) reading() reading {
	seen := m.seen
	if !seen.finished {
		return seen
	}
	if m.uncached != nil && m.output != nil {
		input := *m.uncached + *cmp.Or(m.cacheRead, new(int64)) + *cmp.Or(m.cacheWrite, new(int64))
		// All zeros is a placeholder: no call is free of tokens.
		if input+*m.output > 0 {
			seen.usage = agent.Usage{InputTokens: &input, OutputTokens: m.output, CacheReadTokens: m.cacheRead, CacheWriteTokens: m.cacheWrite, ReasoningTokens: m.thinking}
		}
	}
	seen.usage.Credits = m.credits
	return seen
}
