package runstore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/webhooks"
)

// Question is an approval or a call of the caller's tool. No run has two with one id.
type Question struct{ Kind, ID string }

// QuestionIn returns the question that a message asks or, if it is a tool's result, ends.
func QuestionIn(message agent.Message) (_ Question, ok bool) {
	if message.Type == agent.TypeApprovalRequest {
		return Question{"approval", message.ApprovalID}, true
	}
	return Question{"tool_use", message.ToolUseID}, message.Kind == agent.KindClient && ids.CheckLabel("", message.ToolUseID) == nil
}

// Ask stores the question of a message that is about to be event seq. Asking again changes nothing.
func (s *Store) Ask(ctx context.Context, run Ref, message agent.Message, seq int64) error {
	question, _ := QuestionIn(message)
	return s.fenced(ctx, run, "store a question", func(q *Queries, tx pgx.Tx) error {
		if added, err := q.insertQuestion(ctx, run.ID, question.Kind, question.ID, seq); added == 0 || message.Type != agent.TypeApprovalRequest {
			return err
		}
		return s.publish(ctx, tx, run.Tenant, webhooks.ApprovalNeeded, struct {
			notice
			ApprovalID string `json:"approval_id"`
			ToolUseID  string `json:"tool_use_id"`
			Tool       string `json:"tool"`
		}{notice{run.ID, run.SessionID, run.User}, message.ApprovalID, message.ToolUseID, message.Tool})
	})
}

// Answer stores the caller's answer, and notifies the run's replica. Only the first answer counts.
func (s *Store) Answer(ctx context.Context, runID string, q Question, answer agent.Answer) error {
	encoded, _ := json.Marshal(answer)
	if stored, err := s.answerQuestion(ctx, runID, q.Kind, q.ID, encoded); err != nil || stored > 0 {
		return fault.Wrap(err, "store the answer")
	}
	earlier, err := s.answerOf(ctx, runID, q.Kind, q.ID)
	if err != nil {
		return ifNoRows(fault.Wrap(err, "find the question"), fault.Missing(q.Kind, q.ID))
	} else if earlier != nil {
		return fault.New(fault.Conflict, "already_answered", "%s %q has been answered, or has timed out", q.Kind, q.ID)
	}
	return fault.New(fault.Conflict, "run_finished", "the run has finished")
}

// AnswerTo returns a question's answer, or nil. If it has none and fallback is given, that becomes its answer.
func (s *Store) AnswerTo(ctx context.Context, runID string, q Question, fallback *agent.Answer) (answer *agent.Answer, err error) {
	var stored []byte
	if fallback == nil {
		stored, err = s.answerOf(ctx, runID, q.Kind, q.ID)
	} else {
		stored, _ = json.Marshal(fallback)
		stored, err = s.closeQuestion(ctx, runID, q.Kind, q.ID, stored)
	}
	if err == nil && stored != nil {
		err = json.Unmarshal(stored, &answer)
	}
	return answer, fault.Wrap(ifNoRows(err, nil), "read an answer")
}
