package agent

import "encoding/json"

// Outcome is what a workflow's result has beyond a prompt's.
type Outcome struct {
	// Output is the value that the workflow returned.
	Output  json.RawMessage `json:"output,omitempty"`
	Failure *Failure        `json:"failure,omitempty"`
	// PausedAt is the key of the checkpoint at which it paused.
	PausedAt string `json:"paused_at,omitempty"`
}

// Failure is why a workflow ended as error_workflow.
type Failure struct {
	// Type is LimitReached or WorkflowError.
	Type string `json:"type"`
	// Kind names the limit.
	Kind string `json:"kind,omitempty"`
}

// Types of Failure.
const (
	LimitReached  = "workflow_limit_reached"
	WorkflowError = "workflow_error"
)
