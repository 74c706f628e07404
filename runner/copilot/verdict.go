package copilot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

// providerErrors are the types of session error that a model call causes.
var providerErrors = []string{"query", "authentication", "authorization", "quota", "rate_limit", "context_limit"}

// verdict is why a turn that went idle is not a success, or nil.
func (t *turn) verdict(ctx context.Context) error {
	if overflow := t.overflow(ctx); overflow != nil {
		return overflow
	}
	switch {
	case t.failure != nil && t.calledModel && (t.failure.StatusCode != nil || slices.Contains(providerErrors, t.failure.ErrorType)):
		return &agent.Stop{Subtype: agent.ErrorProvider, Reason: fmt.Sprintf("the model call failed: %.1000s", t.failure.Message)}
	case t.failure != nil:
		return &agent.Stop{Subtype: agent.ErrorRuntime, Reason: fmt.Sprintf("the agent runtime failed: %.1000s", t.failure.Message)}
	case t.hasOutput:
		return nil
	case t.calledModel:
		return &agent.Stop{Subtype: agent.ErrorProvider, Reason: "the model answered with no text and no tool call"}
	default:
		return &agent.Stop{Subtype: agent.ErrorRuntime, Reason: "the agent runtime ended the turn with no output"}
	}
}

// overflow explains a turn that the runtime ended because its own count did not fit the model's context, or is nil.
// Of a system prompt or tools that are too large it says only "Send your message again", so it is asked for its counts.
func (t *turn) overflow(ctx context.Context) *agent.Stop {
	if t.failure == nil {
		return nil
	}
	said := t.failure.ErrorType == "context_limit" || strings.Contains(t.failure.Message, "prompt budget")
	if t.calledModel && !said {
		return nil
	}
	var info *rpc.SessionContextInfo
	_ = t.session.runtime.call(ctx, answerTimeout, func(ctx context.Context) error {
		result, err := t.session.remote.RPC.Metadata.ContextInfo(ctx, &rpc.MetadataContextInfoRequest{})
		if err == nil {
			info = result.ContextInfo
		}
		return err
	})
	if info == nil || !said && info.TotalTokens < info.CompactionThreshold {
		return nil
	}
	reason := agent.DescribeOverflow(info.SystemTokens, info.ToolDefinitionsTokens, info.ConversationTokens)
	return &agent.Stop{Subtype: agent.ErrorProvider, Code: agent.CodeContextLength, Reason: fmt.Sprintf("%s; the limit is %d tokens", reason, info.PromptTokenLimit)}
}
