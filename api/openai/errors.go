package openai

import (
	"cmp"
	"net/http"
	"slices"

	"tollgate/agent"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
)

var typeOfStatus = map[int]string{
	http.StatusUnauthorized:    "authentication_error",
	http.StatusPaymentRequired: "insufficient_quota",
	http.StatusForbidden:       "permission_error",
	http.StatusTooManyRequests: "rate_limit_error",
}

var statusOfSubtype = map[agent.Subtype]int{
	// Not 409, which client libraries retry: that would undo the cancel.
	agent.Cancelled:         http.StatusGone,
	agent.ErrorBudget:       http.StatusPaymentRequired,
	agent.ErrorMaxTurns:     http.StatusUnprocessableEntity,
	agent.ErrorProvider:     http.StatusBadGateway,
	agent.ErrorOutput:       http.StatusBadGateway,
	agent.ErrorInterrupted:  http.StatusServiceUnavailable,
	agent.ErrorSilentStream: http.StatusGatewayTimeout,
	agent.ErrorTimeout:      http.StatusGatewayTimeout,
}

// statusOfCode leaves a key that the provider rejected a 502: a 401 would tell the client that its own key is bad.
var statusOfCode = map[agent.ErrorCode]int{
	agent.CodeContextLength:     http.StatusBadRequest,
	agent.CodeInvalidRequest:    http.StatusBadRequest,
	agent.CodeInsufficientQuota: http.StatusTooManyRequests,
	agent.CodeRateLimited:       http.StatusTooManyRequests,
}

func errorBody(status int, problem *fault.Error) map[string]any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	if kind = cmp.Or(typeOfStatus[status], kind); problem.Code == string(agent.CodeInsufficientQuota) {
		kind = problem.Code
	}
	return map[string]any{"error": map[string]any{
		"message": problem.Message, "type": kind, "code": problem.Code, "param": problem.Fields["field"],
	}}
}

// Fail answers with err in OpenAI's shape.
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	status, problem := httpio.Explain(w, r, err)
	_ = httpio.JSON(w, status, errorBody(status, problem), nil)
}

// Legible adds OpenAI's error member to a problem that any kind of client may get. OpenAI's libraries show nothing else of a body.
func Legible(problem *fault.Error) *fault.Error {
	return problem.With("error", errorBody(http.StatusBadRequest, problem)["error"])
}

// sendFailure answers with what failureOf returned.
func sendFailure(w http.ResponseWriter, status int, failure map[string]any) error {
	// The gateway has retried already, and a client's own retry would run and pay for the tools again.
	w.Header().Set("X-Should-Retry", "false")
	return httpio.JSON(w, status, failure, nil)
}

// failureOf returns the status and body for a run that gave no answer, or a nil body.
func failureOf(result agent.Message) (status int, body map[string]any) {
	// OpenAI's clients expect an answer that was cut or filtered to come as one, with that as its finish_reason.
	cut := result.FinishReason == agent.FinishLength || result.FinishReason == agent.FinishContentFilter
	if result.Subtype == agent.Success || result.Subtype == agent.Paused || cut && slices.Contains(endedByAnswer, result.Subtype) {
		return http.StatusOK, nil
	}
	status, code := cmp.Or(statusOfSubtype[result.Subtype], http.StatusInternalServerError), string(result.Subtype)
	if result.Subtype == agent.ErrorProvider {
		status, code = cmp.Or(statusOfCode[result.ErrorCode], status), cmp.Or(string(result.ErrorCode), code)
	}
	return status, errorBody(status, &fault.Error{Code: code, Message: cmp.Or(result.Error, "the run was cancelled")})
}

// endedByAnswer are the subtypes of a run whose last answer could not be completed.
var endedByAnswer = []agent.Subtype{agent.ErrorBudget, agent.ErrorMaxTurns, agent.ErrorOutput, agent.ErrorProvider}
