package api

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/tenants"
)

func (s *Server) usageRoutes(r chi.Router) {
	r.Get("/v1/usage", s.tenant(s.usage))
}

func (s *Server) usage(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	params, err := httpio.Query(r, "from", "to", "user")
	if err != nil {
		return err
	}
	query := billing.Query{Tenant: caller.Tenant.ID, User: params.Get("user")}
	if query.From, err = httpio.Time(params, "from"); err != nil {
		return err
	}
	if query.To, err = httpio.Time(params, "to"); err != nil {
		return err
	}
	report, err := s.Ledger.Report(r.Context(), query)
	return httpio.JSON(w, http.StatusOK, report, err)
}
