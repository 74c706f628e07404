package api

import (
	"net/http"
	"strings"

	"tollgate/agent"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/runs"
	"tollgate/tenants"
)

func (s *Server) answerApproval(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var body struct {
		Approve  *bool  `json:"approve"`
		Feedback string `json:"feedback"`
		Scope    string `json:"scope"`
	}
	if err := httpio.Decode(w, r, &body); err != nil {
		return err
	}
	if body.Approve == nil {
		return fault.Field("approve", "is required: true or false")
	} else if body.Scope != "" && body.Scope != "once" && (body.Scope != "session" || !*body.Approve) {
		return fault.Field("scope", "must be once or, for an approval, session")
	}
	return s.answer(w, r, caller, runs.Question{Kind: runs.Approval, ID: r.PathValue("approval_id")},
		agent.Answer{Text: body.Feedback, Failed: !*body.Approve, ForSession: body.Scope == "session"})
}

func (s *Server) answerQuestion(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var body struct {
		Text string `json:"text"`
	}
	if err := httpio.Decode(w, r, &body); err != nil {
		return err
	} else if strings.TrimSpace(body.Text) == "" {
		return fault.Field("text", "is required and must not be empty")
	}
	return s.answer(w, r, caller, runs.Question{Kind: runs.UserQuestion, ID: r.PathValue("question_id")}, agent.Answer{Text: body.Text})
}

func (s *Server) answerToolCall(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var body struct {
		ToolUseID string `json:"tool_use_id"`
		Text      string `json:"text"`
		IsError   bool   `json:"is_error"`
	}
	if err := httpio.Decode(w, r, &body); err != nil {
		return err
	}
	if body.ToolUseID == "" {
		return fault.Field("tool_use_id", "is required")
	}
	return s.answer(w, r, caller, runs.Question{Kind: runs.ToolCall, ID: body.ToolUseID}, agent.Answer{Text: body.Text, Failed: body.IsError})
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, caller tenants.Caller, question runs.Question, answer agent.Answer) error {
	return httpio.JSON(w, http.StatusOK, map[string]string{"status": "answered"}, s.Runs.Answer(r.Context(), caller, r.PathValue("id"), question, answer))
}
