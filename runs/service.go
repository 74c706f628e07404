// Package runs is the life of a run: admission, its session, its lease, the watchdog and its one result.
package runs

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/catalog"
	"tollgate/eventlog"
	"tollgate/internal/bus"
	"tollgate/internal/fault"
	"tollgate/internal/jobs"
	"tollgate/internal/metrics"
	"tollgate/internal/routes"
	"tollgate/internal/sandbox"
	"tollgate/relay"
	"tollgate/runner"
	"tollgate/tenants"
	"tollgate/webhooks"
	"tollgate/workspace"
)

// Config is what a Service is built from.
type Config struct {
	// Replica names this process, and no other before or after it.
	Replica string
	DB      *pgxpool.Pool
	// Reserved is two more connections to DB, for the event writer and the lease.
	Reserved   *pgxpool.Pool
	Runner     runner.Runner
	Relay      *relay.Relay
	Ledger     *billing.Ledger
	Tenants    *tenants.Store
	Workspaces *workspace.Store
	// Jobs has not started yet. The caller starts it after the Service.
	Jobs     *jobs.Queue
	Webhooks *webhooks.Service
	Executor Executor
	Catalog  *catalog.Catalog
	Metrics  *metrics.Metrics
	Logger   *slog.Logger

	// Routes may be nil. Provider takes the models that have no route.
	Routes   *routes.Store
	Provider relay.Provider
	Model    string
	// TokenDir holds the key files that tenants' providers name.
	TokenDir string
	// ScratchDir is where uploads are unpacked.
	ScratchDir    string
	SandboxLimits sandbox.Limits

	SilenceTimeout    time.Duration
	RunTimeout        time.Duration
	ToolTimeout       time.Duration
	ApprovalTimeout   time.Duration
	ClientToolTimeout time.Duration

	// MaxRuns is how many runs execute on this replica, and MaxQueued how many wait for all replicas.
	MaxRuns, MaxQueued int
	Retention          Retention
}

// Service executes runs on this replica, and reads or cancels those of any replica.
type Service struct {
	Config
	events *eventlog.Log
	// slots holds a token for each run that executes here.
	slots     chan struct{}
	editTurns [8]sync.Mutex

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	mu        sync.Mutex
	active    map[string]*execution
	leaving   bool
	draining  bool
	executing sync.WaitGroup
}

// Start takes this replica's lease and ends the runs of the replicas in dead, which are known to have exited.
func Start(ctx context.Context, config Config, dead []string) (*Service, error) {
	s := &Service{Config: config, active: map[string]*execution{}, slots: make(chan struct{}, config.MaxRuns)}
	if err := s.renewLease(ctx); err != nil {
		return nil, err
	}
	if err := s.dropLeases(ctx, dead...); err != nil {
		return nil, err
	}
	if s.Model != "" {
		s.Metrics.BreakerState.WithLabelValues(defaultProvider, s.Metrics.Model(s.Model))
	}
	s.events = eventlog.New(s.DB, s.Reserved, s.Replica, s.Logger)
	s.ctx, s.stop = context.WithCancel(context.Background())
	if err := s.rescueOrphans(ctx); err != nil {
		s.Logger.Warn("could not end interrupted runs; will try again", "error", err)
	}
	jobs.Handle(s.Jobs, s.dispatch)
	jobs.Handle(s.Jobs, s.applyRetention)
	// Each queued run inserts a dispatch job of its own; this one stands in for any that died with its replica.
	s.Jobs.Every(5*time.Second, jobs.QueueRuns, dispatchJob{})
	s.Jobs.Every(s.Retention.sweepEvery(), jobs.QueueUpkeep, retentionJob{})
	s.background.Go(s.keepLease)
	s.background.Go(func() {
		bus.Listen(s.ctx, s.DB.Config().ConnConfig, s.Logger, map[string]func(string){
			eventlog.Channel: s.events.Notify,
			cancelChannel:    s.cancelLocal,
			answerChannel:    s.wakeLocal,
			forgetChannel: func(payload string) {
				tenant, sessionID, _ := strings.Cut(payload, " ")
				s.Runner.Forget(tenant, sessionID)
			},
		})
	})
	return s, nil
}

var errDraining = fault.New(fault.Unavailable, "shutting_down", "this gateway is shutting down").After(time.Second)

// Ready returns why this replica should get no new runs, or nil.
func (s *Service) Ready(ctx context.Context) error {
	if s.isLeaving() {
		return errDraining
	}
	return s.DB.Ping(ctx)
}

func (s *Service) isLeaving() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaving
}

// Leave makes Ready fail while runs are still taken, so that a load balancer can notice before any is refused.
func (s *Service) Leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaving = true
}

// Drain refuses new runs and lets the others finish until ctx ends; those left then end as interrupted.
func (s *Service) Drain(ctx context.Context) {
	s.mu.Lock()
	s.leaving, s.draining = true, true
	s.mu.Unlock()
	finished := make(chan struct{})
	go func() { s.executing.Wait(); close(finished) }()
	select {
	case <-finished:
		return
	case <-ctx.Done():
	}
	s.mu.Lock()
	for _, e := range s.active {
		e.stop(&agent.Stop{Subtype: agent.ErrorInterrupted, Reason: "the gateway shut down before the run finished"})
	}
	s.mu.Unlock()
	// If Postgres is away the results cannot be stored, and the next replica to start writes them.
	const storeResultsWithin = 15 * time.Second
	select {
	case <-finished:
	case <-time.After(storeResultsWithin):
		s.stop()
		<-finished
	}
}

// Close gives up the lease and ends all readers. Call Drain first.
func (s *Service) Close() {
	s.stop()
	s.background.Wait()
	s.events.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := s.dropLeases(ctx, s.Replica); err != nil {
		s.Logger.Warn("could not give up the lease; it will expire", "error", err)
	}
}

// track registers an execution before its row exists, so that a row without one is known to be lost.
// The caller has taken a slot, which untrack frees.
func (s *Service) track(e *execution) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return errDraining
	}
	e.log = s.Logger.With("run_id", e.id, "session_id", e.session.id, "tenant", e.Caller.Tenant.ID, "request_id", e.RequestID)
	e.ctx, e.stop = context.WithCancelCause(s.ctx)
	s.active[e.id] = e
	s.executing.Add(1)
	return nil
}

func (s *Service) untrack(e *execution) {
	e.stop(nil)
	s.mu.Lock()
	delete(s.active, e.id)
	s.mu.Unlock()
	<-s.slots
	s.executing.Done()
}

func (s *Service) local(runID string) *execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.active[runID]
}
