package billing

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// RunsWithHolds returns the runs that have a call which is not settled.
func (l *Ledger) RunsWithHolds(ctx context.Context) ([]string, error) {
	rows, _ := l.pool.Query(ctx, `SELECT DISTINCT run_id FROM holds`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
