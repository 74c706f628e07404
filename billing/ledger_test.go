package billing

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tollgate/agent"
)

func (f *fixture) runUsage() agent.Usage {
	byRun, err := f.RunUsage(f.t.Context(), []string{"run"})
	f.must(err)
	return byRun["run"]
}

func TestALateReportReplacesTheEstimateOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("b", `{"unit":"tokens","limit":100000,"period":"day"}`)
	hold := f.hold(callBy(""))
	for range 2 {
		f.must(f.AbandonRun(t.Context(), "run"))
	}
	wantJSON(t, f.runUsage(), `{"input_tokens":null,"output_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"reasoning_tokens":null,"credits":null,"premium_requests":null,"unreported_calls":1,"estimated_tokens":250,"estimated_credits":null}`)
	f.wantStanding("", "250", "0")
	if _, err := f.Hold(t.Context(), callBy("")); !errors.Is(err, ErrAbandoned) {
		t.Errorf("an abandoned run got %v", err)
	}
	for range 2 {
		f.settle(hold, reported(30, 0))
	}
	wantJSON(t, f.runUsage(), `{"input_tokens":30,"output_tokens":0,"cache_read_tokens":null,"cache_write_tokens":null,"reasoning_tokens":null,"credits":null,"premium_requests":null,"unreported_calls":0,"estimated_tokens":null,"estimated_credits":null}`)
	f.wantStanding("", "30", "0")
	if n := f.count(`SELECT count(*) FROM ledger`); n != 3 {
		t.Errorf("%d entries, want a charge, its reversal and a charge", n)
	}
}

func TestTheLedgerIsAppendOnly(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.settle(f.hold(callBy("")), reported(1, 1))
	for _, sql := range []string{`UPDATE ledger SET input_tokens = 0`, `DELETE FROM ledger`, `TRUNCATE ledger`} {
		if _, err := f.pool.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

func TestAReportIsExactForAnyRange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	hour := func(n int) time.Time { return start.Add(time.Duration(1+6*n) * time.Hour) }
	// Each call is one bit of the total, so a call that is missed or counted twice shows.
	for n := range 12 {
		f.setTime(hour(n))
		f.settle(f.hold(callBy("ann")), reported(1<<n, 0))
		f.settle(f.hold(callBy("bob")), reported(1<<20, 0))
	}
	for from := range 12 {
		for to := from + 1; to <= 12; to++ {
			report, err := f.Report(t.Context(), Query{Tenant: "acme", User: "ann", From: hour(from), To: hour(to)})
			f.must(err)
			if got := report.Total; *got.InputTokens != 1<<to-1<<from || got.Calls != int64(to-from) || got.Credits != nil {
				t.Errorf("[%d, %d): %d calls, input %b", from, to, got.Calls, *got.InputTokens)
			}
		}
	}
	all, err := f.Report(t.Context(), Query{Tenant: "acme"})
	f.must(err)
	if all.Total.Calls != 24 || len(all.Data) != 3 || all.Data[0].Day != "2026-02-01" {
		t.Errorf("unbounded report: %+v", all)
	}
	other, err := f.Report(t.Context(), Query{Tenant: "other"})
	f.must(err)
	wantJSON(t, other.Data, `[]`)
}

// The expected figures are kept in Go, from what each operation returned.
func TestCountersEqualTheLedgerAfterAnyHistory(t *testing.T) {
	t.Parallel()
	type entry struct {
		user   string
		at     time.Time
		tokens int64
	}
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	var entries []*entry
	open := map[*Hold]*entry{}
	var holds []*Hold
	sameWindow := map[string]func(a, b time.Time) bool{
		"day": func(a, b time.Time) bool { return a.Truncate(oneDay).Equal(b.Truncate(oneDay)) },
		// Go's zero time is a Monday.
		"week":  func(a, b time.Time) bool { return a.Truncate(7 * oneDay).Equal(b.Truncate(7 * oneDay)) },
		"month": func(a, b time.Time) bool { return a.Month() == b.Month() },
		"total": func(_, _ time.Time) bool { return true },
	}
	for period := range sameWindow {
		for _, scope := range []string{ScopeTenant, ScopeUser} {
			f.put(period+scope, fmt.Sprintf(`{"unit":"tokens","limit":1e12,"period":%q,"scope":%q}`, period, scope))
		}
	}
	for step := range 300 {
		user := []string{"", "ann", "bob"}[random.IntN(3)]
		switch op := random.IntN(10); {
		case op < 4 || len(holds) == 0:
			call := callBy(user)
			call.RunID = fmt.Sprint(step)
			hold := f.hold(call)
			open[hold] = &entry{user: user, at: f.now()}
			holds, entries = append(holds, hold), append(entries, open[hold])
		case op < 7:
			hold := holds[len(holds)-1]
			holds = holds[:len(holds)-1]
			choice, n := random.IntN(3), random.Int64N(900)
			f.settle(hold, []Outcome{{}, {Chargeable: true, TextBytes: 4 * n}, reported(n, 7)}[choice])
			open[hold].tokens = []int64{0, 250 + n, n + 7}[choice]
		case op == 7:
			hold := holds[random.IntN(len(holds))]
			f.must(f.AbandonRun(t.Context(), hold.call.RunID))
			open[hold].tokens = 250
		case op == 8:
			e := &entry{user, f.now().AddDate(0, 0, -random.IntN(3)), random.Int64N(200) - 100}
			f.must(f.Adjust(t.Context(), "acme", Adjustment{User: user, At: e.at, InputTokens: &e.tokens, Note: "test"}))
			entries = append(entries, e)
		default:
			f.setTime(f.now().Add(time.Duration(random.IntN(72)) * time.Hour))
		}
		statuses, err := f.Budgets(t.Context(), "acme", user)
		f.must(err)
		for _, s := range statuses {
			var want int64
			for _, e := range entries {
				if sameWindow[s.Period](e.at, f.now()) && (s.Scope == ScopeTenant || e.user == user) {
					want += e.tokens
				}
			}
			if s.Spent != amountIn(UnitTokens, want) {
				t.Fatalf("step %d: %s has spent %s, want %d", step, s.Name, s.Spent, want)
			}
		}
	}
	const tokens = `SELECT sum(input_tokens) + sum(output_tokens) + sum(estimated_tokens) FROM `
	counted := f.count(`SELECT tokens FROM spend WHERE scope = 'tenant' AND period = 'total'`)
	if ledger, daily := f.count(tokens+"ledger"), f.count(tokens+"daily_usage"); ledger != counted || daily != counted {
		t.Errorf("ledger %d, daily sums %d, counter %d", ledger, daily, counted)
	}
}
