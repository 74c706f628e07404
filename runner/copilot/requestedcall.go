package copilot

// This file finds the tool call that a permission request is for.

import (
	"time"

	sdk "github.com/github/copilot-sdk/go"
)

// announceTimeout bounds a request's wait for the event of its call. It is long because a slow database holds events up.
const announceTimeout = time.Minute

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
	mayComeLater := key.agentID != "" && key.toolCallID != "" && t.needsApproval(request)
	timeout := time.After(announceTimeout)
	for {
		t.mu.Lock()
		tool, opened := t.openTools[key], t.toolOpened
		unclear := tool != nil && tool.idReused
		t.mu.Unlock()
		if unclear {
			return nil
		} else if tool != nil || !mayComeLater {
			return tool
		}
		select {
		case <-opened:
		case <-timeout:
			return nil
		case <-t.ctx.Done():
			return nil
		}
	}
}
