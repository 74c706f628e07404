package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"tollgate/internal/gatewaytest"
	"tollgate/internal/scriptedmodel"
)

const spares = 2

// rig is a gateway on its private Postgres, a tenant with a budget, and the model that both sides call.
type rig struct {
	dir, binary string
	model       *scriptedmodel.Model
	provider    *httptest.Server
	gateway     *gatewaytest.Process
	key         string
}

func startRig(ctx context.Context) (*rig, error) {
	dir, err := gatewaytest.TempDir()
	if err != nil {
		return nil, err
	}
	model := scriptedmodel.New()
	r := &rig{dir: dir, model: model, provider: httptest.NewServer(model)}
	if err := errors.Join(r.launch(ctx), ctx.Err()); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) providerURL() string { return r.provider.URL + "/v1" }

// serve starts the gateway, or starts it again, with more settings.
func (r *rig) serve(more gatewaytest.Env) (err error) {
	if r.gateway != nil {
		if err := r.gateway.Stop(); err != nil {
			return err
		}
	}
	env := gatewaytest.Env{
		"GATEWAY_DATA_DIR": filepath.Join(r.dir, "data"), "GATEWAY_ADMIN_KEY": gatewaytest.AdminKey,
		"GATEWAY_PROVIDER_URL": r.providerURL(), "GATEWAY_MODEL": scriptedmodel.Name, "GATEWAY_SPARES": strconv.Itoa(spares),
	}
	maps.Copy(env, more)
	r.gateway, err = gatewaytest.Launch(r.binary, "serve", env)
	return err
}

func (r *rig) launch(ctx context.Context) (err error) {
	if r.binary, err = gatewaytest.Build(ctx, r.dir); err != nil {
		return err
	} else if err := r.serve(nil); err != nil {
		return err
	}
	if _, err := r.admin(ctx, http.MethodPost, "", gatewaytest.Body{"id": "bench"}); err != nil {
		return err
	}
	if _, err := r.admin(ctx, http.MethodPatch, "/bench", gatewaytest.Body{"max_concurrent_runs": 2 * heldRuns}); err != nil {
		return err
	}
	// With a budget, every call takes a hold, as it would in production.
	if _, err := r.admin(ctx, http.MethodPut, "/bench/budgets/cap", gatewaytest.Body{"unit": "tokens", "limit": 1_000_000_000, "period": "month"}); err != nil {
		return err
	}
	created, err := r.admin(ctx, http.MethodPost, "/bench/keys", gatewaytest.Body{})
	r.key, _ = created["key"].(string)
	return err
}

func (r *rig) close() (err error) {
	if r.gateway != nil {
		err = r.gateway.Stop()
	}
	r.provider.CloseClientConnections()
	r.provider.Close()
	return errors.Join(err, os.RemoveAll(r.dir))
}

func (r *rig) admin(ctx context.Context, method, path string, body gatewaytest.Body) (answer map[string]any, err error) {
	response, err := r.call(ctx, method, "/v1/admin/tenants"+path, gatewaytest.AdminKey, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Close() }()
	err = json.NewDecoder(response).Decode(&answer)
	return answer, err
}

// call returns the body of a successful response.
func (r *rig) call(ctx context.Context, method, path, key string, body gatewaytest.Body) (io.ReadCloser, error) {
	payload, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, r.gateway.URL+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer func() { _ = response.Body.Close() }()
		problem, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, problem)
	}
	return response.Body, nil
}

// settle waits until the gateway has its spares and its runtimes are at rest, so that warming one slows nobody's
// next sample. The gauge alone would not do: it counts a spare from its launch.
func (r *rig) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gatewaytest.Patience)
	defer cancel()
	for before := -1.0; ; time.Sleep(60 * time.Millisecond) {
		metrics, scrapeErr := r.gateway.Scrape(ctx)
		used, cpuErr := gatewayCPU()
		if err := errors.Join(scrapeErr, cpuErr); err != nil {
			return fmt.Errorf("wait for %d spare runtimes: %w", spares, err)
		}
		if metrics.Sum("gateway_runtimes", "kind=spare") >= spares && used[partRuntimes] == before {
			return nil
		}
		before = used[partRuntimes]
	}
}
