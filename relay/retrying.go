package relay

// Retrying reports whether the most recent call failed, so that the runtime may be resting before it tries again.
func (g *Gate) Retrying() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.summary.Failure != nil
}
