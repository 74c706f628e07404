package runs

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/tenants"
)

// Waiting is what a conversation's run needs from its caller's tools.
type Waiting struct {
	// SessionID is empty if the conversation has none yet.
	SessionID string
	RunID     string
	// ToolUseIDs are the calls that have no result. Seq is the event of the last one.
	ToolUseIDs []string
	Seq        int64
}

// WaitingOn returns the open calls of the caller's tools in a conversation.
func (s *Service) WaitingOn(ctx context.Context, caller tenants.Caller, conversation string) (Waiting, error) {
	sess, err := s.findSession(ctx, caller, Request{Conversation: conversation})
	waiting := Waiting{RunID: valueOr(sess.activeRun, "")}
	if !sess.isNew {
		waiting.SessionID = sess.id
	}
	if err != nil || waiting.RunID == "" {
		return waiting, err
	}
	// The events and not the questions, which are stored a moment after the client has seen the call.
	rows, _ := s.DB.Query(ctx, `SELECT data FROM events WHERE run_id = $1 AND position($2 IN data) > 0 ORDER BY seq`,
		waiting.RunID, []byte(`"kind":"`+agent.KindClient+`"`))
	var data []byte
	open := map[string]bool{}
	_, err = pgx.ForEachRow(rows, []any{&data}, func() error {
		var message agent.Message
		err := json.Unmarshal(data, &message)
		if message.Kind == agent.KindClient && message.Type == agent.TypeToolUse {
			open[message.ToolUseID], waiting.Seq = true, message.Seq
		} else if message.Type == agent.TypeToolResult {
			delete(open, message.ToolUseID)
		}
		return err
	})
	for id := range open {
		waiting.ToolUseIDs = append(waiting.ToolUseIDs, id)
	}
	return waiting, err
}
