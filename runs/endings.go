package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"tollgate/agent"
	"tollgate/billing"
	"tollgate/eventlog"
	"tollgate/internal/metrics"
	"tollgate/internal/runstore"
	"tollgate/internal/sessions"
)

var (
	errCancelled = &agent.Stop{Subtype: agent.Cancelled}
	errGivenUp   = &agent.Stop{Subtype: agent.ErrorInterrupted, Reason: "three attempts in a row at the run were interrupted before it made any progress"}
)

// fail makes a result say why the run stopped short.
func fail(result *agent.Message, stop *agent.Stop) {
	result.Subtype, result.IsError, result.Error, result.ErrorCode = stop.Subtype, stop.Subtype.IsError(), stop.Reason, stop.Code
	if stop.Subtype == agent.ErrorRepository {
		result.RepositoryError, result.ErrorCode = string(stop.Code), ""
	}
	// An answer that ended well is not why the run did, unless the run paused at it or found it wrong.
	if result.FinishReason == agent.FinishStop && stop.Subtype != agent.Paused && stop.Subtype != agent.ErrorOutput {
		result.FinishReason = ""
	}
	if stop.Subtype == agent.ErrorProvider && result.FinishReason == "" {
		result.ErrorCode = cmp.Or(stop.Code, agent.CodeUnavailable)
	}
}

func countEnding(m *metrics.Metrics, log *slog.Logger, tenant string, result agent.Message) {
	m.Runs.WithLabelValues(m.Tenant(tenant), string(result.Subtype)).Inc()
	m.RunDuration.Observe(float64(result.DurationMS) / 1000)
	log.Info("run finished", "subtype", result.Subtype, "duration_ms", result.DurationMS)
}

// rescuer looks after the runs that nobody executes.
type rescuer struct {
	store    *runstore.Store
	ledger   *billing.Ledger
	events   *eventlog.Log
	metrics  *metrics.Metrics
	log      *slog.Logger
	sessions *sessions.Keeper
}

// recover releases a run whose replica has gone, or ends it if it is not to be resumed. Its open model calls are estimated.
func (r rescuer) recover(ctx context.Context, run runstore.Ref) error {
	// A local run may have ended its attempt since it was listed; its open calls are then still its own to settle.
	if has, err := r.store.Has(ctx, run); err != nil || !has {
		return err
	}
	var job Job
	request, err := r.store.StoredRequest(ctx, run.ID)
	questions, questionsErr := r.store.AskedQuestions(ctx, []string{run.ID})
	if err := cmp.Or(err, questionsErr); err != nil {
		return err
	}
	waits := slices.ContainsFunc(questions, func(q runstore.AskedQuestionsRow) bool { return q.OpenEvent != nil })
	// A run that an earlier release started has no attempt, and no checkpoint to go on from.
	if run.Attempt == 0 || json.Unmarshal(request, &job) != nil || !job.outlivesReplica(waits) {
		if err := r.ledger.AbandonRun(ctx, run.ID); err != nil {
			return err
		}
		return r.end(ctx, run, runstore.ErrFenced, new(true))
	}
	if err = r.ledger.AbandonAttempt(ctx, run.ID, int(run.Attempt)); err == nil {
		err = r.store.Release(ctx, run, runstore.Release{Lost: true})
	}
	if errors.Is(err, runstore.ErrFenced) {
		return nil
	}
	return err
}

// end does nothing if the run has finished, or has gone to another replica than run names.
func (r rescuer) end(ctx context.Context, run runstore.Ref, stop *agent.Stop, interrupted *bool) error {
	earlier, err := readEarlier(ctx, r.events, r.ledger, run.ID)
	if err != nil {
		return err
	}
	result := agent.Message{DurationMS: max(time.Since(run.CreatedAt).Milliseconds(), 0), Text: earlier.text, Usage: &earlier.usage}
	fail(&result, stop)
	ending := runstore.Ending{Result: result, Interrupted: interrupted}
	if err := r.sessions.ListChanges(ctx, run, nil, &ending); err != nil {
		return err
	}
	if _, err := r.store.Rescue(ctx, run, ending); errors.Is(err, runstore.ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	countEnding(r.metrics, r.log.With("run_id", run.ID, "tenant", run.Tenant, "replica", run.Replica), run.Tenant, result)
	if r.events.Notify(run.ID); stop == errGivenUp {
		r.metrics.AbandonedRuns.Inc()
	}
	return nil
}
