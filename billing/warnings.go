package billing

import (
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Warning tells a run that a budget stands at 80% or more, or that credits cannot be enforced on its model.
type Warning struct {
	// Budget is a budget's name, or limits.tokens or limits.credits for the run's own.
	Budget string
	Text   string
}

func (c Call) scanWarning(row pgx.CollectableRow) (w Warning, err error) {
	var creditless bool
	var unit string
	var limit, spent int64
	if err := row.Scan(&creditless, &w.Budget, &unit, &limit, &spent); err != nil {
		return w, err
	}
	subject := fmt.Sprintf("budget %q", w.Budget)
	if IsLimit(w.Budget) {
		subject = "the run's " + w.Budget
	}
	if creditless {
		w.Text = fmt.Sprintf("%s is not enforced: the provider reports no credits for %s, so only a token budget or limit can stop this run", subject, c.Model)
	} else {
		w.Text = fmt.Sprintf("%s is at 80%% or more: %s of %s %s are spent", subject, amountIn(unit, spent), amountIn(unit, limit), unit)
	}
	return w, nil
}
