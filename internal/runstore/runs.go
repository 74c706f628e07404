package runstore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/tenants"
	"tollgate/webhooks"
)

// Claim gives a replica the oldest queued run of the tenant that has the fewest executing, if any is free.
// take gets it before the commit, and its error leaves the run in the queue.
func (s *Store) Claim(ctx context.Context, replica string, take func(run Ref, keyID string, request []byte) error) error {
	return s.inTx(ctx, "claim a queued run", func(q *Queries, _ pgx.Tx) error {
		next, err := q.claimNext(ctx, replica)
		if err != nil {
			return ifNoRows(err, nil)
		}
		return take(Ref{next.ID, next.SessionID, next.Tenant, next.User, replica, next.CreatedAt}, next.KeyID, next.Request)
	})
}

// SetModel records the model and agent that a claimed run has come to have.
func (s *Store) SetModel(ctx context.Context, run Ref, model, agentName string) error {
	changed, err := s.setModel(ctx, run.ID, model, agentName, run.Replica)
	return fault.Wrap(ifUnchanged(changed, err, ErrFenced), "store the run's model")
}

// Checkpoint is what a run has changed in its session.
type Checkpoint struct {
	// Conversation, if there is any, replaces the stored one from Offset on.
	Offset       int64
	Conversation []byte
	// Files is nil if they are as they were.
	Files *Files
}

// Checkpoint stores a run's progress.
func (s *Store) Checkpoint(ctx context.Context, run Ref, c Checkpoint) error {
	return s.fenced(ctx, run, "store a checkpoint", func(q *Queries, _ pgx.Tx) error { return q.checkpoint(ctx, run.SessionID, c) })
}

func (q *Queries) checkpoint(ctx context.Context, sessionID string, c Checkpoint) (err error) {
	if len(c.Conversation) > 0 {
		err = q.appendConversation(ctx, sessionID, c.Offset, c.Conversation)
	}
	if err == nil && c.Files != nil {
		err = q.setFiles(ctx, sessionID, c.Files.Key, c.Files.AgentFiles)
	}
	return err
}

// Write commits another package's change behind the fence.
func (s *Store) Write(ctx context.Context, run Ref, change func(pgx.Tx) error) error {
	return s.fenced(ctx, run, "write for the run", func(_ *Queries, tx pgx.Tx) error { return change(tx) })
}

// Ending is what a run's last transaction stores.
type Ending struct {
	Result agent.Message
	Checkpoint
	// Interrupted, unless it is nil, sets whether the session's next run must tell the model that work was lost.
	Interrupted *bool
}

// Finish stores the result and the last checkpoint and frees the session, all together. It returns the result's event.
func (s *Store) Finish(ctx context.Context, run Ref, end Ending) (eventlog.Event, error) {
	return s.finish(ctx, run, end, 1)
}

// Rescue is Finish for a run that nobody executes. It skips a version of the session,
// because a replica that has lost the run may have marked its warm copy with the next one.
func (s *Store) Rescue(ctx context.Context, run Ref, end Ending) (eventlog.Event, error) {
	return s.finish(ctx, run, end, 2)
}

func (s *Store) finish(ctx context.Context, run Ref, end Ending, versions int64) (event eventlog.Event, err error) {
	result := end.Result
	result.Type, result.RunID, result.SessionID = agent.TypeResult, run.ID, run.SessionID
	err = s.inTx(ctx, "store the result", func(q *Queries, tx pgx.Tx) error {
		outcome, err := json.Marshal(result.Outcome)
		if err != nil {
			return err
		}
		changed, err := q.finishRun(ctx, finishRunParams{run.ID, &result.Subtype, []byte(result.Text), []byte(result.Error), &result.DurationMS, outcome, run.Replica})
		if err := ifUnchanged(changed, err, ErrFenced); err != nil {
			return err
		} else if err := q.checkpoint(ctx, run.SessionID, end.Checkpoint); err != nil {
			return err
		} else if err := q.releaseSession(ctx, run.SessionID, versions, end.Interrupted); err != nil {
			return err
		} else if event, err = eventlog.Insert(ctx, tx, result); err != nil {
			return err
		}
		// No text: content stays where retention and erasure reach it.
		return s.publish(ctx, tx, run.Tenant, webhooks.RunFinished, struct {
			notice
			Subtype    agent.Subtype `json:"subtype"`
			DurationMS int64         `json:"duration_ms"`
			*agent.Usage
		}{notice{run.ID, run.SessionID, run.User}, result.Subtype, result.DurationMS, result.Usage})
	})
	return event, err
}

// Authorize returns a run's access level, if the run is the caller's.
func (s *Store) Authorize(ctx context.Context, caller tenants.Caller, runID string) (agent.Access, error) {
	access, err := s.runAccess(ctx, caller.Tenant.ID, runID, caller.User)
	return access, ifNoRows(fault.Wrap(err, "find the run"), fault.Missing("run", runID))
}
