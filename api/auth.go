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
		return handle(w, r)
	})
}

func (s *Server) tenant(handle tenantHandler) http.HandlerFunc {
	return public(func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.authenticate(r)
		if err != nil {
			return err
		}
		return handle(w, r, caller)
	})
}

func (s *Server) authenticate(r *http.Request) (tenants.Caller, error) {
	key, err := bearer(r)
	if err != nil {
		return tenants.Caller{}, err
	}
	if s.isAdminKey(key) {
		return tenants.Caller{}, fault.New(fault.Unauthorized, "invalid_key", "this route needs a tenant's API key; the admin key is for /v1/admin only")
	}
	ctx, cancel := context.WithTimeout(r.Context(), authTimeout)
	defer cancel()
	return s.Tenants.Authenticate(ctx, key)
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
