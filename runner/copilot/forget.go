package copilot

import "tollgate/runner"

// Forget implements runner.Runner.
func (p *Pool) Forget(tenant, sessionID string) {
	p.update(func() {
		if s := p.sessions[runtimeSessionID(runner.Spec{Tenant: tenant, ID: sessionID})]; s != nil && s.state == sessionWarm {
			p.drop(s)
		}
		p.forgetHabits(tenant)
	})
}
