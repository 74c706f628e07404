package api

import (
	"cmp"
	"errors"
	"net/http"

	"tollgate/api/httpio"
	"tollgate/api/openai"
	"tollgate/internal/ids"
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
	user, err := caller.ActingFor(cmp.Or(r.Header.Get("X-OpenWebUI-User-Id"), query.Get("user")))
	if err := errors.Join(err, ids.CheckLabel("user", user)); err != nil {
		return err
	}
	names, err := s.Runs.Models(r.Context(), caller, user)
	if err != nil {
		return err
	}
	view, err := s.Runs.CatalogView(r.Context(), caller, "")
	for _, a := range view.Agents {
		if a.Invocable() {
			names = append(names, openai.AgentPrefix+a.Name)
		}
	}
	models := []model{}
	for _, name := range names {
		models = append(models, model{ID: name, Object: "model", Created: caller.Tenant.CreatedAt.Unix(), OwnedBy: "tollgate"})
	}
	return httpio.JSON(w, http.StatusOK, map[string]any{"object": "list", "data": models, "next_cursor": nil}, err)
}
