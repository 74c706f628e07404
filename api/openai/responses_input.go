package openai

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tollgate/agent"
	"tollgate/api/chat"
	"tollgate/internal/fault"
)

// maxReferenced bounds the stored responses that the item references of one request make the gateway read.
const maxReferenced = 1000

// turn is a message of chat completions.
type turn struct {
	Role string `json:"role"`
	// Content is a string, a list of parts, or nil beside ToolCalls.
	Content    any         `json:"content"`
	ToolCalls  []chat.Call `json:"tool_calls,omitempty"`
	ToolCallID string      `json:"tool_call_id,omitempty"`
	agent.ProviderState
}

// inputItem has the members of every kind of item that is taken.
type inputItem struct {
	Type             string          `json:"type"`
	ID               string          `json:"id"`
	Role             string          `json:"role"`
	Content          json.RawMessage `json:"content"`
	CallID           string          `json:"call_id"`
	Name             string          `json:"name"`
	Arguments        string          `json:"arguments"`
	Output           json.RawMessage `json:"output"`
	EncryptedContent string          `json:"encrypted_content"`
}

// transcript turns items into messages.
type transcript struct {
	turns  []turn
	stored archive
	// copied has the end user of each stored response that was read, and the field that named it.
	copied []source
	// state came in a reasoning item, and belongs to the next call.
	state *agent.ProviderState
	// referenced has the output of each response that was read, and referencedBytes the size of the items taken from them.
	referenced      map[origin][]*item
	referencedBytes int
}

type source struct{ field, user string }

// continueFrom starts with the conversation and the answer of an earlier response.
func (t *transcript) continueFrom(ctx context.Context, id *string) error {
	if id == nil || *id == "" {
		return nil
	}
	previous, err := t.stored.current(ctx, *id)
	switch {
	case fault.Is(err, fault.NotFound), fault.Is(err, fault.Gone):
		return fault.New(fault.Invalid, "previous_response_not_found", "there is no stored response %.100q", *id).With("field", "previous_response_id")
	case err != nil:
		return err
	case !previous.finished():
		return fault.Field("previous_response_id", "names a response that is still %s", previous.status)
	}
	t.turns, t.copied = slices.Clone(previous.Messages), []source{{"previous_response_id", previous.user}}
	for _, said := range previous.output {
		if err := t.add("previous_response_id", said.asInput()); err != nil {
			return err
		}
	}
	return nil
}

func (t *transcript) addInput(ctx context.Context, input json.RawMessage) error {
	var items []json.RawMessage
	if len(input) > 0 && input[0] == '"' {
		return t.add("input", inputItem{Role: agent.RoleUser, Content: input})
	} else if json.Unmarshal(input, &items) != nil || len(items) == 0 {
		return fault.Field("input", "must be a string, or a list of at least one item")
	} else if len(items) > chat.MaxMessages {
		return fault.Field("input", "has %d items; the limit is %d", len(items), chat.MaxMessages)
	}
	for i, written := range items {
		var given inputItem
		field, err := fmt.Sprintf("input[%d]", i), json.Unmarshal(written, &given)
		if err != nil {
			return fault.Field(field, "must be an object whose type, id, role, call_id, name and arguments are strings")
		} else if given.Type == "item_reference" || given.Type == "" && given.Role == "" && given.ID != "" {
			if given, err = t.lookUp(ctx, field, given.ID); err != nil {
				return err
			}
		}
		if err := t.add(field, given); err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns an item of a stored response. The AI SDK sends these references in the place of earlier answers.
func (t *transcript) lookUp(ctx context.Context, field, id string) (inputItem, error) {
	owner := originOf(id)
	output, known := t.referenced[owner]
	if !known {
		if len(t.referenced) == maxReferenced {
			return inputItem{}, fault.Field("input", "refers to items of more than %d responses", maxReferenced)
		} else if t.referenced == nil {
			t.referenced = map[origin][]*item{}
		}
		var user string
		var err error
		if output, user, err = t.stored.outputOf(ctx, owner); err != nil && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Gone) {
			return inputItem{}, err
		}
		t.referenced[owner], t.copied = output, append(t.copied, source{field, user})
		for _, each := range output {
			t.referencedBytes += each.size()
		}
	}
	at := slices.IndexFunc(output, func(each *item) bool { return each.id == id })
	if at < 0 {
		return inputItem{}, fault.Field(field+".id", "is %.100q, which is no item of a stored response", id)
	} else if known {
		t.referencedBytes += output[at].size()
	}
	if t.referencedBytes > maxConversationBytes {
		return inputItem{}, errConversationTooLarge
	}
	return output[at].asInput(), nil
}

func (t *transcript) add(field string, given inputItem) error {
	switch given.Type {
	case "", kindMessage:
		return t.addMessage(field, given)
	case kindReasoning:
		// Its summary is a record for people, which no provider takes back.
		if state := decodeState(given.EncryptedContent); state != nil {
			t.state = state
		}
	case kindCall:
		if given.CallID == "" || given.Name == "" {
			return fault.Field(field, "must have a call_id and a name")
		}
		t.addCall(chat.Call{ID: given.CallID, Type: "function", Function: chat.Function{Name: given.Name, Arguments: given.Arguments}})
	case "function_call_output":
		return t.addResult(field, given)
	default:
		return fault.Field(field+".type", "is %.40q; only message, function_call, function_call_output, reasoning and item_reference are supported", given.Type)
	}
	return nil
}

// openAnswer returns the last message if it is the assistant's, since the items of one answer make one message.
func (t *transcript) openAnswer() *turn {
	if last := len(t.turns) - 1; last >= 0 && t.turns[last].Role == agent.RoleAssistant {
		return &t.turns[last]
	}
	return nil
}

func (t *transcript) addMessage(field string, given inputItem) error {
	if given.Role == "developer" {
		// Many servers know only the older name.
		given.Role = "system"
	} else if !slices.Contains([]string{"system", agent.RoleUser, agent.RoleAssistant}, given.Role) {
		return fault.Field(field+".role", "must be system, developer, user or assistant")
	}
	content, err := chatContent(field+".content", given.Content, given.Role == agent.RoleUser)
	if err != nil {
		return err
	}
	if answer := t.openAnswer(); answer != nil && answer.Content == nil && given.Role == agent.RoleAssistant {
		answer.Content = content
	} else {
		t.turns = append(t.turns, turn{Role: given.Role, Content: content})
	}
	return nil
}

func (t *transcript) addCall(call chat.Call) {
	if t.openAnswer() == nil {
		t.turns = append(t.turns, turn{Role: agent.RoleAssistant})
	}
	answer := t.openAnswer()
	if state := t.state; state != nil {
		if extra := state.ExtraContent; extra != nil {
			call.ExtraContent, state.ExtraContent = &extra, nil
		}
		if len(answer.ToolCalls) == 0 {
			answer.ProviderState = *state
		}
	}
	answer.ToolCalls, t.state = append(answer.ToolCalls, call), nil
}

func (t *transcript) addResult(field string, given inputItem) error {
	content, err := chatContent(field+".output", given.Output, false)
	if err != nil {
		return err
	}
	for _, earlier := range slices.Backward(t.turns) {
		if slices.ContainsFunc(earlier.ToolCalls, func(call chat.Call) bool { return call.ID == given.CallID }) {
			t.turns = append(t.turns, turn{Role: agent.RoleTool, ToolCallID: given.CallID, Content: content})
			return nil
		}
	}
	return fault.Field(field+".call_id", "is %.100q, which no earlier function_call has", given.CallID)
}

// chatContent returns a string, or a list of parts if there are images.
func chatContent(field string, written json.RawMessage, takesImages bool) (any, error) {
	var text string
	var given []struct {
		Type, Text, Refusal, Detail string
		ImageURL                    string `json:"image_url"`
	}
	if json.Unmarshal(written, &text) == nil {
		return text, nil
	} else if json.Unmarshal(written, &given) != nil {
		return nil, fault.Field(field, "must be a string or a list of parts")
	}
	var texts []string
	var parts []object
	for i, part := range given {
		switch field := fmt.Sprintf("%s[%d]", field, i); {
		case slices.Contains([]string{"input_text", "output_text", "text", "refusal"}, part.Type):
			texts, parts = append(texts, part.Text+part.Refusal), append(parts, object{"type": "text", "text": part.Text + part.Refusal})
		case part.Type != "input_image" || !takesImages:
			return nil, fault.Field(field+".type", "is %.40q; only text, and images in a user's message, are supported", part.Type)
		case !strings.HasPrefix(part.ImageURL, "data:"):
			return nil, fault.Field(field+".image_url", "must be a data: URL; the gateway fetches no other URL and stores no files")
		default:
			image := object{"url": part.ImageURL}
			if part.Detail != "" {
				image["detail"] = part.Detail
			}
			parts = append(parts, object{"type": "image_url", "image_url": image})
		}
	}
	if len(parts) == len(texts) {
		return strings.Join(texts, "\n"), nil
	}
	return parts, nil
}

// statePrefix tells the gateway's encrypted_content from another service's, which means nothing here.
const statePrefix = "tollgate."

// encodeState makes a provider's state the encrypted_content of a reasoning item, which clients send back untouched.
func encodeState(state *agent.ProviderState) string {
	encoded, _ := json.Marshal(state) // It was decoded from JSON.
	return statePrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func decodeState(content string) (state *agent.ProviderState) {
	digits, isOwn := strings.CutPrefix(content, statePrefix)
	encoded, err := base64.RawURLEncoding.DecodeString(digits)
	if !isOwn || err != nil || json.Unmarshal(encoded, &state) != nil {
		return nil
	}
	return state
}
