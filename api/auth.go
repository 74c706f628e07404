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

// tenantHeader chooses among the tenants of a person who has roles in several.
const tenantHeader = "X-Tollgate-Tenant"

// guard lets through only those who have the route's permission.
func (s *Server) guard(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var caller tenants.Caller
		var err error
		if rt.needs != public {
			if caller, err = s.authenticate(r, rt.needs); err == nil {
				caller, err = rt.needs.grant(caller, r)
			}
		}
		if err == nil {
			origin := tenants.Origin{Principal: caller.Principal, RequestID: w.Header().Get(httpio.RequestIDHeader), RemoteAddr: r.RemoteAddr}
			r, done := s.chargeBody(r.WithContext(tenants.WithOrigin(r.Context(), origin)), caller)
			defer done()
			err = rt.handle(w, r, caller)
		}
		if err != nil {
			rt.fail(w, r, err)
		}
	}
}

var errCredentialInURL = fault.New(fault.Unauthorized, "credential_in_url", "only a token that reads one run may go in the URL; send any other in the Authorization header")

func (s *Server) authenticate(r *http.Request, needs *permission) (tenants.Caller, error) {
	// A client that leaves does not cancel the lookup, since that would cost the pool a connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), authTimeout)
	defer cancel()
	// URLs end up in logs and histories, but EventSource can send no header.
	if inURL := r.URL.Query().Get("token"); inURL != "" {
		if !tenants.IsToken(inURL) || !tenants.IsOwnToken(inURL) {
			return tenants.Caller{}, errCredentialInURL
		}
		caller, err := s.Tenants.Authenticate(ctx, inURL)
		if err == nil && caller.OnlyRun == "" {
			err = errCredentialInURL
		}
		return caller, err
	}
	credential, err := bearer(r)
	switch {
	case err != nil:
		return tenants.Caller{}, err
	case s.isAdminKey(credential):
		return tenants.Caller{Principal: tenants.RootPrincipal()}, nil
	case !tenants.IsToken(credential) || tenants.IsOwnToken(credential):
		return s.Tenants.AuthenticateAny(ctx, credential)
	}
	person, err := s.SignIn.Verify(ctx, credential)
	if err != nil {
		return tenants.Caller{}, err
	}
	tenant := r.Header.Get(tenantHeader)
	if needs.operators != nil {
		tenant = r.PathValue("id")
	}
	return s.Tenants.CallerOf(ctx, person, tenant)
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
