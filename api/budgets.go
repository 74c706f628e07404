package api

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/internal/page"
	"tollgate/tenants"
)

func (s *Server) budgetRoutes(r chi.Router) {
	r.Get("/v1/budgets", s.tenant(s.ownBudgets))
	r.Get("/v1/admin/tenants/{id}/budgets", s.admin(s.tenantBudgets))
	r.Put("/v1/admin/tenants/{id}/budgets/{name}", s.admin(s.putBudget))
	r.Delete("/v1/admin/tenants/{id}/budgets/{name}", s.admin(s.deleteBudget))
}

func (s *Server) ownBudgets(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	query, err := httpio.Query(r, "user")
	if err != nil {
		return err
	}
	budgets, err := s.Ledger.Budgets(r.Context(), caller.Tenant.ID, query.Get("user"))
	return httpio.JSON(w, http.StatusOK, page.All(budgets), err)
}

func (s *Server) tenantBudgets(w http.ResponseWriter, r *http.Request) error {
	tenant, err := s.Tenants.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return s.ownBudgets(w, r, tenants.Caller{Tenant: tenant})
}

func (s *Server) putBudget(w http.ResponseWriter, r *http.Request) error {
	var spec billing.BudgetSpec
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	budget, err := s.Ledger.PutBudget(r.Context(), r.PathValue("id"), r.PathValue("name"), spec)
	return httpio.JSON(w, http.StatusOK, budget, err)
}

func (s *Server) deleteBudget(w http.ResponseWriter, r *http.Request) error {
	return httpio.NoContent(w, s.Ledger.DeleteBudget(r.Context(), r.PathValue("id"), r.PathValue("name")))
}
