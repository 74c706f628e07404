package openai

import (
	"context"
	"encoding/json"
	"strings"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/runs"
	"tollgate/tenants"
)

// record is what a stored response keeps with its run.
type record struct {
	Settings  responseSettings `json:"settings"`
	CreatedAt int64            `json:"created_at"`
	// Checked is an answer that the gateway may have the model correct, so that its text is known only at the end.
	Checked bool `json:"checked,omitempty"`
	// Messages are the whole conversation before the answer, without the instructions. So the next response reads only this one.
	Messages []turn `json:"messages"`
}

// archive reads the stored responses that one caller may see.
type archive struct {
	runs   *runs.Service
	caller tenants.Caller
}

// find returns a response that has taken none of its run's events yet.
func (a archive) find(ctx context.Context, id string) (*response, runs.Run, error) {
	missing := fault.Missing("response", id)
	if !ids.Valid("resp", id) {
		return nil, runs.Run{}, missing
	}
	var job runs.Job
	run, err := a.runs.Get(ctx, a.caller, "run"+strings.TrimPrefix(id, "resp"))
	if err == nil {
		job, err = a.runs.Submitted(ctx, a.caller, run.ID)
	}
	if fault.Is(err, fault.NotFound) || err == nil && job.Kept == nil {
		return nil, run, missing
	} else if err != nil {
		return nil, run, err
	}
	var kept record
	if err := json.Unmarshal(job.Kept, &kept); err != nil {
		return nil, run, fault.Wrap(err, "read the stored response")
	}
	if a.caller.IsEndUser() {
		// A backend may have written them for this user, and not to be read.
		kept.Settings.Instructions = nil
	}
	answer := newResponse(run.ID, run.Model, kept)
	answer.user = run.User
	return answer, run, nil
}

// current returns a response as it stands. It has no output until its run has ended.
func (a archive) current(ctx context.Context, id string) (*response, error) {
	answer, run, err := a.find(ctx, id)
	if err != nil {
		return nil, err
	} else if run.Subtype != nil {
		return answer, a.replay(ctx, answer)
	} else if run.Attempts > 0 {
		answer.status = statusInProgress
	}
	return answer, nil
}

// outputOf returns nothing for a run that has not ended.
func (a archive) outputOf(ctx context.Context, from origin) (output []*item, user string, err error) {
	if !ids.Valid("run", from.runID) {
		return nil, "", nil
	}
	run, err := a.runs.Get(ctx, a.caller, from.runID)
	if err != nil || run.Subtype == nil {
		return nil, "", err
	}
	answer := newResponse(from.runID, "", record{Checked: from.checked})
	err = a.replay(ctx, answer)
	return answer.output, run.User, err
}

func (a archive) replay(ctx context.Context, answer *response) error {
	reader, err := a.runs.Follow(ctx, a.caller, answer.runID, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	return readToEnd(ctx, reader, answer.take)
}
