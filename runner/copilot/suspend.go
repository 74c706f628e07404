package copilot

import (
	"context"
	"slices"
	"time"

	"tollgate/agent"
	"tollgate/runner"
)

// suspension is what decides whether a turn can stop now and go on in another runtime. The runtime can pick up a model call
// that was never made, and the main agent's tool calls that wait for a permission or for the caller, but nothing that runs.
type suspension struct {
	// requested are the main agent's tool calls that have no result. Of those, waiting have not begun; see runner.Checkpoint.
	requested map[string]bool
	waiting   map[string]string
	// holdsModelCall is true once the main agent's next model call has been held back for good.
	holdsModelCall bool
	// suspended is final: nothing more begins, and nothing more is emitted.
	suspended bool
}

// atRest reports whether nothing goes on but waiting. The caller holds the turn's lock.
func (t *turn) atRest() bool {
	for id := range t.requested {
		if _, waits := t.waiting[id]; !waits && !t.isQueued(id) {
			return false
		}
	}
	return (len(t.requested) > 0 || t.holdsModelCall) && t.openCalls == 0 && !t.compacting
}

// isQueued reports whether the runtime keeps a call behind a waiting one that writes the same file. The caller holds the turn's lock.
func (t *turn) isQueued(toolCallID string) bool {
	tool := t.openTools[toolKey{"", toolCallID}]
	if tool == nil || len(tool.writeTargets) == 0 || tool.permitted.Load() {
		return false
	}
	files := t.session.resolveAll(tool.writeTargets)
	for id := range t.waiting {
		if ahead := t.openTools[toolKey{"", id}]; ahead != nil &&
			slices.ContainsFunc(t.session.resolveAll(ahead.writeTargets), func(file string) bool { return slices.Contains(files, file) }) {
			return true
		}
	}
	return false
}

// askedToSuspend is false while a subagent or a command works in the background: to hold the agent back would only waste the time left.
func (t *turn) askedToSuspend() bool {
	select {
	case <-t.Suspend:
		return t.Save != nil && !t.hasBackgroundWork()
	default:
		return false
	}
}

func (t *turn) hasBackgroundWork() bool {
	t.mu.Lock()
	possible := t.startedTasks
	t.mu.Unlock()
	if !possible {
		return false
	}
	running, err := t.listTasks()
	return err != nil || len(running.ids) > 0
}

// hasStrays reports whether a command has left a process that the runtime does not know of, as with nohup. Parking would end it.
// An MCP server's process cannot be told from those, and is started again.
func (t *turn) hasStrays() (possible bool) {
	t.mu.Lock()
	possible = t.startedTasks
	t.mu.Unlock()
	return possible && !t.session.hasServers() && t.session.runtime.process.HasStrays()
}

// parking follows how long a turn has been at rest.
type parking struct {
	turn      *turn
	since     time.Time
	lookAgain <-chan time.Time
}

// shouldSuspend also makes sure, if it returns true, that nothing more begins.
func (p *parking) shouldSuspend() (suspend bool) {
	t := p.turn
	t.mu.Lock()
	resting := t.atRest()
	t.mu.Unlock()
	if !resting || t.Save == nil {
		p.since, p.lookAgain = time.Time{}, nil
		return false
	} else if p.since.IsZero() {
		p.since = time.Now()
	}
	p.lookAgain = time.After(idlePoll)
	if t.askedToSuspend() || t.ParkAfter > 0 && time.Since(p.since) >= t.ParkAfter && !t.hasBackgroundWork() && !t.hasStrays() {
		// Under this lock no message is between its checkpoint and its release.
		t.committing.Lock()
		defer t.committing.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.suspended = t.atRest() && len(t.queue) == 0; t.suspended {
			for id := range t.requested {
				if _, waits := t.waiting[id]; !waits {
					t.waiting[id] = "" // It is queued, so it has not begun either.
				}
			}
		}
		return t.suspended
	}
	return false
}

func (t *turn) suspend() error {
	t.committing.Lock()
	defer t.committing.Unlock()
	if err := t.commit(true); t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	} else if err != nil {
		return runtimeStop("to save the session", err)
	}
	return runner.ErrSuspended
}

// beforeModelCall stores the results that the call is about to show the model. It reports false if the call is not to be made.
func (t *turn) beforeModelCall(ctx context.Context, origin agent.CallOrigin) bool {
	// The call can overtake the events that end its agent's tools.
	var open []context.Context
	t.mu.Lock()
	for key, tool := range t.openTools {
		if key.agentID == origin.AgentID && !origin.Compaction {
			open = append(open, tool.open)
		}
	}
	t.mu.Unlock()
	caughtUp, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, tool := range open {
		select {
		case <-tool.Done():
		case <-caughtUp.Done():
		}
	}
	if _ = t.commitIfNeeded(); t.SaveFirst {
		t.savedFirst.Do(t.commitNow)
	}
	hold := origin == agent.CallOrigin{} && t.askedToSuspend()
	t.update(func() {
		if hold = hold || t.suspended || t.ctx.Err() != nil; hold {
			t.holdsModelCall = true
		} else {
			t.openCalls++
			t.calledModel = true
		}
	})
	return !hold
}

// beginWait stores that a call of the main agent has not begun, so that another attempt can go on with it.
func (t *turn) beginWait(tool *openTool) (refusal string) {
	if tool.agentID != "" {
		return t.refusalFor(t.commitIfNeeded())
	}
	t.committing.Lock()
	defer t.committing.Unlock()
	t.update(func() { t.waiting[tool.use.ToolUseID] = tool.targets })
	return t.refusalFor(t.commit(true))
}

// endWait lets a call go on, unless the turn is suspended: then it returns only when that has ended.
// A native tool that is about to run is first stored as begun, or a crash could make it run twice.
func (t *turn) endWait(toolCallID string, runsHere bool) (refusal string) {
	var waited, suspended bool
	t.update(func() {
		if _, waited = t.waiting[toolCallID]; !t.suspended {
			delete(t.waiting, toolCallID)
		}
		suspended = t.suspended
	})
	if suspended {
		<-t.ctx.Done()
		return refusedNoTurn
	} else if !waited || !runsHere {
		return ""
	}
	t.committing.Lock()
	defer t.committing.Unlock()
	return t.refusalFor(t.commit(true))
}
