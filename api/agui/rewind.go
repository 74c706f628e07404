package agui

import (
	"context"
	"encoding/json"
	"slices"

	"tollgate/agent"
	"tollgate/tenants"
)

// prompted is a run's metadata: the user's message that it answers.
type prompted struct {
	MessageID string `json:"message_id"`
}

// userMessageIDs returns the id of the last user message, and those of the ones before it.
func (in input) userMessageIDs() (last string, earlier []string) {
	for _, message := range in.Messages {
		if message.Role == agent.RoleUser {
			id, _ := message.ID.(string)
			earlier = append(earlier, id)
		}
	}
	if len(earlier) == 0 {
		return "", nil
	}
	return earlier[len(earlier)-1], earlier[:len(earlier)-1]
}

// rewinds reports whether the client has taken back part of a thread, to regenerate an answer or edit a message.
// A client that sends only its newest message takes nothing back. It is also true of a thread whose run ended before
// anything was stored.
func (h Handler) rewinds(ctx context.Context, caller tenants.Caller, sessionID string, in input) (bool, error) {
	ends, err := h.Runs.EndsOf(ctx, caller, sessionID)
	if err != nil || ends.Blank {
		return ends.Blank, err
	}
	var first, latest prompted
	// A run from another route may have any metadata, or none.
	_, _ = json.Unmarshal(ends.FirstMetadata, &first), json.Unmarshal(ends.LatestMetadata, &latest)
	id, earlier := in.userMessageIDs()
	if id == "" || latest.MessageID == "" || slices.Contains(earlier, latest.MessageID) {
		return false, nil
	}
	return len(earlier) > 0 || id == first.MessageID, nil
}
