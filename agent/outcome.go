package agent

import "encoding/json"

// Outcome is what a result has besides its subtype, text and usage.
type Outcome struct {
	// FinishReason is why the model ended the run's last answer.
	FinishReason FinishReason `json:"finish_reason,omitempty"`
	// ErrorCode is set if the provider's failure ended the run.
	ErrorCode ErrorCode `json:"error_code,omitempty"`
	// Output is the value that matched the run's output schema, or that a workflow returned.
	Output  json.RawMessage `json:"output,omitempty"`
	Failure *Failure        `json:"failure,omitempty"`
	// PausedAt is the key of the checkpoint at which a workflow paused.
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
