package copilot

import (
	"maps"

	"tollgate/agent"
	"tollgate/runner"
)

// outbox keeps a turn's messages in order, and holds back those that a client acts on until the conversation is stored:
// a tool's result, and a call of the caller's tool. So after a crash the model and the files agree with all that the client saw.
type outbox struct {
	queue []queuedMessage
	// added counts the messages so far. Those up to covered are in a stored checkpoint.
	added, covered int
}

type queuedMessage struct {
	agent.Message
	// needs is what covered must reach before it can go.
	needs int
}

// enqueue is called with the turn's lock held, and followed by release.
func (t *turn) enqueue(agentID string, message agent.Message) {
	if message.Type != agent.TypeSubagent && message.ParentToolUseID == "" {
		message.ParentToolUseID = t.session.subagents.parent(agentID)
	}
	t.added++
	queued := queuedMessage{Message: message}
	if t.Save != nil && (message.Type == agent.TypeToolResult || message.Type == agent.TypeUser || message.Kind == agent.KindClient) {
		queued.needs = t.added
	}
	t.queue = append(t.queue, queued)
}

func (t *turn) emit(agentID string, message agent.Message) {
	t.update(func() { t.enqueue(agentID, message) })
	t.release(0)
}

// release notes that the messages up to covered are stored, and emits those that may go.
func (t *turn) release(covered int) {
	t.emitting.Lock()
	defer t.emitting.Unlock()
	t.mu.Lock()
	t.covered = max(t.covered, covered)
	count := 0
	for count < len(t.queue) && t.queue[count].needs <= t.covered && !t.suspended {
		count++
	}
	due := t.queue[:count]
	t.queue = t.queue[count:]
	t.mu.Unlock()
	for _, message := range due {
		if t.Emit != nil {
			t.Emit(message.Message)
		}
	}
}

// commitIfNeeded stores the conversation if a message waits for that. On return, the messages so far have been emitted.
func (t *turn) commitIfNeeded() error {
	t.committing.Lock()
	defer t.committing.Unlock()
	t.release(0)
	t.mu.Lock()
	needed := len(t.queue) > 0
	t.mu.Unlock()
	if !needed {
		return nil
	}
	return t.commit(false)
}

// commitNow keeps a crash from costing an answer that no tool call follows. If it fails, the next checkpoint carries the same lines.
func (t *turn) commitNow() {
	t.committing.Lock()
	defer t.committing.Unlock()
	_ = t.commit(false)
}

// commit stores the conversation, even if it has not grown when always is set. The caller holds t.committing.
func (t *turn) commit(always bool) error {
	if t.Save == nil || t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	t.mu.Lock()
	covered, about := t.added, runner.Checkpoint{Waiting: maps.Clone(t.waiting), Suspends: t.suspended}
	t.mu.Unlock()
	err := t.session.save(t.ctx, about, always, t.Save)
	// A run that goes on although the save failed must not lose its messages.
	if err == nil || t.ctx.Err() == nil && t.session.runtime.isAlive() {
		t.release(covered)
	}
	return err
}

// saveBeforeTool stores the conversation up to a tool call, once. It returns why the tool must not run, or "".
func (t *turn) saveBeforeTool(toolCallID string) (refusal string) {
	t.committing.Lock()
	defer t.committing.Unlock()
	t.mu.Lock()
	saved := t.savedTools[toolCallID]
	t.mu.Unlock()
	if saved && t.ctx.Err() == nil {
		return ""
	} else if refusal = t.refusalFor(t.commit(false)); refusal == "" {
		t.update(func() { t.savedTools[toolCallID] = toolCallID != "" })
	}
	return refusal
}

func (t *turn) refusalFor(saveErr error) string {
	if t.ctx.Err() != nil {
		return refusedNoTurn
	} else if saveErr != nil {
		t.session.pool.config.Logger.WarnContext(t.ctx, "a tool was refused because its checkpoint failed", "error", saveErr)
		return refusedUnsaved
	}
	return ""
}
