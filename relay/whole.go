package relay

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
)

// relayError passes on a provider's HTTP error, which costs nothing.
func (c *call) relayError(answer *http.Response) *http.Response {
	upstream, status := c.upstream, answer.StatusCode
	body, _ := readAtMost(answer.Body, maxErrorBytes)
	failure := upstream.statusFailure(status, body)
	c.settle(false, ending{failure: failure})

	// The runtime acts on error codes, such as that of a full context, so it gets the body.
	redacted, isJSON := redactJSON(body, upstream.redactError)
	switch {
	case status < http.StatusBadRequest:
		return refusal(http.StatusBadRequest, failure.Reason)
	case status == http.StatusUnauthorized, !isJSON:
		return refusal(status, failure.Reason)
	}
	return jsonResponse(status, redacted)
}

// relayWhole passes on an answer that is not streamed.
func (c *call) relayWhole(answer io.Reader, mediaType string) *http.Response {
	upstream := c.upstream
	body, err := readAtMost(io.TeeReader(answer, progressWriter{c}), MaxEventBytes)
	if err != nil {
		end := c.interrupted("broke off its answer", err)
		c.settle(true, end)
		return c.retryResponse(end)
	}
	c.meter.whole(body)
	var failure *Failure
	if seen := c.meter.reading(); seen.failure != "" {
		failure = upstream.failure(false, seen.failure, "answered with an error")
	} else if !seen.finished {
		failure = upstream.failure(false, cmp.Or(mediaType, "no content type"), "answered 200 with something that is not a model's answer (check the provider URL)")
	}
	c.settle(true, ending{completed: failure == nil, failure: failure})
	if failure != nil {
		return refusal(http.StatusBadRequest, failure.Reason)
	}
	c.delivered()
	return jsonResponse(http.StatusOK, upstream.redactOutput.Replace(string(body)))
}

// progressWriter counts arriving bytes as progress, except the white space that providers send to keep a connection open.
type progressWriter struct{ call *call }

func (w progressWriter) Write(data []byte) (int, error) {
	if len(bytes.TrimSpace(data)) > 0 {
		w.call.progress()
	}
	return len(data), nil
}

func (c *call) progress() {
	c.silence.restart()
	c.gate.progress()
}
