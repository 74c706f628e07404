package api

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/tenants"
)

func (s *Server) credentialRoutes(r chi.Router) {
	r.Post("/v1/admin/tenants/{id}/keys", s.admin(s.createKey))
	r.Get("/v1/admin/tenants/{id}/keys", s.admin(s.listKeys))
	r.Patch("/v1/admin/tenants/{id}/keys/{key_id}", s.admin(s.patchKey))
	r.Delete("/v1/admin/tenants/{id}/keys/{key_id}", s.admin(s.revokeKey))
	r.Post("/v1/admin/secret-key/rotate", s.admin(s.rotateSecretKey))
	r.Put("/v1/users/{user}/github-token", s.tenant(s.putUserToken))
	r.Delete("/v1/users/{user}/github-token", s.tenant(s.deleteUserToken))
}

func (s *Server) createKey(w http.ResponseWriter, r *http.Request) error {
	var spec tenants.KeyChange
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	c := change{"key.create", r.PathValue("id"), ids.New("key"), spec}
	return auditedJSON(s, w, r, http.StatusCreated, c, func(ctx context.Context) (tenants.Key, error) {
		return s.Tenants.CreateKey(ctx, c.tenant, c.target, spec)
	})
}

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request) error {
	_, request, err := httpio.PagedQuery(r)
	if err != nil {
		return err
	}
	list, err := s.Tenants.Keys(r.Context(), r.PathValue("id"), request)
	return httpio.JSON(w, http.StatusOK, list, err)
}

func (s *Server) patchKey(w http.ResponseWriter, r *http.Request) error {
	var spec tenants.KeyChange
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	c := change{"key.update", r.PathValue("id"), r.PathValue("key_id"), spec}
	return auditedJSON(s, w, r, http.StatusOK, c, func(ctx context.Context) (tenants.Key, error) {
		return s.Tenants.UpdateKey(ctx, c.tenant, c.target, spec)
	})
}

func (s *Server) revokeKey(w http.ResponseWriter, r *http.Request) error {
	c := change{action: "key.revoke", tenant: r.PathValue("id"), target: r.PathValue("key_id")}
	return httpio.NoContent(w, s.audited(w, r, c, func(ctx context.Context) error { return s.Tenants.RevokeKey(ctx, c.tenant, c.target) }))
}

func (s *Server) rotateSecretKey(w http.ResponseWriter, r *http.Request) error {
	return auditedJSON(s, w, r, http.StatusOK, change{action: "secret_key.rotate"}, func(ctx context.Context) (map[string]int, error) {
		count, err := s.Tenants.RotateSecretKey(ctx)
		return map[string]int{"secrets": count}, err
	})
}

func userTokenRef(r *http.Request, caller tenants.Caller) tenants.SecretRef {
	return tenants.SecretRef{Tenant: caller.Tenant.ID, Kind: tenants.GitHubToken, Name: r.PathValue("user")}
}

func (s *Server) putUserToken(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var body struct {
		Token string `json:"token"`
	}
	if err := httpio.Decode(w, r, &body); err != nil {
		return err
	}
	ref, token := userTokenRef(r, caller), strings.TrimSpace(body.Token)
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return fault.Field("token", "is required, and must be one line of text")
	}
	if err := ids.CheckLabel("user", ref.Name); err != nil {
		return err
	}
	return httpio.NoContent(w, s.Runs.PutUserToken(r.Context(), caller.Tenant, ref.Name, token))
}

func (s *Server) deleteUserToken(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	return httpio.NoContent(w, s.Tenants.DeleteSecret(r.Context(), userTokenRef(r, caller)))
}
