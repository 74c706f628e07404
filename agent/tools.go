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
}

// Image is an attachment to a prompt.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
	Name      string `json:"name,omitempty"`
}
