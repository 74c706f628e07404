package openai

import (
	"cmp"
	"net/http"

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
	agent.ErrorInterrupted:  http.StatusServiceUnavailable,
	agent.ErrorSilentStream: http.StatusGatewayTimeout,
	agent.ErrorTimeout:      http.StatusGatewayTimeout,
}

func errorBody(status int, problem *fault.Error) map[string]any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return map[string]any{"error": map[string]any{
		"message": problem.Message, "type": cmp.Or(typeOfStatus[status], kind), "code": problem.Code, "param": problem.Fields["field"],
	}}
}

// Fail answers with err in OpenAI's shape.
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	status, problem := httpio.Explain(w, r, err)
	_ = httpio.JSON(w, status, errorBody(status, problem), nil)
}

// failureOf returns the status and body for a run that gave no answer, or a nil body.
func failureOf(result agent.Message) (status int, body map[string]any) {
	if result.Subtype == agent.Success || result.Subtype == agent.Paused {
		return http.StatusOK, nil
	}
	status = cmp.Or(statusOfSubtype[result.Subtype], http.StatusInternalServerError)
	return status, errorBody(status, &fault.Error{Code: string(result.Subtype), Message: cmp.Or(result.Error, "the run was cancelled")})
}
