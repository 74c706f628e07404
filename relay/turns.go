package relay

const (
	// The runtime makes up to six attempts at a call, and compacts at most about once a turn.
	// Calls past these allowances count as turns, so nothing a sandbox claims or provokes makes them unbounded.
	freeRetriesPerTurn = 6
	spareCompactions   = 2
)

// turnCounter applies max_turns. Retries are not counted because a call that the provider failed gives its turn back.
type turnCounter struct {
	limit                       int
	turns, compactions, retries int
}

// begin reports whether a call may start, and whether it took a turn.
func (t *turnCounter) begin(compaction bool) (allowed, tookTurn bool) {
	if compaction && t.compactions < t.turns+spareCompactions {
		t.compactions++
		return true, false
	}
	if t.limit > 0 && t.turns >= t.limit {
		return false, false
	}
	t.turns++
	return true, true
}

// failed gives back what a call took.
func (t *turnCounter) failed(tookTurn bool) {
	if t.retries/freeRetriesPerTurn > t.limit {
		return
	}
	t.retries++
	if tookTurn {
		t.turns--
	} else {
		t.compactions--
	}
}
