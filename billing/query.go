package billing

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// lastMoment is the end of a range with no bound.
var lastMoment = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Query selects the usage of calls held in [From, To). A zero time is no bound.
type Query struct {
	// Tenant is every tenant when empty, which is for the operator alone.
	Tenant string
	// User is everyone when empty.
	User     string
	From, To time.Time
}

// resolve validates q and gives it an end.
func (l *Ledger) resolve(ctx context.Context, q Query) (Query, error) {
	if q.To.IsZero() {
		q.To = lastMoment.Add(oneDay)
	}
	if q.To.Before(q.From) {
		return q, fault.Field("to", "is before from")
	}
	return q, cmp.Or(ids.CheckLabel("user", q.User), l.requireTenant(ctx, q.Tenant))
}

// requireTenant keeps a mistyped tenant from looking like one that spent nothing. Empty is allowed.
func (l *Ledger) requireTenant(ctx context.Context, tenant string) error {
	if err := checkTenant(tenant); err != nil || tenant == "" {
		return err
	}
	var exists bool
	if err := l.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tenants WHERE id = $1)`, tenant).Scan(&exists); err != nil {
		return fmt.Errorf("look up a tenant: %w", err)
	}
	if !exists {
		return fault.Missing("tenant", tenant)
	}
	return nil
}
