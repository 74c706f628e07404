package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	shortOutage = 2 * time.Second
	// longOutage outlasts a replica's lease of 15 s.
	longOutage = 18 * time.Second
	// aftermath is how long after its repair a fault may still fail a run that begins.
	aftermath = 2 * time.Second
	// runsPerRound is how many runs each round of the short faults is spread over.
	runsPerRound = 700
)

// fault is one planned failure with its repair.
type fault struct {
	name      string
	strike    func(context.Context, *rig) error
	afterRuns int
	// graceful marks a fault that may cost no run.
	graceful bool
	// beginsSteadyStretch marks the steady replica's last restart.
	beginsSteadyStretch bool

	began, repaired time.Time
}

func (f *fault) inflict(ctx context.Context, r *rig) error {
	f.began = time.Now()
	err := f.strike(ctx, r)
	f.repaired = time.Now()
	return err
}

// excuses reports whether the fault may have failed a run that went on between these times.
func (f *fault) excuses(from, to time.Time) bool {
	return !f.graceful && to.After(f.began) && from.Before(f.repaired.Add(aftermath))
}

// planFaults spreads the faults evenly over the runs.
func planFaults(random *rand.Rand, runs int) []*fault {
	faults := []*fault{
		{name: "SIGKILL replica 1, away past its lease", strike: killReplica(restless, longOutage)},
		{name: "crash Postgres, away past the leases", strike: crashPostgres(longOutage)},
	}
	for range 1 + runs/runsPerRound {
		faults = append(faults,
			&fault{name: "SIGKILL replica 1", strike: killReplica(restless, 0)},
			&fault{name: "SIGTERM replica 1", strike: drainReplica(restless), graceful: true},
			&fault{name: "SIGKILL every runtime", strike: killRuntimes},
			&fault{name: "crash Postgres", strike: crashPostgres(shortOutage)})
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	faults = slices.Insert(faults, 0, &fault{name: "SIGKILL replica 0", strike: killReplica(steady, 0), beginsSteadyStretch: true})
	for i, f := range faults {
		f.afterRuns = (i + 1) * runs / (len(faults) + 1)
	}
	return faults
}

func killReplica(replica int, outage time.Duration) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		process := r.replicas[replica].Load()
		if process.Exited() {
			return errors.New("it had already ended by itself")
		}
		process.Kill()
		pause(ctx, outage)
		return r.launch(replica)
	}
}

func drainReplica(replica int) func(context.Context, *rig) error {
	return func(_ context.Context, r *rig) error {
		if err := r.replicas[replica].Load().Stop(); err != nil {
			return err
		}
		return r.launch(replica)
	}
}

func crashPostgres(outage time.Duration) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		r.postgres.Kill()
		pause(ctx, outage)
		return r.startPostgres(ctx)
	}
}
