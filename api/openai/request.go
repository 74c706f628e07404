// Package openai serves runs as OpenAI chat completions.
package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tollgate/agent"
	"tollgate/api/chat"
	"tollgate/internal/fault"
	"tollgate/runs"
)

// AgentPrefix marks a model name that is a custom agent's.
const AgentPrefix = "agent/"

// request has the parameters that mean something here. Any other is accepted and ignored.
type request struct {
	Model         string         `json:"model"`
	Messages      []chat.Message `json:"messages"`
	Stream        bool           `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Type     string           `json:"type"`
		Function agent.ClientTool `json:"function"`
	} `json:"tools"`
	ToolChoice     json.RawMessage `json:"tool_choice"`
	ResponseFormat struct {
		Type       string `json:"type"`
		JSONSchema struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
	} `json:"response_format"`
	ReasoningEffort  *string         `json:"reasoning_effort"`
	User             json.RawMessage `json:"user"`
	SafetyIdentifier string          `json:"safety_identifier"`
	Metadata         json.RawMessage `json:"metadata"`
}

func (r request) job(header http.Header) (runs.Job, error) {
	conversation, err := chat.Read(r.Messages)
	if err != nil {
		return runs.Job{}, err
	}
	tools, instruction, err := r.tools()
	if err != nil {
		return runs.Job{}, err
	}
	for _, text := range []string{instruction, r.formatInstruction()} {
		if text != "" {
			conversation.System = append(conversation.System, text)
		}
	}
	job := runs.Job{History: conversation.History, OneOff: true, Request: runs.Request{
		Prompt: conversation.Prompt, Attachments: conversation.Attachments, Tools: tools, Metadata: r.Metadata,
		// The header wins: the frontend's server sets it, while the body may come from its user.
		User:     cmp.Or(header.Get("X-OpenWebUI-User-Id"), r.user(), r.SafetyIdentifier),
		Settings: runs.Settings{SystemPrompt: conversation.SystemPrompt(), Effort: r.ReasoningEffort},
	}}
	if name, isAgent := strings.CutPrefix(r.Model, AgentPrefix); isAgent {
		job.Agent = &name
	} else {
		job.Model = &r.Model
	}
	return job, nil
}

// user is a string, or from Open WebUI's pipelines an object with an id.
func (r request) user() string {
	var user struct{ ID string }
	if json.Unmarshal(r.User, &user.ID) != nil {
		_ = json.Unmarshal(r.User, &user)
	}
	return user.ID
}

// tools applies tool_choice. The runtime cannot force a call, so that becomes an instruction.
func (r request) tools() (tools []agent.ClientTool, instruction string, err error) {
	for i, tool := range r.Tools {
		if tool.Type != "function" {
			return nil, "", fault.Field(fmt.Sprintf("tools[%d].type", i), "must be function")
		}
		tools = append(tools, tool.Function)
	}
	var mode string
	var named struct{ Function chat.Function }
	if json.Unmarshal(r.ToolChoice, &mode) != nil {
		_ = json.Unmarshal(r.ToolChoice, &named)
	}
	switch name := named.Function.Name; {
	case mode == "none":
		return nil, "", nil
	case mode == "required":
		return tools, "Answer by calling one of your tools.", nil
	case name != "":
		if tools = slices.DeleteFunc(tools, func(tool agent.ClientTool) bool { return tool.Name != name }); len(tools) == 0 {
			return nil, "", fault.Field("tool_choice", "names %.100q, which is not in tools", name)
		}
		return tools, "Answer by calling the tool " + name + ".", nil
	}
	return tools, "", nil
}

func (r request) formatInstruction() string {
	const onlyJSON = "Answer with one JSON value and nothing else: no prose and no code fence."
	switch r.ResponseFormat.Type {
	case "json_object":
		return onlyJSON
	case "json_schema":
		return onlyJSON + " It must match this JSON Schema:\n" + string(r.ResponseFormat.JSONSchema.Schema)
	}
	return ""
}
