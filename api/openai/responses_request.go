package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"tollgate/agent"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/runs"
)

type object = map[string]any

// maxConversationBytes keeps a chain of responses to what a client could send in one request.
const maxConversationBytes = httpio.MaxJSONBytes

// responseRequest has the parameters that mean something here. Any other is accepted and ignored.
type responseRequest struct {
	responseSettings
	Input  json.RawMessage `json:"input"`
	Stream bool            `json:"stream"`
	// These name things that OpenAI stores. To ignore them would lose a part of the prompt.
	Conversation any `json:"conversation"`
	Prompt       any `json:"prompt"`
}

// responseSettings are the parameters that a response repeats.
type responseSettings struct {
	Model              string          `json:"model"`
	Instructions       *string         `json:"instructions"`
	PreviousResponseID *string         `json:"previous_response_id"`
	Background         bool            `json:"background"`
	Store              *bool           `json:"store"`
	Tools              []functionTool  `json:"tools"`
	ToolChoice         any             `json:"tool_choice"`
	ParallelToolCalls  *bool           `json:"parallel_tool_calls"`
	MaxOutputTokens    *int64          `json:"max_output_tokens"`
	Temperature        *float64        `json:"temperature"`
	TopP               *float64        `json:"top_p"`
	Metadata           json.RawMessage `json:"metadata"`
	User               string          `json:"user,omitempty"`
	SafetyIdentifier   string          `json:"safety_identifier,omitempty"`
	PromptCacheKey     string          `json:"prompt_cache_key,omitempty"`
	Reasoning          struct {
		Effort *string `json:"effort"`
	} `json:"reasoning"`
	Text struct {
		Format struct {
			Type string `json:"type"`
			agent.Format
		} `json:"format"`
		Verbosity string `json:"verbosity,omitempty"`
	} `json:"text"`
}

type functionTool struct {
	Type        string           `json:"type,omitempty"`
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Parameters  *json.RawMessage `json:"parameters,omitempty"`
	Strict      *bool            `json:"strict,omitempty"`
}

// job translates the request to one for chat completions, so that both protocols have the same checks and take the same paths.
func (r responseRequest) job(ctx context.Context, header http.Header, stored archive) (runs.Job, record, error) {
	if err := r.check(); err != nil {
		return runs.Job{}, record{}, err
	}
	talk := transcript{stored: stored}
	err := talk.continueFrom(ctx, r.PreviousResponseID)
	if err == nil {
		err = talk.addInput(ctx, r.Input)
	}
	if err != nil {
		return runs.Job{}, record{}, err
	}
	asChat, err := r.asChat(talk.turns)
	if err != nil {
		return runs.Job{}, record{}, err
	}
	job, err := asChat.job(header)
	if err != nil {
		return runs.Job{}, record{}, inResponsesTerms(err)
	}
	// The new run holds a copy of the conversation, which erasing the user must reach.
	for _, copied := range talk.copied {
		if job.User = cmp.Or(job.User, copied.user); copied.user != "" && job.User != copied.user {
			return runs.Job{}, record{}, fault.Field(copied.field, "names another end user's response; to share a conversation, send all of it as input")
		}
	}
	kept := record{Settings: r.responseSettings, CreatedAt: time.Now().Unix(), Checked: job.Demands != agent.Demands{}, Messages: talk.turns}
	if job.Background = r.Background; r.stores() {
		job.Kept, err = json.Marshal(kept)
	}
	return job, kept, err
}

func (s responseSettings) stores() bool { return s.Store == nil || *s.Store }

func (r responseRequest) check() error {
	switch {
	case r.Conversation != nil:
		return fault.Field("conversation", "is not supported; use previous_response_id")
	case r.Prompt != nil:
		return fault.Field("prompt", "is not supported; use instructions, or an agent as the model")
	case r.Background && !r.stores():
		return fault.Field("store", "cannot be false for a background response, which could then never be read")
	case r.MaxOutputTokens != nil && *r.MaxOutputTokens < 1:
		return fault.Field("max_output_tokens", "must be 1 or more")
	}
	for i, tool := range r.Tools {
		if tool.Type != "function" {
			return fault.Field(fmt.Sprintf("tools[%d].type", i), "is %.40q; only function tools are supported", tool.Type)
		}
	}
	return nil
}

func (r responseRequest) asChat(turns []turn) (asChat request, err error) {
	if r.Instructions != nil && *r.Instructions != "" {
		turns = slices.Concat([]turn{{Role: "system", Content: *r.Instructions}}, turns)
	}
	var tools []object
	for _, tool := range r.Tools {
		tool.Type = ""
		tools = append(tools, object{"type": "function", "function": tool})
	}
	choice, err := chatToolChoice(r.ToolChoice)
	if err != nil {
		return request{}, err
	}
	members := map[string]json.RawMessage{}
	for name, value := range (object{
		"model": r.Model, "messages": turns, "tools": tools, "tool_choice": choice, "parallel_tool_calls": r.ParallelToolCalls,
		"response_format": object{"type": r.Text.Format.Type, "json_schema": r.Text.Format.Format}, "verbosity": r.Text.Verbosity,
		"max_completion_tokens": r.MaxOutputTokens, "temperature": r.Temperature, "top_p": r.TopP, "reasoning_effort": r.Reasoning.Effort,
		"metadata": r.Metadata, "user": r.User, "safety_identifier": r.SafetyIdentifier, "prompt_cache_key": r.PromptCacheKey,
	}) {
		// Each value was decoded from JSON. What the client left out must not reach the provider as null.
		if encoded, _ := json.Marshal(value); string(encoded) != "null" && string(encoded) != `""` {
			members[name] = encoded
		}
	}
	if size := len(members["messages"]); size > maxConversationBytes {
		return request{}, errConversationTooLarge
	}
	encoded, _ := json.Marshal(members)
	err = json.Unmarshal(encoded, &asChat)
	return asChat, fault.Wrap(err, "translate the request")
}

var errConversationTooLarge = fault.New(fault.TooLarge, "conversation_too_large", "the input and the responses that it refers to are over the limit of %d MiB", maxConversationBytes>>20)

// chatToolChoice nests each name under "function", as chat completions have it.
func chatToolChoice(choice any) (any, error) {
	if _, isMode := choice.(string); isMode || choice == nil {
		return choice, nil
	}
	given, _ := choice.(object)
	if name, _ := given["name"].(string); given["type"] == "function" && name != "" {
		return object{"function": object{"name": name}}, nil
	} else if listed, isList := given["tools"].([]any); given["type"] == "allowed_tools" && isList {
		allowed := []object{}
		for _, each := range listed {
			tool, _ := each.(object)
			allowed = append(allowed, object{"function": object{"name": tool["name"]}})
		}
		return object{"allowed_tools": object{"mode": given["mode"], "tools": allowed}}, nil
	}
	return nil, fault.Field("tool_choice", "must be auto, none, required, a named function or allowed_tools")
}

// ownNames has the name in this protocol of each field that a later check may refuse.
var ownNames = map[string]string{
	"messages": "input", "prompt": "input", "system_prompt": "instructions", "effort": "reasoning.effort",
	"response_format.type": "text.format.type", "response_format.json_schema.schema": "text.format.schema",
}

// inResponsesTerms makes a refusal name a field that the client sent.
func inResponsesTerms(err error) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	field, _ := refusal.Fields["field"].(string)
	own := ownNames[field]
	if strings.HasPrefix(field, "attachments") {
		own = "input"
	} else if own == "" {
		return err
	}
	renamed := *refusal
	renamed.Message, renamed.Fields = strings.Replace(refusal.Message, field, own, 1), maps.Clone(refusal.Fields)
	renamed.Fields["field"] = own
	return &renamed
}
