package billing

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"

	"tollgate/agent"
	"tollgate/internal/fault"
)

// Units, periods and scopes of a budget.
const (
	UnitTokens  = "tokens"
	UnitCredits = "credits"

	PeriodDay   = "day"
	PeriodWeek  = "week"
	PeriodMonth = "month"
	PeriodTotal = "total"

	ScopeTenant = "tenant"
	ScopeUser   = "user"
)

// maxTokenLimit is below 2^53, so every JSON reader holds it exactly.
const maxTokenLimit = 1e15

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`).MatchString

// BudgetSpec is a budget as an operator sets it.
type BudgetSpec struct {
	Unit   string      `json:"unit"`
	Limit  json.Number `json:"limit"`
	Period string      `json:"period"`
	// Scope is ScopeTenant when empty.
	Scope  string `json:"scope"`
	Strict bool   `json:"strict"`
}

// Validate returns a fault that names the bad field.
func (s BudgetSpec) Validate() error {
	_, err := s.allowance()
	return err
}

// allowance validates the spec and returns its limit in tokens or nano-credits.
func (s BudgetSpec) allowance() (int64, error) {
	switch {
	case s.Unit != UnitTokens && s.Unit != UnitCredits:
		return 0, fault.Field("unit", "must be tokens or credits")
	case !slices.Contains([]string{PeriodDay, PeriodWeek, PeriodMonth, PeriodTotal}, s.Period):
		return 0, fault.Field("period", "must be day, week, month or total")
	case s.Scope != "" && s.Scope != ScopeTenant && s.Scope != ScopeUser:
		return 0, fault.Field("scope", "must be tenant or user")
	case s.Strict && s.Unit == UnitCredits:
		return 0, fault.Field("strict", "is for token budgets only: a call's credits have no upper bound in advance")
	case s.Limit == "":
		return 0, fault.Field("limit", "is required")
	case s.Unit == UnitCredits:
		credits, err := agent.ParseCredits(s.Limit.String())
		if err != nil {
			return 0, fault.Field("limit", "%v", err)
		}
		if credits < 0 {
			return 0, fault.Field("limit", "must not be negative")
		}
		return int64(credits), nil
	}
	tokens, err := s.Limit.Float64()
	if err != nil || tokens != math.Trunc(tokens) || tokens < 0 || tokens > maxTokenLimit {
		return 0, fault.Field("limit", "must be a whole number of tokens from 0 to %d", int64(maxTokenLimit))
	}
	return int64(tokens), nil
}

// amountIn writes tokens or nano-credits as the API shows them.
func amountIn(unit string, amount int64) json.Number {
	if unit == UnitCredits {
		return json.Number(agent.Credits(amount).String())
	}
	return json.Number(strconv.FormatInt(amount, 10))
}
