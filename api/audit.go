package api

import (
	"context"
	"encoding/json"
	"net/http"

	"tollgate/api/httpio"
	"tollgate/internal/ids"
	"tollgate/tenants"
)

// change describes an audited change. Details is the decoded request, whose secrets are of type tenants.Secret.
type change struct {
	action, tenant, target string
	details                any
}

// audited runs apply under an audit entry.
func (s *Server) audited(w http.ResponseWriter, r *http.Request, c change, apply func(context.Context) error) error {
	if err := ids.CheckLabel("id", c.tenant); err != nil {
		return err
	}
	details, err := json.Marshal(c.details)
	if err != nil {
		return err
	}
	return s.Tenants.Audited(r.Context(), tenants.AuditEntry{
		Action: c.action, Tenant: c.tenant, Target: c.target, Details: details,
		RequestID: w.Header().Get(httpio.RequestIDHeader), RemoteAddr: r.RemoteAddr,
	}, apply)
}

// auditedJSON is audited for a change that answers with what it made.
func auditedJSON[T any](s *Server, w http.ResponseWriter, r *http.Request, status int, c change, apply func(context.Context) (T, error)) error {
	var made T
	err := s.audited(w, r, c, func(ctx context.Context) (err error) {
		made, err = apply(ctx)
		return err
	})
	return httpio.JSON(w, status, made, err)
}

func (s *Server) auditLog(w http.ResponseWriter, r *http.Request) error {
	query, request, err := httpio.PagedQuery(r, "tenant")
	if err != nil {
		return err
	}
	list, err := s.Tenants.AuditLog(r.Context(), query.Get("tenant"), request)
	return httpio.JSON(w, http.StatusOK, list, err)
}
