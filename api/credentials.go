package api

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/tenants"
)

// keyring returns the keys of the tenant {id} or, on a route with none, the operator's.
func (s *Server) keyring(r *http.Request, caller tenants.Caller) tenants.Keyring {
	switch {
	case !caller.IsOperator():
		return s.Tenants.TenantKeys(caller.Tenant.ID).ForOwner(caller.Principal)
	case strings.HasPrefix(r.URL.Path, "/v1/admin/keys"):
		return s.Tenants.AdminKeys()
	}
	return s.Tenants.TenantKeys(r.PathValue("id"))
}

func (s *Server) createKey(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var spec tenants.KeyChange
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	c := change{"key.create", r.PathValue("id"), ids.New("key"), spec}
	return auditedJSON(s, w, r, http.StatusCreated, c, func(ctx context.Context) (tenants.Key, error) {
		return s.keyring(r, caller).Create(ctx, c.target, spec)
	})
}

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	_, request, err := httpio.PagedQuery(r)
	if err != nil {
		return err
	}
	list, err := s.keyring(r, caller).List(r.Context(), request)
	return httpio.JSON(w, http.StatusOK, list, err)
}

func (s *Server) patchKey(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var spec tenants.KeyChange
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	c := change{"key.update", r.PathValue("id"), r.PathValue("key_id"), spec}
	return auditedJSON(s, w, r, http.StatusOK, c, func(ctx context.Context) (tenants.Key, error) {
		return s.keyring(r, caller).Update(ctx, c.target, spec)
	})
}

func (s *Server) revokeKey(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	c := change{action: "key.revoke", tenant: r.PathValue("id"), target: r.PathValue("key_id")}
	return httpio.NoContent(w, s.audited(r, c, func(ctx context.Context) error { return s.keyring(r, caller).Revoke(ctx, c.target) }))
}

func (s *Server) rotateSecretKey(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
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
	return httpio.NoContent(w, s.audited(r, change{action: "github_token.put", tenant: ref.Tenant, target: ref.Name}, func(ctx context.Context) error {
		return s.Runs.PutUserToken(ctx, caller.Tenant, ref.Name, token)
	}))
}

func (s *Server) deleteUserToken(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	return s.deleteSecret(w, r, userTokenRef(r, caller))
}
