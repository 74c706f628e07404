package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// modelRequest is a request that passed its wire's checks.
type modelRequest struct {
	model  string
	stream bool
	images int64
	// outputCap is the request's own, or 0. capField is the name that a cap is sent under.
	outputCap int64
	capField  string
	body      fields
}

// requestRules say which top-level fields of a wire's requests reach the provider.
type requestRules struct {
	// forwarded are passed on. Compatible servers have many others that override the model or the cap, so the rest are dropped.
	forwarded []string
	// refused ask for provider-side tools, stored context or output that the cap does not bound.
	refused []string
	// caps are the names of the output cap, the usual one first.
	caps []string
}

func (r requestRules) parse(data []byte) (*modelRequest, error) {
	body, err := parseFields(data)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(r.refused, body.has); i >= 0 {
		return nil, fmt.Errorf("%s is not allowed", r.refused[i])
	}
	request := &modelRequest{model: body.text("model"), capField: r.caps[0], body: body}
	if body.has("stream") && json.Unmarshal(body["stream"], &request.stream) != nil {
		return nil, errors.New("stream must be true or false")
	}
	for _, name := range r.caps {
		if !body.has(name) {
			continue
		}
		own := count(body[name], maxReportedTokens)
		if own == nil || *own == 0 {
			return nil, fmt.Errorf("%s must be a whole number from 1 to %d", name, maxReportedTokens)
		}
		if request.outputCap == 0 || *own < request.outputCap {
			request.outputCap, request.capField = *own, name
		}
	}
	maps.DeleteFunc(body, func(name string, _ json.RawMessage) bool {
		return !slices.Contains(r.forwarded, name) || !body.has(name)
	})
	return request, nil
}

// encode returns the body to send, with the given output cap unless that is 0.
func (r *modelRequest) encode(outputCap int64) ([]byte, error) {
	if outputCap = cmp.Or(outputCap, r.outputCap); outputCap > 0 {
		r.body[r.capField] = strconv.AppendInt(nil, outputCap, 10)
		if err := fitThinking(r.body, outputCap); err != nil {
			return nil, err
		}
	}
	return encodeJSON(r.body)
}

// addImage counts an image. A provider that fetches a URL would be the sandbox's way to the network.
func (r *modelRequest) addImage(address string) error {
	if !strings.HasPrefix(address, "data:") {
		return errors.New("an image must be a data: URL")
	}
	r.images++
	return nil
}

func checkOpenAITool(tool fields) error {
	if kind := tool.text("type"); kind != "function" && kind != "custom" {
		return providerSideTool(kind)
	}
	return nil
}

func providerSideTool(kind string) error {
	return fmt.Errorf("type %.64q would run at the provider, which is not allowed", kind)
}

func typeNotAllowed(kind string) error { return fmt.Errorf("type %.64q is not allowed", kind) }
