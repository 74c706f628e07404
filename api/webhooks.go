package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/internal/page"
	"tollgate/webhooks"
)

func (s *Server) webhookRoutes(r chi.Router) {
	r.Get("/v1/admin/tenants/{id}/webhooks", s.admin(s.listWebhooks))
	r.Put("/v1/admin/tenants/{id}/webhooks/{name}", s.admin(s.putWebhook))
	r.Delete("/v1/admin/tenants/{id}/webhooks/{name}", s.admin(s.deleteWebhook))
}

func (s *Server) listWebhooks(w http.ResponseWriter, r *http.Request) error {
	hooks, err := s.Webhooks.List(r.Context(), r.PathValue("id"))
	return httpio.JSON(w, http.StatusOK, page.All(hooks), err)
}

func (s *Server) putWebhook(w http.ResponseWriter, r *http.Request) error {
	var spec webhooks.Spec
	if err := httpio.Decode(w, r, &spec); err != nil {
		return err
	}
	forAudit, err := spec.Check()
	if err != nil {
		return err
	}
	c := change{"webhook.put", r.PathValue("id"), r.PathValue("name"), forAudit}
	return auditedJSON(s, w, r, http.StatusOK, c, func(ctx context.Context) (webhooks.Webhook, error) {
		return s.Webhooks.Put(ctx, c.tenant, c.target, spec)
	})
}

func (s *Server) deleteWebhook(w http.ResponseWriter, r *http.Request) error {
	c := change{action: "webhook.delete", tenant: r.PathValue("id"), target: r.PathValue("name")}
	return httpio.NoContent(w, s.audited(w, r, c, func(ctx context.Context) error { return s.Webhooks.Delete(ctx, c.tenant, c.target) }))
}
