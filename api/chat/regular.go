package chat

import (
	"encoding/json"
	"slices"

	"tollgate/agent"
	"tollgate/runs"
)

// Regular reports whether messages that Read has taken need none of its repairs, so that a provider can be sent them as they are.
func Regular(messages []Message) bool {
	var unanswered []string
	images := 0
	for _, m := range messages {
		if images += len(m.Content.images); m.Content.irregular || images > keptImages || len(m.Content.images) > 0 && m.Role != agent.RoleUser {
			return false
		}
		at := slices.Index(unanswered, m.ToolCallID)
		switch {
		case m.Role == agent.RoleTool && at >= 0:
			unanswered = slices.Delete(unanswered, at, at+1)
		case len(unanswered) > 0, len(m.CamelToolCalls) > 0, len(m.ToolCalls) > runs.MaxClientTools, !slices.Contains([]string{"system", "developer", agent.RoleUser, agent.RoleAssistant}, m.Role):
			return false
		case m.Role == agent.RoleUser && m.Content.Text == "" && len(m.Content.images) == 0:
			return false
		}
		for _, call := range m.ToolCalls {
			if unanswered = append(unanswered, call.ID); call.Type != "function" || !json.Valid([]byte(call.Function.Arguments)) {
				return false
			}
		}
	}
	last := messages[len(messages)-1].Role
	return len(unanswered) == 0 && (last == agent.RoleUser || last == agent.RoleTool)
}
