package agent

import "encoding/json"

// KindClient is the kind of a tool that the caller runs.
const KindClient = "client"

// ClientTool is a tool that the model may call and the caller runs.
type ClientTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is a JSON Schema object.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// Answer is the reply to an approval request or a ClientTool call. For an approval, Failed is a denial and Text the feedback.
type Answer struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed"`
	// ForSession also approves later calls that the request's SessionGrants cover.
	ForSession bool `json:"for_session,omitempty"`
}

// ApprovalRules say which tool calls run unasked, which wait for a person and which never run. Deny wins over Ask, and Ask over Allow.
type ApprovalRules struct {
	Allow []string `json:"allow,omitempty"`
	Ask   []string `json:"ask,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Image is an attachment to a prompt.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
	Name      string `json:"name,omitempty"`
}
