package copilot

import (
	"tollgate/agent"
	"tollgate/runner"
)

// greed is how many runtimes a tenant may keep busy for each one that is left free, the last aside. One tenant alone gets about four fifths of the pool,
// and those that compete tend to equal parts, because the one with the most is the first to be stopped.
const greed = 4

// withinShare reports whether spec's tenant may have another session now. The caller holds the pool's lock.
func (p *Pool) withinShare(spec runner.Spec) bool {
	own, ownShared, free := 0, 0, p.config.MaxRuntimes
	for r := range p.runtimes {
		if r.lent == 0 {
			continue
		} else if free--; r.tenant != spec.Tenant {
			continue
		} else if own++; r.role != roleShared {
			continue
		} else if ownShared++; spec.Access == agent.AccessNone && p.hasRoom(r) {
			return true
		}
	}
	// A tenant's chats, which all fit one runtime, do not wait for its own workflows. The last runtime is for a tenant with none.
	firstChat := spec.Access == agent.AccessNone && ownShared == 0
	return own == 0 || free > 1 && (own < greed*(free-1) || firstChat)
}

// shareCPU divides one share of the CPU among a tenant's busy runtimes, so that starting more of them gains it nothing.
func (p *Pool) shareCPU(tenant string) {
	var busy []*runtime
	p.mu.Lock()
	for r := range p.runtimes {
		if r.tenant == tenant && r.lent > 0 {
			busy = append(busy, r)
		}
	}
	p.mu.Unlock()
	for _, r := range busy {
		select {
		case <-r.started:
			if r.isAlive() {
				r.process.ShareCPU(len(busy))
			}
		default:
		}
	}
}
