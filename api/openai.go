package api

import (
	"github.com/go-chi/chi/v5"

	"tollgate/api/openai"
)

func (s *Server) openAIRoutes(r chi.Router) {
	h := openai.Handler{Runs: s.Runs}
	r.Get("/v1/models", s.guard(userTokens, openai.Fail, s.listModels))
	// A model's name may hold slashes.
	r.Get("/v1/models/*", s.guard(userTokens, openai.Fail, s.getModel))
	r.Post("/v1/chat/completions", s.guard(userTokens, openai.Fail, h.Complete))
	r.Post("/v1/responses", s.guard(userTokens, openai.Fail, h.CreateResponse))
	r.Get("/v1/responses/{id}", s.guard(userTokens, openai.Fail, h.GetResponse))
	r.Delete("/v1/responses/{id}", s.guard(userTokens, openai.Fail, h.DeleteResponse))
	r.Post("/v1/responses/{id}/cancel", s.guard(userTokens, openai.Fail, h.CancelResponse))
}
