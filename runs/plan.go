package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/tenants"
)

// plan finds a new run's session and resolves the run.
func (s *Service) plan(ctx context.Context, submission Submission) (*execution, error) {
	sess, err := s.findSession(ctx, submission.Caller, submission.Request)
	if err != nil {
		return nil, err
	}
	if sess.activeRun != nil {
		return nil, sessionBusy().With("run_id", *sess.activeRun)
	}
	if submission.Program == nil {
		sess.settings = submission.over(sess.settings)
	}
	e := &execution{
		Service: s, Submission: submission, id: ids.New("run"), accepted: time.Now(),
		tenant: submission.Caller.Tenant, session: sess, user: cmp.Or(submission.User, sess.user),
	}
	return e, e.resolve(ctx)
}

// resolve works out what the request leaves out, and makes the checks that need no lock.
func (e *execution) resolve(ctx context.Context) (err error) {
	if e.images, err = DecodeImages(e.Attachments); err != nil {
		return err
	}
	if err := e.chooseAgents(ctx); err != nil {
		return err
	}
	e.model, err = e.modelFor(e.tenant, cmp.Or(valueOr(firstSet(e.Request.Model, e.session.settings.Model), ""), e.agents.Model, e.inheritedModel()))
	var noRoute error
	// With no provider at all, that is the first thing to say.
	if e.route, noRoute = e.routeFor(ctx, e.tenant, e.user, e.model); errors.Is(noRoute, errNoProvider) {
		return noRoute
	} else if err = cmp.Or(err, noRoute); err != nil {
		return err
	}
	if err := (tenants.Caller{Tenant: e.tenant}).CheckAccess(e.session.access); err != nil {
		return err
	}
	if err := e.Runner.Supports(e.session.access); err != nil {
		return fault.New(fault.Unprocessable, "sandbox_unavailable", "%v", err)
	}
	return e.Ledger.CheckBudgets(ctx, e.tenant.ID, e.user)
}
