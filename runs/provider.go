package runs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/relay"
	"tollgate/tenants"
)

// defaultProvider labels the operator's credential. No tenant id starts with an underscore.
const defaultProvider = "_default"

// credential is the provider that a run calls, and whose key it uses.
type credential struct {
	relay.Provider
	// owner is a tenant or defaultProvider. user is set only if the key is that end user's own.
	owner, user string
}

func (c credential) identity() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.owner, c.user, c.URL, c.Key, c.KeyFile})))
}

// credentialFor picks the tenant's provider or else the default one, with the end user's own GitHub token if there is one.
func (s *Service) credentialFor(ctx context.Context, tenant tenants.Tenant, user string) (credential, error) {
	c := credential{Provider: s.Provider, owner: defaultProvider}
	if tenant.Provider != nil {
		own, key, err := s.Tenants.ProviderCredential(ctx, tenant.ID)
		if err != nil {
			return credential{}, err
		}
		if own != nil {
			c = credential{Provider: s.providerOf(own.Endpoint, key), owner: tenant.ID}
		}
	}
	if c.Wire != agent.WireGitHub {
		if c.URL == "" {
			return credential{}, fault.New(fault.Unavailable, "provider_not_configured", "no model provider is configured; the operator sets GATEWAY_PROVIDER_URL or the tenant's provider")
		}
		return c, nil
	}
	stored, err := s.Tenants.Secret(ctx, tenants.SecretRef{Tenant: tenant.ID, Kind: tenants.GitHubToken, Name: user})
	if err != nil {
		return credential{}, err
	}
	if givenFor, token, found := strings.Cut(string(stored), "\n"); found && givenFor != c.URL {
		return credential{}, fault.New(fault.Forbidden, "github_token_required", "the provider's URL has changed since the GitHub token of user %q was stored; store it again", user)
	} else if found {
		c.Key, c.KeyFile, c.owner, c.user = token, "", tenant.ID, user
	}
	if c.Key == "" && c.KeyFile == "" {
		return credential{}, fault.New(fault.Forbidden, "github_token_required",
			"the provider has no shared GitHub token, and none is stored for user %q; store one with PUT /v1/users/{user}/github-token", user)
	}
	return c, nil
}

// PutUserToken stores an end user's GitHub token with the URL that it is given for, so that it is never sent to another.
func (s *Service) PutUserToken(ctx context.Context, tenant tenants.Tenant, user, token string) error {
	wire, address := s.Provider.Wire, s.Provider.URL
	if tenant.Provider != nil {
		wire, address = tenant.Provider.Type, tenant.Provider.URL
	}
	if wire != agent.WireGitHub {
		address = ""
	}
	return s.Tenants.PutSecret(ctx, tenants.SecretRef{Tenant: tenant.ID, Kind: tenants.GitHubToken, Name: user}, tenants.Secret(address+"\n"+token))
}

func (s *Service) providerOf(endpoint tenants.Endpoint, key tenants.Secret) relay.Provider {
	provider := relay.Provider{Wire: endpoint.Type, URL: endpoint.URL, Key: string(key), CapField: endpoint.CapField, ContextTokens: endpoint.ContextTokens}
	if endpoint.KeyFile != "" {
		provider.KeyFile = filepath.Join(s.TokenDir, endpoint.KeyFile)
	}
	return provider
}

// CheckProvider refuses a tenant's provider that no call could reach. Nil is the default provider.
func (s *Service) CheckProvider(spec *tenants.NewProvider) error {
	if spec == nil {
		return nil
	}
	if err := s.providerOf(spec.Endpoint, spec.Key).Validate(); err != nil {
		return fault.Field("provider", "is not usable: %v", err)
	}
	address, err := url.Parse(spec.URL)
	if err != nil {
		return fault.Field("provider.url", "must be like https://host/v1")
	}
	query := address.Query()
	query.Del("api-version")
	if address.User != nil || len(query) > 0 {
		return fault.Field("provider.url", "is stored unencrypted, so it may hold no password and no query but api-version; put the credential in key")
	}
	return nil
}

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

// Models returns the provider's models that the caller may use, or the configured ones if the provider lists none.
func (s *Service) Models(ctx context.Context, caller tenants.Caller, user string) ([]string, error) {
	c, err := s.credentialFor(ctx, caller.Tenant, user)
	if err != nil {
		return nil, err
	}
	listed := s.listedModels(ctx, caller.Tenant, c)
	var models []string
	byDefault, err := s.modelFor(caller.Tenant, "")
	if err == nil {
		models = append(models, byDefault)
	}
	for _, model := range listed {
		if model != byDefault && caller.Tenant.Allows(model) {
			models = append(models, model)
		}
	}
	return models, nil
}

// listedModels returns the provider's list, or else the tenant's allowed models. Empty means that nobody knows.
func (s *Service) listedModels(ctx context.Context, tenant tenants.Tenant, c credential) []string {
	listed, err := s.Relay.Models(ctx, c.Provider)
	if err != nil {
		s.Logger.Warn("the provider gave no list of models", "tenant", tenant.ID, "error", err)
	}
	if len(listed) == 0 {
		return tenant.AllowedModels
	}
	return listed
}
