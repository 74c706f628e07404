package copilot

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	sdk "github.com/github/copilot-sdk/go"

	"tollgate/agent"
)

// refuseWebSocket replaces the SDK's default, which dials whatever URL the sandbox names.
func (r *runtime) refuseWebSocket(call *sdk.CopilotRequestContext) (sdk.CopilotWebSocketHandler, error) {
	r.link.filter.delivered(call.RequestID)
	return nil, errors.New("the gateway does not relay WebSockets")
}

// RoundTrip hands a model call to the turn that made it. Only turns on this very runtime are found,
// so a sandbox cannot spend in another session's name.
func (r *runtime) RoundTrip(request *http.Request) (*http.Response, error) {
	call := sdk.RequestContextFrom(request)
	if call == nil {
		return refusedCall(), nil
	}
	r.link.filter.delivered(call.RequestID)
	if request.Method == http.MethodGet {
		// The list of models is fetched while a session opens, before any turn.
		return r.askAccount(request)
	}
	return r.relay(request, call)
}

func (r *runtime) relay(request *http.Request, call *sdk.CopilotRequestContext) (*http.Response, error) {
	t := r.enterTurn(call.SessionID)
	if t == nil {
		return refusedCall(), nil
	}
	origin := t.session.originOf(t.ctx, call)
	if request.Context().Err() != nil || !t.beforeModelCall(request.Context(), origin) {
		// The abort or the suspension is on its way. A refusal before it would be recorded as the model's failure.
		defer t.leave()
		select {
		case <-request.Context().Done():
		case <-t.over:
		}
		return refusedCall(), nil
	}
	ctx, cancel := context.WithCancel(t.ctx)
	unlink := context.AfterFunc(request.Context(), cancel)
	finish := func() {
		unlink()
		cancel()
		t.update(func() { t.openCalls-- })
		t.leave()
	}
	handedOver := false
	defer func() {
		if !handedOver {
			finish()
		}
	}()

	outbound := request.WithContext(agent.WithCallOrigin(ctx, origin))
	outbound.URL = relayURL(request.URL.Path)
	outbound.Host = ""
	response, err := t.Transport.RoundTrip(outbound)
	if err != nil {
		return nil, err
	}
	body := response.Body
	closeBody := sync.OnceValue(func() error {
		defer finish()
		return body.Close()
	})
	handedOver = true
	// The SDK never closes the body if it is stuck on a runtime that has hung.
	unwatch := context.AfterFunc(t.ctx, func() { _ = closeBody() })
	response.Body = callBody{Reader: body, close: func() error {
		unwatch()
		return closeBody()
	}}
	return response, nil
}

type callBody struct {
	io.Reader
	close func() error
}

func (b callBody) Close() error { return b.close() }

func refusedCall() *http.Response { return refusal("this model call belongs to no live run") }

// refusal has a status that the runtime does not retry. The message must need no escaping in JSON.
func refusal(message string) *http.Response {
	return &http.Response{
		StatusCode: http.StatusForbidden,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(`{"error":{"message":"` + message + `"}}`)),
	}
}

func (s *session) originOf(ctx context.Context, call *sdk.CopilotRequestContext) agent.CallOrigin {
	origin := agent.CallOrigin{Compaction: call.InteractionType == "conversation-compaction"}
	if call.ParentAgentID != "" && !origin.Compaction {
		origin.AgentID, origin.ParentToolUseID = call.AgentID, s.subagents.await(ctx, call.AgentID)
	} else if parent := s.subagents.parent(call.AgentID); parent != "" {
		origin.AgentID, origin.ParentToolUseID = call.AgentID, parent
	}
	return origin
}
