// Package tenants stores tenants and their API keys.
package tenants

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/page"
)

// DefaultMaxConcurrentRuns is how many unfinished runs a new tenant may have.
const DefaultMaxConcurrentRuns = 100

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`).MatchString

// Tenant is a team with its own keys, sessions and budgets.
type Tenant struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

const tenantColumns = "t.id, t.name, t.created_at"

func (t *Tenant) columns() []any { return []any{&t.ID, &t.Name, &t.CreatedAt} }

func scanTenant(row pgx.CollectableRow) (Tenant, error) {
	var t Tenant
	err := row.Scan(t.columns()...)
	return t, err
}

// Store keeps tenants in Postgres.
type Store struct {
	db        *pgxpool.Pool
	secretKey string
}

// NewTenant is the request to create a tenant.
type NewTenant struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Create adds a tenant.
func (s *Store) Create(ctx context.Context, spec NewTenant) (Tenant, error) {
	if !validID(spec.ID) {
		return Tenant{}, fault.Field("id", "must be 1 to 64 letters, digits, dots, dashes or underscores, starting with a letter or digit")
	}
	if err := ids.CheckLabel("name", spec.Name); err != nil {
		return Tenant{}, err
	}
	rows, _ := s.db.Query(ctx, `INSERT INTO tenants AS t (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING `+tenantColumns, spec.ID, spec.Name)
	tenant, err := pgx.CollectOneRow(rows, scanTenant)
	if errors.Is(err, pgx.ErrNoRows) {
		return Tenant{}, fault.New(fault.Conflict, "tenant_exists", "tenant %q already exists", spec.ID)
	}
	return tenant, err
}

// Get returns one tenant.
func (s *Store) Get(ctx context.Context, id string) (Tenant, error) {
	rows, _ := s.db.Query(ctx, `SELECT `+tenantColumns+` FROM tenants t WHERE id = $1`, id)
	tenant, err := pgx.CollectOneRow(rows, scanTenant)
	if errors.Is(err, pgx.ErrNoRows) {
		return Tenant{}, fault.Missing("tenant", id)
	}
	return tenant, err
}

// List returns tenants in order of id.
func (s *Store) List(ctx context.Context, request page.Request) (page.List[Tenant], error) {
	if err := request.CheckCursor(validID); err != nil {
		return page.List[Tenant]{}, err
	}
	rows, _ := s.db.Query(ctx, `SELECT `+tenantColumns+` FROM tenants t WHERE id > $1 ORDER BY id LIMIT $2`, request.Cursor, request.Limit+1)
	found, err := pgx.CollectRows(rows, scanTenant)
	return page.Of(found, request, func(t Tenant) string { return t.ID }), err
}
