package billing

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// MaxReportRows is the most rows that one report may have.
const MaxReportRows = 100_000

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

// ReportRow is the usage of one group. What the report is not grouped by is nil.
type ReportRow struct {
	Day    *string `json:"day,omitempty"`
	Tenant *string `json:"tenant,omitempty"`
	User   *string `json:"user,omitempty"`
	Key    *string `json:"key,omitempty"`
	Agent  *string `json:"agent,omitempty"`
	Model  *string `json:"model,omitempty"`
	Totals
}

// Group returns the row's value for one of its report's GroupBy.
func (r *ReportRow) Group(name string) string { return **dimensions[name].field(r) }

// dimensions are what a report can be grouped by.
var dimensions = map[string]struct {
	column string
	field  func(*ReportRow) **string
}{
	"day":    {"day", func(r *ReportRow) **string { return &r.Day }},
	"tenant": {"tenant_id", func(r *ReportRow) **string { return &r.Tenant }},
	"user":   {"user_id", func(r *ReportRow) **string { return &r.User }},
	"key":    {"key_id", func(r *ReportRow) **string { return &r.Key }},
	"agent":  {"agent", func(r *ReportRow) **string { return &r.Agent }},
	"model":  {"model", func(r *ReportRow) **string { return &r.Model }},
}

// Report is a total and the rows that make it up, sorted by GroupBy.
type Report struct {
	Total   Totals      `json:"total"`
	Data    []ReportRow `json:"data"`
	GroupBy []string    `json:"-"`
}

// Report sums usage by day, or by the named dimensions. More than MaxReportRows is a fault, never a part of the answer.
func (l *Ledger) Report(ctx context.Context, q Query, groupBy ...string) (report Report, err error) {
	if report.GroupBy, err = checkGroups(groupBy); err != nil {
		return Report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if q, err = l.resolve(ctx, q); err != nil {
		return Report{}, err
	}
	wholeFrom, wholeTo := q.From.Add(oneDay-1).Truncate(oneDay), q.To.Truncate(oneDay)
	if wholeTo.Before(wholeFrom) {
		wholeFrom, wholeTo = q.To, q.To
	}
	// Not a prepared statement: the best plan depends on the range.
	rows, _ := l.pool.Query(ctx, reportQuery(report.GroupBy),
		pgx.QueryExecModeCacheDescribe, q.Tenant, q.User, q.From, wholeFrom, wholeTo, q.To, MaxReportRows+1)
	report.Data, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (group ReportRow, err error) {
		var targets []any
		for _, name := range report.GroupBy {
			targets = append(targets, dimensions[name].field(&group))
		}
		err = row.Scan(append(targets, group.scanTargets()...)...)
		return group, err
	})
	if err != nil {
		return Report{}, fmt.Errorf("report usage: %w", err)
	}
	if len(report.Data) > MaxReportRows {
		return Report{}, fault.New(fault.Unprocessable, "report_too_large",
			"the report has more than %d rows; shorten the range, group by less, or export the ledger as CSV", MaxReportRows)
	}
	for _, row := range report.Data {
		report.Total = Totals{Calls: report.Total.Calls + row.Calls, Usage: report.Total.Plus(row.Usage)}
	}
	if premium := report.Total.PremiumRequests; premium != nil {
		// Floating-point sums would otherwise differ with the grouping.
		report.Total.PremiumRequests = new(math.Round(*premium*1e6) / 1e6)
	}
	return report, nil
}

func checkGroups(names []string) (groups []string, err error) {
	if len(names) == 0 {
		return []string{"day"}, nil
	}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if _, known := dimensions[name]; !known {
			return nil, fault.Field("group_by", "has %q; it takes day, model, user, agent, key and tenant", name)
		}
		if !slices.Contains(groups, name) {
			groups = append(groups, name)
		}
	}
	return groups, nil
}

// reportQuery takes whole days from the daily sums, and only the partial days at either end from the ledger.
func reportQuery(groupBy []string) string {
	var keys, shown []string
	for _, name := range groupBy {
		key := dimensions[name].column + ` COLLATE "C"`
		text := key
		if name == "day" {
			key, text = "day", "to_char(day, 'YYYY-MM-DD')"
		}
		keys, shown = append(keys, key), append(shown, text)
	}
	return `
		SELECT ` + strings.Join(shown, ", ") + `, ` + usageSums + ` FROM (
			SELECT day, tenant_id, user_id, key_id, agent, model, ` + usageColumns + ` FROM daily_usage
			WHERE day >= utc_day($4) AND day < utc_day($5)
			UNION ALL
			SELECT utc_day(counted_at), tenant_id, user_id, key_id, agent, model, ` + usageColumns + ` FROM ledger
			WHERE counted_at >= $3 AND counted_at < $4 OR counted_at >= $5 AND counted_at < $6
		) usage WHERE ($1 = '' OR tenant_id = $1) AND ($2 = '' OR user_id = $2)
		GROUP BY ` + strings.Join(keys, ", ") + ` ORDER BY ` + strings.Join(keys, ", ") + ` LIMIT $7`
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
