package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/retry"
	"tollgate/runner"
	"tollgate/webhooks"
)

const saveWithin = 5 * time.Minute

// ending is what a run's last transaction stores.
type ending struct {
	result     agent.Message
	checkpoint runner.Checkpoint
	workspace  savedWorkspace
	// interrupted makes the next run tell the model that work was lost.
	interrupted bool
	// rescued is an ending written for a replica that could not write its own.
	rescued bool
}

// runNotice names a run in a webhook's event.
type runNotice struct {
	RunID     string `json:"run_id"`
	SessionID string `json:"session_id"`
	User      string `json:"user,omitempty"`
}

func (end *ending) fail(stop *agent.Stop) {
	result := &end.result
	result.Subtype, result.IsError, result.Error, result.ErrorCode = stop.Subtype, stop.Subtype.IsError(), stop.Reason, stop.Code
	// An answer that ended well is not why the run did, unless the run paused at it or found it wrong.
	if result.FinishReason == agent.FinishStop && stop.Subtype != agent.Paused && stop.Subtype != agent.ErrorOutput {
		result.FinishReason = ""
	}
	if stop.Subtype == agent.ErrorProvider && result.FinishReason == "" {
		result.ErrorCode = cmp.Or(stop.Code, agent.CodeUnavailable)
	}
}

// putAway saves the session's conversation and files, and keeps it warm if both are as stored.
func (e *execution) putAway(lent runner.Session, end *ending) {
	ctx, cancel := context.WithTimeout(e.Service.ctx, saveWithin)
	defer cancel()
	// Workspace storage has no fence of its own.
	if e.session.access.Includes(agent.AccessWrite) && e.wasRescued(ctx) {
		lent.Discard()
		return
	}
	var err error
	end.checkpoint, err = lent.Checkpoint(ctx)
	if err == nil && e.session.access.Includes(agent.AccessWrite) {
		end.workspace, err = e.saveWorkspace(ctx, e.session.id, lent.Workspace(), e.session.workspace)
	}
	if err == nil {
		// Before the commit, so that a follow-up sent the moment the result arrives finds it.
		lent.Release(e.session.version + 1)
		return
	}
	lent.Discard()
	e.log.Error("could not save the session", "error", err)
	end.interrupted = true
	if end.result.Subtype == agent.Success {
		reason := "the session could not be saved; the gateway's log has the cause under this run's id"
		if known, ok := errors.AsType[*fault.Error](err); ok {
			reason = known.Message + "; its changes in this run were not kept"
		}
		end.fail(&agent.Stop{Subtype: agent.ErrorRuntime, Reason: reason})
	}
}

func (e *execution) finish(end ending) {
	ctx := e.Service.ctx
	var event eventlog.Event
	seq, err := e.events.Seal(ctx)
	if err == nil {
		end.result.RunID, end.result.Seq, end.result.DurationMS = e.id, seq, time.Since(e.accepted).Milliseconds()
		err = retry.Until(ctx, e.log, "store the result", func(ctx context.Context) (err error) {
			if event, err = e.commitEnding(ctx, e.Replica, end); errors.Is(err, errLeaseLost) {
				return nil
			}
			return err
		})
	}
	if !event.Last {
		e.log.Warn("this replica did not store the run's result", "error", err)
		return
	}
	e.countEnding(e.log, e.tenant.ID, end.result)
	e.events.Publish(event)
	e.deleteReplaced(ctx, e.session.workspace.key, end.workspace.key)
}

// commitEnding stores the result, the final state and the session's release together, if owner still has the run.
func (s *Service) commitEnding(ctx context.Context, owner string, end ending) (eventlog.Event, error) {
	// A rescue skips a version: the old owner may have marked its warm copy with the next one.
	versions := 1
	if end.rescued {
		versions = 2
	}
	result := end.result
	outcome, err := json.Marshal(result.Outcome)
	if err != nil {
		return eventlog.Event{}, err
	}
	var event eventlog.Event
	err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) (err error) {
		if result.SessionID, err = lockRun(ctx, tx, result.RunID, owner, "UPDATE"); err != nil {
			return err
		}
		if err := storeCheckpoint(ctx, tx, result.SessionID, end.checkpoint); err != nil {
			return err
		}
		var tenant, user string
		batch := &pgx.Batch{}
		batch.Queue(`
			UPDATE runs SET status = 'finished', subtype = $2, text = $3, error = $4, duration_ms = $5, outcome = $6, finished_at = now() WHERE id = $1
			RETURNING tenant_id, end_user`, result.RunID, result.Subtype, []byte(result.Text), []byte(result.Error), result.DurationMS, outcome).
			QueryRow(func(row pgx.Row) error { return row.Scan(&tenant, &user) })
		batch.Queue(`
			UPDATE sessions SET active_run_id = NULL, version = version + $2, interrupted = $3 OR ($4 AND interrupted), updated_at = now(),
				workspace_key = CASE WHEN $4 THEN workspace_key ELSE $5 END, agent_files = CASE WHEN $4 THEN agent_files ELSE $6 END
			WHERE id = $1`, result.SessionID, versions, end.interrupted, end.rescued, end.workspace.key, end.workspace.agentFiles)
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		if event, err = eventlog.Insert(ctx, tx, result); err != nil {
			return err
		}
		// No text: content stays where retention and erasure reach it.
		return s.Webhooks.Publish(ctx, tx, tenant, webhooks.RunFinished, struct {
			runNotice
			Subtype    agent.Subtype `json:"subtype"`
			DurationMS int64         `json:"duration_ms"`
			*agent.Usage
		}{runNotice{result.RunID, result.SessionID, user}, result.Subtype, result.DurationMS, result.Usage})
	})
	if err != nil {
		return eventlog.Event{}, err
	}
	return event, nil
}

func (s *Service) countEnding(log *slog.Logger, tenant string, result agent.Message) {
	s.Metrics.Runs.WithLabelValues(s.Metrics.Tenant(tenant), string(result.Subtype)).Inc()
	s.Metrics.RunDuration.Observe(float64(result.DurationMS) / 1000)
	log.Info("run finished", "subtype", result.Subtype, "duration_ms", result.DurationMS)
}
