package runs

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/tenants"
)

// takeQuota checks the tenant's concurrency and rate, under a lock that all replicas take and tx keeps.
// If tx is rolled back, the run has not counted against the rate.
func takeQuota(ctx context.Context, tx pgx.Tx, tenant tenants.Tenant) error {
	var unfinished int
	var wait time.Duration
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('admit/' || $1, 0))`, tenant.ID)
	batch.Queue(`SELECT count(*) FROM runs WHERE tenant_id = $1 AND status <> 'finished'`, tenant.ID).
		QueryRow(func(row pgx.Row) error { return row.Scan(&unfinished) })
	if tenant.RunsPerMinute != nil {
		batch.Queue(`
			INSERT INTO run_rates AS r VALUES ($1, clock_timestamp() + $2)
			ON CONFLICT (tenant_id) DO UPDATE SET full_at = greatest(r.full_at, clock_timestamp()) + $2
			RETURNING full_at - clock_timestamp() - interval '1 minute'`, tenant.ID, time.Minute/time.Duration(*tenant.RunsPerMinute)).
			QueryRow(func(row pgx.Row) error { return row.Scan(&wait) })
	}
	switch err := tx.SendBatch(ctx, batch).Close(); {
	case err != nil:
		return err
	case wait > 0:
		return fault.New(fault.RateLimited, "rate_limited", "the tenant may start %d runs a minute", *tenant.RunsPerMinute).After(wait)
	case unfinished >= tenant.MaxConcurrentRuns:
		return fault.New(fault.RateLimited, "too_many_runs", "the tenant already has its limit of %d unfinished runs", tenant.MaxConcurrentRuns).After(time.Second)
	}
	return nil
}
