package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/relay"
	"tollgate/tenants"
)

// modelFor returns the model of a run that asked for requested, which may be empty.
func (s *Service) modelFor(tenant tenants.Tenant, requested string) (string, error) {
	model := cmp.Or(requested, tenant.DefaultModel)
	if model == "" {
		if model = s.Model; !tenant.Allows(model) {
			model = tenant.AllowedModels[0]
		}
	}
	if model == "" {
		return "", fault.Field("model", "is required, because neither the tenant nor the gateway has a default model")
	}
	if !tenant.Allows(model) {
		return "", fault.New(fault.Forbidden, "model_not_allowed", "model %q is not allowed for this tenant; it may use %q", model, tenant.AllowedModels)
	}
	return model, nil
}

// usesRoutes is false for a tenant with a provider of its own: a new route must not send its prompts elsewhere.
func (s *Service) usesRoutes(tenant tenants.Tenant) bool {
	return s.Routes != nil && tenant.Provider == nil
}

// routeFor returns where a model's calls go: the operator's route of that name, or else the tenant's provider.
func (s *Service) routeFor(ctx context.Context, tenant tenants.Tenant, user, model string) (relay.Route, error) {
	if s.usesRoutes(tenant) {
		if route, err := s.Routes.Resolve(ctx, model); err != nil || len(route.Targets) > 0 {
			return route, err
		}
	}
	c, err := s.credentialFor(ctx, tenant, user)
	if errors.Is(err, errNoProvider) && len(s.routeNames(ctx, tenant)) > 0 {
		return relay.Route{}, fault.Field("model", "is %q, which is no route, and there is no default provider; GET /v1/models lists the routes", model)
	}
	owner := c.owner
	if owner != defaultProvider {
		owner = s.Metrics.Tenant(owner)
	}
	return relay.Route{Targets: []relay.Target{{Provider: c.Provider, Model: model, Owner: owner}}}, err
}

// routeOf is the relay's way to the route of each model that the run calls, since a subagent may have its own.
func (e *execution) routeOf(ctx context.Context, model string) (relay.Route, error) {
	if model == e.model {
		return e.route, nil
	}
	route, err := e.routeFor(ctx, e.tenant, e.user, model)
	if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
		e.log.Warn("could not find a model's route", "error", err)
		return route, errors.New("the gateway's database is unavailable, so the model's route is not known")
	}
	return route, err
}

// runtimeModel is the name under which the runtime knows the run's model. For a route that is the route's own name, so
// that it sends nothing which only one target takes. But it can use a GitHub-hosted model only by GitHub's name for it.
func (e *execution) runtimeModel() string {
	if first := e.route.Targets[0]; first.Provider.Wire == agent.WireGitHub {
		return first.Model
	}
	return e.model
}

func (s *Service) routeNames(ctx context.Context, tenant tenants.Tenant) (names []string) {
	if !s.usesRoutes(tenant) {
		return nil
	}
	all, err := s.Routes.Routes(ctx)
	if err != nil {
		s.Logger.Warn("could not list the routes", "error", err)
	}
	for _, route := range all {
		names = append(names, route.Name)
	}
	return names
}

// Models returns the routes and the provider's models that the caller may use, or the configured ones if the provider lists none.
func (s *Service) Models(ctx context.Context, caller tenants.Caller, user string) ([]string, error) {
	routed, listed, err := s.knownModels(ctx, caller.Tenant, user)
	if err != nil {
		return nil, err
	}
	var models []string
	if byDefault, err := s.modelFor(caller.Tenant, ""); err == nil {
		models = append(models, byDefault)
	}
	for _, model := range slices.Concat(routed, listed) {
		if caller.Tenant.Allows(model) && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models, nil
}

// knownModels returns the routes, and the provider's list or else the tenant's allowed models.
func (s *Service) knownModels(ctx context.Context, tenant tenants.Tenant, user string) (routed, listed []string, err error) {
	routed = s.routeNames(ctx, tenant)
	c, err := s.credentialFor(ctx, tenant, user)
	if _, refused := errors.AsType[*fault.Error](err); refused && len(routed) > 0 {
		return routed, routed, nil
	} else if err != nil {
		return nil, nil, err
	}
	if listed, err = s.Relay.Models(ctx, c.Provider); err != nil {
		s.Logger.Warn("the provider gave no list of models", "tenant", tenant.ID, "error", err)
	}
	if len(listed) == 0 {
		listed = tenant.AllowedModels
	}
	return routed, listed, nil
}

// listedModels returns what a custom agent's model is looked up in. Empty means that nobody knows.
func (s *Service) listedModels(ctx context.Context, tenant tenants.Tenant, user string) []string {
	routed, listed, _ := s.knownModels(ctx, tenant, user)
	if len(listed) == 0 {
		return nil
	}
	return slices.Concat(routed, listed)
}
