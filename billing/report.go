package billing

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

const (
	reportTimeout = 30 * time.Second
	oneDay        = 24 * time.Hour

	// usageColumns are in both ledger and daily_usage.
	usageColumns = `calls, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens,
		credits, premium_requests, unreported_calls, estimated_tokens, estimated_credits`
	// usageSums shows estimates that were all reversed as unknown again, not as 0.
	usageSums = `sum(calls)::bigint, sum(input_tokens)::bigint, sum(output_tokens)::bigint, sum(cache_read_tokens)::bigint,
		sum(cache_write_tokens)::bigint, sum(reasoning_tokens)::bigint, sum(credits)::bigint, sum(premium_requests)::float8,
		sum(unreported_calls)::bigint, nullif(sum(estimated_tokens), 0)::bigint, nullif(sum(estimated_credits), 0)::bigint`
)

// Query selects the usage of calls held in [From, To). A zero time is no bound, and an empty User is everyone.
type Query struct {
	Tenant, User string
	From, To     time.Time
}

// Totals is the usage of a number of charged calls, with any adjustments.
type Totals struct {
	Calls int64 `json:"calls"`
	agent.Usage
}

// scanTargets matches usageSums.
func (t *Totals) scanTargets() []any {
	return []any{&t.Calls, &t.InputTokens, &t.OutputTokens, &t.CacheReadTokens, &t.CacheWriteTokens, &t.ReasoningTokens,
		&t.Credits, &t.PremiumRequests, &t.UnreportedCalls, &t.EstimatedTokens, &t.EstimatedCredits}
}

// ReportRow is the usage of one UTC day.
type ReportRow struct {
	Day string `json:"day"`
	Totals
}

// Report is a total and the days that make it up, oldest first.
type Report struct {
	Total Totals      `json:"total"`
	Data  []ReportRow `json:"data"`
}

// Report sums usage. Whole days come from the daily sums, and only the partial days at either end from the ledger.
func (l *Ledger) Report(ctx context.Context, q Query) (Report, error) {
	if err := cmp.Or(checkTenant(q.Tenant), ids.CheckLabel("user", q.User)); err != nil {
		return Report{}, err
	}
	if q.To.IsZero() {
		q.To = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if q.To.Before(q.From) {
		return Report{}, fault.Field("to", "is before from")
	}
	wholeFrom, wholeTo := q.From.Add(oneDay-1).Truncate(oneDay), q.To.Truncate(oneDay)
	if wholeTo.Before(wholeFrom) {
		wholeFrom, wholeTo = q.To, q.To
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	// Not a prepared statement: the best plan depends on the range.
	rows, _ := l.pool.Query(ctx, `
		SELECT to_char(day, 'YYYY-MM-DD'), `+usageSums+` FROM (
			SELECT day, user_id, `+usageColumns+` FROM daily_usage
			WHERE tenant_id = $1 AND day >= utc_day($4) AND day < utc_day($5)
			UNION ALL
			SELECT utc_day(counted_at), user_id, `+usageColumns+` FROM ledger
			WHERE tenant_id = $1 AND (counted_at >= $3 AND counted_at < $4 OR counted_at >= $5 AND counted_at < $6)
		) usage WHERE $2 IN ('', user_id) GROUP BY day ORDER BY day`,
		pgx.QueryExecModeCacheDescribe, q.Tenant, q.User, q.From, wholeFrom, wholeTo, q.To)
	days, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (ReportRow, error) {
		var day ReportRow
		err := row.Scan(append([]any{&day.Day}, day.scanTargets()...)...)
		return day, err
	})
	if err != nil {
		return Report{}, fmt.Errorf("report usage: %w", err)
	}
	report := Report{Data: days}
	for _, day := range days {
		report.Total = Totals{Calls: report.Total.Calls + day.Calls, Usage: report.Total.Plus(day.Usage)}
	}
	return report, nil
}

// RunUsage returns what each run has been charged so far. A run with no charge has no entry.
func (l *Ledger) RunUsage(ctx context.Context, runIDs []string) (map[string]agent.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, _ := l.pool.Query(ctx, `SELECT run_id, `+usageSums+` FROM ledger WHERE run_id = ANY ($1) GROUP BY run_id`, runIDs)
	byRun := map[string]agent.Usage{}
	var runID string
	var totals Totals
	_, err := pgx.ForEachRow(rows, append([]any{&runID}, totals.scanTargets()...), func() error {
		byRun[runID], totals = totals.Usage, Totals{}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the usage of runs: %w", err)
	}
	return byRun, nil
}
