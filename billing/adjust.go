package billing

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// The largest adjustment either way, which keeps a slip of the keyboard from overflowing a counter.
const (
	maxAdjustedTokens  = 1e12
	maxAdjustedCredits = 1e7 * agent.Credit
)

// Adjustment corrects a tenant's usage. Negative amounts give spend back.
type Adjustment struct {
	User  string `json:"user"`
	Model string `json:"model"`
	// At picks the windows that are corrected. Zero is now.
	At           time.Time      `json:"at"`
	InputTokens  *int64         `json:"input_tokens"`
	OutputTokens *int64         `json:"output_tokens"`
	Credits      *agent.Credits `json:"credits"`
	Note         string         `json:"note"`
}

func (a Adjustment) validate() error {
	switch {
	case a.Note == "":
		return fault.Field("note", "must say why the adjustment is made")
	case a.InputTokens == nil && a.OutputTokens == nil && a.Credits == nil:
		return fault.Field("input_tokens", "or output_tokens or credits is required")
	}
	return cmp.Or(
		ids.CheckLabel("user", a.User), ids.CheckLabel("model", a.Model), ids.CheckLabel("note", a.Note),
		checkWithin("input_tokens", a.InputTokens, maxAdjustedTokens),
		checkWithin("output_tokens", a.OutputTokens, maxAdjustedTokens),
		checkWithin("credits", a.Credits, maxAdjustedCredits))
}

func checkWithin[T ~int64](field string, amount *T, limit T) error {
	if amount != nil && (*amount > limit || *amount < -limit) {
		return fault.Field(field, "must be between -%v and %v", limit, limit)
	}
	return nil
}

// Adjust appends an adjustment to the ledger. Budgets and reports follow it at once.
func (l *Ledger) Adjust(ctx context.Context, tenant string, a Adjustment) error {
	if err := cmp.Or(checkTenant(tenant), a.validate()); err != nil {
		return err
	}
	if a.At.IsZero() {
		a.At = l.now()
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tag, err := l.pool.Exec(ctx, `
		INSERT INTO ledger (kind, tenant_id, user_id, model, counted_at, input_tokens, output_tokens, credits, note)
		SELECT 'adjustment', id, $2, $3, $4, $5, $6, $7, $8 FROM tenants WHERE id = $1`,
		tenant, a.User, a.Model, a.At, a.InputTokens, a.OutputTokens, (*int64)(a.Credits), a.Note)
	if err != nil {
		return fmt.Errorf("record an adjustment: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return fault.Missing("tenant", tenant)
	}
	l.waiting.wake(tenant)
	return nil
}
