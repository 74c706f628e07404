package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"tollgate/agent"
)

// Failure is why a model call failed.
type Failure struct {
	// Reason is for the tenant, and holds no credential.
	Reason string
	// Outage is true for a connection error, a 5xx or silence.
	Outage bool
}

// failure redacts before it shortens, or half a key could stay.
func (u *upstream) failure(outage bool, detail, format string, args ...any) *Failure {
	reason := fmt.Sprintf("the provider at %s %s", u.base.Host, fmt.Sprintf(format, args...))
	if detail = strings.Join(strings.Fields(u.redactError.Replace(detail)), " "); detail != "" {
		reason += fmt.Sprintf(": %.500s", strings.ReplaceAll(strings.ToValidUTF8(detail, "?"), "\x00", "?"))
	}
	return &Failure{Reason: reason, Outage: outage}
}

func (u *upstream) connectionFailure(what string, err error) *Failure {
	// The wrapper quotes the whole URL.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return u.failure(true, err.Error(), "%s", what)
}

func (u *upstream) statusFailure(status int, body []byte) *Failure {
	detail, advice := errorMessage(body), ""
	switch {
	case status == http.StatusUnauthorized:
		// Providers quote part of a rejected key, which no redaction would match.
		detail, advice = "", " (the key was rejected; check the provider key)"
	case status == http.StatusForbidden:
		advice = " (check that the provider key may use this model)"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		advice = " (check the provider URL and the model name)"
		if u.Wire == agent.WireOpenAI || u.Wire == agent.WireResponses {
			advice = " (check the provider URL, which usually ends in /v1, and the model name)"
		}
	case status < http.StatusBadRequest:
		advice = " (redirects are not followed; check the provider URL)"
	}
	return u.failure(status >= http.StatusInternalServerError, detail, "answered %d %s%s", status, http.StatusText(status), advice)
}

// errorMessage finds the message in the usual shapes of a JSON error.
func errorMessage(body []byte) string {
	outer, _ := parseFields(body)
	inner, _ := parseFields(outer["error"])
	return cmp.Or(inner.text("message"), outer.text("error"), outer.text("message"), outer.text("detail"))
}

// failureIn describes an error that came inside a successful response. It is never empty.
func failureIn(body []byte) string { return cmp.Or(errorMessage(body), "no message") }

func newResponse(status int, contentType string, body io.ReadCloser) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", status, http.StatusText(status)), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {contentType}}, Body: body, ContentLength: -1,
	}
}

func jsonResponse(status int, body string) *http.Response {
	return newResponse(status, "application/json", io.NopCloser(strings.NewReader(body)))
}

// refusal is an error of the relay's own. The runtime does not retry a 400, 402 or 403.
func refusal(status int, reason string) *http.Response {
	body, _ := json.Marshal(map[string]any{"error": map[string]string{"type": "gateway_error", "message": reason}})
	return jsonResponse(status, string(body))
}

// retryable is a failure that the runtime retries soon: it does so for a stream that breaks off, and for a 5xx.
func retryable(stream bool, reason string) *http.Response {
	if !stream {
		return refusal(http.StatusBadGateway, reason)
	}
	body, writer := io.Pipe()
	writer.CloseWithError(errors.New(reason))
	return newResponse(http.StatusOK, eventStream, body)
}
