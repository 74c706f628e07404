package api

import (
	"net/http"

	"tollgate/api/httpio"
	"tollgate/tenants"
)

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func (s *Server) listModels(w http.ResponseWriter, r *http.Request, caller tenants.Caller) error {
	query, err := httpio.Query(r, "user")
	if err != nil {
		return err
	}
	names, err := s.Runs.Models(r.Context(), caller, query.Get("user"))
	models := []model{}
	for _, name := range names {
		models = append(models, model{ID: name, Object: "model", Created: caller.Tenant.CreatedAt.Unix(), OwnedBy: "tollgate"})
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"object": "list", "data": models, "next_cursor": nil}, err)
}
