package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"

	"github.com/jackc/pgx/v5"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/sandbox"
	"tollgate/tenants"
)

// Program is a run that code drives, in place of one prompt.
type Program struct {
	Name        string `json:"name"`
	ResumedFrom string `json:"resumed_from,omitempty"`
	// AgentAccess is the level of the program's agents. Its own session has full access.
	AgentAccess agent.Access `json:"agent_access"`
	// Spec is the Executor's own.
	Spec json.RawMessage `json:"spec"`
}

// Executor runs Programs.
type Executor interface {
	// Execute returns once nothing that it started is left, and soon after ctx ends. The error is an *agent.Stop or a failure of the host.
	Execute(ctx context.Context, stage *Stage) (agent.Outcome, error)
}

// Stage is what a run offers its Program: a workspace, the event log, metered agents and the fence.
type Stage struct {
	Program
	RunID  string
	Tenant tenants.Tenant
	// Workspace is the host folder of the session's files.
	Workspace string

	run    *execution
	saving sync.Mutex
	saved  savedWorkspace

	mu    sync.Mutex
	usage agent.Usage
}

// perform is converse for a Program.
func (e *execution) perform() ending {
	e.endProbe() // Each of its agents passes the breaker itself.
	stage := &Stage{Program: *e.Program, RunID: e.id, Tenant: e.tenant, run: e, saved: e.session.workspace}
	var outcome agent.Outcome
	err := stage.restore(e.ctx)
	defer func() { _ = sandbox.Remove(stage.Workspace) }()
	restored := err == nil
	if restored {
		outcome, err = e.Executor.Execute(e.ctx, stage)
	}
	if err != nil {
		err = cmp.Or(context.Cause(e.ctx), err)
	}
	if restored {
		ctx, cancel := context.WithTimeout(e.Service.ctx, saveWithin)
		defer cancel()
		err = cmp.Or(err, stage.SaveWorkspace(ctx))
	}
	// The model in the session's own conversation has still not been told of lost work.
	end := ending{result: agent.Message{Type: agent.TypeResult, Subtype: agent.Success, Usage: new(stage.Usage())}, workspace: stage.saved, interrupted: e.session.interrupted}
	// Its replaced versions are deleted already.
	e.session.workspace = stage.saved
	if end.result.Outcome = outcome; err != nil {
		end.fail(e.explain(err, nil))
		end.result.Output = nil
	}
	return end
}

func (s *Stage) restore(ctx context.Context) (err error) {
	if s.Workspace, err = os.MkdirTemp(s.run.ScratchDir, "workflow-"); err != nil {
		return err
	}
	if err := s.run.Workspaces.Restore(ctx, s.saved.key, s.Workspace); err != nil {
		return err
	}
	return sandbox.HandOverAll(s.Workspace)
}

// Emit adds a message to the run's events.
func (s *Stage) Emit(message agent.Message) {
	if message.Type == agent.TypeUsage {
		s.mu.Lock()
		s.usage = s.usage.Plus(*message.Usage)
		s.mu.Unlock()
	}
	s.run.emit(message)
}

// Usage returns what this run's agents have been charged so far.
func (s *Stage) Usage() agent.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// Write runs change in a transaction that commits only while the run is still this replica's. If it fails, the run is stopped.
func (s *Stage) Write(ctx context.Context, change func(pgx.Tx) error) error {
	return s.run.writeFenced(ctx, "the workflow's progress", change)
}

// SaveWorkspace stores the files as they are now, if they have changed.
func (s *Stage) SaveWorkspace(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	// Saved, a workspace past the limit would end every later run of the session.
	err := sandbox.CheckMount(sandbox.Mount{Host: s.Workspace, Inside: "/workspace"}, s.run.SandboxLimits)
	if passed, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return &fault.Error{Message: passed.Error()}
	}
	var saved savedWorkspace
	// A file may shrink under a save, since other branches of the program go on.
	for range 3 {
		saved, err = s.run.saveWorkspace(ctx, s.run.session.id, s.Workspace, s.saved)
		if _, refused := errors.AsType[*fault.Error](err); err == nil || refused {
			break
		}
	}
	if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
		s.run.log.Error("could not save a workflow's workspace", "error", err)
		return &fault.Error{Message: "the workspace could not be saved; the gateway's log has the cause under this run's id"}
	} else if err != nil || saved.key == s.saved.key {
		return err
	}
	if err := s.Write(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE sessions SET workspace_key = $2, agent_files = $3 WHERE id = $1`, s.run.session.id, saved.key, saved.agentFiles)
		return err
	}); err != nil {
		if errors.Is(err, errLeaseLost) {
			s.run.deleteReplaced(ctx, saved.key, s.saved.key)
		}
		return err
	}
	s.run.deleteReplaced(ctx, s.saved.key, saved.key)
	s.saved = saved
	return nil
}

// Submitted returns a run of the caller's as it was submitted, so that it can be resumed.
func (s *Service) Submitted(ctx context.Context, caller tenants.Caller, runID string) (job Job, err error) {
	if _, err := s.authorize(ctx, caller, runID); err != nil {
		return Job{}, err
	}
	var encoded []byte
	if err = s.DB.QueryRow(ctx, `SELECT request FROM runs WHERE id = $1`, runID).Scan(&encoded); err == nil {
		err = json.Unmarshal(encoded, &job)
	}
	return job, err
}

// checkResumable refuses a second resume of one run. The session's claim keeps two from racing.
func checkResumable(ctx context.Context, tx pgx.Tx, runID string) error {
	var later string
	err := tx.QueryRow(ctx, `SELECT id FROM runs WHERE resumed_from = $1`, runID).Scan(&later)
	if err == nil {
		return fault.New(fault.Conflict, "already_resumed", "run %s was resumed as %s, and only the latest attempt can be resumed", runID, later).With("run_id", later)
	} else if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}
