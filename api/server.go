// Package api is the gateway's HTTP interface. openapi.yaml describes every route.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"tollgate"
	"tollgate/api/agui"
	"tollgate/api/console"
	"tollgate/api/httpio"
	"tollgate/api/openai"
	"tollgate/billing"
	"tollgate/catalog"
	"tollgate/internal/fault"
	"tollgate/internal/intake"
	"tollgate/internal/metrics"
	"tollgate/internal/routes"
	"tollgate/runs"
	"tollgate/tenants"
	"tollgate/webhooks"
	"tollgate/workflow"
)

// Server holds what the routes need.
type Server struct {
	Runs      *runs.Service
	Tenants   *tenants.Store
	Routes    *routes.Store
	Ledger    *billing.Ledger
	Catalog   *catalog.Catalog
	Webhooks  *webhooks.Service
	Workflows *workflow.Service
	Metrics   *metrics.Metrics
	Logger    *slog.Logger
	AdminKey  string
	// CORSOrigins are the origins whose pages may call the API.
	CORSOrigins []string

	bodies *intake.Limits
}

// Router returns every route of the API.
func (s *Server) Router() chi.Router {
	r := chi.NewRouter()
	s.bodies = intake.NewLimits()
	r.Use(finishRefusedBody, s.observe, s.allowOrigins, refuseUnreadablePath)
	r.NotFound(public(func(_ http.ResponseWriter, r *http.Request) error {
		return openai.Legible(fault.New(fault.NotFound, "route_not_found", "there is no route %.200q; /openapi.yaml lists them", r.URL.Path))
	}))
	r.MethodNotAllowed(methodNotAllowed(r))

	r.Get("/healthz", public(health))
	r.Get("/readyz", public(s.readiness))
	r.Get("/openapi.yaml", serveSpec)
	pages := console.Handler()
	r.Get("/", pages.ServeHTTP)
	r.Get("/console/*", pages.ServeHTTP)

	r.Post("/v1/runs", s.user(s.createRun))
	r.Get("/v1/runs", s.user(s.listRuns))
	r.Get("/v1/runs/{id}", s.runReader(s.getRun))
	r.Get("/v1/runs/{id}/events", s.runReader(s.runEvents))
	r.Post("/v1/runs/{id}/cancel", s.user(s.cancelRun))
	r.Post("/v1/runs/{id}/approvals/{approval_id}", s.user(s.answerApproval))
	r.Post("/v1/runs/{id}/answers/{question_id}", s.user(s.answerQuestion))
	r.Post("/v1/runs/{id}/tool-results", s.user(s.answerToolCall))

	r.Post("/v1/tokens", s.user(s.mintToken))
	r.Post("/v1/ag-ui", s.user(agui.Handler{Runs: s.Runs}.Run))

	s.openAIRoutes(r)
	s.sessionRoutes(r)
	s.fileRoutes(r)
	s.repositoryRoutes(r)
	s.agentRoutes(r)
	s.workflowRoutes(r)
	s.usageRoutes(r)
	s.budgetRoutes(r)
	s.tenantRoutes(r)
	s.credentialRoutes(r)
	s.providerRoutes(r)
	s.webhookRoutes(r)
	return r
}

func methodNotAllowed(routes chi.Routes) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if routes.Match(chi.NewRouteContext(), method, r.URL.Path) {
				w.Header().Add("Allow", method)
			}
		}
		httpio.Problem(w, http.StatusMethodNotAllowed, openai.Legible(&fault.Error{Code: "method_not_allowed", Message: "this route does not take that method; see the Allow header"}))
	}
}

func health(w http.ResponseWriter, _ *http.Request) error {
	return httpio.JSON(w, http.StatusOK, map[string]string{"status": "ok"}, nil)
}

func (s *Server) readiness(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	return httpio.JSON(w, http.StatusOK, map[string]string{"status": "ready"}, s.Runs.Ready(ctx))
}

func serveSpec(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(tollgate.OpenAPI)
}
