package relay

import (
	"context"
	"errors"
	"net/http"
	"net/url"
)

// maxLookupBytes bounds an answer that is no model's: an account or a list of models.
const maxLookupBytes = 8 << 20

// callError is why a request got no usable answer, with the status that the runtime should get for it.
type callError struct {
	*Failure
	status int
}

func (e *callError) Error() string { return e.Reason }

// asCallError takes any other error for a fault of the configuration, which no retry would mend.
func asCallError(err error) *callError {
	if failed, ok := errors.AsType[*callError](err); ok {
		return failed
	}
	return &callError{&Failure{Reason: err.Error()}, http.StatusBadRequest}
}

// lookUp makes a GET with the credential, and returns the body of a successful answer without any secret.
func (r *Relay) lookUp(ctx context.Context, u *upstream, address *url.URL, header http.Header) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errProviderURL
	}
	req.Header = u.headers(header)
	req.Header.Set("Accept", "application/json")
	answer, err := r.client.Do(req)
	if err != nil {
		return nil, &callError{u.connectionFailure("could not be reached", err), http.StatusBadGateway}
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := readAtMost(answer.Body, maxLookupBytes)
	switch {
	case answer.StatusCode/100 != 2:
		return nil, &callError{u.statusFailure(answer.StatusCode, body), max(answer.StatusCode, http.StatusBadRequest)}
	case err != nil:
		return nil, &callError{u.connectionFailure("broke off its answer", err), http.StatusBadGateway}
	}
	redacted, ok := redactJSON(body, u.redactOutput)
	if !ok {
		return nil, &callError{u.failure(false, "", "answered with something that is not JSON (check the provider URL)"), http.StatusBadRequest}
	}
	return []byte(redacted), nil
}
