package copilot

// This file finds the tool call that a permission request is for.

import (
	"context"

	sdk "github.com/github/copilot-sdk/go"
)

// permissionSlot passes a request's call from the event stream to the request's handler. The SDK gives both the same
// value, but only the stream knows the agent. The caller holds the turn's lock.
func (t *turn) permissionSlot(request sdk.PermissionRequest) chan toolKey {
	slot, otherSideCame := t.permissionSlots[request]
	if otherSideCame {
		delete(t.permissionSlots, request)
		return slot
	}
	slot = make(chan toolKey, 1)
	t.permissionSlots[request] = slot
	return slot
}

// awaitToolCall returns the announced call that a request is for, or nil if there is not exactly one.
func (t *turn) awaitToolCall(request sdk.PermissionRequest) *openTool {
	if request == nil {
		return nil
	}
	var slot chan toolKey
	t.update(func() { slot = t.permissionSlot(request) })
	var key toolKey
	select {
	case key = <-slot:
	case <-t.ctx.Done():
		return nil
	}
	// The runtime passes a subagent's events on later than its requests, so the call may not have been announced yet.
	mayComeLater := key.agentID != "" && t.needsApproval(request)
	ctx, cancel := context.WithTimeout(t.ctx, answerTimeout)
	defer cancel()
	for {
		tool, opened := t.findCall(key)
		if tool != nil || !mayComeLater || opened == nil {
			return tool
		}
		select {
		case <-opened:
		case <-ctx.Done():
			return nil
		}
	}
}

// findCall returns the one open call with a key. If there is none yet, it returns a channel that is closed when any call opens.
func (t *turn) findCall(key toolKey) (_ *openTool, opened <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch tool := t.openTools[key]; {
	case tool == nil || tool.superseded:
		return nil, t.toolOpened
	case tool.idReused:
		return nil, nil
	default:
		return tool, nil
	}
}
