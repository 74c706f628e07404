package billing

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
)

// Outcome is how an admitted call ended. The zero Outcome is a call that was never sent.
type Outcome struct {
	// Chargeable is false for a call that was never sent, or was refused before any output.
	Chargeable bool
	// Completed is true when the provider's answer was read to its end.
	Completed bool
	// Reported is what the provider said. Without both input and output tokens the call is estimated.
	Reported agent.Usage
	// TextBytes is how much model output was received.
	TextBytes int64
}

// Settlement is what a call was charged.
type Settlement struct {
	Usage agent.Usage
	// Done is closed once the settlement is committed, or Close has given it up.
	Done <-chan struct{}

	warnings *[]Warning
}

// Warnings returns what the call's run should now be told, and has not been told before. It is empty until Done is closed.
func (s Settlement) Warnings() []Warning {
	select {
	case <-s.Done:
		if s.warnings != nil {
			return *s.warnings
		}
	default:
	}
	return nil
}

// Settle ends a hold. It returns at once, and writes in the background until the write lands.
// Settling again changes nothing, except that a report replaces an estimate.
func (l *Ledger) Settle(hold *Hold, outcome Outcome) Settlement {
	state, usage := hold.charge(outcome)
	call := hold.call
	log := l.log.With("tenant", call.Tenant, "run_id", call.RunID, "call_id", hold.ID, "model", call.Model, "usage", usage)
	if hold.OutputCap > 0 && usage.OutputTokens != nil && *usage.OutputTokens > hold.OutputCap {
		log.Warn("the provider passed the output cap, so token budgets can be overrun", "output_cap", hold.OutputCap)
	}
	attempts := 0
	var warnings []Warning
	done := l.persist(log, call.Tenant, "settle a model call", func(ctx context.Context) error {
		attempts++
		var applied bool
		var recorded []Warning
		var batch pgx.Batch
		batch.Queue(`SELECT * FROM settle_call($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
			hold.ID, state, outcome.Completed, usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens,
			usage.CacheWriteTokens, usage.ReasoningTokens, (*int64)(usage.Credits), usage.PremiumRequests,
			usage.EstimatedTokens, (*int64)(usage.EstimatedCredits),
		).QueryRow(func(row pgx.Row) error { return row.Scan(&applied) })
		batch.Queue(`SELECT subject = '', budget, unit, allowance, spent FROM warn_run($1, $2)`,
			hold.ID, outcome.Completed && usage.Credits == nil,
		).Query(func(rows pgx.Rows) (err error) {
			recorded, err = pgx.CollectRows(rows, call.scanWarning)
			return err
		})
		if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		// An earlier attempt may have committed and lost its answer.
		if applied || attempts > 1 {
			l.metrics.CountUsage(call.Tenant, call.Model, usage)
			warnings = recorded
		}
		for _, warning := range warnings {
			log.Warn("budget warning", "budget", warning.Budget, "reason", warning.Text)
		}
		return nil
	})
	return Settlement{Usage: usage, Done: done, warnings: &warnings}
}

// charge returns the call's final state and what it costs.
func (h *Hold) charge(outcome Outcome) (state string, usage agent.Usage) {
	reported := outcome.Reported
	switch {
	case !outcome.Chargeable:
		return "released", agent.Usage{}
	case reported.InputTokens != nil && reported.OutputTokens != nil:
		return "reported", reported
	}
	usage = agent.Usage{
		Credits:         reported.Credits,
		PremiumRequests: reported.PremiumRequests,
		UnreportedCalls: 1,
		EstimatedTokens: new(h.call.estimate(outcome.TextBytes)),
	}
	if usage.Credits == nil && h.credits != nil && *h.credits > 0 {
		usage.EstimatedCredits = h.credits
	}
	return "estimated", usage
}

// AbandonRun turns the open holds of a run whose process died into estimates, and refuses the run any later hold.
// A settlement that still arrives replaces its estimate. It is idempotent.
func (l *Ledger) AbandonRun(ctx context.Context, runID string) error {
	return l.abandon(ctx, `SELECT abandon_run($1)`, runID)
}

// AbandonAttempt is AbandonRun for a run that goes on: only that attempt is refused later holds. A repeat does nothing.
func (l *Ledger) AbandonAttempt(ctx context.Context, runID string, attempt int) error {
	return l.abandon(ctx, `SELECT abandon_attempt($1, $2)`, runID, attempt)
}

func (l *Ledger) abandon(ctx context.Context, query, runID string, more ...any) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var estimated int
	if err := l.pool.QueryRow(ctx, query, append([]any{runID}, more...)...).Scan(&estimated); err != nil {
		return fmt.Errorf("reclaim the holds of run %s: %w", runID, err)
	}
	l.metrics.UnreportedCalls.Add(float64(estimated))
	return nil
}
