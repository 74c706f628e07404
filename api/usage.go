package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/internal/fault"
	"tollgate/internal/page"
	"tollgate/tenants"
)

func (s *Server) usageRoutes(r chi.Router) {
	r.Get("/v1/usage", s.user(s.usage))
	r.Get("/v1/usage/calls", s.user(s.ledger))
	r.Get("/v1/admin/usage", s.operator(s.usage))
	r.Get("/v1/admin/usage/calls", s.operator(s.ledger))
	r.Post("/v1/admin/usage/verify", s.admin(s.verifyUsage))
}

// usageParams lists the query parameters that a usage route takes.
func usageParams(tenant, own string) []string {
	names := []string{"from", "to", "user", "format", own}
	if tenant == "" {
		names = append(names, "tenant")
	}
	return names
}

func usageQuery(params url.Values, caller tenants.Caller) (query billing.Query, asCSV bool, err error) {
	query = billing.Query{Tenant: cmp.Or(caller.Tenant.ID, params.Get("tenant"))}
	if query.User, err = caller.ActingFor(params.Get("user")); err != nil {
		return query, false, err
	}
	format := strings.ToLower(cmp.Or(params.Get("format"), "json"))
	if format != "json" && format != "csv" {
		return query, false, fault.Field("format", "must be json or csv")
	}
	if query.From, err = httpio.Time(params, "from"); err == nil {
		query.To, err = httpio.Time(params, "to")
	}
	return query, format == "csv", err
}

func (s *Server) usage(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	params, err := httpio.Query(r, usageParams(caller.Tenant.ID, "group_by")...)
	if err != nil {
		return err
	}
	query, asCSV, err := usageQuery(params, caller)
	if err != nil {
		return err
	}
	groupBy := strings.FieldsFunc(strings.Join(params["group_by"], ","), func(c rune) bool { return c == ',' })
	report, err := s.Ledger.Report(r.Context(), query, groupBy...)
	if err != nil || !asCSV {
		return httpio.JSON(w, http.StatusOK, report, err)
	}
	writeReportCSV(w, r, report)
	return nil
}

func (s *Server) ledger(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	params, request, err := httpio.PagedQuery(r, usageParams(caller.Tenant.ID, "run_id")...)
	if err != nil {
		return err
	}
	query, asCSV, err := usageQuery(params, caller)
	if err != nil {
		return err
	}
	read := func(request page.Request) (page.List[billing.Entry], error) {
		return s.Ledger.Entries(r.Context(), query, params.Get("run_id"), request)
	}
	if asCSV {
		return writeLedgerCSV(w, r, read)
	}
	list, err := read(request)
	return httpio.JSON(w, http.StatusOK, list, err)
}

func (s *Server) verifyUsage(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Tenant  string `json:"tenant"`
		Rebuild bool   `json:"rebuild"`
	}
	if err := httpio.Decode(w, r, &request); err != nil {
		return err
	}
	verify := func(ctx context.Context) (billing.Verification, error) {
		return s.Ledger.Verify(ctx, request.Tenant, request.Rebuild)
	}
	if request.Rebuild {
		return auditedJSON(s, w, r, http.StatusOK, change{"usage.rebuild", request.Tenant, "", request}, verify)
	}
	verification, err := verify(r.Context())
	return httpio.JSON(w, http.StatusOK, verification, err)
}
