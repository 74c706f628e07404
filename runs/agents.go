package runs

import (
	"context"
	"encoding/json"

	"tollgate/catalog"
	"tollgate/tenants"
)

func (w savedWorkspace) catalog() (set catalog.Set, err error) {
	if w.agentFiles != nil {
		err = json.Unmarshal(w.agentFiles, &set)
	}
	return set, err
}

// chooseAgents finds the run's custom agents, and with them its access level if none was given.
func (e *execution) chooseAgents(ctx context.Context) error {
	inWorkspace, err := e.session.workspace.catalog()
	if err != nil {
		return err
	}
	e.agents, err = e.Catalog.Plan(ctx, catalog.Query{
		Tenant: e.tenant, Agent: valueOr(e.session.settings.Agent, ""), Access: e.session.access, Workspace: inWorkspace,
		ListModels: func(ctx context.Context) []string { return e.listedModels(ctx, e.tenant, e.user) },
	})
	e.session.access = e.agents.Access
	return err
}

// workspaceCatalog returns the agents and skills in a session's workspace, or none if no session is named.
func (s *Service) workspaceCatalog(ctx context.Context, caller tenants.Caller, sessionID string) (catalog.Set, error) {
	sess, err := s.findSession(ctx, caller, Request{SessionID: sessionID})
	if err != nil {
		return catalog.Set{}, err
	}
	return sess.workspace.catalog()
}

// CatalogView returns the caller's agents and skills, with those in a session's workspace if one is named.
func (s *Service) CatalogView(ctx context.Context, caller tenants.Caller, sessionID string) (catalog.View, error) {
	inWorkspace, err := s.workspaceCatalog(ctx, caller, sessionID)
	if err != nil {
		return catalog.View{}, err
	}
	return s.Catalog.View(ctx, caller.Tenant.ID, inWorkspace)
}

// ReviewAgent returns an agent of CatalogView with the warnings that the caller's runs of it would meet.
func (s *Service) ReviewAgent(ctx context.Context, caller tenants.Caller, sessionID, name string) (catalog.Agent, error) {
	inWorkspace, err := s.workspaceCatalog(ctx, caller, sessionID)
	if err != nil {
		return catalog.Agent{}, err
	}
	return s.Catalog.Review(ctx, catalog.Query{Tenant: caller.Tenant, Agent: name, Workspace: inWorkspace, ListModels: func(ctx context.Context) []string {
		return s.listedModels(ctx, caller.Tenant, "")
	}})
}
