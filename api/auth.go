package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/tenants"
)

// authTimeout turns a database that does not answer into a quick 503.
const authTimeout = 5 * time.Second

// A handler returns an error only if it has written nothing.
type (
	handler       func(http.ResponseWriter, *http.Request) error
	tenantHandler func(http.ResponseWriter, *http.Request, tenants.Caller) error
)

func public(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			httpio.Fail(w, r, err)
		}
	}
}

func (s *Server) admin(handle handler) http.HandlerFunc {
	return public(func(w http.ResponseWriter, r *http.Request) error {
		key, err := bearer(r)
		if err != nil {
			return err
		}
		if !s.isAdminKey(key) {
			return fault.New(fault.Unauthorized, "invalid_key", "this route needs the admin key")
		}
		r, done := s.chargeBody(r, tenants.Caller{})
		defer done()
		return handle(w, r)
	})
}

// operator is an admin route that shares a tenant's handler, which gets a caller with no tenant.
func (s *Server) operator(handle tenantHandler) http.HandlerFunc {
	return s.admin(func(w http.ResponseWriter, r *http.Request) error { return handle(w, r, tenants.Caller{}) })
}

// audience is the credentials that a route takes. Each includes the one before.
type audience int

const (
	apiKeys audience = iota
	userTokens
	runTokens
)

// tenant is a route for API keys alone.
func (s *Server) tenant(handle tenantHandler) http.HandlerFunc {
	return s.guard(apiKeys, httpio.Fail, handle)
}

// user is a route that end users' tokens may call too. Its handler must keep to Caller.User.
func (s *Server) user(handle tenantHandler) http.HandlerFunc {
	return s.guard(userTokens, httpio.Fail, handle)
}

// runReader is a route that reads the run {id}, which that run's token may call too.
func (s *Server) runReader(handle tenantHandler) http.HandlerFunc {
	return s.guard(runTokens, httpio.Fail, handle)
}

func (s *Server) guard(takes audience, fail func(http.ResponseWriter, *http.Request, error), handle tenantHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.authenticate(r)
		switch {
		case err != nil:
		case caller.OnlyRun != "" && (takes < runTokens || caller.OnlyRun != r.PathValue("id")):
			err = fault.New(fault.Forbidden, "token_not_allowed", "this token can only read run %s", caller.OnlyRun)
		case caller.User != "" && takes < userTokens:
			err = fault.New(fault.Forbidden, "token_not_allowed", "this route needs an API key, not a browser token")
		default:
			r, done := s.chargeBody(r, caller)
			defer done()
			err = handle(w, r, caller)
		}
		if err != nil {
			fail(w, r, err)
		}
	}
}

var errCredentialInURL = fault.New(fault.Unauthorized, "credential_in_url", "only a token that reads one run may go in the URL; send any other in the Authorization header")

func (s *Server) authenticate(r *http.Request) (tenants.Caller, error) {
	key, err := bearer(r)
	// URLs end up in logs and histories, but EventSource can send no header.
	inURL := r.URL.Query().Get("token")
	if inURL != "" && !tenants.IsToken(inURL) {
		return tenants.Caller{}, errCredentialInURL
	} else if inURL != "" {
		key, err = inURL, nil
	}
	if err != nil {
		return tenants.Caller{}, err
	}
	if s.isAdminKey(key) {
		return tenants.Caller{}, fault.New(fault.Unauthorized, "invalid_key", "this route needs a tenant's API key; the admin key is for /v1/admin only")
	}
	ctx, cancel := context.WithTimeout(r.Context(), authTimeout)
	defer cancel()
	caller, err := s.Tenants.Authenticate(ctx, key)
	if err == nil && inURL != "" && caller.OnlyRun == "" {
		return tenants.Caller{}, errCredentialInURL
	}
	return caller, err
}

func bearer(r *http.Request) (string, error) {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if key = strings.TrimSpace(key); key == "" || !strings.EqualFold(scheme, "Bearer") {
		return "", fault.New(fault.Unauthorized, "missing_key", "send an API key in the header Authorization: Bearer <key>")
	}
	return key, nil
}

// isAdminKey compares hashes, so that the time taken reveals neither the key nor its length.
func (s *Server) isAdminKey(key string) bool {
	given, wanted := sha256.Sum256([]byte(key)), sha256.Sum256([]byte(s.AdminKey))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
