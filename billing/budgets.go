package billing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// MaxBudgets is how many budgets one tenant may have.
const MaxBudgets = 20

// BudgetStatus is a budget in its current window. For a per-user budget the figures are one user's.
type BudgetStatus struct {
	Name   string      `json:"name"`
	Unit   string      `json:"unit"`
	Period string      `json:"period"`
	Scope  string      `json:"scope"`
	Strict bool        `json:"strict"`
	Limit  json.Number `json:"limit"`
	Spent  json.Number `json:"spent"`
	Held   json.Number `json:"held"`
	// Remaining is the limit less spent and held, and never below 0.
	Remaining json.Number `json:"remaining"`
	// ResetsAt is nil for the period total.
	ResetsAt *time.Time `json:"resets_at"`
	// Enforced is false for a credit budget while a model in use reports no credits. Warning then names the models.
	// It is also set until some call has reported credits.
	Enforced bool   `json:"enforced"`
	Warning  string `json:"warning,omitempty"`
}

// statusQuery takes tenant, user, now, and a budget's name or "" for all.
const statusQuery = `
	SELECT name, unit, period, scope, is_strict, allowance, spent, held, resets_at,
	       ARRAY(SELECT model FROM recent_credits
	             WHERE unit = 'credits' AND tenant_id = $1 AND credits[1] IS NULL AND last_used >= utc_day($3) - 31
	             ORDER BY last_used DESC, model LIMIT 5),
	       unit = 'credits' AND NOT EXISTS (SELECT FROM recent_credits WHERE tenant_id = $1 AND credits[1] IS NOT NULL)
	FROM budget_standing($1, $2, utc_day($3)) WHERE $4 IN ('', name) ORDER BY name`

func scanStatus(row pgx.CollectableRow) (s BudgetStatus, err error) {
	var limit, spent, held int64
	var creditless []string
	var unproven bool
	if err := row.Scan(&s.Name, &s.Unit, &s.Period, &s.Scope, &s.Strict, &limit, &spent, &held, &s.ResetsAt, &creditless, &unproven); err != nil {
		return s, err
	}
	s.Limit, s.Spent, s.Held = amountIn(s.Unit, limit), amountIn(s.Unit, spent), amountIn(s.Unit, held)
	s.Remaining = amountIn(s.Unit, max(0, limit-spent-held))
	if s.ResetsAt != nil {
		s.ResetsAt = new(s.ResetsAt.UTC())
	}
	if s.Enforced = len(creditless) == 0; !s.Enforced {
		s.Warning = "the provider reports no credits for " + strings.Join(creditless, ", ") + ", so this budget does not limit those calls; add a token budget"
	} else if unproven {
		s.Warning = "no call has reported credits yet; on a provider that reports none, as most but GitHub do, this budget limits nothing"
	}
	return s, nil
}

// checkTenant keeps text that Postgres would refuse, such as a NUL in a URL path, from becoming a server error.
func checkTenant(tenant string) error {
	if ids.CheckLabel("tenant", tenant) != nil {
		return fault.Missing("tenant", tenant)
	}
	return nil
}

// PutBudget creates or replaces a budget. What was already spent or held in its window counts against it.
func (l *Ledger) PutBudget(ctx context.Context, tenant, name string, spec BudgetSpec) (status BudgetStatus, err error) {
	if !validName(name) {
		return status, fault.Field("name", "must be 1 to 64 letters, digits, dots, dashes or underscores, starting with a letter or digit")
	}
	if IsLimit(name) {
		return status, fault.Field("name", "%q is reserved for a run's own limit", name)
	}
	allowance, err := spec.allowance()
	if err := cmp.Or(err, checkTenant(tenant)); err != nil {
		return status, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	// A batch is one transaction and one round trip, so a stalled gateway cannot sit on the lock.
	var tenantExists bool
	var saved []BudgetStatus
	var batch pgx.Batch
	batch.Queue(`SELECT EXISTS (SELECT FROM tenants WHERE id = $1) FROM pg_advisory_xact_lock(budgets_lock($1))`, tenant).
		QueryRow(func(row pgx.Row) error { return row.Scan(&tenantExists) })
	batch.Queue(`
		INSERT INTO budgets SELECT id, $2, $3, $4, $5, $6, $7 FROM tenants
		WHERE id = $1 AND (SELECT count(*) FROM budgets WHERE tenant_id = $1 AND name <> $2) < $8
		ON CONFLICT (tenant_id, name) DO UPDATE SET unit = $3, period = $4, scope = $5, is_strict = $6, allowance = $7`,
		tenant, name, spec.Unit, spec.Period, cmp.Or(spec.Scope, ScopeTenant), spec.Strict, allowance, MaxBudgets)
	// The lock keeps a settlement from passing a threshold unseen by both its transaction and this one.
	batch.Queue(`SELECT pg_advisory_xact_lock(counters_lock($1))`, tenant)
	batch.Queue(`
		SELECT record_crossings(s) FROM budgets b JOIN spend s USING (tenant_id, scope, period)
		WHERE b.tenant_id = $1 AND b.name = $2 AND s.starts_on = window_start(b.period, utc_day($3))
		  AND has_reached(80, spent_against(b, s), b.allowance)`, tenant, name, l.now())
	batch.Queue(statusQuery, tenant, "", l.now(), name).Query(func(rows pgx.Rows) (err error) {
		saved, err = pgx.CollectRows(rows, scanStatus)
		return err
	})
	switch err := l.pool.SendBatch(ctx, &batch).Close(); {
	case err != nil:
		return status, fmt.Errorf("save a budget: %w", err)
	case !tenantExists:
		return status, fault.Missing("tenant", tenant)
	case len(saved) == 0:
		return status, fault.New(fault.Conflict, "too_many_budgets", "a tenant may have at most %d budgets", MaxBudgets)
	}
	l.waiting.wake(tenant)
	if status = saved[0]; status.Warning != "" {
		l.log.Warn("a credit budget may not be enforced", "tenant", tenant, "budget", name, "reason", status.Warning)
	}
	return status, nil
}

// DeleteBudget removes a budget. The spend that it counted stays.
func (l *Ledger) DeleteBudget(ctx context.Context, tenant, name string) error {
	if !validName(name) || checkTenant(tenant) != nil {
		return fault.Missing("budget", name)
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tag, err := l.pool.Exec(ctx, `DELETE FROM budgets WHERE tenant_id = $1 AND name = $2`, tenant, name)
	if err != nil {
		return fmt.Errorf("delete a budget: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return fault.Missing("budget", name)
	}
	l.waiting.wake(tenant)
	return nil
}

// Budgets lists a tenant's budgets by name, as they apply to user. Runs with no user share the user "".
func (l *Ledger) Budgets(ctx context.Context, tenant, user string) ([]BudgetStatus, error) {
	if err := cmp.Or(checkTenant(tenant), ids.CheckLabel("user", user)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, _ := l.pool.Query(ctx, statusQuery, tenant, user, l.now(), "")
	statuses, err := pgx.CollectRows(rows, scanStatus)
	if err != nil {
		return nil, fmt.Errorf("read budgets: %w", err)
	}
	return statuses, nil
}

// CheckBudgets returns a fault.OverBudget if a new run must be refused. Holds alone never refuse one.
// Of several exhausted budgets it names the one that resets last.
func (l *Ledger) CheckBudgets(ctx context.Context, tenant, user string) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var name string
	var resetsAt *time.Time
	err := l.pool.QueryRow(ctx, `
		SELECT name, resets_at FROM budget_standing($1, $2, utc_day($3)) WHERE spent >= allowance
		ORDER BY resets_at DESC NULLS FIRST, name LIMIT 1`, tenant, user, l.now()).Scan(&name, &resetsAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("check budgets: %w", err)
	}
	l.metrics.BudgetRejections.WithLabelValues(l.metrics.Tenant(tenant)).Inc()
	return exhausted(name, resetsAt, false)
}
