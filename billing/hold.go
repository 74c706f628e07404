package billing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

const (
	// MinOutputCap is as far as a strict budget lowers a call's output cap.
	MinOutputCap = 1024
	// ImageTokens is held for each image in a request: it is above what the dearest model counts for one.
	ImageTokens = 50_000
	// estimatedImageTokens is what an image counts as in an estimate. Most providers scale a large one down to about this.
	estimatedImageTokens = 1600
)

// ErrAbandoned refuses a hold to a run or attempt that has been abandoned.
var ErrAbandoned = errors.New("the run was given up as lost")

// Call is a model call that is about to be made.
type Call struct {
	Tenant, User, KeyID, RunID, SessionID, Agent, Model string
	// Provider and ProviderModel are the call's target, if Model is a route.
	Provider, ProviderModel string

	// Attempt numbers the run's attempts from 1, for AbandonAttempt. It may be 0.
	Attempt int

	// RequestBytes leaves out the data of the request's Images.
	RequestBytes int64
	Images       int64
	// OutputCap is the most output to allow under a token budget.
	OutputCap int64
	// Limits are those of the call's run, and the same on all of its calls.
	Limits Limits
}

// estimate is what the call counts as if its provider reports nothing, having sent textBytes of output.
func (c Call) estimate(textBytes int64) int64 {
	return (c.RequestBytes+textBytes+3)/4 + c.Images*estimatedImageTokens
}

// Hold is an admitted call. Its holder must Settle it.
type Hold struct {
	ID string
	// OutputCap must be set on the request. It is 0 when no token budget or limit applies.
	OutputCap int64

	call    Call
	credits *agent.Credits
}

// decision is one answer of take_hold.
type decision struct {
	verdict   string
	outputCap int64
	credits   *agent.Credits

	budget   string
	resetsAt *time.Time
	hasRoom  bool

	queue  string
	ticket int64
}

// Hold admits a call against all of its budgets and limits, and has committed when it returns. A call blocked only by
// other holds waits its turn until ctx ends. The error is a fault.OverBudget, ErrAbandoned, the cause of
// ctx, or else a database failure; nothing stays held after any of them.
func (l *Ledger) Hold(ctx context.Context, call Call) (*Hold, error) {
	if err := call.Limits.Validate(); err != nil {
		return nil, err
	}
	id := ids.New("call")
	waiter := newWaiter(call.Tenant)
	defer l.waiting.leave(waiter)
	log := l.log.With("run_id", call.RunID, "call_id", id)

	for ctx.Err() == nil {
		d, err := l.decide(ctx, id, call)
		if err != nil {
			l.persist(log, call.Tenant, "void a hold", func(ctx context.Context) error {
				_, err := l.pool.Exec(ctx, `SELECT void_hold($1, $2)`, id, call.RunID)
				return err
			})
			return nil, fmt.Errorf("take a budget hold: %w", err)
		}
		switch d.verdict {
		case "admitted":
			return &Hold{ID: id, OutputCap: d.outputCap, call: call, credits: d.credits}, nil
		case "exhausted":
			if IsLimit(d.budget) {
				return nil, call.Limits.reached(d.budget)
			}
			return nil, exhausted(d.budget, d.resetsAt, d.hasRoom)
		case "fenced":
			return nil, ErrAbandoned
		}
		l.waiting.wait(ctx, waiter, d.queue, d.ticket)
	}
	if waiter.ticket != 0 {
		l.persist(log, call.Tenant, "leave the queue for holds", func(ctx context.Context) error {
			_, err := l.pool.Exec(ctx, `DELETE FROM hold_waiters WHERE call_id = $1`, id)
			return err
		})
	}
	return nil, context.Cause(ctx)
}

func (l *Ledger) decide(ctx context.Context, id string, call Call) (d decision, err error) {
	// Cancelling the query would leave it unknown whether the hold was taken.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	// The second attempt is for a pooled connection that the server has closed.
	for range 2 {
		var batch pgx.Batch
		if call.Attempt > 0 {
			batch.Queue(`SELECT fence_call_of_lost_attempt($1, $2, $3)`, id, call.RunID, call.Attempt)
		}
		batch.Queue(`
			SELECT verdict, coalesce(granted_cap, 0), credit_hold, coalesce(budget, ''), budget_resets_at,
			       coalesce(budget_has_room, false), coalesce(queue, ''), coalesce(place, 0)
			FROM take_hold($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
			id, call.Tenant, call.User, call.KeyID, call.RunID, call.SessionID, call.Agent, call.Model, l.now(),
			call.RequestBytes+call.Images*ImageTokens, call.estimate(0), call.OutputCap, MinOutputCap, waiterLease,
			call.Limits.Tokens, call.Limits.nanoCredits(),
		).QueryRow(func(row pgx.Row) error {
			return row.Scan(&d.verdict, &d.outputCap, &d.credits, &d.budget, &d.resetsAt, &d.hasRoom, &d.queue, &d.ticket)
		})
		if call.Provider != "" {
			// A batch is one transaction, so no call is charged without its target.
			batch.Queue(`UPDATE calls SET provider = $2, provider_model = $3 WHERE id = $1`, id, call.Provider, call.ProviderModel)
		}
		if err = l.pool.SendBatch(ctx, &batch).Close(); err == nil {
			break
		}
	}
	return d, err
}

// exhausted is the refusal by a budget. One that has room is a strict budget that the call does not fit.
func exhausted(budget string, resetsAt *time.Time, hasRoom bool) *fault.Error {
	state, reset := "is exhausted", "it does not reset"
	if hasRoom {
		state = "is strict, and has too little left for the most that the next model call could use"
	}
	if resetsAt != nil {
		resetsAt = new(resetsAt.UTC())
		reset = "it resets at " + resetsAt.Format(time.RFC3339)
	}
	return fault.New(fault.OverBudget, "budget_exhausted", "budget %q %s; %s", budget, state, reset).
		With("budget", budget).With("resets_at", resetsAt)
}
