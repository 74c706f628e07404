package api

import (
	"context"
	"net/http"

	"tollgate/api/httpio"
	"tollgate/tenants"
)

func (s *Server) createTenant(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	var spec tenants.NewTenant
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	if err := s.Runs.CheckProvider(spec.Provider.Value); err != nil {
		return err
	}
	return auditedJSON(s, w, r, http.StatusCreated, change{"tenant.create", spec.ID, "", spec}, func(ctx context.Context) (tenants.Tenant, error) {
		return s.Tenants.Create(ctx, spec)
	})
}

func (s *Server) listTenants(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	_, request, err := httpio.PagedQuery(r)
	if err != nil {
		return err
	}
	list, err := s.Tenants.List(r.Context(), request)
	return httpio.JSON(w, http.StatusOK, list, err)
}

func (s *Server) getTenant(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	tenant, err := s.Tenants.Get(r.Context(), r.PathValue("id"))
	return httpio.JSON(w, http.StatusOK, tenant, err)
}

func (s *Server) patchTenant(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	var settings tenants.Change
	if err := httpio.Decode(w, r, &settings); err != nil {
		return err
	}
	if err := s.Runs.CheckProvider(settings.Provider.Value); err != nil {
		return err
	}
	return s.updateTenant(w, r, "tenant.update", settings)
}

func (s *Server) suspendTenant(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	return s.updateTenant(w, r, "tenant.suspend", tenants.Change{Suspended: tenants.Set(true)})
}

func (s *Server) unsuspendTenant(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
	return s.updateTenant(w, r, "tenant.unsuspend", tenants.Change{Suspended: tenants.Set(false)})
}

func (s *Server) updateTenant(w http.ResponseWriter, r *http.Request, action string, settings tenants.Change) error {
	id := r.PathValue("id")
	return auditedJSON(s, w, r, http.StatusOK, change{action, id, "", settings}, func(ctx context.Context) (tenants.Tenant, error) {
		tenant, err := s.Tenants.Update(ctx, id, settings)
		if err == nil && tenant.Suspended {
			err = s.Runs.CancelAll(ctx, id)
		}
		return tenant, err
	})
}
