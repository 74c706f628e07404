package relay

import (
	"bytes"
	"context"
	"errors"
	"mime"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"tollgate/agent"
	"tollgate/billing"
)

const (
	eventStream = "text/event-stream"
	// settleWait bounds how long the end of an answer is kept back for its settlement. Without that wait
	// the run's next call would compete with this one's hold.
	settleWait = 2 * time.Second
)

var forwardedResponseHeaders = []string{"Retry-After", "Retry-After-Ms", "X-Request-Id", "Request-Id", "X-Github-Request-Id"}

// call is one admitted model call, from its hold to its settlement.
type call struct {
	gate     *Gate
	upstream *upstream
	path     string
	request  *modelRequest
	origin   agent.CallOrigin
	tookTurn bool
	hold     *billing.Hold
	meter    meter
	// premiumRequests is what the call counts as if the provider accepts it.
	premiumRequests *float64

	ctx     context.Context
	cut     context.CancelCauseFunc
	started time.Time
	silence *silenceTimer
	charged agent.Usage
}

// ending is how a call ended. With neither field set, the run or the runtime cut it.
type ending struct {
	completed bool
	failure   *Failure
}

// run sends the call. It is settled, and has left the gate, by the time the response's body ends.
func (c *call) run(from *http.Request) *http.Response {
	g := c.gate
	c.started = time.Now()
	c.ctx, c.cut = context.WithCancelCause(g.callCtx)
	unlink := context.AfterFunc(from.Context(), func() { c.cut(nil) })
	c.silence = startSilenceTimer(g.relay.opts.SilenceTimeout, func() { c.cut(errSilent) })
	finish := func() {
		unlink()
		c.cut(nil)
		g.leave()
	}

	answer, sent, err := c.send(from.Header)
	if err != nil {
		defer finish()
		end := c.interrupted("could not be reached", err)
		c.settle(sent, end)
		return c.retryResponse(end)
	}
	var response *http.Response
	mediaType, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	switch {
	case answer.StatusCode/100 != 2:
		response = c.relayError(answer)
	case mediaType == eventStream, c.request.stream && mediaType != "application/json" && mediaType != "text/html":
		return c.withHeaders(c.relayStream(answer.Body, finish), answer)
	default:
		response = c.relayWhole(answer.Body, mediaType)
	}
	_ = answer.Body.Close()
	finish()
	return c.withHeaders(response, answer)
}

// send also reports whether the provider may have seen a request that failed.
func (c *call) send(from http.Header) (answer *http.Response, sent bool, err error) {
	upstream := c.upstream
	body, err := c.request.encode(c.hold.OutputCap)
	if err != nil {
		return nil, false, err
	}
	var wrote atomic.Bool
	ctx := httptrace.WithClientTrace(c.ctx, &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, upstream.callURL(c.path, c.request.model).String(), bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	req.Header = upstream.headers(from)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, "+eventStream)
	answer, err = c.gate.relay.client.Do(req)
	return answer, wrote.Load(), err
}

func (c *call) withHeaders(response, answer *http.Response) *http.Response {
	for _, name := range forwardedResponseHeaders {
		if value := answer.Header.Get(name); plainHeaderValue(value) {
			response.Header.Set(name, c.upstream.redactError.Replace(value))
		}
	}
	return response
}

// interrupted explains an error in sending or reading.
func (c *call) interrupted(what string, err error) ending {
	upstream := c.upstream
	switch {
	case errors.Is(context.Cause(c.ctx), errSilent):
		return ending{failure: upstream.failure(true, "", "sent no output for %s", c.gate.relay.opts.SilenceTimeout)}
	case c.ctx.Err() != nil:
		return ending{}
	case errors.Is(err, errTooLarge):
		return ending{failure: upstream.failure(false, err.Error(), "sent too much")}
	default:
		return ending{failure: upstream.connectionFailure(what, err)}
	}
}

func (c *call) retryResponse(end ending) *http.Response {
	if end.failure == nil || c.gate.admitCtx.Err() != nil {
		return c.gate.shutResponse()
	}
	return retryable(c.request.stream, end.failure.Reason)
}

// settle charges the call and tells the run. Every call passes here exactly once.
func (c *call) settle(chargeable bool, end ending) {
	g, seen, elapsed := c.gate, c.meter.reading(), time.Since(c.started)
	c.silence.stop()
	seen.usage.PremiumRequests = c.premiumRequests
	settlement := g.settle(c.hold, billing.Outcome{Chargeable: chargeable, Completed: end.completed, Reported: seen.usage, TextBytes: seen.textBytes})
	c.charged = settlement.Usage

	g.mu.Lock()
	if chargeable {
		g.summary.Calls++
		g.summary.Usage = g.summary.Usage.Plus(c.charged)
	}
	if end.completed || end.failure != nil {
		g.summary.Failure = end.failure
	}
	if end.failure != nil {
		g.turns.failed(c.tookTurn)
	}
	g.mu.Unlock()

	metrics := g.relay.opts.Metrics
	label := metrics.KnownModel
	if end.completed {
		label = metrics.Model
	}
	metrics.ModelCallDuration.WithLabelValues(label(c.request.model)).Observe(elapsed.Seconds())
	if chargeable && g.grant.Emit != nil {
		g.grant.Emit(agent.Message{Type: agent.TypeUsage, Model: c.request.model, ParentToolUseID: c.origin.ParentToolUseID, Usage: new(c.charged)})
	}
	g.afterSettling(settlement)
	if end.failure == nil {
		return
	}
	// The reason stays out of the log: a provider's message may quote the prompt.
	silent := errors.Is(context.Cause(c.ctx), errSilent)
	g.log.Warn("a model call failed", "call_id", c.hold.ID, "model", c.request.model, "outage", end.failure.Outage, "silent", silent)
	if silent {
		g.silenced(c.started, end.failure.Reason)
	}
}

// delivered records that the runtime has the whole answer, and so will count it too.
func (c *call) delivered() {
	if c.origin.Compaction || c.charged.UnreportedCalls > 0 {
		return
	}
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	c.gate.summary.Comparable = c.gate.summary.Comparable.Plus(c.charged)
}

// settle ends a hold, and waits a little for that to land. The caller passes the result to afterSettling.
func (g *Gate) settle(hold *billing.Hold, outcome billing.Outcome) billing.Settlement {
	settlement := g.relay.ledger.Settle(hold, outcome)
	select {
	case <-settlement.Done:
	case <-time.After(settleWait):
	}
	return settlement
}

// afterSettling emits a settlement's warnings. One that is slow to land is left for Close to wait on.
func (g *Gate) afterSettling(settlement billing.Settlement) {
	select {
	case <-settlement.Done:
		g.warn(settlement)
	default:
		g.mu.Lock()
		defer g.mu.Unlock()
		g.settlements = append(g.settlements, settlement)
	}
}

func (g *Gate) warn(settlement billing.Settlement) {
	if g.grant.Emit == nil {
		return
	}
	for _, warning := range settlement.Warnings() {
		g.grant.Emit(agent.Message{Type: agent.TypeStatus, Phase: agent.PhaseBudgetWarning, Budget: warning.Budget, Text: warning.Text})
	}
}
