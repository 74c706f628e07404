package agent

import "encoding/json"

// Roles of a PastMessage.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// PastMessage is a message of a conversation that its client has kept, and a new session starts from.
type PastMessage struct {
	Role   string  `json:"role"`
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`
	// Calls are an assistant's. A tool message for each follows it.
	Calls []PastCall `json:"calls,omitempty"`
	// ToolUseID is the call that a tool message answers.
	ToolUseID string `json:"tool_use_id,omitempty"`
}

// PastCall is a call of a ClientTool.
type PastCall struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is a JSON object.
	Input json.RawMessage `json:"input"`
	// State is what the client sent back of the call's ProviderState.
	State *ProviderState `json:"state,omitempty"`
}
