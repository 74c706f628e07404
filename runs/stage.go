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
	"tollgate/internal/attempt"
	"tollgate/internal/fault"
	"tollgate/internal/runstore"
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

	service *Service
	sink    *durableSink
	// saving guards sink.files.
	saving sync.Mutex

	mu    sync.Mutex
	usage agent.Usage
}

// runProgram has the Executor run a Program on the session's files.
func (s *Service) runProgram(sink *durableSink, program Program) runstore.Ending {
	run := sink.run
	run.endProbe() // Each of its agents passes the breaker itself.
	stage := &Stage{Program: program, RunID: run.ID, Tenant: sink.plan.Tenant, service: s, sink: sink}
	outcome, err := stage.execute(run.ctx)
	result := agent.Message{Subtype: agent.Success, Outcome: outcome, Usage: new(stage.Usage())}
	if err != nil {
		fail(&result, attempt.StopFor(run.log, err))
	}
	return runstore.Ending{Result: result}
}

func (s *Stage) execute(ctx context.Context) (outcome agent.Outcome, err error) {
	if s.Workspace, err = os.MkdirTemp(s.service.ScratchDir, "workflow-"); err != nil {
		return outcome, err
	}
	defer func() { _ = sandbox.Remove(s.Workspace) }()
	if err := cmp.Or(s.service.Workspaces.Restore(ctx, s.sink.files.Key, s.Workspace), sandbox.HandOverAll(s.Workspace)); err != nil {
		return outcome, cmp.Or(context.Cause(ctx), fault.Wrap(err, "restore the workspace"))
	}
	if outcome, err = s.service.Executor.Execute(ctx, s); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	ctx, cancel := context.WithTimeout(s.sink.lifetime, saveWithin)
	defer cancel()
	return outcome, cmp.Or(err, s.SaveWorkspace(ctx))
}

// Emit adds a message to the run's events.
func (s *Stage) Emit(message agent.Message) {
	if message.Type == agent.TypeUsage {
		s.mu.Lock()
		s.usage = s.usage.Plus(*message.Usage)
		s.mu.Unlock()
	}
	if err := s.sink.Emit(s.sink.run.ctx, message); err != nil {
		s.sink.run.stop(err)
	}
}

// Usage returns what this run's agents have been charged so far.
func (s *Stage) Usage() agent.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// Write runs change in a transaction that commits only while the run is still this replica's. If it fails, the run is stopped.
func (s *Stage) Write(ctx context.Context, change func(pgx.Tx) error) error {
	return s.stopIfUnsaved(ctx, s.sink.store.Write(ctx, s.sink.run.Ref, change))
}

func (s *Stage) stopIfUnsaved(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		s.sink.run.stop(s.sink.unsaved("the workflow's progress", err))
	}
	return err
}

// SaveWorkspace stores the files as they are now, if they have changed.
func (s *Stage) SaveWorkspace(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	sink := s.sink
	// Saved, a workspace past the limit would end every later run of the session.
	err := sandbox.CheckMount(sandbox.Mount{Host: s.Workspace, Inside: "/workspace"}, s.service.SandboxLimits)
	if passed, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return &fault.Error{Message: passed.Error()}
	}
	var saved *runstore.Files
	// A file may shrink under a save, since other branches of the program go on.
	for triesLeft := 2; ; triesLeft-- {
		saved, err = sink.sessions.SaveFiles(ctx, sink.run.SessionID, s.Workspace, sink.files)
		if _, refused := errors.AsType[*fault.Error](err); refused || err == nil && saved == nil {
			return err
		} else if err == nil {
			break
		} else if triesLeft == 0 {
			sink.run.log.Error("could not save a workflow's workspace", "error", err)
			return &fault.Error{Message: "the workspace could not be saved; the gateway's log has the cause under this run's id"}
		}
	}
	if err = sink.store.Checkpoint(ctx, sink.run.Ref, runstore.Checkpoint{Files: saved}); errors.Is(err, runstore.ErrFenced) {
		sink.sessions.DeleteReplaced(ctx, *saved, sink.files)
	} else if err == nil {
		sink.sessions.DeleteReplaced(ctx, sink.files, *saved)
		sink.files = *saved
	}
	return s.stopIfUnsaved(ctx, err)
}
