package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// RoundTrip makes one model call. Refusals and failures are responses, chosen for how the runtime reacts to them.
func (g *Gate) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	if !g.enter() {
		return g.shutResponse(), nil
	}
	c, refused := g.admit(req)
	if refused != nil {
		g.leave()
		return refused, nil
	}
	return c.run(req), nil
}

// admit returns a call that holds its budgets, or the response that refuses it.
func (g *Gate) admit(req *http.Request) (*call, *http.Response) {
	provider, path := g.grant.Provider, requestPath(req)
	paths, known := modelPaths[provider.Wire]
	if !known {
		return nil, g.fail(provider.Validate())
	}
	if req.Method != http.MethodPost || !slices.Contains(paths, path) || req.Header.Get("Upgrade") != "" {
		return nil, refusal(http.StatusForbidden, "only POST "+strings.Join(paths, " or ")+" is relayed")
	}
	format := provider.wireAt(path)
	request, size, err := readRequest(req, format)
	if err != nil {
		return nil, g.refuse(http.StatusBadRequest, "the gateway refused a model request: "+err.Error())
	}
	if len(g.grant.Models) > 0 && !slices.Contains(g.grant.Models, request.model) {
		return nil, g.refuse(http.StatusForbidden, fmt.Sprintf("model %q is not allowed for this run", request.model))
	}

	upstream, err := g.relay.connect(g.admitCtx, provider)
	if err == nil {
		err = upstream.checkAzureModel(request.model)
	}
	if err != nil {
		return nil, g.fail(err)
	}

	c := &call{gate: g, upstream: upstream, path: path, request: request, origin: agent.CallOriginFrom(req.Context()), meter: format.newMeter(),
		premiumRequests: g.relay.premiumRequests(g.admitCtx, upstream, request.model, req.Header.Get("X-Initiator"))}
	var allowed bool
	g.mu.Lock()
	allowed, c.tookTurn = g.turns.begin(c.origin.Compaction)
	g.mu.Unlock()
	if !allowed {
		g.latch(agent.ErrorMaxTurns, fmt.Sprintf("the run reached max_turns, %d model calls", g.grant.MaxTurns))
		return nil, g.shutResponse()
	}
	if c.hold = g.takeHold(req.Context(), request, size); c.hold == nil {
		return nil, g.shutResponse()
	}
	return c, nil
}

func readRequest(req *http.Request, format wire) (request *modelRequest, size int64, err error) {
	body, err := readAtMost(cmp.Or[io.Reader](req.Body, http.NoBody), MaxRequestBytes)
	if err != nil {
		return nil, 0, err
	}
	if request, err = format.parse(body); err != nil {
		return nil, 0, err
	}
	if request.model == "" {
		return nil, 0, errors.New("model is required")
	}
	return request, int64(len(body)), ids.CheckLabel("model", request.model)
}

// takeHold returns nil, having latched any reason that ends the run, if the call must not be made.
func (g *Gate) takeHold(requestCtx context.Context, request *modelRequest, size int64) *billing.Hold {
	ctx, cancel := context.WithCancel(g.admitCtx)
	defer cancel()
	defer context.AfterFunc(requestCtx, cancel)()
	limit := g.relay.opts.MaxOutputTokens
	hold, err := g.relay.ledger.Hold(ctx, billing.Call{
		Tenant: g.grant.Tenant, User: g.grant.User, KeyID: g.grant.KeyID, RunID: g.grant.RunID,
		SessionID: g.grant.SessionID, Agent: g.grant.Agent, Model: request.model, Limits: g.grant.Limits,
		RequestBytes: size, Images: request.images, OutputCap: min(cmp.Or(request.outputCap, limit), limit),
	})
	switch {
	case ctx.Err() != nil:
		if hold != nil {
			g.afterSettling(g.settle(hold, billing.Outcome{}))
		}
	case err == nil:
		return hold
	case fault.Is(err, fault.OverBudget):
		g.latch(agent.ErrorBudget, err.Error())
	case errors.Is(err, billing.ErrAbandoned):
		g.latch(agent.ErrorInterrupted, err.Error())
	default:
		g.log.Error("refused a model call that could not be recorded", "error", err)
		g.latch(agent.ErrorInterrupted, "the gateway's database is unavailable, so the next model call was not made")
	}
	return nil
}

// refuse fails one call. The run may go on, as after a subagent's error.
func (g *Gate) refuse(status int, reason string) *http.Response {
	return g.fail(&callError{&Failure{Reason: reason}, status})
}

func (g *Gate) fail(err error) *http.Response {
	if g.admitCtx.Err() != nil {
		return g.shutResponse()
	}
	failed := asCallError(err)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.summary.Failure = failed.Failure
	return refusal(failed.status, failed.Reason)
}

// shutResponse is a 402, after which the runtime ends its turn at once.
func (g *Gate) shutResponse() *http.Response {
	reason := errRunEnded.Error()
	if stop, ok := errors.AsType[*agent.Stop](context.Cause(g.admitCtx)); ok {
		reason = stop.Reason
	}
	return refusal(http.StatusPaymentRequired, reason)
}

// errTooLarge is a body past its limit.
var errTooLarge = errors.New("the body is too large")

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", errTooLarge, limit)
	}
	return data, err
}
