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

	Tenant string `json:"tenant"`
	// User, Key or Model is set on a budget that counts only that one's calls.
	User  string `json:"user,omitempty"`
	Key   string `json:"key,omitempty"`
	Model string `json:"model,omitempty"`
	// SetBy is operator or owner.
	SetBy string `json:"set_by"`
	// Highest is set on a budget for each user, once anyone has spent from it, unless the list is for one user.
	Highest *Spender `json:"highest,omitempty"`
}

// Spender is the user who has spent most of a per-user budget.
type Spender struct {
	User  string      `json:"user"`
	Spent json.Number `json:"spent"`
}

// Spec returns the budget as it would be set.
func (s BudgetStatus) Spec() BudgetSpec {
	return BudgetSpec{Unit: s.Unit, Limit: s.Limit, Period: s.Period, Scope: s.Scope, Strict: s.Strict, User: s.User, Key: s.Key, Model: s.Model}
}

// statusQuery takes a tenant, a user, now, and a budget's name. All but the time may be "" for all.
const statusQuery = `
	SELECT b.tenant_id, name, unit, period, scope, subject, set_by, is_strict, allowance, standing.spent, held, resets_at,
	       ARRAY(SELECT model FROM recent_credits r
	             WHERE unit = 'credits' AND r.tenant_id = b.tenant_id AND credits[1] IS NULL AND last_used >= utc_day($3) - 31
	               AND (scope <> 'model' OR lower(model) = lower(subject))
	             ORDER BY last_used DESC, model LIMIT 5),
	       unit = 'credits' AND NOT EXISTS (SELECT FROM recent_credits r WHERE r.tenant_id = b.tenant_id AND credits[1] IS NOT NULL),
	       highest.user_id, highest.spent,
	       ARRAY(SELECT DISTINCT route FROM route_targets t WHERE scope = 'model' AND lower(t.model) = lower(subject) AND lower(route) <> lower(subject) ORDER BY 1)
	FROM budgets b
	CROSS JOIN counter_standing(b, counter_name(scope, coalesce(nullif(subject, ''), $2), subject, subject), utc_day($3)) standing
	LEFT JOIN LATERAL (
		SELECT (counter).user_id, spent FROM watched_spend(b, utc_day($3)) WHERE scope = 'user' AND subject = '' AND $2 = '' ORDER BY 2 DESC, 1 LIMIT 1
	) highest ON true
	WHERE ($1 = '' OR b.tenant_id = $1) AND $4 IN ('', name) AND ($2 = '' OR scope <> 'user' OR EXISTS (SELECT FROM binding(b, $2)))
	ORDER BY b.tenant_id, name`

func scanStatus(row pgx.CollectableRow) (s BudgetStatus, err error) {
	var limit, spent, held int64
	var subject string
	var creditless, routes []string
	var unproven bool
	var highestUser *string
	var highestSpent *int64
	if err := row.Scan(&s.Tenant, &s.Name, &s.Unit, &s.Period, &s.Scope, &subject, &s.SetBy, &s.Strict, &limit, &spent, &held, &s.ResetsAt,
		&creditless, &unproven, &highestUser, &highestSpent, &routes); err != nil {
		return s, err
	}
	if s.User, s.Key, s.Model = subjectsOf(s.Scope, subject); highestUser != nil {
		s.Highest = &Spender{*highestUser, amountIn(s.Unit, *highestSpent)}
	}
	s.Limit, s.Spent, s.Held = amountIn(s.Unit, limit), amountIn(s.Unit, spent), amountIn(s.Unit, held)
	s.Remaining = amountIn(s.Unit, max(0, limit-spent-held))
	if s.ResetsAt != nil {
		s.ResetsAt = new(s.ResetsAt.UTC())
	}
	if s.Enforced = len(creditless) == 0; !s.Enforced {
		s.Warning = "the provider reports no credits for " + strings.Join(creditless, ", ") + ", so this budget does not limit those calls; add a token budget"
	} else if len(routes) > 0 {
		s.Warning = "calls through " + strings.Join(routes, ", ") + " count under the route's name, so this budget does not limit those"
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

// Budgets lists a tenant's budgets by name. With a user, it leaves out the per-user ones that do not apply to them.
// Runs with no user share the user "".
func (l *Ledger) Budgets(ctx context.Context, tenant, user string) ([]BudgetStatus, error) {
	if err := cmp.Or(checkTenant(tenant), ids.CheckLabel("user", user)); err != nil || tenant == "" {
		return nil, err
	}
	return l.Editor().list(ctx, tenant, user)
}

// AllBudgets is Budgets for every tenant.
func (l *Ledger) AllBudgets(ctx context.Context, user string) ([]BudgetStatus, error) {
	if err := ids.CheckLabel("user", user); err != nil {
		return nil, err
	}
	return l.Editor().list(ctx, "", user)
}

// CheckBudgets returns a fault.OverBudget if a new run must be refused. Holds alone never refuse one.
// Of several exhausted budgets it names the one that resets last.
func (l *Ledger) CheckBudgets(ctx context.Context, tenant, user string) error {
	return l.CheckBudgetsFor(ctx, Call{Tenant: tenant, User: user})
}

// CheckBudgetsFor is CheckBudgets with the budgets of the call's key and model too.
func (l *Ledger) CheckBudgetsFor(ctx context.Context, call Call) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var name string
	var resetsAt *time.Time
	err := l.pool.QueryRow(ctx, `
		SELECT name, resets_at FROM budget_standing($1, $2, utc_day($3), $4, $5) WHERE spent >= allowance
		ORDER BY resets_at DESC NULLS FIRST, name LIMIT 1`, call.Tenant, call.User, l.now(), call.KeyID, call.Model).Scan(&name, &resetsAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("check budgets: %w", err)
	}
	l.metrics.BudgetRejections.WithLabelValues(l.metrics.Tenant(call.Tenant)).Inc()
	return exhausted(name, resetsAt, false)
}
