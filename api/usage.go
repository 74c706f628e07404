package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"tollgate/api/httpio"
	"tollgate/billing"
	"tollgate/internal/page"
	"tollgate/tenants"
)

// usageParams lists the query parameters that a usage route takes.
func usageParams(caller tenants.Caller, own string) []string {
	names := []string{"from", "to", "user", "format", own}
	if caller.IsOperator() {
		names = append(names, "tenant")
	}
	return names
}

func usageQuery(params url.Values, caller tenants.Caller) (query billing.Query, asCSV bool, err error) {
	if query.Tenant = caller.Tenant.ID; caller.IsOperator() {
		query.Tenant = params.Get("tenant")
	}
	if query.User, err = caller.ActingFor(params.Get("user")); err != nil {
		return query, false, err
	}
	if asCSV, err = wantsCSV(params); err != nil {
		return query, false, err
	}
	if query.From, err = httpio.Time(params, "from"); err == nil {
		query.To, err = httpio.Time(params, "to")
	}
	return query, asCSV, err
}

func (s *Server) usage(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	params, err := httpio.Query(r, usageParams(caller, "group_by")...)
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
	params, request, err := httpio.PagedQuery(r, usageParams(caller, "run_id")...)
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

func (s *Server) verifyUsage(w http.ResponseWriter, r *http.Request, _ tenants.Caller) error {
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
