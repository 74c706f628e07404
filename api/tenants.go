package api

import (
	"net/http"

	"tollgate/api/httpio"
	"tollgate/tenants"
)

func (s *Server) createTenant(w http.ResponseWriter, r *http.Request) error {
	var spec tenants.NewTenant
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	tenant, err := s.Tenants.Create(r.Context(), spec)
	return httpio.JSON(w, http.StatusCreated, tenant, err)
}

func (s *Server) listTenants(w http.ResponseWriter, r *http.Request) error {
	_, request, err := httpio.PagedQuery(r)
	if err != nil {
		return err
	}
	list, err := s.Tenants.List(r.Context(), request)
	return httpio.JSON(w, http.StatusOK, list, err)
}

func (s *Server) getTenant(w http.ResponseWriter, r *http.Request) error {
	tenant, err := s.Tenants.Get(r.Context(), r.PathValue("id"))
	return httpio.JSON(w, http.StatusOK, tenant, err)
}

func (s *Server) createKey(w http.ResponseWriter, r *http.Request) error {
	var spec tenants.NewKey
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	key, err := s.Tenants.CreateKey(r.Context(), r.PathValue("id"), spec)
	return httpio.JSON(w, http.StatusCreated, key, err)
}
