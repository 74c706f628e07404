package runs

import (
	"cmp"
	"context"
	"time"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

// plan resolves what the request leaves out, and makes the checks that need no lock.
func (s *Service) plan(ctx context.Context, submission Submission) (*execution, error) {
	request, tenant := submission.Request, submission.Caller.Tenant
	sess, err := s.findSession(ctx, submission.Caller, request)
	if err != nil {
		return nil, err
	}
	if sess.activeRun != nil {
		return nil, sessionBusy().With("run_id", *sess.activeRun)
	}
	sess.settings = request.over(sess.settings)
	e := &execution{Service: s, Submission: submission, id: ids.New("run"), accepted: time.Now(), session: sess, user: cmp.Or(request.User, sess.user)}
	if e.images, err = DecodeImages(request.Attachments); err != nil {
		return nil, err
	}
	if e.credential, err = s.credentialFor(ctx, tenant, e.user); err != nil {
		return nil, err
	}
	if err := e.chooseAgents(ctx); err != nil {
		return nil, err
	}
	if e.model, err = s.modelFor(tenant, cmp.Or(valueOr(sess.settings.Model, ""), e.agents.Model)); err != nil {
		return nil, err
	}
	if err := submission.Caller.CheckAccess(e.session.access); err != nil {
		return nil, err
	}
	if err := s.Runner.Supports(e.session.access); err != nil {
		return nil, fault.New(fault.Unprocessable, "sandbox_unavailable", "%v", err)
	}
	if err := s.Ledger.CheckBudgets(ctx, tenant.ID, e.user); err != nil {
		return nil, err
	}
	e.log = s.Logger.With("run_id", e.id, "session_id", sess.id, "tenant", tenant.ID, "request_id", submission.RequestID)
	e.ctx, e.stop = context.WithCancelCause(s.ctx)
	return e, nil
}
