package runs

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"tollgate/agent"
	"tollgate/eventlog"
	"tollgate/internal/fault"
	"tollgate/internal/runplan"
	"tollgate/internal/runstore"
	"tollgate/runner"
)

// startClaimed plans a run that has waited, since much may have changed meanwhile, and executes it.
func (s *Service) startClaimed(run *localRun, claimed runstore.Claimed) {
	ctx, cancel := context.WithTimeout(s.lifetime, admitTimeout)
	defer cancel()
	run.parkedFor = claimed.ParkedFor
	sink, err := s.prepare(ctx, run, claimed)
	if err == nil {
		s.execute(sink)
		return
	}
	defer s.local.remove(run)
	// If nothing is stored here, the sweep for orphans finds the run.
	if stop := stopForRefusal(err); stop != nil {
		_ = s.rescuer.end(ctx, run.Ref, stop, nil)
	} else {
		run.log.Error("could not start a claimed run", "error", err)
	}
}

func (s *Service) prepare(ctx context.Context, run *localRun, claimed runstore.Claimed) (_ *durableSink, err error) {
	var submission Submission
	resumes, keyID := run.Attempt > 1, claimed.KeyID
	if resumes {
		// A run under way outlives its key.
		keyID = ""
	}
	if err := json.Unmarshal(claimed.Request, &submission.Job); err != nil {
		return nil, fault.Wrap(err, "read the stored request")
	} else if submission.Caller, err = s.Tenants.Reauthenticate(ctx, run.Tenant, keyID); err != nil {
		return nil, err
	}
	submission.Caller.KeyID = claimed.KeyID
	session, err := s.store.Session(ctx, submission.Caller, run.SessionID)
	if err != nil {
		return nil, err
	}
	request, err := submission.planRequest(run.Ref, session)
	if err != nil {
		return nil, err
	}
	earlier := earlierAttempts{seq: runstore.QueuedSeq}
	if resumes {
		if earlier, err = s.readEarlier(ctx, run.Ref); err != nil {
			return nil, err
		} else if request.Resumed, err = earlier.resumed(session.Progress); err != nil {
			return nil, err
		}
		request.Settings.Model, request.KeepSettings = &claimed.Model, true
	}
	plan, err := s.planner.Resolve(ctx, request)
	if err != nil {
		return nil, err
	} else if resumes {
		err = s.store.WithdrawQuestions(ctx, run.Ref, request.Resumed.ContinuedCalls())
	} else if err = s.admitToProvider(run, plan); err == nil {
		err = s.store.SetModel(ctx, run.Ref, plan.Model, plan.Spec.Agent)
	}
	if err != nil {
		return nil, err
	}
	sink := s.newSink(run, plan, submission.Job, eventlog.Event{Seq: earlier.seq})
	if sink.earlier = earlier; resumes {
		s.Metrics.ResumedRuns.Inc()
		for _, message := range earlier.opening(request.Resumed) {
			_ = sink.events.Append(message) // The attempt's own first message meets the same error.
		}
	}
	return sink, nil
}

func (s *Service) admitToProvider(run *localRun, plan runplan.Plan) error {
	endProbe, err := s.Relay.Admit(plan.Model, plan.Route)
	if err == nil {
		run.probes(endProbe)
	}
	return err
}

// earlierAttempts is what a run's clients have been told so far, and what that cost.
type earlierAttempts struct {
	seq   int64
	usage agent.Usage
	// text is the main agent's last whole message, and unfinishedID one that it was in the middle of.
	text, unfinishedID string
	callIDs            []string
	// open are the tool calls with no result and the subagents with no end, by seq.
	open      map[int64]agent.Message
	approvals map[string]bool
}

func (s *Service) readEarlier(ctx context.Context, run runstore.Ref) (earlierAttempts, error) {
	e := earlierAttempts{open: map[int64]agent.Message{}, approvals: map[string]bool{}}
	// The last attempt's replica may have died before its last calls were settled.
	if err := s.Ledger.AbandonAttempt(ctx, run.ID, int(run.Attempt)-1); err != nil {
		return e, err
	}
	usage, err := s.Ledger.RunUsage(ctx, []string{run.ID})
	e.usage = usage[run.ID]
	return e, fault.Wrap(errors.Join(err, s.events.Each(ctx, run.ID, func(event eventlog.Event) error {
		var message agent.Message
		err := json.Unmarshal(event.Data, &message)
		e.add(message)
		return err
	})), "read the run's earlier attempts")
}

func (e *earlierAttempts) add(m agent.Message) {
	closes := func(kind agent.Type) {
		maps.DeleteFunc(e.open, func(_ int64, open agent.Message) bool { return open.Type == kind && open.ToolUseID == m.ToolUseID })
	}
	switch e.seq = m.Seq; {
	case m.Type == agent.TypeToolUse, m.Type == agent.TypeSubagent && m.Phase == agent.PhaseStarted:
		e.open[m.Seq], e.callIDs = m, append(e.callIDs, m.ToolUseID)
	case m.Type == agent.TypeToolResult:
		closes(agent.TypeToolUse)
	case m.Type == agent.TypeSubagent:
		closes(agent.TypeSubagent)
	case m.Type == agent.TypeApprovalRequest:
		e.approvals[m.ApprovalID] = true
	case m.ParentToolUseID != "":
	case m.Type == agent.TypeAssistantDelta:
		e.unfinishedID = m.MessageID
	case m.Type == agent.TypeAssistant:
		e.text, e.unfinishedID = m.Text, ""
	}
}

func (e earlierAttempts) stillOpen(kind agent.Type) (found []agent.Message) {
	for _, seq := range slices.Sorted(maps.Keys(e.open)) {
		if e.open[seq].Type == kind {
			found = append(found, e.open[seq])
		}
	}
	return found
}

func (e earlierAttempts) resumed(progress []byte) (r *runplan.Resumed, err error) {
	r = &runplan.Resumed{Text: e.text, OpenCalls: e.stillOpen(agent.TypeToolUse), CallIDs: e.callIDs}
	if progress != nil {
		err = json.Unmarshal(progress, &r.Progress)
	}
	return r, fault.Wrap(err, "read the run's progress")
}

// opening returns the messages that begin a later attempt. They end whatever the runner will not.
func (e earlierAttempts) opening(resumed *runplan.Resumed) []agent.Message {
	messages := []agent.Message{{Type: agent.TypeStatus, Phase: agent.PhaseResumed, MessageID: e.unfinishedID}}
	for _, call := range resumed.OpenCalls {
		if resumed.Progress == nil {
			messages = append(messages, agent.Message{
				Type: agent.TypeToolResult, ToolUseID: call.ToolUseID, Tool: call.Tool, ParentToolUseID: call.ParentToolUseID, IsError: true, Text: runner.CutOff})
		}
	}
	for _, subagent := range e.stillOpen(agent.TypeSubagent) {
		subagent.Phase, subagent.Error = agent.PhaseFailed, "the subagent was cut off when the gateway was interrupted"
		messages = append(messages, subagent)
	}
	return messages
}

// stopForRefusal returns how work ends that would now be refused as a request, or nil if err is no refusal.
func stopForRefusal(err error) *agent.Stop {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return nil
	}
	stop := &agent.Stop{Subtype: agent.ErrorRuntime, Reason: refusal.Message}
	switch {
	case refusal.Kind == fault.OverBudget:
		stop.Subtype = agent.ErrorBudget
	case refusal.Kind == fault.Unavailable:
		stop.Subtype = agent.ErrorProvider
	case refusal.Kind == fault.Unauthorized, refusal.Code == "tenant_suspended":
		stop.Subtype = agent.Cancelled
	}
	return stop
}
