package api

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"

	"tollgate"
)

func TestRoutesAreExactlyThoseOfTheSpec(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(tollgate.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := spec.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	_ = chi.Walk((&Server{}).Router(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if route != "/" && route != "/console/*" {
			served = append(served, method+" "+strings.NewReplacer("models/*", "models/{id}", "*", "{path}").Replace(route))
		}
		return nil
	})
	slices.Sort(described)
	slices.Sort(served)
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("-described +served:\n%s", diff)
	}
}
