package relay

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tollgate/agent"
)

const (
	defaultGitHubURL   = "https://api.github.com"
	userPath           = "/copilot_internal/user"
	customizationsPath = "/copilot_internal/team_customizations"
	modelsPath         = "/models"

	installationPrefix = "ghs_"
	// installationAPI is where the CLI itself sends an installation's calls.
	installationAPI = "https://api.githubcopilot.com"

	copilotAPILifetime = 10 * time.Minute
	accountTimeout     = 30 * time.Second
)

// copilotHeaders are what the runtime tells Copilot's API about itself and about a call.
var copilotHeaders = []string{
	"Copilot-Integration-Id", "Copilot-Harness-Id", "Copilot-Vision-Request", "Editor-Version", "Openai-Intent", "X-Github-Api-Version",
	"X-Interaction-Id", "X-Interaction-Type", "X-Agent-Task-Id", "X-Parent-Agent-Id", "X-Client-Session-Id",
	"X-Client-Machine-Id", "X-Github-Repository-Host", "X-Github-Repository-Nwo", "Anthropic-Version", "Anthropic-Beta",
}

// Account returns the transport for what the runtime asks of GitHub that is no model call, or nil for another provider.
// It forwards three routes, by GET alone, with the real token. It does no I/O until it is used.
func (r *Relay) Account(provider Provider) http.RoundTripper {
	if provider.Wire != agent.WireGitHub {
		return nil
	}
	return account{r, provider}
}

type account struct {
	relay    *Relay
	provider Provider
}

// Installation reports whether the token is a GitHub App installation's, which has no user.
func (a account) Installation() bool {
	u, err := a.provider.load()
	return err == nil && strings.HasPrefix(u.Key, installationPrefix)
}

func (a account) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	path := requestPath(req)
	if req.Method != http.MethodGet || (path != userPath && path != customizationsPath && path != modelsPath) {
		return refusal(http.StatusNotFound, "the gateway does not forward this route"), nil
	}
	body, err := a.get(req.Context(), path, req.Header)
	if err != nil {
		failed := asCallError(err)
		return refusal(failed.status, failed.Reason), nil
	}
	return jsonResponse(http.StatusOK, string(body)), nil
}

func (a account) get(ctx context.Context, path string, header http.Header) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	u, err := a.provider.load()
	if err == nil && path == modelsPath {
		u, err = a.relay.atCopilotAPI(ctx, u)
	}
	if err != nil {
		return nil, err
	}
	return a.relay.lookUp(ctx, u, u.base.JoinPath(path), header)
}

// connect returns where p's models are, with its current key.
func (r *Relay) connect(ctx context.Context, p Provider) (*upstream, error) {
	u, err := p.load()
	if err != nil || p.Wire != agent.WireGitHub {
		return u, err
	}
	return r.atCopilotAPI(ctx, u)
}

// atCopilotAPI returns github at the address that GitHub names for this token's plan.
func (r *Relay) atCopilotAPI(ctx context.Context, github *upstream) (*upstream, error) {
	base, err := r.copilotAPIs.get(ctx, github, func(ctx context.Context) (*url.URL, error) {
		if strings.HasPrefix(github.Key, installationPrefix) {
			if strings.TrimSuffix(github.base.String(), "/") == defaultGitHubURL {
				return url.Parse(installationAPI)
			}
			return github.base, nil
		}
		body, err := r.lookUp(ctx, github, github.base.JoinPath(userPath), nil)
		if err != nil {
			return nil, err
		}
		if base := parseCopilotAPI(body, github.base.Scheme); base != nil {
			return base, nil
		}
		reason := github.reason("named no usable Copilot API for this token (check that it has Copilot access)", "")
		return nil, &callError{Failure: &Failure{Reason: reason, Code: agent.CodeUnauthorized}, status: http.StatusForbidden}
	})
	if err != nil {
		return nil, err
	}
	copilot := *github
	copilot.base = base
	return &copilot, nil
}

// parseCopilotAPI returns endpoints.api, unless the token would travel there with less protection than it had.
func parseCopilotAPI(user []byte, scheme string) *url.URL {
	var parsed struct{ Endpoints struct{ API string } }
	_ = json.Unmarshal(user, &parsed)
	base, err := url.Parse(parsed.Endpoints.API)
	if err != nil || base.Host == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != scheme) {
		return nil
	}
	return base
}

func requestPath(req *http.Request) string { return "/" + strings.TrimPrefix(req.URL.Path, "/") }
