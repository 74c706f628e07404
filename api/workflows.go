package api

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"tollgate/api/httpio"
	"tollgate/internal/page"
	"tollgate/tenants"
	"tollgate/workflow"
)

func (s *Server) workflowRoutes(r chi.Router) {
	r.Get("/v1/workflows", s.tenant(s.listWorkflows))
	r.Get("/v1/workflows/{name}", s.tenant(s.getWorkflow))
	r.Put("/v1/workflows/{name}", s.tenant(s.putWorkflow))
	r.Delete("/v1/workflows/{name}", s.tenant(s.deleteWorkflow))
	r.Post("/v1/workflows/{name}/runs", s.user(s.runWorkflow))
	r.Post("/v1/runs/{id}/resume", s.user(s.resumeWorkflow))
}

func (s *Server) listWorkflows(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	list, err := s.Workflows.List(r.Context(), caller.Tenant.ID)
	return httpio.JSON(w, http.StatusOK, page.All(list), err)
}

func (s *Server) getWorkflow(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	found, _, err := s.Workflows.Get(r.Context(), caller.Tenant.ID, r.PathValue("name"))
	return httpio.JSON(w, http.StatusOK, found, err)
}

func (s *Server) putWorkflow(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	source, err := httpio.ReadBody(w, r, workflow.MaxModuleBytes)
	if err != nil {
		return err
	}
	stored, err := s.Workflows.Put(r.Context(), caller, r.PathValue("name"), source)
	return httpio.JSON(w, http.StatusOK, stored, err)
}

func (s *Server) deleteWorkflow(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	return httpio.NoContent(w, s.Workflows.Delete(r.Context(), caller.Tenant.ID, r.PathValue("name")))
}

func (s *Server) runWorkflow(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var start workflow.Start
	if err := httpio.Decode(w, r, &start); err != nil {
		return err
	}
	job, err := s.Workflows.NewJob(r.Context(), caller, r.PathValue("name"), start)
	if err != nil {
		return err
	}
	return s.submit(w, r, caller, job)
}

func (s *Server) resumeWorkflow(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	var resume workflow.Resume
	if err := httpio.Decode(w, r, &resume); err != nil {
		return err
	}
	earlier, err := s.Runs.Get(r.Context(), caller, r.PathValue("id"))
	if err != nil {
		return err
	}
	job, err := s.Runs.Submitted(r.Context(), caller, earlier.ID)
	if err == nil {
		job, err = workflow.ResumeJob(earlier, job, resume)
	}
	if err != nil {
		return err
	}
	return s.submit(w, r, caller, job)
}
