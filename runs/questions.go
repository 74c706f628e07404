package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/retry"
	"tollgate/tenants"
	"tollgate/webhooks"
)

const (
	answerChannel = "tollgate_answer"
	// answerPoll covers notifications that were lost.
	answerPoll = 2 * time.Second
	// MaxAnswerBytes bounds a tool's result or an approval's feedback.
	MaxAnswerBytes = 1 << 20
	// maxOpenQuestions bounds what a sandbox can make the gateway wait on.
	maxOpenQuestions = 256
)

// Question is something that a run waits for its caller to answer.
type Question struct {
	Kind QuestionKind
	ID   string
}

// QuestionKind says what the id of a Question names.
type QuestionKind string

// Kinds of question.
const (
	Approval QuestionKind = "approval"
	ToolCall QuestionKind = "tool_use"
)

// Answer gives a run what it waits for, wherever it executes. Only the first answer counts.
func (s *Service) Answer(ctx context.Context, caller tenants.Caller, runID string, q Question, answer agent.Answer) error {
	if len(answer.Text) > MaxAnswerBytes {
		return fault.New(fault.TooLarge, "answer_too_large", "the text is %d bytes; the limit is %d", len(answer.Text), MaxAnswerBytes)
	}
	access, err := s.authorize(ctx, caller, runID)
	if err := errors.Join(err, caller.CheckAccess(access), ids.CheckLabel(string(q.Kind)+"_id", q.ID)); err != nil {
		return err
	}
	// A quick caller can answer a tool_use event before the runtime has asked the gateway for the result.
	for patience := time.Now().Add(30 * time.Second); ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		if stored, err := s.storeAnswer(ctx, runID, q, answer); err != nil || stored {
			s.wakeLocal(runID)
			return err
		}
		var finished bool
		var answered *bool
		err := s.DB.QueryRow(ctx, `
			SELECT status = 'finished', (SELECT answer IS NOT NULL FROM questions WHERE run_id = $1 AND kind = $2 AND id = $3) FROM runs WHERE id = $1`,
			runID, q.Kind, q.ID).Scan(&finished, &answered)
		switch {
		case err != nil:
			return err
		case valueOr(answered, false) && !finished && q.Kind == ToolCall && time.Now().Before(patience) && s.awaitsResult(ctx, runID, q.ID, 2):
			// The answer that is stored may be that of an earlier call with the same id.
		case valueOr(answered, false):
			return fault.New(fault.Conflict, "already_answered", "%s %q has been answered, or has timed out", q.Kind, q.ID)
		case answered != nil && finished:
			return fault.New(fault.Conflict, "run_finished", "the run has finished")
		case answered == nil && (finished || q.Kind == Approval || time.Now().After(patience) || !s.awaitsResult(ctx, runID, q.ID, 1)):
			return fault.Missing(string(q.Kind), q.ID)
		}
	}
	return context.Cause(ctx)
}

// awaitsResult reports whether a run's events have at least so many calls of the caller's tool with this id, the last with no result.
func (s *Service) awaitsResult(ctx context.Context, runID, toolUseID string, atLeast int) bool {
	quoted, _ := json.Marshal(toolUseID)
	var calls, all int
	err := s.DB.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE position($4 IN data) = 1), count(*) FROM events
		WHERE run_id = $1 AND position($2 IN data) > 0 AND position($3 IN data) > 0`,
		runID, append([]byte(`"tool_use_id":`), quoted...), []byte(`"kind":"`+agent.KindClient+`"`), []byte(`{"type":"`+agent.TypeToolUse+`"`)).Scan(&calls, &all)
	return err == nil && calls >= atLeast && calls > all-calls
}

func (s *Service) storeAnswer(ctx context.Context, runID string, q Question, answer agent.Answer) (stored bool, err error) {
	encoded, _ := json.Marshal(answer)
	result, err := s.DB.Exec(ctx, `
		WITH answered AS (
			UPDATE questions SET answer = $4 WHERE run_id = $1 AND kind = $2 AND id = $3 AND answer IS NULL
				AND EXISTS (SELECT FROM runs WHERE id = $1 AND status <> 'finished') RETURNING run_id)
		SELECT pg_notify($5, run_id) FROM answered`, runID, q.Kind, q.ID, encoded, answerChannel)
	return result.RowsAffected() > 0, err
}

func (s *Service) wakeLocal(runID string) {
	if e := s.local(runID); e != nil {
		e.askers.wakeAll()
	}
}

// askers are the goroutines of one run that wait for an answer.
type askers struct {
	mu      sync.Mutex
	waiting map[chan struct{}]bool
}

// join returns nil if too many wait already.
func (a *askers) join() (woken chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) >= maxOpenQuestions {
		return nil
	}
	if a.waiting == nil {
		a.waiting = map[chan struct{}]bool{}
	}
	woken = make(chan struct{}, 1)
	a.waiting[woken] = true
	return woken
}

func (a *askers) leave(woken chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.waiting, woken)
}

func (a *askers) wakeAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for woken := range a.waiting {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

// approve asks the caller whether a tool may run.
func (e *execution) approve(ctx context.Context, request agent.Message) (agent.Answer, error) {
	request.Type, request.ApprovalID = agent.TypeApprovalRequest, ids.New("apr")
	return e.ask(ctx, Question{Approval, request.ApprovalID}, func() { e.announceApproval(ctx, request) }, e.ApprovalTimeout,
		fmt.Sprintf("Nobody approved this within %s: the request timed out, and the tool was not run.", e.ApprovalTimeout))
}

func (e *execution) announceApproval(ctx context.Context, request agent.Message) {
	e.emit(request)
	// It ends only with the run, and then nobody needs to approve.
	_ = retry.Until(ctx, e.log, "queue a webhook", func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, e.DB, func(tx pgx.Tx) error {
			return e.Webhooks.Publish(ctx, tx, e.tenant.ID, webhooks.ApprovalNeeded, struct {
				runNotice
				ApprovalID string `json:"approval_id"`
				ToolUseID  string `json:"tool_use_id"`
				Tool       string `json:"tool"`
			}{runNotice{e.id, e.session.id, e.user}, request.ApprovalID, request.ToolUseID, request.Tool})
		})
	})
}

// callTool waits for the caller to run one of its own tools.
func (e *execution) callTool(ctx context.Context, toolUseID string) (agent.Answer, error) {
	if err := ids.CheckLabel("the tool call's id", toolUseID); err != nil {
		return agent.Answer{Text: err.Error(), Failed: true}, nil //nolint:nilerr // The model is told, and the run goes on.
	}
	return e.ask(ctx, Question{ToolCall, toolUseID}, func() {}, e.ClientToolTimeout,
		fmt.Sprintf("The tool timed out: the caller sent no result within %s. It may or may not have run.", e.ClientToolTimeout))
}

// ask stores a question, announces it, and waits. If the limit passes first, the answer is a failure with onTimeout as its text.
func (e *execution) ask(ctx context.Context, q Question, announce func(), limit time.Duration, onTimeout string) (answer agent.Answer, err error) {
	woken := e.askers.join()
	if woken == nil {
		return agent.Answer{Text: fmt.Sprintf("More than %d calls are waiting for the caller.", maxOpenQuestions), Failed: true}, nil
	}
	defer e.askers.leave(woken)
	defer e.watchdog.pause()()
	// Some providers number their tool calls from 0 in every answer, so an id may be asked again.
	if err := e.changeQuestions(ctx, `
		INSERT INTO questions (run_id, kind, id) VALUES ($1, $2, $3) ON CONFLICT (run_id, kind, id) DO UPDATE SET answer = NULL`, e.id, q.Kind, q.ID); err != nil {
		return agent.Answer{}, err
	}
	announce()
	deadline := time.Now().Add(limit)
	for encoded := []byte(nil); ; {
		select {
		case <-woken:
		case <-time.After(min(answerPoll, max(time.Until(deadline), 10*time.Millisecond))):
		case <-ctx.Done():
			e.withdraw(ctx, q)
			return agent.Answer{}, context.Cause(ctx)
		}
		err := retry.Until(ctx, e.log, "read an answer", func(ctx context.Context) error {
			if time.Now().After(deadline) {
				if _, err := e.storeAnswer(ctx, e.id, q, agent.Answer{Text: onTimeout, Failed: true}); err != nil {
					return err
				}
			}
			return e.DB.QueryRow(ctx, `SELECT answer FROM questions WHERE run_id = $1 AND kind = $2 AND id = $3`, e.id, q.Kind, q.ID).Scan(&encoded)
		})
		if err != nil || encoded != nil {
			err = errors.Join(err, json.Unmarshal(encoded, &answer), e.changeQuestions(ctx, ""))
			return answer, err
		}
	}
}

// withdraw closes a question whose tool call has ended, such as a stopped subagent's, so that the run no longer shows as waiting.
func (e *execution) withdraw(ctx context.Context, q Question) {
	if !errors.Is(context.Cause(ctx), context.Canceled) {
		return // The whole run is ending.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerPoll)
	defer cancel()
	encoded, _ := json.Marshal(agent.Answer{Failed: true})
	// If this fails, only the status is wrong, until the run ends.
	_ = e.changeQuestions(ctx, `UPDATE questions SET answer = $4 WHERE run_id = $1 AND kind = $2 AND id = $3 AND answer IS NULL`, e.id, q.Kind, q.ID, encoded)
}

// changeQuestions runs a statement, if given, behind the fence, and sets the run's status by whether a question is open.
func (e *execution) changeQuestions(ctx context.Context, statement string, args ...any) error {
	return retry.Until(ctx, e.log, "store a question", func(ctx context.Context) error {
		err := pgx.BeginFunc(ctx, e.DB, func(tx pgx.Tx) error {
			if _, err := lockRun(ctx, tx, e.id, e.Replica, "UPDATE"); err != nil {
				return err
			}
			batch := &pgx.Batch{}
			if statement != "" {
				batch.Queue(statement, args...)
			}
			batch.Queue(`
				UPDATE runs SET status = CASE WHEN EXISTS (SELECT FROM questions WHERE run_id = $1 AND answer IS NULL) THEN 'waiting' ELSE 'running' END
				WHERE id = $1`, e.id)
			return tx.SendBatch(ctx, batch).Close()
		})
		if errors.Is(err, errLeaseLost) {
			e.stop(errLeaseLost)
		}
		return err
	})
}
