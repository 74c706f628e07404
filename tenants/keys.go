package tenants

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
)

const keyPrefix = "tg_"

// Key is an API key. Secret is set only when it is created; the database holds its hash.
type Key struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Secret    string    `json:"key,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// NewKey is the request to create a key.
type NewKey struct {
	Name string `json:"name"`
}

// Caller is who a request acts for.
type Caller struct {
	Tenant Tenant
	KeyID  string
}

// CreateKey issues a key for a tenant.
func (s *Store) CreateKey(ctx context.Context, tenant string, spec NewKey) (Key, error) {
	if err := ids.CheckLabel("name", spec.Name); err != nil {
		return Key{}, err
	}
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	return s.storeKey(ctx, tenant, spec, keyPrefix+hex.EncodeToString(random))
}

// QuickstartKey makes sure of a tenant and of a key for it that is the same on every start.
func (s *Store) QuickstartKey(ctx context.Context, tenant string) (Key, error) {
	if _, err := s.Create(ctx, NewTenant{ID: tenant}); err != nil && !fault.Is(err, fault.Conflict) {
		return Key{}, err
	}
	return s.storeKey(ctx, tenant, NewKey{Name: "quickstart"}, keyPrefix+hex.EncodeToString(s.derive("quickstart/"+tenant)))
}

func (s *Store) storeKey(ctx context.Context, tenant string, spec NewKey, secret string) (Key, error) {
	key := Key{Name: spec.Name, Secret: secret}
	err := s.db.QueryRow(ctx, `
		INSERT INTO api_keys (id, tenant_id, name, hash) SELECT $1, id, $3, $4 FROM tenants WHERE id = $2
		ON CONFLICT (hash) DO UPDATE SET hash = excluded.hash
		RETURNING id, created_at`, ids.New("key"), tenant, spec.Name, hashKey(secret)).Scan(&key.ID, &key.CreatedAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return Key{}, fault.Missing("tenant", tenant)
	}
	return key, err
}

// Authenticate resolves an API key. It reads Postgres every time, so that a change holds on all replicas at once.
func (s *Store) Authenticate(ctx context.Context, secret string) (Caller, error) {
	var caller Caller
	err := s.db.QueryRow(ctx, `
		SELECT `+tenantColumns+`, k.id FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE k.hash = $1`,
		hashKey(secret)).Scan(append(caller.Tenant.columns(), &caller.KeyID)...)
	if errors.Is(err, pgx.ErrNoRows) {
		return Caller{}, fault.New(fault.Unauthorized, "invalid_key", "the API key is not known")
	}
	return caller, err
}

func hashKey(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
