package copilot

import (
	"context"
	"sync"
	"time"
)

// maxTracked bounds the subagents of a session and the open tools of a turn. Past it, the runtime is killed.
const maxTracked = 10_000

// subagents remembers which tool call started each subagent. One may be woken again in a later turn.
type subagents struct {
	mu      sync.Mutex
	parents map[string]string
	// added is closed when parents grows.
	added chan struct{}
}

// add returns the number of known subagents.
func (s *subagents) add(agentID, toolCallID string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parents == nil {
		s.parents = map[string]string{}
	}
	s.parents[agentID] = toolCallID
	if s.added != nil {
		close(s.added)
		s.added = nil
	}
	return len(s.parents)
}

func (s *subagents) parent(agentID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parents[agentID]
}

// await is parent for a model call, which can overtake the event that announces its subagent.
func (s *subagents) await(ctx context.Context, agentID string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for {
		s.mu.Lock()
		parent, known := s.parents[agentID]
		if s.added == nil {
			s.added = make(chan struct{})
		}
		added := s.added
		s.mu.Unlock()
		if known {
			return parent
		}
		select {
		case <-added:
		case <-ctx.Done():
			return ""
		}
	}
}
