package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"tollgate/agent"
	"tollgate/internal/ids"
)

const (
	catalogLifetime = time.Minute
	maxListedModels = 2000
	maxMultiplier   = 1000
)

// catalogHeaders ask for the list that the runtime gets: Copilot's depends on the client and the API's version.
var catalogHeaders = http.Header{"Copilot-Integration-Id": {"copilot-sdk"}, "X-Github-Api-Version": {"2026-08-01"}}

// listedModel is a model that a provider offers.
type listedModel struct {
	id string
	// multiplier is how many premium requests a prompt to it counts as, if GitHub says.
	multiplier *float64
}

// Models returns the ids of the models that a provider lists, as of a minute ago at most. It waits 5 s at most.
func (r *Relay) Models(ctx context.Context, provider Provider) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	u, err := r.connect(ctx, provider)
	if err != nil {
		return nil, err
	}
	models, err := r.catalog(ctx, u)
	var names []string
	for _, model := range models {
		names = append(names, model.id)
	}
	return names, err
}

func (r *Relay) catalog(ctx context.Context, u *upstream) ([]listedModel, error) {
	if deployment := u.azureDeployment(); deployment != "" {
		return []listedModel{{id: deployment}}, nil
	}
	return r.catalogs.get(ctx, u, func(ctx context.Context) ([]listedModel, error) {
		body, err := r.lookUp(ctx, u, u.modelsURL(), catalogHeaders)
		if err != nil {
			return nil, err
		}
		return parseCatalog(body)
	})
}

func parseCatalog(body []byte) ([]listedModel, error) {
	var list struct {
		Data []struct {
			ID           string
			Billing      struct{ Multiplier json.RawMessage }
			Policy       struct{ State string }
			Capabilities struct{ Type string }
		}
	}
	// A member of an unexpected type is skipped, and the rest is still read.
	_ = json.Unmarshal(body, &list)
	if list.Data == nil || len(list.Data) > maxListedModels {
		return nil, fmt.Errorf("the provider's answer is not a list of at most %d models", maxListedModels)
	}
	var models []listedModel
	for _, item := range list.Data {
		if item.ID == "" || ids.CheckLabel("model", item.ID) != nil || item.Policy.State == "disabled" || item.Capabilities.Type == "embeddings" {
			continue
		}
		model := listedModel{id: item.ID}
		if multiplier, err := strconv.ParseFloat(string(item.Billing.Multiplier), 64); err == nil && multiplier >= 0 && multiplier <= maxMultiplier {
			model.multiplier = &multiplier
		}
		models = append(models, model)
	}
	return models, nil
}

// premiumRequests is what GitHub counts for a call: the model's multiplier for a user's prompt,
// and nothing for the calls that the agent makes by itself. It is nil where that is unknown.
func (r *Relay) premiumRequests(ctx context.Context, u *upstream, model, initiator string) *float64 {
	if u.Wire != agent.WireGitHub || (initiator != "user" && initiator != "agent") {
		return nil
	}
	models, _ := r.catalog(ctx, u)
	for _, listed := range models {
		if listed.id != model || listed.multiplier == nil {
			continue
		}
		if initiator == "agent" {
			return new(0.0)
		}
		return new(*listed.multiplier)
	}
	return nil
}
