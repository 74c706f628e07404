package agent

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
)

// Credits is an amount of AI credits in nano-credits. In JSON it is a decimal number of whole credits.
type Credits int64

// Credit is one whole credit.
const Credit Credits = 1e9

// The exponent is bounded because big.Rat would expand 1e999999999 in full.
var decimalNumber = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?([eE][-+]?\d{1,2})?$`)

// ParseCredits reads a decimal number of credits exactly, with no rounding.
func ParseCredits(text string) (Credits, error) {
	if !decimalNumber.MatchString(text) {
		return 0, errors.New("must be a number")
	}
	nano, _ := new(big.Rat).SetString(text)
	nano.Mul(nano, big.NewRat(int64(Credit), 1))
	if !nano.IsInt() {
		return 0, errors.New("must have at most nine decimals")
	}
	if !nano.Num().IsInt64() {
		return 0, errors.New("must be below 9 billion credits")
	}
	return Credits(nano.Num().Int64()), nil
}

func (c Credits) String() string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(int64(c), int64(Credit)).FloatString(9), "0"), ".")
}

// MarshalJSON writes whole credits with at most nine decimals.
func (c Credits) MarshalJSON() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalJSON is the inverse of MarshalJSON.
func (c *Credits) UnmarshalJSON(data []byte) (err error) {
	*c, err = ParseCredits(string(data))
	return err
}

// Usage holds what a provider reported for one call or many. Nil is unknown, which is not zero.
type Usage struct {
	// InputTokens is the whole prompt, cache reads and writes included.
	InputTokens *int64 `json:"input_tokens"`
	// OutputTokens includes ReasoningTokens.
	OutputTokens     *int64   `json:"output_tokens"`
	CacheReadTokens  *int64   `json:"cache_read_tokens"`
	CacheWriteTokens *int64   `json:"cache_write_tokens"`
	ReasoningTokens  *int64   `json:"reasoning_tokens"`
	Credits          *Credits `json:"credits"`
	PremiumRequests  *float64 `json:"premium_requests"`

	// UnreportedCalls were sent but never reported on. Their estimates stay apart from the reported figures.
	UnreportedCalls  int64    `json:"unreported_calls"`
	EstimatedTokens  *int64   `json:"estimated_tokens"`
	EstimatedCredits *Credits `json:"estimated_credits"`
}

// Plus sums two usages. A field stays unknown only if it is unknown in both.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		InputTokens:      sumKnown(u.InputTokens, other.InputTokens),
		OutputTokens:     sumKnown(u.OutputTokens, other.OutputTokens),
		CacheReadTokens:  sumKnown(u.CacheReadTokens, other.CacheReadTokens),
		CacheWriteTokens: sumKnown(u.CacheWriteTokens, other.CacheWriteTokens),
		ReasoningTokens:  sumKnown(u.ReasoningTokens, other.ReasoningTokens),
		Credits:          sumKnown(u.Credits, other.Credits),
		PremiumRequests:  sumKnown(u.PremiumRequests, other.PremiumRequests),
		UnreportedCalls:  u.UnreportedCalls + other.UnreportedCalls,
		EstimatedTokens:  sumKnown(u.EstimatedTokens, other.EstimatedTokens),
		EstimatedCredits: sumKnown(u.EstimatedCredits, other.EstimatedCredits),
	}
}

func sumKnown[T ~int64 | ~float64](a, b *T) *T {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return new(*a + *b)
}
