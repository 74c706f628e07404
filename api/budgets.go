package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/internal/page"
	"tollgate/tenants"
)

func (s *Server) budgetRoutes(r chi.Router) {
	r.Get("/v1/budgets", s.user(s.ownBudgets))
	r.Get("/v1/admin/tenants/{id}/budgets", s.admin(s.tenantBudgets))
	r.Put("/v1/admin/tenants/{id}/budgets/{name}", s.admin(s.putBudget))
	r.Delete("/v1/admin/tenants/{id}/budgets/{name}", s.admin(s.deleteBudget))
	r.Post("/v1/admin/tenants/{id}/adjustments", s.admin(s.adjust))
}

func (s *Server) ownBudgets(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	query, err := httpio.Query(r, "user")
	if err != nil {
		return err
	}
	user, err := caller.ActingFor(query.Get("user"))
	if err != nil {
		return err
	}
	budgets, err := s.Ledger.Budgets(r.Context(), caller.Tenant.ID, user)
	// What the whole tenant spends is not an end user's to see.
	budgets = slices.DeleteFunc(budgets, func(b billing.BudgetStatus) bool { return caller.User != "" && b.Scope != billing.ScopeUser })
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
	if err := spec.Validate(); err != nil {
		return err
	}
	c := change{"budget.put", r.PathValue("id"), r.PathValue("name"), spec}
	return auditedJSON(s, w, r, http.StatusOK, c, func(ctx context.Context) (billing.BudgetStatus, error) {
		return s.Ledger.PutBudget(ctx, c.tenant, c.target, spec)
	})
}

func (s *Server) deleteBudget(w http.ResponseWriter, r *http.Request) error {
	c := change{action: "budget.delete", tenant: r.PathValue("id"), target: r.PathValue("name")}
	return httpio.NoContent(w, s.audited(w, r, c, func(ctx context.Context) error {
		if _, err := s.Tenants.Get(ctx, c.tenant); err != nil {
			return err
		}
		return s.Ledger.DeleteBudget(ctx, c.tenant, c.target)
	}))
}

func (s *Server) adjust(w http.ResponseWriter, r *http.Request) error {
	adjustment := billing.Adjustment{IdempotencyKey: r.Header.Get("Idempotency-Key")}
	if err := httpio.Decode(w, r, &adjustment); err != nil {
		return err
	}
	// The audit entry is written first, and Postgres would refuse a NUL in it.
	if err := adjustment.Validate(); err != nil {
		return err
	}
	c := change{"usage.adjust", r.PathValue("id"), adjustment.CallID, adjustment}
	return auditedJSON(s, w, r, http.StatusCreated, c, func(ctx context.Context) (billing.Entry, error) {
		return s.Ledger.Adjust(ctx, c.tenant, adjustment)
	})
}
