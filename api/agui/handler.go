// Package agui serves runs over the AG-UI protocol. A thread is a session.
//
// AG-UI ends a run to let the frontend run a tool or ask for an approval, and starts another with the answer.
// Here both are one run, which waits in between.
package agui

import (
	"cmp"
	"net/http"

	"tollgate/agent"
	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/runs"
	"tollgate/tenants"
)

// Handler serves POST /v1/ag-ui.
type Handler struct {
	Runs *runs.Service
}

// Run returns an error only if it has written nothing.
func (h Handler) Run(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var in input
	if err := httpio.DecodeLeniently(w, r, &in); err != nil {
		return err
	}
	state, stateWarning := stateOf(in, caller.Pins())
	job, err := in.job(r, state)
	if err != nil {
		return err
	}
	current := in.ProtocolVersion != ""
	thread := &thread{runs: h.Runs, caller: caller, in: in, interrupts: current || job.Approval != nil}
	if current && in.ProtocolVersion != protocolVersion {
		thread.warn("the client speaks AG-UI %.20q, and the gateway %s", in.ProtocolVersion, protocolVersion)
	}
	if stateWarning != "" {
		thread.warn("%s", stateWarning)
	}
	at, err := thread.continueOrStart(r.Context(), runs.Submission{Caller: caller, Job: job, RequestID: w.Header().Get(httpio.RequestIDHeader)})
	if err != nil {
		return err
	}
	out := &translator{
		threadID: in.ThreadID, runID: cmp.Or(in.RunID, at.runID), state: state,
		outcomes: current, interrupts: thread.interrupts && !job.OneOff, oneOff: job.OneOff,
		answer: func(callID string, answer agent.Answer) error {
			return thread.answer(r.Context(), at.runID, runs.Question{Kind: runs.ToolCall, ID: callID}, answer)
		},
	}
	defer func() {
		if !out.ended {
			h.Runs.CancelAbandoned(caller, at.runID)
		}
	}()
	reader, err := h.Runs.Follow(r.Context(), caller, at.runID, at.seq)
	if err != nil {
		return err
	} else if reader == nil {
		return fault.New(fault.Conflict, "run_finished", "the run has finished")
	}
	defer reader.Close()
	w.Header().Set("Location", "/v1/runs/"+at.runID)
	out.translate(r.Context(), httpio.NewStream(w), reader, thread.warnings)
	return nil
}
