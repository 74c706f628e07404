package runs

import (
	"errors"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/metrics"
	"tollgate/relay"
)

const (
	runsLostToOpen = 5
	breakerRest    = 30 * time.Second
	// maxBreakers bounds memory, since callers choose model names. Past it, further names go unguarded.
	maxBreakers = 10_000
)

// verdict is what one run showed of its provider.
type verdict int

const (
	noVerdict verdict = iota
	providerUp
	providerDown
)

var (
	errNoVerdict    = errors.New("no verdict")
	errProviderDown = errors.New("provider down")
)

func verdictOf(subtype agent.Subtype, failure *relay.Failure) verdict {
	switch {
	case failure != nil && failure.Outage && (subtype == agent.ErrorProvider || subtype == agent.ErrorSilentStream):
		return providerDown
	case subtype == agent.Success || subtype == agent.Paused || subtype == agent.ErrorProvider:
		return providerUp
	}
	return noVerdict
}

// breakerKey is a credential and a model. provider is the credential's owner, for the metric.
type breakerKey struct{ provider, credential, model string }

func (e *execution) breakerKey() breakerKey {
	owner := e.credential.owner
	if owner != defaultProvider {
		owner = e.Metrics.Tenant(owner)
	}
	return breakerKey{owner, e.credential.identity(), e.model}
}

// breakers holds a breaker for each key that is in use or has lost a run.
type breakers struct {
	metrics *metrics.Metrics
	mu      sync.Mutex
	byKey   map[breakerKey]*breaker
}

type breaker struct {
	*gobreaker.TwoStepCircuitBreaker[struct{}]
	trials int
	opened time.Time
}

func newBreakers(m *metrics.Metrics) *breakers {
	return &breakers{metrics: m, byKey: map[breakerKey]*breaker{}}
}

// trial is one run's passage through a breaker. A nil trial is a run that no breaker guards.
type trial struct {
	probe  bool
	once   sync.Once
	report func(error)
}

func (b *breakers) allow(key breakerKey) (*trial, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	guard := b.byKey[key]
	if guard == nil {
		if len(b.byKey) >= maxBreakers {
			return nil, nil
		}
		guard = b.add(key)
	}
	probe := guard.State() == gobreaker.StateHalfOpen
	done, err := guard.Allow()
	if err != nil {
		return nil, fault.New(fault.Unavailable, "provider_unavailable", "the provider of model %q failed %d runs in a row and is being given a rest", key.model, runsLostToOpen).
			After(max(breakerRest-time.Since(guard.opened), time.Second))
	}
	guard.trials++
	return &trial{probe: probe, report: func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		done(err)
		if guard.trials--; guard.trials == 0 && guard.State() == gobreaker.StateClosed && guard.Counts().ConsecutiveFailures == 0 {
			delete(b.byKey, key)
		}
	}}, nil
}

func (b *breakers) add(key breakerKey) *breaker {
	guard := &breaker{}
	guard.TwoStepCircuitBreaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     breakerRest,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= runsLostToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoVerdict) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to == gobreaker.StateOpen {
				guard.opened = time.Now()
			}
			b.metrics.BreakerState.WithLabelValues(key.provider, b.metrics.Model(key.model)).Set(float64(to))
		},
	})
	b.byKey[key] = guard
	return guard
}

// providerAnswered ends a probe early, so that a long run does not keep everyone else out.
func (t *trial) providerAnswered() {
	if t != nil && t.probe {
		t.end(providerUp)
	}
}

func (t *trial) end(v verdict) {
	if t != nil {
		t.once.Do(func() { t.report(map[verdict]error{noVerdict: errNoVerdict, providerDown: errProviderDown}[v]) })
	}
}
