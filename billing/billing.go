// Package billing admits model calls against budgets and records what they cost in an append-only ledger.
// Decisions that must be atomic across replicas are SQL functions, in the billing migration.
package billing

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"tollgate/internal/metrics"
	"tollgate/internal/retry"
)

// queryTimeout turns a Postgres that does not answer into an error instead of a hang.
const queryTimeout = 5 * time.Second

// Options are a Ledger's optional dependencies.
type Options struct {
	// Now decides which windows a call belongs to.
	Now     func() time.Time
	Logger  *slog.Logger
	Metrics *metrics.Metrics
}

// Ledger is safe for concurrent use, and any number of them may share a database.
type Ledger struct {
	pool    *pgxpool.Pool
	now     func() time.Time
	log     *slog.Logger
	metrics *metrics.Metrics
	waiting waitingRoom
	gauges  gaugeSet

	writeCtx   context.Context
	stopWrites context.CancelFunc
	mu         sync.Mutex
	pending    map[chan struct{}]bool
}

// New returns a Ledger on a migrated database.
func New(pool *pgxpool.Pool, opts Options) *Ledger {
	l := &Ledger{pool: pool, now: opts.Now, log: opts.Logger, metrics: opts.Metrics, pending: map[chan struct{}]bool{}}
	if l.now == nil {
		l.now = time.Now
	}
	if l.log == nil {
		l.log = slog.Default()
	}
	if l.metrics == nil {
		l.metrics = metrics.New(prometheus.NewRegistry())
	}
	l.writeCtx, l.stopWrites = context.WithCancel(context.Background())
	return l
}

// Close waits for pending settlements. Those still pending when ctx ends are logged with their figures and
// given up; their holds stay until AbandonRun.
func (l *Ledger) Close(ctx context.Context) error {
	defer l.stopWrites()
	defer context.AfterFunc(ctx, l.stopWrites)()
	var err error
	for {
		done, count := l.anyPending()
		if count == 0 {
			return err
		}
		select {
		case <-done:
		case <-ctx.Done():
			if err == nil {
				err = fmt.Errorf("%d settlements did not reach Postgres: %w", count, context.Cause(ctx))
			}
			<-done
		}
	}
}

func (l *Ledger) anyPending() (chan struct{}, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for done := range l.pending {
		return done, len(l.pending)
	}
	return nil, 0
}

// persist retries write in the background, then wakes the tenant's waiting calls and closes the returned channel.
func (l *Ledger) persist(log *slog.Logger, tenant, what string, write func(context.Context) error) <-chan struct{} {
	done := make(chan struct{})
	l.mu.Lock()
	l.pending[done] = true
	l.mu.Unlock()
	go func() {
		if err := retry.Until(l.writeCtx, log, what, write); err != nil {
			log.Error("gave up at shutdown", "what", what, "error", err)
		}
		l.waiting.wake(tenant)
		l.mu.Lock()
		delete(l.pending, done)
		l.mu.Unlock()
		close(done)
	}()
	return done
}
