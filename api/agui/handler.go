// Package agui serves runs over the AG-UI protocol. A thread is a session.
//
// AG-UI ends a run to let the frontend run a tool, and starts another with the result.
// Here both are one run, which waits in between.
package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"tollgate/agent"
	"tollgate/api/chat"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/runs"
	"tollgate/tenants"
)

// Handler serves POST /v1/ag-ui.
type Handler struct {
	Runs *runs.Service
}

type input struct {
	ThreadID string             `json:"threadId"`
	RunID    string             `json:"runId"`
	Messages []chat.Message     `json:"messages"`
	Tools    []agent.ClientTool `json:"tools"`
	Context  []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context"`
	ForwardedProps json.RawMessage `json:"forwardedProps"`
}

// Run returns an error only if it has written nothing.
func (h Handler) Run(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var in input
	if err := httpio.DecodeLeniently(w, r, &in); err != nil {
		return err
	}
	job, err := in.job(r)
	if err != nil {
		return err
	}
	runID, known, err := h.continueOrStart(r.Context(), in, runs.Submission{Caller: caller, Job: job, RequestID: w.Header().Get(httpio.RequestIDHeader)})
	if err != nil {
		return err
	}
	out := &translator{threadID: in.ThreadID, runID: cmp.Or(in.RunID, runID)}
	defer func() {
		if !out.ended {
			h.Runs.CancelAbandoned(caller, runID)
		}
	}()
	reader, err := h.Runs.Follow(r.Context(), caller, runID, known)
	if err != nil {
		return err
	}
	defer reader.Close()
	w.Header().Set("Location", "/v1/runs/"+runID)
	out.translate(r.Context(), httpio.NewStream(w), reader)
	return nil
}

// job takes the run's options from the query, which the integrator sets, or else from forwardedProps.
func (in input) job(r *http.Request) (runs.Job, error) {
	if in.ThreadID == "" {
		return runs.Job{}, fault.Field("threadId", "is required")
	}
	query, queryErr := httpio.Query(r, "agent", "model", "access", "user")
	conversation, err := chat.Read(in.Messages)
	messageID, _ := in.userMessageIDs()
	if err := errors.Join(ids.CheckLabel("threadId", in.ThreadID), ids.CheckLabel("a message's id", messageID), queryErr, err); err != nil {
		return runs.Job{}, err
	}
	metadata, _ := json.Marshal(prompted{messageID})
	var props map[string]any
	_ = json.Unmarshal(in.ForwardedProps, &props) // It may be any JSON.
	option := func(name string) *string {
		forwarded, _ := props[name].(string)
		if value := cmp.Or(query.Get(name), forwarded); value != "" {
			return &value
		}
		return nil
	}
	for _, item := range in.Context {
		conversation.System = append(conversation.System, item.Description+":\n"+item.Value)
	}
	// Access and user come from the query alone: forwardedProps are a browser's, even behind a server that holds the API key.
	return runs.Job{History: conversation.History, ClientLeavesToAnswer: true, Request: runs.Request{
		Prompt: conversation.Prompt, Attachments: conversation.Attachments, Tools: in.Tools, Conversation: in.ThreadID, Metadata: metadata,
		User: query.Get("user"), Access: agent.Access(query.Get("access")),
		Settings: runs.Settings{SystemPrompt: cmp.Or(conversation.SystemPrompt(), new("")), Model: option("model"), Agent: option("agent")},
	}}, nil
}

// continueOrStart returns the run to stream, and the seq up to which the client has its events.
func (h Handler) continueOrStart(ctx context.Context, in input, submission runs.Submission) (runID string, known int64, err error) {
	waiting, err := h.Runs.WaitingOn(ctx, submission.Caller, in.ThreadID)
	if err != nil {
		return "", 0, err
	}
	if len(waiting.ToolUseIDs) > 0 && submission.Prompt == "" {
		return waiting.RunID, waiting.Seq, h.answer(ctx, submission.Caller, waiting, in.Messages)
	}
	if len(waiting.ToolUseIDs) > 0 {
		// The user has moved on without the tool.
		if err := h.Runs.Cancel(ctx, submission.Caller, waiting.RunID); err != nil {
			return "", 0, err
		}
	}
	if submission.Prompt != "" && waiting.SessionID != "" {
		if submission.Rewind, err = h.rewinds(ctx, submission.Caller, waiting.SessionID, in); err != nil {
			return "", 0, err
		}
	}
	if submission.Prompt == "" && waiting.SessionID != "" {
		last := submission.History[len(submission.History)-1]
		submission.Prompt = "The result of your earlier tool call " + last.ToolUseID + " has now arrived:\n" + last.Text
	}
	if waiting.SessionID != "" && !submission.Rewind {
		// The session remembers, and each run would otherwise store the whole thread again.
		submission.History = nil
	}
	// A run that was just cancelled, here or by the client's stop button, takes a moment to end.
	for patience := time.Now().Add(3 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		accepted, err := h.Runs.Submit(ctx, submission)
		if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != "session_busy" || time.Now().After(patience) || ctx.Err() != nil {
			return accepted.RunID, 0, err
		}
	}
}

func (h Handler) answer(ctx context.Context, caller tenants.Caller, waiting runs.Waiting, messages []chat.Message) error {
	for _, id := range waiting.ToolUseIDs {
		answer := agent.Answer{Text: "The frontend did not run the tool.", Failed: true}
		for _, message := range slices.Backward(messages) {
			if message.Role == agent.RoleTool && message.Answers() == id {
				answer = agent.Answer{Text: cmp.Or(message.Error, message.Content.Text), Failed: message.Error != ""}
				break
			}
		}
		if err := h.Runs.Answer(ctx, caller, waiting.RunID, runs.Question{Kind: runs.ToolCall, ID: id}, answer); err != nil {
			return err
		}
	}
	return nil
}
