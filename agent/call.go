package agent

import "context"

// CallOrigin says which part of a run made a model call. The runner attaches it to the request for the relay.
type CallOrigin struct {
	// AgentID is empty for the main agent.
	AgentID string
	// ParentToolUseID is the tool call that started the subagent.
	ParentToolUseID string
	// Compaction calls summarise history. They are metered but are not turns.
	Compaction bool
}

type callOriginKey struct{}

// WithCallOrigin attaches origin to a model request's context.
func WithCallOrigin(ctx context.Context, origin CallOrigin) context.Context {
	return context.WithValue(ctx, callOriginKey{}, origin)
}

// CallOriginFrom returns the attached origin, or that of the main agent.
func CallOriginFrom(ctx context.Context) CallOrigin {
	origin, _ := ctx.Value(callOriginKey{}).(CallOrigin)
	return origin
}

// Wire is the protocol that a provider speaks.
type Wire string

// Provider protocols.
const (
	// WireOpenAI is OpenAI's chat completions.
	WireOpenAI    Wire = "openai"
	WireResponses Wire = "openai-responses"
	WireAzure     Wire = "azure"
	WireAnthropic Wire = "anthropic"
	// WireGitHub is GitHub Copilot's hosted models, which use the other wires by model.
	WireGitHub Wire = "github"
)
