package api

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/internal/fault"
	"tollgate/internal/page"
	"tollgate/tenants"
)

// valueRoutes serves the secrets or the variables that a tenant's agents refer to.
func (s *Server) valueRoutes(r chi.Router, path string, kind tenants.SecretKind) {
	refOf := func(r *http.Request, caller tenants.Caller) tenants.SecretRef {
		return tenants.SecretRef{Tenant: caller.Tenant.ID, Kind: kind, Name: strings.ToUpper(r.PathValue("name"))}
	}
	r.Get(path, s.tenant(func(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
		listed, err := s.Tenants.ListValues(r.Context(), caller.Tenant.ID, kind)
		return httpio.JSON(w, http.StatusOK, page.All(listed), err)
	}))
	r.Put(path+"/{name}", s.tenant(func(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
		var body struct {
			Value *tenants.Secret `json:"value"`
		}
		if err := httpio.Decode(w, r, &body); err != nil {
			return err
		}
		if body.Value == nil {
			return fault.Field("value", "is required")
		}
		return httpio.NoContent(w, s.Tenants.PutValue(r.Context(), refOf(r, caller), *body.Value))
	}))
	r.Delete(path+"/{name}", s.tenant(func(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
		return httpio.NoContent(w, s.Tenants.DeleteSecret(r.Context(), refOf(r, caller)))
	}))
}
