package agui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/runs"
	"tollgate/tenants"
)

// position is a run, and the seq up to which the client has its events.
type position struct {
	runID string
	seq   int64
}

// thread works out what one request means for its thread: answers for the run that waits, or a new run.
type thread struct {
	runs   *runs.Service
	caller tenants.Caller
	in     input
	// interrupts is true if the client answers approvals with resume entries.
	interrupts bool
	warnings   []string
}

func (t *thread) warn(format string, args ...any) {
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

func (t *thread) continueOrStart(ctx context.Context, submission runs.Submission) (position, error) {
	if submission.OneOff {
		return t.submit(ctx, submission)
	}
	waiting, err := t.runs.WaitingOn(ctx, t.caller, t.in.ThreadID)
	if err != nil {
		return position{}, err
	}
	run, decision, err := t.interrupted(ctx, waiting.SessionID)
	if err == nil && decision == nil && waiting.RunID != "" {
		run, err = t.runs.Get(ctx, t.caller, waiting.RunID)
	}
	if err != nil {
		return position{}, err
	}
	switch {
	case decision != nil && !t.in.hasNewMessage(run):
		if err := t.answerTools(ctx, run, decision.seq); err != nil {
			return position{}, err
		}
		return decision.position, t.answer(ctx, run.ID, runs.Question{Kind: runs.Approval, ID: decision.approvalID}, decision.answer)
	case decision == nil && t.interrupts && len(run.Pending) > 0 && isApproval(run.Pending[0]):
		// Leaving an interrupt out is no answer to it, so the client is sent it again.
		t.warn("the request was not run: the thread waits for an approval, which resume must answer or cancel")
		return position{run.ID, run.Pending[0].Seq - 1}, nil
	case len(waiting.ToolUseIDs) > 0 && submission.Prompt == "":
		seq := waiting.Seq
		if at := slices.IndexFunc(run.Pending, isApproval); at >= 0 && t.interrupts {
			// The stream must not pass over an approval that is still open.
			seq = min(seq, run.Pending[at].Seq-1)
		}
		return position{waiting.RunID, seq}, t.answerTools(ctx, run, seq)
	case len(waiting.ToolUseIDs) > 0 || decision != nil && run.ID == waiting.RunID:
		// The user has moved on.
		if decision != nil && !decision.answer.Failed {
			t.warn("the approved tool was not run, because a new message cancels the run that waits")
		}
		if err := t.runs.Cancel(ctx, t.caller, waiting.RunID); err != nil {
			return position{}, err
		}
	}
	if waiting.SessionID != "" {
		if err := t.fitToSession(ctx, &submission, waiting); err != nil {
			return position{}, err
		}
	}
	return t.submit(ctx, submission)
}

func isApproval(question agent.Message) bool { return question.Type == agent.TypeApprovalRequest }

// interrupted returns the run of this thread that the request resumes, and what was decided, or nil.
func (t *thread) interrupted(ctx context.Context, sessionID string) (run runs.Run, found *decision, err error) {
	if len(t.in.Resume) > maxResumeEntries {
		return runs.Run{}, nil, fault.Field("resume", "has %d entries; the limit is %d", len(t.in.Resume), maxResumeEntries)
	}
	for i, entry := range t.in.Resume {
		// An interrupt ends its stream, so only one entry can be for the gateway.
		if raised, ok := parseInterruptID(entry.InterruptID); ok && found == nil {
			run, err = t.runs.Get(ctx, t.caller, raised.runID)
			if err != nil && !fault.Is(err, fault.NotFound) {
				return runs.Run{}, nil, err
			} else if err == nil && run.SessionID == sessionID {
				found = &decision{interrupt: raised}
				if found.answer, err = entry.answer(fmt.Sprintf("resume[%d]", i)); err != nil {
					return runs.Run{}, nil, err
				}
				continue
			}
			run = runs.Run{}
		}
		t.warn("resume[%d] was ignored: the thread is not waiting on an interrupt %.200q", i, entry.InterruptID)
	}
	return run, found, nil
}

// answerTools answers the open calls of frontend tools that the client has been sent, which are those up to seq.
func (t *thread) answerTools(ctx context.Context, run runs.Run, seq int64) error {
	for _, call := range run.Pending {
		if call.Type == agent.TypeToolUse && call.Seq <= seq {
			if err := t.answer(ctx, run.ID, runs.Question{Kind: runs.ToolCall, ID: call.ToolUseID}, t.in.resultOf(call.ToolUseID)); err != nil {
				return err
			}
		}
	}
	return nil
}

// answer takes an answer that comes too late for no failure: the run's events tell the client what happened instead.
func (t *thread) answer(ctx context.Context, runID string, question runs.Question, answer agent.Answer) error {
	err := t.runs.Answer(ctx, t.caller, runID, question, answer)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && (refusal.Code == "already_answered" || refusal.Code == "run_finished") {
		t.warn("the answer came too late: %s", refusal.Message)
		return nil
	}
	return err
}

// fitToSession decides whether a new run goes on from what the session remembers, or from the client's messages.
func (t *thread) fitToSession(ctx context.Context, submission *runs.Submission, waiting runs.Waiting) error {
	if submission.Prompt == "" {
		last := submission.History[len(submission.History)-1]
		submission.Prompt, submission.History = lateResult(last.ToolUseID, last.Text), nil
		return nil
	}
	ends, err := t.runs.EndsOf(ctx, t.caller, waiting.SessionID)
	if err != nil {
		return err
	}
	// The session has "interrupted" or "timed out" in the place of these results, and the client's messages have them right.
	results := t.in.unsentResults(waiting.ToolUseIDs)
	if submission.Rewind = t.in.rewinds(ends) || len(results) > 0 && t.in.hasWholeThread(ends); submission.Rewind {
		return nil
	}
	var parts []string
	for _, result := range results {
		parts = append(parts, lateResult(result.Answers(), answerIn(result).Text))
	}
	// The session remembers, and each run would otherwise store the whole thread again.
	submission.Prompt, submission.History = strings.Join(append(parts, submission.Prompt), "\n\n"), nil
	return nil
}

func lateResult(callID, text string) string {
	return "The result of your earlier tool call " + callID + " has now arrived:\n" + text
}

func (t *thread) submit(ctx context.Context, submission runs.Submission) (position, error) {
	// A run that was just cancelled, here or by the client's stop button, takes a moment to end.
	for patience := time.Now().Add(3 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		accepted, err := t.runs.Submit(ctx, submission)
		if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != "session_busy" || time.Now().After(patience) || ctx.Err() != nil {
			return position{runID: accepted.RunID}, err
		}
	}
}
