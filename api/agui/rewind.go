package agui

import (
	"encoding/json"
	"slices"

	"tollgate/agent"
	"tollgate/runs"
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

func messageIDIn(metadata json.RawMessage) string {
	var run prompted
	_ = json.Unmarshal(metadata, &run) // A run from another route may have any metadata, or none.
	return run.MessageID
}

// rewinds reports whether the client has taken back part of a thread, to regenerate an answer or edit a message.
// A client that sends only its newest message takes nothing back. It is also true of a thread whose run ended before
// anything was stored.
func (in input) rewinds(ends runs.Ends) bool {
	if ends.Blank {
		return true
	}
	id, earlier := in.userMessageIDs()
	if latest := messageIDIn(ends.LatestMetadata); id == "" || latest == "" || slices.Contains(earlier, latest) {
		return false
	}
	return len(earlier) > 0 || id == messageIDIn(ends.FirstMetadata)
}

// hasWholeThread reports whether the client's messages go back to the session's first run, and so can replace what it remembers.
func (in input) hasWholeThread(ends runs.Ends) bool {
	_, earlier := in.userMessageIDs()
	first := messageIDIn(ends.FirstMetadata)
	return first != "" && slices.Contains(earlier, first)
}

// hasNewMessage reports whether the messages end with one of the user's other than the one that a run answers.
func (in input) hasNewMessage(run runs.Run) bool {
	spoken := in.spoken()
	id, _ := in.userMessageIDs()
	return len(spoken) > 0 && spoken[len(spoken)-1].Role == agent.RoleUser && id != messageIDIn(run.Metadata)
}
