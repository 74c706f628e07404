package tenants

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"tollgate/internal/fault"
)

// Caller is who a request acts for.
type Caller struct {
	Tenant Tenant
	KeyID  string
}

// Authenticate resolves an API key. It reads Postgres every time, so that a change holds on all replicas at once.
func (s *Store) Authenticate(ctx context.Context, secret string) (Caller, error) {
	return s.callerWhere(ctx, "k.hash = $1", hashKey(secret))
}

func (s *Store) callerWhere(ctx context.Context, condition string, value any) (Caller, error) {
	var caller Caller
	var revoked, expired bool
	err := s.db.QueryRow(ctx, `
		SELECT `+tenantColumns+`, k.id, k.revoked_at IS NOT NULL, coalesce(k.expires_at <= now(), false)
		FROM api_keys k JOIN tenants t ON t.id = k.tenant_id WHERE `+condition, value).
		Scan(append(caller.Tenant.columns(), &caller.KeyID, &revoked, &expired)...)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Caller{}, fault.New(fault.Unauthorized, "invalid_key", "the API key is not known")
	case err != nil:
		return Caller{}, err
	case revoked:
		return Caller{}, fault.New(fault.Unauthorized, "key_revoked", "the API key has been revoked")
	case expired:
		return Caller{}, fault.New(fault.Unauthorized, "key_expired", "the API key has expired")
	case caller.Tenant.Suspended:
		return Caller{}, fault.New(fault.Forbidden, "tenant_suspended", "tenant %q is suspended", caller.Tenant.ID)
	}
	return caller, nil
}
